"""`error_rates`."""

from typing import Any

import pandas as pd
import xarray as xr

from bayeslcm.model.tree import DRAWS, Draws, verdicts
from bayeslcm.results import Table
from bayeslcm.summary.draws import By, as_frame, describe, own_prevalence, publish, rate_draws

RATES = ["alpha", "beta", "sensitivity", "specificity"]
FOLLOWING = {  # the rows that follow from each parameter
    "sensitivity": ("sensitivity", "beta"),
    "specificity": ("specificity", "alpha"),
    "prevalence": ("prevalence",),
}


def error_rates(idata: Draws, *, by: By = None, at: Any = None, ci_prob: float = 0.95, ci_kind: str = "eti") -> Table:
    """Each classifier's alpha, beta, sensitivity and specificity against the latent class, and the prevalence.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
        A fit, or draws of `alpha`, `beta` and `prevalence` from elsewhere.
    by : str or list of str, optional
        Population or covariate columns; "population" stands for all the population's columns.
    at : dict or DataFrame, optional
        Covariate values. Covariates left out keep their values in the sample.
    ci_prob : float
    ci_kind : {"eti", "hdi"}
        Equal-tailed or highest-density intervals.

    Returns
    -------
    DataFrame
        Indexed by any levels, then classifier and quantity. Prevalence is under the classifier "all", or in a panel
        under each classifier, for its wave.
    """
    draws = rate_draws(idata, by, at)
    if "wave" in draws.dims:
        parts = [draws[RATES].assign(prevalence=own_prevalence(draws)).to_dataarray("quantity")]
    else:
        parts = [
            draws[RATES].to_dataarray("quantity"),
            draws["prevalence"].expand_dims(classifier=["all"], quantity=["prevalence"]),
        ]
    frame = pd.concat([as_frame(_columns(part, ci_prob, ci_kind), ["classifier", "quantity"], draws) for part in parts])
    if "levels" in draws.attrs:
        frame = frame.iloc[pd.factorize(frame.index.droplevel([-2, -1]))[0].argsort(kind="stable")]
    if names := _mostly_prior(idata):
        frame["mostly_prior"] = frame.index.droplevel(list(range(frame.index.nlevels - 2))).isin(names)
    scope = "the cases in each level" if by else "the cases in the data"
    if at is not None:
        scope += ", as if they had the covariate values that were set"
    return publish(
        frame, idata, ci_prob, [f"Estimates describe {scope}, and any population that they represent."], ci_kind
    )


def _mostly_prior(idata: Draws) -> list[tuple[str, str]]:
    """The (classifier, quantity) of the rows that the data hardly moved."""
    flagged = [pair for check in verdicts(idata) for pair in check.flagged]
    return [(label, name) for parameter, label in flagged for name in FOLLOWING.get(parameter, ())]


def _columns(draws: xr.DataArray, ci_prob: float, ci_kind: str) -> dict[str, xr.DataArray]:
    return describe(draws, ci_prob, ci_kind=ci_kind) | {"mean": draws.mean(DRAWS), "sd": draws.std(DRAWS)}
