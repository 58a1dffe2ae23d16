"""`simulation_study`."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm import limits
from bayeslcm.errors import LCMError, require_whole
from bayeslcm.inference.identifiability import Identification
from bayeslcm.inference.maximum import BOUNDARY
from bayeslcm.model.model import Model
from bayeslcm.results import interval_label, tails
from bayeslcm.seeds import Seed
from bayeslcm.studies.limit import large_sample_limit
from bayeslcm.studies.replicates import Batch, tracked, tracked_names
from bayeslcm.studies.runner import Cluster, Result, Task, claim, run, stacked
from bayeslcm.studies.truth import Population, Truth

BATCH = {"ml": 100, "mcmc": 10}
STATISTICS = ("l2", "aic", "bic", "dissimilarity", "distance")


@dataclass(frozen=True)
class Axis:
    """An axis of the grid. It sets a parameter, or one element of it, to `scale` times each value."""

    values: list[float]
    parameter: str
    label: str | None = None
    scale: float = 1.0

    @classmethod
    def read(cls, name: str, given: Any) -> "Axis":
        with suppress(TypeError, ValueError):
            named = re.fullmatch(r"(\w+)(?:\[(.+)\])?", name, re.DOTALL) or (None, name, None)
            axis = (
                cls(**given) if isinstance(given, Mapping) else cls(np.atleast_1d(given).tolist(), named[1], named[2])
            )  # type: ignore[arg-type]
            if (
                len(set(axis.values)) == len(axis.values) > 0
                and np.array([*axis.values, axis.scale]).dtype.kind in "if"
            ):
                return axis
        raise LCMError(
            f"The grid's {name!r} must be a list of different numbers, or have values, parameter, label and scale."
        )


def _limit(truth: Truth, model: Model, size: int) -> Result:
    """NaN where the fitted model cannot produce the truth's patterns, or has no single limit."""
    with suppress(LCMError):
        best = large_sample_limit(truth, model)
        if not Identification(best.design).deficiency:
            return {"limit": tracked(best.design, best.values[None]).to_numpy()}
    return {"limit": np.full((1, size), np.nan)}


