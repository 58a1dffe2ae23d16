"""`with_predictive`."""

import numpy as np
import xarray as xr

from bayeslcm import limits
from bayeslcm.errors import require_whole
from bayeslcm.model.in_pymc.observations import by_case
from bayeslcm.model.orientation import oriented_prior
from bayeslcm.model.quantities import quantities
from bayeslcm.model.tree import DRAWS, Fitted


def with_predictive(idata: xr.DataTree, *, draws: int = 1000) -> xr.DataTree:
    """A copy with the groups that `az.plot_prior_posterior` and `az.plot_ppc_*` need.

    Parameters
    ----------
    idata : xarray.DataTree
        A fit. Its seed makes the result repeatable.
    draws : int
        From the prior, and at most as many from the posterior, evenly spread over its chains.

    Returns
    -------
    xarray.DataTree
        `prior` has the posterior's names. `observed_data`, `prior_predictive` and `posterior_predictive` hold each
        case's number of `positives`, and each `result` along the dimension `rating`. A gold standard is left out.
    """
    require_whole("draws", draws)
    fitted = Fitted.of(idata)
    design, rng = fitted.design, np.random.default_rng([fitted.seed, 3])
    results = int(design.rows.count @ design.result_rows.patterns.lengths)
    limits.enforce(draws * (results + design.data.cases), limits.STORED_VALUES, "simulated values", "Pass fewer draws.")
    cases = design.result_rows.take(by_case(design))
    simulator, patterns = design.evaluator.on(cases), cases.patterns
    coords = {
        "case": np.arange(len(cases)),
        "rating": np.arange(results),
        "rating_case": ("rating", patterns.row),
        "rating_classifier": ("rating", np.array(design.layout.classifiers, object)[patterns.classifier]),
    }

    def dataset(result: np.ndarray, leading: tuple[str, ...]) -> xr.Dataset:
        by_draw = [np.bincount(patterns.row, one, len(cases)).astype(np.int32) for one in result.reshape(-1, results)]
        positives = np.reshape(by_draw, (*result.shape[:-1], -1))
        return xr.Dataset(
            {"positives": ((*leading, "case"), positives), "result": ((*leading, "rating"), result)}, coords
        )

    def predictive(values: np.ndarray, like: xr.Dataset) -> xr.Dataset:
        result = np.array([[simulator.simulate(draw, rng).result for draw in chain] for chain in values])
        return dataset(result, DRAWS).assign_coords({dim: like[dim] for dim in DRAWS})

    from_prior = oriented_prior(design, rng, draws)[None]
    prior = quantities(design, from_prior, DRAWS)
    chains, length = fitted.values.shape[:2]
    every = slice(None, None, -(-length // max(1, draws // chains)))

    tree = idata.copy()
    tree["prior"] = prior
    tree["prior_predictive"] = predictive(from_prior, prior)
    tree["posterior_predictive"] = predictive(fitted.values[:, every], idata["posterior"].dataset.isel(draw=every))
    tree["observed_data"] = dataset(patterns.result, ())
    return tree
