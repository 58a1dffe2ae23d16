"""Sample a design's posterior with `pm.sample`, and correct what goes wrong. Nothing here is our compiled code."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pymc as pm
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.inference.convergence import FEWEST_DRAWS, convergence
from bayeslcm.inference.runs import Run, Sample, kept, more_care, require_posterior, statistics_of, stiffening
from bayeslcm.model.design import Design
from bayeslcm.model.in_pymc.building import build_counted
from bayeslcm.model.in_pymc.naming import read_values
from bayeslcm.model.in_pymc.parameters import Parameters
from bayeslcm.model.in_pymc.quadrature import fine_enough
from bayeslcm.model.orientation import STIFFNESS
from bayeslcm.results import Check

TUNE = 1000
DEFAULT_NUTS = "pymc"  # left to choose, PyMC would take nutpie, which may be why the default sampler failed
RETRY_GRADIENTS = 3e6  # a retry that would take more is not begun


@dataclass(frozen=True, eq=False)
class Attempt:
    parameters: Parameters
    options: Mapping[str, object]  # for `pm.sample`
    nuts: Mapping[str, float]  # its option of that name
    thin: int = 1  # the chains run this many times as long as the draws that are kept


def sample(
    design: Design,
    rng: np.random.Generator,
    draws: int,
    chains: int,
    tune: int | None,
    retries: int,
    progressbar: bool,
    options: Mapping[str, object],
) -> Sample:
    """Returns exactly `draws` for each chain. `design` comes from `for_pymc`."""
    require_posterior(design)
    shown = {"progressbar": progressbar, "quiet": not progressbar, "compute_convergence_checks": False}
    attempt = _first(design, {"nuts_sampler": DEFAULT_NUTS, "chains": chains, "tune": tune or TUNE, **shown, **options})
    for number in itertools.count(1):
        runs = _run(attempt, draws, rng)
        if following := _with_enough_oriented(attempt, runs, number):
            attempt = following
            continue
        values, statistics = kept(runs, draws)
        if (finer := fine_enough(design, values)) is not design:
            design, attempt = finer, replace(attempt, parameters=replace(attempt.parameters, design=finer))
            continue
        check = convergence(design.space, values, statistics["diverging"])
        gradients = sum(run["n_steps"].sum() for run in runs if "n_steps" in run)
        if check.passed or not retries or chains * draws < FEWEST_DRAWS or 3 * gradients > RETRY_GRADIENTS:
            break
        retries -= 1
        attempt = _with_more_care(attempt, check, values)
    return Sample(design, values, statistics, check, number)


def _first(design: Design, options: dict) -> Attempt:
    """`target_accept` may come alone or under `nuts`. Retries change it, so it is kept in one place."""
    nuts = dict(options.pop("nuts", {}))
    if "target_accept" in options:
        nuts["target_accept"] = options.pop("target_accept")
    return Attempt(Parameters(design, STIFFNESS), options, nuts)


def _run(attempt: Attempt, draws: int, rng: np.random.Generator) -> list[Run]:
    design, model = attempt.parameters.design, build_counted(attempt.parameters)
    options = {**attempt.options, **({"nuts": dict(attempt.nuts)} if attempt.nuts else {})}
    try:
        tree: xr.DataTree = pm.sample(draws * attempt.thin, model=model, random_seed=rng, **options)
    except (TypeError, ValueError, ImportError) as error:
        raise LCMError(f"pm.sample refused to run: {error} Check the options that fit passes on to it.") from error
    values, statistics = read_values(design, tree["posterior"].to_dataset()), statistics_of(tree)
    if values.shape[:2] != (attempt.options["chains"], draws * attempt.thin):
        raise KeyboardInterrupt  # PyMC swallows it, and returns what it has
    return [
        {"values": chain, "oriented": design.oriented(chain)} | {name: part[at] for name, part in statistics.items()}
        for at, chain in enumerate(values)
    ]


def _with_enough_oriented(attempt: Attempt, runs: list[Run], number: int) -> Attempt | None:
    """Dropping the draws beyond the wall leaves an exact chain on the oriented side, but a shorter one."""
    factor = stiffening(runs, attempt.thin, number)
    if factor is None:
        return None
    parameters = replace(attempt.parameters, stiffness=factor * attempt.parameters.stiffness)
    return replace(attempt, parameters=parameters, thin=max(attempt.thin, 2))


def _with_more_care(attempt: Attempt, check: Check, values: np.ndarray) -> Attempt:
    """As for the default sampler, and with coordinates that suit the pools' widths."""
    accept, thin = more_care(check, attempt.nuts.get("target_accept", 0.8), attempt.thin)
    parameters = replace(attempt.parameters, typical=np.median(values, axis=(0, 1)))
    return replace(attempt, parameters=parameters, nuts={**attempt.nuts, "target_accept": accept}, thin=thin)
