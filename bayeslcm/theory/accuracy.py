"""`true_accuracy`."""

import pandas as pd
import xarray as xr

from bayeslcm.results import Table
from bayeslcm.summary.draws import By, as_frame, describe, publish
from bayeslcm.theory.basis import Basis, Draws, has_latent_class
from bayeslcm.theory.latent import side
from bayeslcm.theory.link import Link
from bayeslcm.theory.tables import describe_range

RANGES = "A true figure without a median is a range: the data cannot say where in it the truth lies."


def true_accuracy(
    idata: Draws, link: Link | None = None, *, by: By = None, ci_prob: float = 0.95, random_seed: int | None = None
) -> Table:
    """Sensitivity, specificity and prevalence against the latent class, beside those against the truth.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
        A fit, or draws of `alpha`, `beta` and `prevalence` from elsewhere.
    link : Link, optional
        What you know of the truth. Without one, the fit's verified cases are used if it has any.
    by : str or list of str, optional
        Population or covariate columns.
    ci_prob : float
    random_seed : int, optional
        By default the fit's own.

    Returns
    -------
    DataFrame
        Indexed as `error_rates` is. `latent` and `true` are medians, each with a `_lower` and an `_upper` limit. Where
        the truth is left a range, `true` is NaN and the limits hold the whole range with at least `ci_prob`. With
        verified cases the true columns come first. `attrs["title"]` states the assumption.
    """
    return accuracy_on(Basis.of(idata, link, by, random_seed), ci_prob)


def accuracy_on(basis: Basis, ci_prob: float) -> Table:
    latent = basis.latent
    latent_truth = xr.Dataset({"true_rate": latent.rate, "true_prevalence": latent.prevalence})
    parts = []
    for rows in (_by_wave,) if latent.is_panel else (_accuracies, _prevalence):
        against_latent = describe(rows(latent_truth), ci_prob, "latent")
        against_truth = describe_range("true", *basis.span(rows), ci_prob)
        columns = against_truth | against_latent if basis.verification else against_latent | against_truth
        parts.append(as_frame(columns, ["classifier", "quantity"], basis.rates))
    frame = pd.concat(parts)
    if "levels" in basis.rates.attrs:
        frame = frame.iloc[pd.factorize(frame.index.droplevel([-2, -1]))[0].argsort(kind="stable")]
    if not has_latent_class(basis.idata):
        frame[["latent", "latent_lower", "latent_upper"]] = float("nan")

    notes = [*basis.notes(), *([RANGES, basis.advice] if basis.advice else [])]
    table = publish(frame, basis.idata, ci_prob, notes)
    table.attrs |= {"title": f"True accuracy, {basis.assumption}", "assumption": notes[0]}
    return table


def _accuracies(truth: xr.Dataset) -> xr.DataArray:
    accuracy = 1 - truth["true_rate"]
    named = xr.Dataset({"sensitivity": side(accuracy, "beta"), "specificity": side(accuracy, "alpha")})
    return named.to_dataarray("quantity")


def _prevalence(truth: xr.Dataset) -> xr.DataArray:
    return truth["true_prevalence"].expand_dims(classifier=["all"], quantity=["prevalence"])


def _by_wave(truth: xr.Dataset) -> xr.DataArray:
    """In a panel, each classifier has its wave's prevalence."""
    named = _accuracies(truth).to_dataset("quantity")
    return named.assign(prevalence=truth["true_prevalence"]).to_dataarray("quantity")
