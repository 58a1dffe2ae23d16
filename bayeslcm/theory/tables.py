"""`invalidity` and `extents`."""

from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.errors import listing
from bayeslcm.model.description import LINK
from bayeslcm.model.tree import DRAWS
from bayeslcm.results import Table, tails
from bayeslcm.summary.draws import By, as_frame, describe, publish, quantile
from bayeslcm.theory.draws import invalidity_draws
from bayeslcm.theory.link import Link

SIGN = "Invalidity is the latent rate minus the true rate: negative means that the model flatters the classifier."
ASSUMES = "Assumes that, given the latent class, the results and covariates say nothing more about the true class"
LINK_COLUMNS = (*LINK, "latent_positive_given_false", "latent_negative_given_true")


def invalidity(
    idata: Any, link: Link | None = None, *, by: By = None, ci_prob: float = 0.95, random_seed: int | None = None
) -> Table:
    """How far each latent error rate may be from the true one.

    Without a link or gold cases, the interval holds the whole range that the theory allows with at least `ci_prob`.
    With either, it is an ordinary credible interval. The arguments are those of `invalidity_draws`.

    Returns
    -------
    DataFrame
        By classifier and error: `latent_rate` (the median), intervals on invalidity and on the true rate,
        `proposition2` (the upper credible limit of the published bound), and the probabilities of conditions (4)
        and (9) and of optimism. With a link or gold cases, medians and the true prevalence too.

    References
    ----------
    Spencer (2009), When do latent class models overstate accuracy for binary classifiers? Working paper.
    """
    low, high = tails(ci_prob)
    draws = invalidity_draws(idata, link, by=by, random_seed=random_seed)
    latent, bound = draws["latent_rate"], draws["proposition2"]
    columns = {"latent_rate": quantile(latent, 0.5)}
    if "invalidity" in draws:
        for name in ("invalidity", "true_rate"):
            columns |= describe(draws[name], ci_prob, name)
    else:
        columns |= {
            "invalidity_lower": quantile(draws["lower"], low),
            "invalidity_upper": quantile(draws["upper"], high),
        }
        columns["true_rate_lower"] = quantile(latent - draws["upper"], low)
        columns["true_rate_upper"] = quantile(latent - draws["lower"], high)
    known = bound.notnull().any(DRAWS)
    columns |= {
        "proposition2": bound.where(known, 0).reduce(np.nanquantile, DRAWS, q=high).where(known),
        "p_condition4": (draws["youden"] >= 0).mean(DRAWS),
        "p_condition9": draws["condition9"].mean(DRAWS, skipna=False),
        "p_optimism": (draws.get("invalidity", draws["upper"]) <= 0).mean(DRAWS),
    }
    if "true_prevalence" in draws:
        columns |= describe(draws["true_prevalence"], ci_prob, "true_prevalence")
    columns |= {name: quantile(draws[name], 0.5) for name in LINK_COLUMNS if name in draws}
    return publish(
        as_frame(columns, ["classifier", "error"], draws),
        idata,
        ci_prob,
        [SIGN, *_assumptions(draws), *_bound_notes(draws)],
    )


def _assumptions(draws: xr.Dataset) -> list[str]:
    if draws.attrs["source"] == "gold":
        return draws.attrs["notes"]
    if draws.attrs["source"] == "link":
        if not any(draws[name].any() for name in LINK):
            return ["The latent class is taken to be the true class, so invalidity is zero by assumption."]
        return [f"{ASSUMES}, and that the link between them, as stated or estimated, holds for all cases."]
    return [f"{ASSUMES}, and that the two classes are positively associated."]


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
    idata: Any, link: Link | None = None, *, by: By = None, ci_prob: float = 0.95, random_seed: int | None = None
) -> Table:
    """The shares of all cases that are type I and type II errors, and the Blackstone ratio, type II to type I.

    They are given against the latent class and, with a link or gold cases, against the true class.
    """
    draws = invalidity_draws(idata, link, by=by, random_seed=random_seed)
    columns: dict[str, xr.DataArray] = {}
    for side in ("latent", "true") if "true_rate" in draws else ("latent",):
        rate, prevalence = draws[f"{side}_rate"], draws[f"{side}_prevalence"]
        first = (1 - prevalence) * rate.sel(error="alpha", drop=True)
        second = prevalence * rate.sel(error="beta", drop=True)
        parts = xr.Dataset({"type_I": first, "type_II": second, "ratio": second / first})
        columns |= describe(parts.to_dataarray("quantity"), ci_prob, side, exact=True)
    unlinked = ["True extents can lie on either side of these. They need a Link or gold-standard cases."]
    notes = _assumptions(draws) if "true_rate" in draws else unlinked
    return publish(as_frame(columns, ["classifier", "quantity"], draws), idata, ci_prob, notes)
