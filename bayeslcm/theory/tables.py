"""`invalidity` and `extents`."""

import numpy as np
import xarray as xr

from bayeslcm.errors import listing
from bayeslcm.model.description import LINK
from bayeslcm.model.tree import DRAWS
from bayeslcm.results import Table, tails
from bayeslcm.summary.draws import By, as_frame, describe, publish, quantile
from bayeslcm.theory.basis import Basis, Draws
from bayeslcm.theory.draws import draws_on, settled
from bayeslcm.theory.latent import side
from bayeslcm.theory.link import SHARES, Link

SIGN = "Invalidity is the latent rate minus the true rate: negative means that the model flatters the classifier."
ASSUMED_OPTIMISM = "p_optimism follows from that assumption; it is no evidence for it."


def describe_range(
    name: str, low: xr.DataArray, high: xr.DataArray, ci_prob: float, exact: bool = False
) -> dict[str, xr.DataArray]:
    """As columns: an interval that holds the whole range, and the median where the range is a point."""
    lower, upper = tails(ci_prob)
    return {
        name: quantile(settled(low, high), 0.5, exact),
        f"{name}_lower": quantile(low, lower, exact),
        f"{name}_upper": quantile(high, upper, exact),
    }


def invalidity(
    idata: Draws, link: Link | None = None, *, by: By = None, ci_prob: float = 0.95, random_seed: int | None = None
) -> Table:
    """How far each latent error rate may be from the true one.

    Where a rate is left a range, the interval holds the whole range with at least `ci_prob`. Where a link or gold
    cases settle it, it is an ordinary credible interval. The arguments are those of `invalidity_draws`.

    Returns
    -------
    DataFrame
        By classifier and error: `latent_rate` (the median), intervals on invalidity and on the true rate,
        `proposition2` (the upper credible limit of the published bound), and the probabilities of conditions (4)
        and (9) and, given the assumptions, of optimism. With a link or gold cases, medians (NaN for a range) and the
        true prevalence too.

    References
    ----------
    Spencer (2009), When do latent class models overstate accuracy for binary classifiers? Working paper.
    """
    return invalidity_on(Basis.of(idata, link, by, random_seed), ci_prob)


def invalidity_on(basis: Basis, ci_prob: float) -> Table:
    draws = draws_on(basis)
    latent, least, most = draws["latent_rate"], draws["true_rate_lower"], draws["true_rate_upper"]
    columns = {"latent_rate": quantile(latent, 0.5)}
    columns |= describe_range("invalidity", latent - most, latent - least, ci_prob)
    columns |= describe_range("true_rate", least, most, ci_prob)

    known = draws["proposition2"].notnull().any(DRAWS)
    bound = draws["proposition2"].where(known, 0).reduce(np.nanquantile, DRAWS, q=tails(ci_prob)[1])
    columns |= {
        "proposition2": bound.where(known),
        "p_condition4": (draws["youden"] >= 0).mean(DRAWS),
        "p_condition9": draws["condition9"].mean(DRAWS, skipna=False),
        "p_optimism": (latent <= least).mean(DRAWS),
    }
    if basis.source != "bounds":
        ends = draws["true_prevalence_lower"], draws["true_prevalence_upper"]
        columns |= describe_range("true_prevalence", *ends, ci_prob)
    columns |= {name: quantile(draws[name], 0.5) for name in (*LINK, *SHARES.values()) if name in draws}
    for name in {"invalidity", "true_rate", "true_prevalence"} - draws.keys():
        columns.pop(name, None)

    notes = [SIGN, *basis.notes(), *[ASSUMED_OPTIMISM] * (basis.source != "gold"), *_bound_notes(draws)]
    return publish(as_frame(columns, ["classifier", "error"], draws), basis.idata, ci_prob, notes)


def _bound_notes(draws: xr.Dataset) -> list[str]:
    zero = ((draws["A"] == 0) & (draws["B"] == 0)).all([dim for dim in draws["A"].dims if dim != "classifier"])
    notes = []
    if zero.any():
        who = "every classifier" if zero.all() else listing(draws["classifier"].to_numpy()[zero.to_numpy()])
        notes.append(f"A = B = 0 by construction for {who}: here no covariate moves both the rates and the prevalence.")
    if draws["condition9"].isnull().any():
        notes.append("These draws do not show whether condition (9) holds; the published bound assumes it.")
    return notes


def extents(
    idata: Draws, link: Link | None = None, *, by: By = None, ci_prob: float = 0.95, random_seed: int | None = None
) -> Table:
    """The shares of all cases that are type I and type II errors, and the Blackstone ratio, type II to type I.

    They are given against the latent class and, with a link or gold cases, against the true class. What a link
    leaves open has an interval that holds its whole range, and no median.
    """
    basis = Basis.of(idata, link, by, random_seed)
    columns = describe(_extents(basis.latent.rate, basis.latent.prevalence), ci_prob, "latent", exact=True)
    notes = ["True extents can lie on either side of these. They need a Link or gold-standard cases."]
    if basis.source != "bounds":
        ends = basis.span(lambda truth: _extents(truth["true_rate"], truth["true_prevalence"]))
        columns |= describe_range("true", *ends, ci_prob, exact=True)
        notes = basis.notes()
    return publish(as_frame(columns, ["classifier", "quantity"], basis.rates), idata, ci_prob, notes)


def _extents(rate: xr.DataArray, prevalence: xr.DataArray) -> xr.DataArray:
    first, second = (1 - prevalence) * side(rate, "alpha"), prevalence * side(rate, "beta")
    return xr.Dataset({"type_I": first, "type_II": second, "ratio": second / first}).to_dataarray("quantity")
