"""Sample a design's posterior: search for its modes, run the chains, and correct what goes wrong."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

from bayeslcm.inference.approximation import Approximation
from bayeslcm.inference.chains import Launch, run_chains
from bayeslcm.inference.convergence import FEWEST_DRAWS, convergence
from bayeslcm.inference.laplace import probe
from bayeslcm.inference.nuts import Settings
from bayeslcm.inference.runs import Run, Sample, kept, more_care, require_posterior, stiffening
from bayeslcm.inference.search import Modes, search
from bayeslcm.inference.target import Target
from bayeslcm.model.design import Design
from bayeslcm.model.tree import thinned
from bayeslcm.results import Check

STARTS = 24
TUNE, LONG_TUNE = 300, 600
SHORT_TUNE = 100  # a normal approximation leaves little to learn
ERROR_SPREAD = 0.05  # an error in the log density that varies by s moves no mean by more than s standard deviations
CHECKED = 20  # points at which that error is measured
RIVAL = 6.0  # a mode within this much log density of the best gets a chain
RETRY_WORK = 2e11  # gradients times entries, about five minutes: a retry that would take more is not begun
LOW_RANK_UP_TO = 100  # coordinates


@dataclass(frozen=True, eq=False)
class Attempt:
    """All that one run of the chains needs. Each policy below returns the next one, or None if it sees no need."""

    approximation: Approximation
    target: Target
    launch: Launch
    settings: Settings
    thin: int = 1  # the chains run this many times as long as the draws that are kept


def sample(
    design: Design, rng: np.random.Generator, draws: int = 1000, chains: int = 4, tune: int | None = None,
    retries: int = 3, progressbar: bool = False,
) -> Sample:  # fmt: skip
    """Returns exactly `draws` for each chain: a run that had to be longer is thinned."""
    require_posterior(design)
    approximation, target, launch = _explore(design, rng)
    plain = Settings(tune or TUNE, draws, 0.8, low_rank=len(target.places) <= LOW_RANK_UP_TO)
    near_normal = launch.normal and replace(plain, tune=tune or SHORT_TUNE, low_rank=False, orbits=launch.normal.close)
    attempt = Attempt(approximation, target, launch, near_normal or plain)

    for number in itertools.count(1):
        settings = replace(attempt.settings, draws=draws * attempt.thin)
        runs = run_chains(attempt.target, attempt.launch, settings, chains, rng, progressbar)
        if following := _with_enough_oriented(attempt, runs, number):
            attempt = following
            continue
        values, statistics = kept(runs, draws)
        if following := _with_finer_rules(attempt, values):
            attempt = following
            continue
        check = convergence(design.space, values, statistics["diverging"])
        if check.passed or not retries or chains * draws < FEWEST_DRAWS or not _affordable(attempt, runs):
            break
        retries -= 1
        attempt = _with_narrow_pools(attempt, values, plain) or _with_more_care(attempt, check, plain, number)
    return Sample(attempt.approximation.design, values, statistics, check, number)


def _with_enough_oriented(attempt: Attempt, runs: list[Run], number: int) -> Attempt | None:
    """Dropping the draws beyond the wall leaves an exact chain on the oriented side, but a shorter one."""
    factor = stiffening(runs, attempt.thin, number)
    if factor is None:
        return None
    target = attempt.target if factor == 1 else replace(attempt.target, stiffness=factor * attempt.target.stiffness)
    return replace(attempt, target=target, thin=max(attempt.thin, 2))


def _with_finer_rules(attempt: Attempt, values: np.ndarray) -> Attempt | None:
    """Quadrature and interpolation were verified near the mode, and must hold at the draws too."""
    finer = attempt.approximation.verified(thinned(values.reshape(-1, values.shape[-1]), CHECKED), ERROR_SPREAD)
    if finer is attempt.approximation:
        return None
    return replace(attempt, approximation=finer, target=replace(attempt.target, design=finer.working))


def _with_narrow_pools(attempt: Attempt, values: np.ndarray, plain: Settings) -> Attempt | None:
    """A pool that turned out narrow is a funnel, unless its members are standardised."""
    informed = replace(attempt.target, typical=np.median(values, axis=(0, 1)))
    if attempt.target.typical is not None or np.array_equal(informed.rows, attempt.target.rows):
        return None
    settings = plain if attempt.launch.normal else attempt.settings
    return replace(attempt, target=informed, launch=Launch(informed.unconstrain(values[:, -1])), settings=settings)


def _with_more_care(attempt: Attempt, check: Check, plain: Settings, number: int) -> Attempt:
    accept, thin = more_care(check, attempt.settings.target_accept, attempt.thin)
    # A mass matrix fitted to one bend of a curved posterior misleads elsewhere, so later runs keep it diagonal.
    low_rank = plain.low_rank and number == 1
    settings = Settings(max(plain.tune, LONG_TUNE), plain.draws, accept, low_rank)
    return replace(attempt, launch=Launch(attempt.launch.modes), settings=settings, thin=thin)


def _affordable(attempt: Attempt, runs: list[Run]) -> bool:
    gradients = sum(float(run["n_steps"].sum()) for run in runs)
    entries = len(attempt.target.design.rows.patterns.result) + 1000
    return 3 * gradients * entries <= RETRY_WORK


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
