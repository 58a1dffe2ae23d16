"""Draws from the prior, with the labels oriented as in a fit."""

from dataclasses import replace

import numpy as np
import xarray as xr

from bayeslcm.data.patterns import Patterns
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import require_whole
from bayeslcm.model.design import Design
from bayeslcm.model.model import Model
from bayeslcm.model.orientation import oriented_prior
from bayeslcm.model.quantities import quantities
from bayeslcm.model.strata import Strata
from bayeslcm.model.tree import DRAWS
from bayeslcm.seeds import Seed, as_seed


def prior_predictive(model: Model, data: Ratings, *, draws: int = 1000, random_seed: Seed = None) -> xr.DataTree:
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
    strata = Strata.of(design)

    def counts(patterns: Patterns, count: np.ndarray) -> np.ndarray:
        positives = np.bincount(patterns.row, patterns.result, len(patterns))
        unanimous = count @ ((positives == 0) | (positives == patterns.lengths))
        by_classifier = np.bincount(patterns.classifier, patterns.result * count[patterns.row], len(names))
        return np.append(by_classifier, unanimous).astype(np.int64)

    def dataset(found: np.ndarray, dims: tuple[str, ...]) -> xr.Dataset:
        return xr.Dataset(
            {"positives": ((*dims, "classifier"), found[..., :-1]), "unanimous": (dims, found[..., -1])},
            {"classifier": list(names)},
        )

    if strata.cells < data.cases and not model.gold and (tables := strata.tables):
        chances = tables.chances(np.exp(design.evaluate(values, tables.cells).log_probability))
        simulated = np.array([[counts(tables.cells.patterns, table) for table in tables.simulate(chances, rng)]])
    else:
        cases = rows.take(np.repeat(np.arange(len(rows)), rows.count.astype(np.int64)))
        evaluator = design.evaluator.on(cases)
        results = (evaluator.simulate(draw, rng).result for draw in values)
        simulated = np.array([[counts(replace(cases.patterns, result=y), np.ones(len(cases))) for y in results]])
    groups = {"prior": quantities(design, values[None], DRAWS), "prior_predictive": dataset(simulated, DRAWS)}
    return xr.DataTree.from_dict(groups | {"observed_data": dataset(counts(rows.patterns, rows.count), ())})
