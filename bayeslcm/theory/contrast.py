"""`contrast`."""

from typing import Any

import xarray as xr

from bayeslcm.model.layout import label
from bayeslcm.model.tree import is_fit
from bayeslcm.results import Table
from bayeslcm.summary.decisions import LATENT, latent_contrast
from bayeslcm.summary.draws import LEVEL, posterior_of, publish
from bayeslcm.theory.basis import Basis, Draws
from bayeslcm.theory.latent import side
from bayeslcm.theory.link import Link
from bayeslcm.theory.tables import describe_range

RATES = {"alpha": ("alpha", 1), "beta": ("beta", 1), "specificity": ("alpha", -1), "sensitivity": ("beta", -1)}


def contrast(
    idata: Draws, quantity: str, first: Any, second: Any, *, link: Link | None = None, ci_prob: float = 0.95
) -> Table:
    """`first` minus `second`, against the latent class and against the truth.

    They are two classifiers if `quantity` is a rate, and two populations (or waves) if it is "prevalence".

    Returns
    -------
    DataFrame
        The latent difference's `median`, `lower`, `upper` and `p_positive`. `true_lower` and `true_upper` hold the
        true difference's whole range, and `true` is its median where a link or verified cases settle it. A panel has
        no true difference, because each wave has its own link.
    """
    frame = latent_contrast(idata, quantity, first, second, ci_prob)
    posterior = posterior_of(idata)
    if "wave" in posterior["prevalence"].dims or (quantity == "prevalence" and not is_fit(idata)):
        return publish(frame, idata, ci_prob, [LATENT])

    basis = Basis.of(idata, link, "population" if quantity == "prevalence" else None)
    if quantity == "prevalence":
        dim, names = LEVEL, [*map(label, basis.rates.attrs["levels"].itertuples(index=False, name=None))]
    else:
        dim, names = "classifier", basis.latent.names

    def difference(truth: xr.Dataset) -> xr.DataArray:
        values = truth["true_prevalence"]
        if quantity in RATES:
            error, sign = RATES[quantity]
            values = sign * side(truth["true_rate"], error)
        minuend, subtrahend = (values.isel({dim: names.index(label(name))}, drop=True) for name in (first, second))
        return minuend - subtrahend

    columns = describe_range("true", *basis.span(difference), ci_prob)
    return publish(frame.assign(**{name: float(part) for name, part in columns.items()}), idata, ci_prob, basis.notes())
