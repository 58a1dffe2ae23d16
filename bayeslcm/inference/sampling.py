"""Sample a design's posterior: search for its modes, run the chains, and correct what goes wrong."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayeslcm.errors import LCMError
from bayeslcm.inference.approximation import Approximation
from bayeslcm.inference.chains import Launch, Run, run_chains
from bayeslcm.inference.convergence import FEWEST_DRAWS, convergence
from bayeslcm.inference.laplace import probe
from bayeslcm.inference.nuts import Settings
from bayeslcm.inference.search import Modes, search
from bayeslcm.inference.target import Target
from bayeslcm.model.design import Design
from bayeslcm.model.tree import thinned
from bayeslcm.results import Check

STARTS = 24
TUNE, SHORT_TUNE = 300, 100  # a normal approximation leaves little to learn
ERROR_SPREAD = 0.05  # an error in the log density that varies by s moves no mean by more than s standard deviations
CHECKED = 20  # points at which that error is measured
RIVAL = 6.0  # a mode within this much log density of the best gets a chain
RETRY_WORK = 2e11  # gradients times entries, about five minutes: a retry that would take more is not begun
LOW_RANK_UP_TO = 100  # coordinates
UNORIENTED = (
    "The priors and fixed values leave the classifiers worse than chance on average. Check which result is coded as "
    "positive, and that no prior describes an error rate instead of an accuracy."
)


@dataclass(frozen=True, eq=False)
class Sample:
    design: Design  # refined, if its quadrature was too coarse
    values: np.ndarray  # (chain, draw, element)
    statistics: dict[str, np.ndarray]
    convergence: Check
    attempts: int


def sample(
    design: Design, rng: np.random.Generator, draws: int = 1000, chains: int = 4, tune: int | None = None,
    retries: int = 3, progressbar: bool = False,
) -> Sample:  # fmt: skip
    """Returns exactly `draws` for each chain: a run that had to be longer is thinned."""
    if not len(design.space.free):
        raise LCMError("Every parameter is fixed, so there is nothing to estimate. Give at least one a prior.")
    if not design.oriented(design.space.most_accurate()[None])[0]:
        raise LCMError(UNORIENTED)
    approximation, target, launch = _explore(design, rng)
    plain = Settings(tune or TUNE, draws, 0.8, len(target.places) <= LOW_RANK_UP_TO)
    settings, thin, attempt = plain, 1, 0
    if launch.normal:
        settings = replace(plain, tune=tune or SHORT_TUNE, low_rank=False, orbits=launch.normal.close)
    while True:
        attempt += 1
        runs = run_chains(target, launch, replace(settings, draws=draws * thin), chains, rng, progressbar)
        if (least := min(run["oriented"].mean() for run in runs)) * thin < 1:
            # Dropping the draws beyond the wall leaves an exact chain on the oriented side, but a shorter one.
            if attempt > 8:
                raise LCMError(UNORIENTED)
            if least < 0.5:
                target = replace(target, stiffness=target.stiffness * 8)
            thin, retries = max(thin, 2), retries + 1
            continue
        values, statistics = _kept(runs, draws)
        finer = approximation.verified(thinned(values.reshape(-1, values.shape[-1]), CHECKED), ERROR_SPREAD)
        if finer is not approximation:
            approximation, target, retries = finer, replace(target, design=finer.working), retries + 1
            continue
        check = convergence(design.space, values, statistics["diverging"])
        work = sum(float(run["n_steps"].sum()) for run in runs) * (len(target.design.rows.patterns.result) + 1000)
        if check.passed or chains * draws < FEWEST_DRAWS or attempt > retries or 3 * work > RETRY_WORK:
            return Sample(approximation.design, values, statistics, check, attempt)
        informed = replace(target, typical=np.median(values, axis=(0, 1)))
        if target.typical is None and not np.array_equal(informed.table, target.table):  # a narrow pool is a funnel
            settings = plain if launch.normal else settings
            target, launch = informed, Launch(informed.unconstrain(values[:, -1]))
            continue
        launch, thin = Launch(launch.modes), thin if check.details["mixed"] else 3 * thin
        accept = 1 - (1 - settings.target_accept) / (1.5 if check.details["smooth"] else 4)
        # A mass matrix fitted to one bend of a curved posterior misleads elsewhere, so later runs keep it diagonal.
        settings = Settings(max(plain.tune, 600), draws, accept, plain.low_rank and attempt < 2)


def _explore(design: Design, rng: np.random.Generator) -> tuple[Approximation, Target, Launch]:
    """An approximation that holds around the best mode, its target, and where to start the chains."""
    approximation, points = Approximation(design), design.space.starts(rng, STARTS)
    while True:
        target = Target(approximation.working)
        modes = _rivals(design, search(target, points, 0.05, 300))
        probes = probe(target, modes[0], rng)
        around = probes.plausible[:CHECKED] if len(probes.plausible) >= CHECKED / 2 else _near(design, modes[0], rng)
        finer = approximation.verified(target.constrain(around), ERROR_SPREAD / 2)
        if finer is approximation:
            return approximation, target, Launch(modes, probes.normal if len(modes) == 1 else None)
        approximation = finer


def _near(design: Design, mode: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Points about as far from the mode as posterior draws are, without sampling: along the likelihood's flanks."""
    spread = min(0.3, 3 / math.sqrt(design.size.sum()))
    return mode + spread * rng.standard_normal((CHECKED, len(mode)))


def _rivals(design: Design, modes: Modes) -> np.ndarray:
    """The best mode, followed by distinct ones that are nearly as high."""
    values, distinct = modes.values[:, design.space.estimated], [0]
    for at in np.flatnonzero(modes.height > modes.height[0] - RIVAL)[1:]:
        if abs(values[at] - values[distinct]).max(1).min() > 0.2:
            distinct.append(at)
    return modes.x[distinct]


def _kept(runs: list[Run], draws: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The values and statistics of evenly spaced oriented draws."""
    oriented = [np.flatnonzero(run["oriented"]) for run in runs]
    kept = [places[:: len(places) // draws][:draws] for places in oriented]
    found = {name: np.stack([run[name][k] for run, k in zip(runs, kept, strict=True)]) for name in runs[0]}
    del found["oriented"]
    return found.pop("values"), found
