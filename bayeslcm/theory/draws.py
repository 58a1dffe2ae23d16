"""Invalidity in every draw."""

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.model.tree import DRAWS
from bayeslcm.results import Check
from bayeslcm.summary.draws import By
from bayeslcm.theory.basis import Basis, Draws
from bayeslcm.theory.gold import verification_of
from bayeslcm.theory.latent import ROUNDING, side
from bayeslcm.theory.link import SHARES, Link, by_error


def invalidity_draws(
    idata: Draws, link: Link | None = None, *, by: By = None, random_seed: int | None = None
) -> xr.Dataset:
    """Invalidity, the latent rate minus the true rate, for every draw and classifier.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
        A fit, or draws of `alpha`, `beta`, `prevalence` and optionally `A` and `B` from elsewhere.
    link : Link, optional
        Without one, a fit's gold-standard cases are used if it has any.
    by : str or list of str, optional
    random_seed : int, optional
        For draws of the link or the true rates. By default the fit's own.

    Returns
    -------
    xarray.Dataset
        `A`, `B`, `youden`, `condition9` (1, 0, or NaN if unknown), and along `error`: `latent_rate`, `proposition2`
        (the published upper bound; NaN where condition (9) fails) and `lower`, `upper` (the sharp range without a
        link). `true_rate_lower`, `true_prevalence_lower` and their `_upper` are the ends of what is left open. Where a
        link or gold cases settle them, also `invalidity`, `true_rate`, `true_prevalence` and the link's conditionals;
        a rate that stays a range is NaN.
    """
    return draws_on(Basis.of(idata, link, by, random_seed))


def draws_on(basis: Basis) -> xr.Dataset:
    found = _without_link(basis)
    for name in ("true_rate", "true_prevalence"):
        found[f"{name}_lower"], found[f"{name}_upper"] = basis.span(lambda truth, name=name: truth[name])  # type: ignore[misc]

    if len(basis.open_sides) < len(SHARES):
        found["true_rate"] = settled(found["true_rate_lower"], found["true_rate_upper"])
        found["invalidity"] = found["latent_rate"] - found["true_rate"]
    if not basis.open_sides:
        found["true_prevalence"] = found["true_prevalence_lower"]
    if basis.has_link:
        shares = basis.linked.low
        found = found.assign({SHARES[name]: side(shares, name) for name in SHARES if name not in basis.open_sides})
        found = found.assign({} if basis.open_sides else basis.linked.misplaced(shares))

    found.attrs = basis.rates.attrs | {"source": "link" if basis.has_link else basis.source}
    return found.transpose(*DRAWS, ..., "classifier", "error")


def settled(low: xr.DataArray, high: xr.DataArray) -> xr.DataArray:
    """The draws of a quantity whose range is a point, and NaN for one that stays a range."""
    return low.where((high <= low + ROUNDING).all(DRAWS))


def _without_link(basis: Basis) -> xr.Dataset:
    """Spencer's Proposition 2 with its conditions, and the sharp range."""
    rates, latent, youden = basis.rates, basis.latent, basis.latent.youden
    if ("A" in rates) != ("B" in rates):
        raise LCMError("The draws hold only one of A and B. Give both, or neither.")
    a, b = (rates.get(name, xr.zeros_like(youden)) for name in "AB")
    least = rates.get("least_youden", None if "A" in rates else youden)
    # Without the rates at each covariate value, (9) is known only where its consequence J >= max(A, B) fails.
    holds = xr.where(youden < np.maximum(a, b) - ROUNDING, 0.0, np.nan) if least is None else 1.0 * (least >= -ROUNDING)
    farthest = -latent.limit * youden
    if basis.source == "bounds":
        farthest = farthest.where(~latent.faultless, 0.0)
    return xr.Dataset(
        {
            "A": a,
            "B": b,
            "youden": youden,
            "condition9": holds,
            "latent_prevalence": latent.prevalence,
            "latent_rate": latent.rate,
            "proposition2": (0.0 - by_error(a, b)).clip(min=0).where(holds != 0),
            "lower": farthest.clip(max=0),
            "upper": farthest.clip(min=0),
        }
    )


def check_condition_5(idata: xr.DataTree) -> Check:
    """Test against the gold-standard cases that the results are independent of the truth given the latent class."""
    if (verification := verification_of(idata)) is None:
        raise LCMError(
            "Testing condition (5) needs verified cases of both classes, and no panel. See read_ratings(gold=...)."
        )
    return verification.condition_5()
