"""What the error rates mean for acting on results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm.data.patterns import Patterns
from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.layout import label
from bayeslcm.model.quantities import over_draws
from bayeslcm.model.tree import DRAWS, Draws, Fitted
from bayeslcm.results import Table
from bayeslcm.summary.draws import By, as_frame, describe, own_prevalence, posterior_of, publish, rate_draws

LATENT = "These are against the latent class; see invalidity for how far the true class may differ."


def _table(parts: dict[str, Any], source: xr.Dataset, idata: Draws, ci_prob: float, exact: bool = False) -> Table:
    columns = describe(xr.Dataset(parts).to_dataarray("quantity"), ci_prob, exact=exact)
    return publish(as_frame(columns, ["prevalence", "classifier", "quantity"], source), idata, ci_prob, [LATENT])


def predictive_values(
    idata: Draws, prevalence: float | Sequence[float] | None = None, *, by: By = None, ci_prob: float = 0.95
) -> Table:
    """Positive and negative predictive values, at the fitted prevalence or at each one given."""
    draws = rate_draws(idata, by)
    share = own_prevalence(draws)
    if prevalence is not None:
        given = np.atleast_1d(prevalence)
        if given.dtype.kind not in "if" or not ((given > 0) & (given < 1)).all():
            raise LCMError(f"prevalence must lie strictly between 0 and 1, not {prevalence!r}.")
        share = xr.DataArray(given, {"prevalence": given})
    found, cleared = share * draws["sensitivity"], (1 - share) * draws["specificity"]
    parts = {"ppv": found / (found + (1 - share) * draws["alpha"]), "npv": cleared / (cleared + share * draws["beta"])}
    return _table(parts, draws, idata, ci_prob)


def likelihood_ratios(idata: Draws, *, by: By = None, ci_prob: float = 0.95) -> Table:
    """The factor by which a positive result, and a negative one, multiplies the odds."""
    draws = rate_draws(idata, by)
    parts = {"positive": draws["sensitivity"] / draws["alpha"], "negative": draws["beta"] / draws["specificity"]}
    return _table(parts, draws, idata, ci_prob, exact=True)


def combine(idata: xr.DataTree, classifiers: Sequence[str], *, ci_prob: float = 0.95) -> Table:
    """Accuracy in series (all must be positive) and in parallel (any may be), under the fitted dependence."""
    fitted = Fitted.of(idata)
    design, names = fitted.design, fitted.design.layout.classifiers
    if isinstance(classifiers, str) or not classifiers or not set(classifiers) <= set(names):
        raise LCMError(f"Give a list of classifiers from {listing(names)}, not {classifiers!r}.")
    members, groups = np.unique([names.index(name) for name in classifiers]), len(design.groups)
    waves = design.structure.waves.of_classifier[members]
    if len(set(waves)) > 1:
        raise LCMError(
            "These classifiers belong to different waves, and so judge different classes. Choose one wave's."
        )
    lengths = np.repeat([len(members), len(members), 0], groups)  # all negative, all positive, and no result
    patterns = Patterns.from_lengths(lengths, np.tile(members, 2 * groups), np.repeat([0, 1], groups * len(members)))
    evaluator = design.evaluator.on(Rows(patterns, np.tile(np.arange(groups), 3), np.ones(3 * groups)))

    def by_class(chunk: np.ndarray, _: Any, weight: np.ndarray) -> np.ndarray:
        log_probability, positive = evaluator.evaluate(chunk)
        mass, positive = np.exp(log_probability) * np.tile(weight, 3), np.nan_to_num(positive[..., waves[0]])
        return np.stack([mass * (1 - positive), mass * positive], -1).reshape(len(mass), 3, groups, 2).sum(2)

    joint = np.concatenate(over_draws(design, fitted.flat, fitted.seed, by_class)).reshape(
        *fitted.values.shape[:2], 3, 2
    )
    none, every = joint[..., 0, :] / joint[..., 2, :], joint[..., 1, :] / joint[..., 2, :]
    accuracy = [[every[..., 1], 1 - every[..., 0]], [1 - none[..., 1], none[..., 0]]]
    labels = {"rule": ["serial", "parallel"], "quantity": ["sensitivity", "specificity"]}
    columns = describe(xr.DataArray(accuracy, labels, (*labels, *DRAWS)), ci_prob)
    return publish(
        as_frame(columns, list(labels), xr.Dataset()), idata, ci_prob, [f"Combining {listing(classifiers)}.", LATENT]
    )


def latent_contrast(idata: Draws, quantity: str, first: Any, second: Any, ci_prob: float) -> pd.DataFrame:
    """`contrast`'s columns against the latent class."""
    posterior, pair = posterior_of(idata), [label(first), label(second)]
    if quantity not in ("alpha", "beta", "sensitivity", "specificity", "prevalence"):
        raise LCMError(f"quantity must be alpha, beta, sensitivity, specificity or prevalence, not {quantity!r}.")
    options = [posterior[name] for name in (quantity, f"population_{quantity}") if name in posterior]
    labelled = [(draws, dim, [*map(label, draws[dim].to_numpy())]) for draws in options for dim in draws.dims[2:3]]
    for draws, dim, known in labelled:
        if set(pair) <= set(known):
            difference = draws.isel({dim: known.index(pair[0])}, drop=True) - draws.isel(
                {dim: known.index(pair[1])}, drop=True
            )
            difference = difference.expand_dims(contrast=[f"{quantity}: {pair[0]} - {pair[1]}"])
            columns = describe(difference, ci_prob) | {"p_positive": (difference > 0).mean(DRAWS)}
            return as_frame(columns, ["contrast"], xr.Dataset())
    choices = listing(name for *_, names in labelled for name in names) or "nothing: the model has no populations"
    raise LCMError(f"Cannot contrast the {quantity} of {listing(pair)}. Choose two from {choices}.")
