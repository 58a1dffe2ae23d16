"""What covariates do: odds ratios, and contrasts between levels."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.layout import label, labels
from bayeslcm.model.tree import DRAWS
from bayeslcm.results import Table
from bayeslcm.summary.draws import LEVEL, By, as_frame, describe, posterior_of, publish, rate_draws

NO_DIFFERENCE = 1e-9


def odds_ratios(idata: xr.DataTree, *, ci_prob: float = 0.95, ci_kind: str = "eti") -> Table:
    """The factor by which each term of the prevalence formula multiplies the odds of the positive latent class.

    Sensitivity and specificity are on the probit scale, where no one odds ratio holds: `contrast_levels` gives theirs.
    """
    posterior = posterior_of(idata)
    if "prevalence_slope" not in posterior:
        raise LCMError("The model has no covariates on prevalence. For populations or rates, use contrast_levels.")
    with np.errstate(over="ignore"):  # a term on a tiny scale
        ratios = xr.ufuncs.exp(posterior["prevalence_slope"]).rename(prevalence_term="term")
    columns = describe(ratios, ci_prob, exact=True, ci_kind=ci_kind) | {"p_above_one": (ratios > 1).mean(DRAWS)}
    note = "An odds ratio is for one unit of its term, or against the first level, with the other terms held fixed."
    return publish(as_frame(columns, ["term"], xr.Dataset()), idata, ci_prob, [note], ci_kind)


def contrast_levels(
    idata: xr.DataTree,
    by: By = None,
    *,
    at: Any = None,
    reference: object = None,
    ci_prob: float = 0.95,
    ci_kind: str = "eti",
) -> Table:
    """Each level's prevalence, sensitivities and specificities against those of a reference level.

    Parameters
    ----------
    idata : xarray.DataTree
    by : str or list of str, optional
        Compares the cases in each level of these populations or covariates, as they are.
    at : dict or DataFrame, optional
        Compares covariate values given to every case, which adjusts for the other covariates.
    reference : optional
        The level to compare with; by default the first.
    ci_prob : float
    ci_kind : {"eti", "hdi"}

    Returns
    -------
    DataFrame
        By level, classifier and quantity: the `difference` and the `odds_ratio`, each with `_lower` and `_upper`, and
        `p_positive`. Quantities that the model makes equal in all levels are left out.
    """
    if not by and at is None:
        raise LCMError("Name what to contrast, as in by='site' or at={'age': [30, 60]}.")
    draws = rate_draws(idata, by, at)
    names = labels(draws.attrs["levels"])
    if len(names) < 2 or (reference is not None and label(reference) not in names):
        raise LCMError(f"A contrast needs two levels, and a reference among them. The levels are {listing(names)}.")
    base = 0 if reference is None else names.index(label(reference))
    others = [place for place in range(len(names)) if place != base]
    source = xr.Dataset(attrs={"levels": draws.attrs["levels"].iloc[others]})
    prevalence = draws["prevalence"]
    if "wave" in prevalence.dims:
        prevalence = prevalence.sel(wave=draws["classifier_wave"]).drop_vars("wave")
    else:
        prevalence = prevalence.expand_dims(classifier=["all"])
    parts = [
        prevalence.expand_dims(quantity=["prevalence"]),
        draws[["sensitivity", "specificity"]].to_dataarray("quantity"),
    ]
    frames = [
        as_frame(
            _against(part.isel({LEVEL: others}), part.isel({LEVEL: base}), ci_prob, ci_kind),
            ["classifier", "quantity"],
            source,
        )
        for part in parts
        if LEVEL in part.dims
    ]
    frame = pd.concat(frames)
    frame = frame[frame[["difference_lower", "difference_upper"]].abs().max(axis=1) > NO_DIFFERENCE]
    adjustment = "not adjusted" if by else "adjusted"
    note = (
        f"Each level is compared with {names[base]!r}, against the latent class and {adjustment} for other covariates."
    )
    return publish(frame, idata, ci_prob, [note], ci_kind)


def _against(chance: xr.DataArray, reference: xr.DataArray, ci_prob: float, ci_kind: str) -> dict[str, xr.DataArray]:
    difference = chance - reference
    odds_ratio = chance * (1 - reference) / ((1 - chance) * reference)
    return {
        **describe(difference, ci_prob, "difference", ci_kind=ci_kind),
        **describe(odds_ratio, ci_prob, "odds_ratio", exact=True, ci_kind=ci_kind),
        "p_positive": (difference > 0).mean(DRAWS),
    }
