"""Draws from the prior, with the labels oriented as in a fit."""

from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError, require_whole
from bayeslcm.likelihood import numeric
from bayeslcm.model.design import Design
from bayeslcm.model.model import Model
from bayeslcm.model.quantities import quantities
from bayeslcm.model.tree import DRAWS
from bayeslcm.seeds import as_seed


def oriented_prior(design: Design, rng: np.random.Generator, number: int) -> np.ndarray:
    kept = []
    for _ in range(200):
        values = design.space.draw(rng, max(number, 50))
        kept += list(values[design.oriented(values)])
        if len(kept) >= number:
            return design.space.canonical(numeric, np.array(kept[:number]))
    raise LCMError("These priors make the classifiers worse than chance on average. State them as accuracies.")


def prior_predictive(model: Model, data: Ratings, *, draws: int = 1000, random_seed: Any = None) -> xr.DataTree:
    """What the priors alone expect, for data of this design.

    Returns
    -------
    xarray.DataTree
        `prior` has the posterior's names, so `error_rates(tree.prior)` and `invalidity(tree.prior)` work.
        `prior_predictive` and `observed_data` hold each classifier's number of `positives`, and the number of cases
        whose results are `unanimous`.
    """
    require_whole("draws", draws)
    design, rng = Design.bind(model, data), np.random.default_rng(as_seed(random_seed))
    values, rows, names = oriented_prior(design, rng, draws), design.result_rows, design.layout.classifiers
    cases = rows.take(np.repeat(np.arange(len(rows)), rows.count.astype(np.int64)))

    def counts(result: np.ndarray) -> np.ndarray:
        patterns = cases.patterns
        positives = np.bincount(patterns.row, result, len(cases))
        unanimous = np.count_nonzero((positives == 0) | (positives == patterns.lengths))
        return np.append(np.bincount(patterns.classifier, result, len(names)), unanimous).astype(np.int64)

    def dataset(found: np.ndarray, dims: tuple[str, ...]) -> xr.Dataset:
        return xr.Dataset(
            {"positives": ((*dims, "classifier"), found[..., :-1]), "unanimous": (dims, found[..., -1])},
            {"classifier": list(names)},
        )

    simulated = np.array([[counts(design.distribution(draw[None]).sample(cases, rng)[1]) for draw in values]])
    groups = {"prior": quantities(design, values[None], DRAWS), "prior_predictive": dataset(simulated, DRAWS)}
    return xr.DataTree.from_dict(groups | {"observed_data": dataset(counts(cases.patterns.result), ())})