def simulation_study(
    truth: Truth,
    model: Model | None = None,
    *,
    grid: Mapping[str, Any],
    replicates: int = 1000,
    method: str = "ml",
    starts: int = 10,
    draws: int = 1000,
    ci_prob: float = 0.95,
    random_seed: Seed = None,
    allow_unidentified: bool = False,
    directory: str | os.PathLike[str] | None = None,
    client: Cluster = None,
    workers: int | None = None,
    progressbar: bool = True,
) -> xr.Dataset:
    """Fit a model to many data sets simulated from a truth, at every point of a grid.

    Parameters
    ----------
    truth : Truth
    model : Model, optional
        The model to fit; by default the truth's.
    grid : dict
        Sample sizes under "n". Any other key varies the truth: a parameter ("specificity"), an element
        ("sensitivity[wave3]"), or a name of your own for {"values", "parameter", "label", "scale"}.
    replicates : int
    method : {"ml", "mcmc"}
        Maximum likelihood from `starts` starts with Wald intervals, or posterior medians from `draws` draws.
    directory : path, optional
        Finished batches are kept there, and the same call resumes from them.
    client : distributed.Client, optional
        By default `workers` local threads, one for each core. Results depend on the seed alone.

    Returns
    -------
    xarray.Dataset
        Over the grid, `replicate` and `quantity`: each replicate's estimates and fit, and their summaries with
        Monte Carlo errors (`*_mcse`). Failed replicates are NaN, and counted in `share_failed`.
    """
    if not isinstance(truth, Truth) or not isinstance(grid, Mapping) or "n" not in grid or method not in BATCH:
        raise LCMError('Pass a Truth, a grid with sample sizes such as {"n": [500, 2000]}, and method "ml" or "mcmc".')
    model = truth.model if model is None else model
    axes = {name: Axis.read(name, grid[name]) for name in sorted(grid, key=lambda name: name != "n")}
    for name, value, least in (("replicates", replicates, 1), ("starts", starts, 1), ("draws", draws, 20)):
        require_whole(name, value, least)
    tails(ci_prob)
    varied, truths = list(axes.values())[1:], []
    for point in product(*(axis.values for axis in varied)):
        truths.append(truth)
        for axis, setting in sorted(zip(varied, point, strict=True), key=lambda pair: pair[0].label is not None):
            truths[-1] = truths[-1].changed(axis.parameter, axis.label, axis.scale * setting)
    populations = [Population(part, n) for n in axes["n"].values for part in truths]  # type: ignore[arg-type]
    for population in populations:
        if not population.truth.allocate(population.n).all() and not truth.design.variant.models_covariates:
            raise LCMError(
                f"n = {population.n} leaves some rows of the truth's cases empty. Raise n, or use fewer rows."
            )
    example = populations[0].bind(model, populations[0].expected(truths[0].values))
    if not allow_unidentified:
        Identification(example).refuse(bayesian=method == "mcmc")
    followed = tracked_names(example)
    names = [str(name) for name in followed]
    limits.enforce(
        3 * len(populations) * replicates * len(names), limits.STORED_VALUES, "stored estimates", "Shrink the study."
    )
    limits.enforce(starts, limits.STARTS, "starts", "Take fewer.")
    limits.enforce_draws(4 * draws, len(names))
    true = np.array([tracked(part.design, part.values[None])[0].reindex(quantity=names) for part in truths])

    described = [
        truth.model.to_dict(),
        model.to_dict(),
        truth.design.layout.classifiers,
        truth._frame[0].to_dict("list"),
    ]
    described += [truth._frame[1].tolist(), [part.values.tolist() for part in truths], axes["n"].values]
    seed = claim(directory, repr([*described, replicates, method, starts, draws, ci_prob]), random_seed)
    batches = [
        Batch(
            population, model, method, starts, draws, ci_prob, (seed, point), range(replicates)[at : at + BATCH[method]]
        )
        for point, population in enumerate(populations)
        for at in range(0, replicates, BATCH[method])
    ]
    tasks: list[Task[Result]] = [*batches, *(partial(_limit, part, model, len(names)) for part in truths)]
    results = run(tasks, "Simulating", client=client, workers=workers, directory=directory, progressbar=progressbar)

    dims, shape = (*axes, "replicate", "quantity"), [len(axis.values) for axis in axes.values()]
    by_replicate = stacked(results[: len(batches)])
    study = xr.Dataset(
        {
            name: (dims[: len(axes) + part.ndim], part.reshape(*shape, replicates, *part.shape[1:]))
            for name, part in by_replicate.items()
        },
        {name: axis.values for name, axis in axes.items()} | {"replicate": range(replicates), "quantity": names},
        {"method": method, "random_seed": str(seed), "interval": interval_label(ci_prob), "data": "simulated"},
    )
    for name, part in (("truth", true), ("limit", stacked(results[len(batches) :])["limit"])):
        study[name] = ((*dims[1:-2], "quantity"), part.reshape(*shape[1:], -1))
    restated = {"flow", "correlation", *example.structure.derived.values()}  # these would count twice in the distance
    return _summarised(study, parameters=[name.variable not in restated for name in followed])


def _summarised(study: xr.Dataset, parameters: list[bool]) -> xr.Dataset:
    estimate, failed = study["estimate"], study["failed"]
    error = estimate - study["truth"]
    study["distance"] = np.sqrt((error.isel(quantity=parameters) ** 2).sum("quantity", min_count=1))
    covered = (study["lower"] - 1e-9 <= study["truth"]) & (study["truth"] <= study["upper"] + 1e-9)
    fitted = estimate.count("replicate")
    averaged = {
        "bias": error,
        "variance": (estimate - estimate.mean("replicate")) ** 2 * fitted / (fitted - 1),
        "mse": error**2,
        "coverage": covered.where(error.notnull()),  # a replicate without an interval does not cover
        "width": study["upper"] - study["lower"],
        "share_at_boundary": ((abs(estimate) < BOUNDARY) | (abs(1 - estimate) < BOUNDARY)).where(~failed),
        "share_any_boundary": study["boundary"].where(~failed),
        "share_not_converged": 1.0 * ~study["converged"],
        "share_failed": 1.0 * failed,
        **{f"mean_{name}": study[name] for name in STATISTICS},
    }
    for name, part in averaged.items():
        count, mean = part.count("replicate"), part.mean("replicate")
        study[name], study[f"{name}_mcse"] = (
            mean,
            np.sqrt(((part - mean) ** 2).mean("replicate") / (count - 1).where(count > 1)),
        )
    rmse = np.sqrt(study["mse"])
    study = study.assign(
        rmse=rmse, rmse_mcse=study["mse_mcse"] / (2 * rmse), large_sample_bias=study["limit"] - study["truth"]
    )
    return study.drop_vars(["mse", "mse_mcse"])
