"""The multi-start search for modes, shared by sampling and maximum likelihood."""

from dataclasses import dataclass

import numpy as np

from bayeslcm.errors import LCMError
from bayeslcm.inference.lbfgs import maximise
from bayeslcm.inference.target import Density, Target
from bayeslcm.interrupt import checkpoint, cores, in_worker, stop_flag, stopping
from bayeslcm.model.design import Design

THREADED_FROM = 3_000  # starts times entries; below it, starting a thread costs more than it saves


@dataclass(frozen=True)
class Modes:
    """Where each search ended, best first. Those with the labels the wrong way round have a height of -inf."""

    x: np.ndarray
    values: np.ndarray
    height: np.ndarray
    converged: np.ndarray


def refuse_contradiction(design: Design) -> None:
    """Refuse fixed values under which some observed row cannot occur."""
    space = design.space
    if not np.isin(space.fixed, (0, 1)).any():
        return
    log_probability = design.evaluate(space.starts(np.random.default_rng(0), 1))[0][0]
    certain = len(design.layout.classifiers) < 20  # with more, an ordinary row can be this improbable
    impossible = ~(log_probability > (-100 if certain else -np.inf)) & (design.rows.count > 0)
    if impossible.any():
        row = design.rows.patterns.take(np.flatnonzero(impossible)[:1])
        results = ", ".join(
            f"{design.layout.classifiers[j]}={y}" for j, y in zip(row.classifier[:20], row.result, strict=False)
        )
        fixed = ", ".join(
            f"{name}={value:g}" for name, value in zip(space.names, space.fixed, strict=True) if value in (0, 1)
        )
        raise LCMError(
            f"The data contradict the fixed values ({fixed}): {design.rows.count[impossible].sum():g} case(s) cannot "
            f"occur, such as {results}. Give a tight prior instead of a fixed value, or correct the data."
        )


def search(target: Target, starts: np.ndarray, tolerance: float, iterations: int) -> Modes:
    """Climb from each row of `starts` until the gradient's norm is below `tolerance`."""
    points = target.unconstrain(starts)
    height, converged = np.full(len(points), -np.inf), np.zeros(len(points), np.int8)
    settings = np.array([tolerance, iterations])
    movable = 1.0 - target.spreads  # a pool's density has a spike at sd = 0 that holds no mass

    def climb(*share: np.ndarray) -> None:
        density = Density(target)
        maximise(density.call.handle, density.x, density.gradient, movable, *share, settings, stop_flag())()
        checkpoint()

    if in_worker() or len(points) * len(target.design.rows.patterns.result) < THREADED_FROM:
        climb(points, height, converged)
    else:
        _ = target.recording, target.table  # once, for all threads
        with stopping(threads := min(cores(), len(points))) as pool:
            list(pool.map(climb, *(np.array_split(part, threads) for part in (points, height, converged))))
    values = target.constrain(points)
    height[np.isnan(height) | ~target.design.oriented(values)] = -np.inf
    order = np.argsort(-height, kind="stable")
    return Modes(points[order], values[order], height[order], converged[order] > 0)
