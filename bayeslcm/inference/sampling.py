"""Sample a design's posterior: search for its modes, run the chains, and correct what goes wrong."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayeslcm.errors import LCMError
from bayeslcm.inference.approximation import Approximation
from bayeslcm.inference.convergence import FEWEST_DRAWS, convergence
from bayeslcm.inference.nuts import Chain, Settings
from bayeslcm.inference.search import Modes, search
from bayeslcm.inference.target import Density, Target
from bayeslcm.interrupt import checkpoint, cores
from bayeslcm.model.design import Design
from bayeslcm.model.tree import thinned
from bayeslcm.progress import progress
from bayeslcm.results import Check

STARTS = 24
ERROR_SPREAD = 0.05  # an error in the log density that varies by s moves no mean by more than s standard deviations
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
    design: Design, rng: np.random.Generator, draws: int = 1000, chains: int = 4, tune: int = 300,
    retries: int = 3, progressbar: bool = False,
) -> Sample:  # fmt: skip
    """Returns exactly `draws` for each chain: a run that had to be longer is thinned."""
    if not len(design.space.free):
        raise LCMError("Every parameter is fixed, so there is nothing to estimate. Give at least one a prior.")
    if not design.oriented(design.space.most_accurate()[None])[0]:
        raise LCMError(UNORIENTED)
    approximation, points = Approximation(design), design.space.starts(rng, STARTS)
    while True:
        target = Target(approximation.working)
        modes = search(target, points, 0.05, 300)
        finer = approximation.verified(_near(target, modes.x[0], rng), ERROR_SPREAD / 2)
        approximation, rough = finer, approximation
        if finer.points == rough.points:
            break
    if approximation is not rough:
        target = Target(approximation.working)
    settings, thin, attempt = Settings(tune, draws, 0.8, len(target.places) <= LOW_RANK_UP_TO), 1, 0
    while True:
        attempt += 1
        starts = _starts(target, modes, chains, rng)
        runs = _run(target, starts, replace(settings, draws=draws * thin), rng, progressbar)
        entries = len(target.design.rows.patterns.result)
        work = sum(float(run["n_steps"].sum()) for run in runs) * (entries + 1000)
        if (least := min(run["oriented"].mean() for run in runs)) * thin < 1:
            # Dropping the draws beyond the wall leaves an exact chain on the oriented side, but a shorter one.
            if attempt > 8:
                raise LCMError(UNORIENTED)
            if least < 0.5:
                target = replace(target, stiffness=target.stiffness * 8)
            thin, retries = max(thin, 2), retries + 1
            continue
        kept = [np.flatnonzero(run["oriented"]) for run in runs]
        kept = [places[:: len(places) // draws][:draws] for places in kept]
        found = {name: np.stack([run[name][k] for run, k in zip(runs, kept, strict=True)]) for name in runs[0]}
        values = found.pop("values")
        del found["oriented"]
        finer = approximation.verified(thinned(values.reshape(-1, values.shape[-1]), 20), ERROR_SPREAD)
        if finer is not approximation:
            approximation, target, retries = finer, replace(target, design=finer.working), retries + 1
            continue
        check = convergence(design.space, values, found["diverging"])
        if check.passed or chains * draws < FEWEST_DRAWS or attempt > retries or 3 * work > RETRY_WORK:
            return Sample(approximation.design, values, found, check, attempt)
        if not check.details["mixed"]:
            thin *= 3
        accept = 1 - (1 - settings.target_accept) / (1.5 if check.details["smooth"] else 4)
        # A mass matrix fitted to one bend of a curved posterior misleads elsewhere, so later runs keep it diagonal.
        settings = Settings(max(tune, 600), draws, accept, settings.low_rank and attempt < 2)


def _near(target: Target, mode: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Values about as far from the mode as posterior draws are, without sampling: along the likelihood's flanks."""
    spread = min(0.3, 3 / math.sqrt(target.design.size.sum()))
    return target.constrain(mode + spread * rng.standard_normal((12, len(mode))))


def _starts(target: Target, modes: Modes, chains: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Scattered around the best mode and its rivals, so that R-hat sees a rival that matters."""
    estimated = target.design.space.estimated
    distinct = [0]
    for at in np.flatnonzero(modes.height > modes.height[0] - RIVAL)[1:]:
        if all(abs(modes.values[at] - modes.values[other])[estimated].max() > 0.2 for other in distinct):
            distinct.append(at)
    density, starts = Density(target), []
    for chain in range(chains):
        mode = modes.x[distinct[chain % len(distinct)]]
        scattered = (mode + scale * rng.uniform(-1, 1, len(mode)) for scale in (0.3, 0.1, 0.01, 0))
        start = next((x for x in scattered if np.isfinite(density(x) + density.gradient.sum())), None)
        if start is None:
            raise LCMError("The data are impossible under these priors and fixed values. Loosen them.")
        starts.append(start)
    return starts


def _run(
    target: Target, starts: list[np.ndarray], settings: Settings, rng: np.random.Generator, progressbar: bool
) -> list[dict[str, np.ndarray]]:
    length, seeds = settings.tune + settings.draws, rng.integers(2**63, size=len(starts))
    chains: list[Chain] = []
    runs = []
    try:
        with progress("Sampling", length * len(starts), progressbar) as update:
            for at in range(len(starts)):
                while len(chains) < min(len(starts), at + 2 * cores()):
                    chains.append(Chain(Density(target), starts[len(chains)], int(seeds[len(chains)]), settings))
                while not chains[at].wait(0.2):
                    checkpoint()
                    update(length * at + sum(chain.finished_draws for chain in chains[at:]))
                run = chains[at].result()
                run["values"] = target.constrain(run.pop("x"))
                runs.append(run | {"oriented": target.design.oriented(run["values"])})
    finally:
        for chain in chains[len(runs) :]:
            chain.abort()
    return runs
