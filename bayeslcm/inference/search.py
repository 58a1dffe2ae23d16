"""The multi-start search for modes, shared by sampling and maximum likelihood."""

from dataclasses import dataclass

import numpy as np

from bayeslcm.inference.lbfgs import climb_all
from bayeslcm.inference.target import Density, Target
from bayeslcm.interrupt import checkpoint, cores, in_worker, stop_flag, stopping

THREADED_FROM = 3_000  # starts times entries; below it, starting a thread costs more than it saves


@dataclass(frozen=True)
class Modes:
    """Where each search ended, best first. Those with the labels the wrong way round have a height of -inf."""

    x: np.ndarray
    values: np.ndarray
    height: np.ndarray
    converged: np.ndarray


def search(target: Target, starts: np.ndarray, tolerance: float, iterations: int) -> Modes:
    """Climb from each row of `starts` until the gradient's norm is below `tolerance`."""
    points = target.unconstrain(starts)
    height, converged = np.full(len(points), -np.inf), np.zeros(len(points), np.int8)
    settings = np.array([tolerance, iterations])
    movable = 1.0 - target.spreads  # a pool's density has a spike at sd = 0 that holds no mass

    def climb(*share: np.ndarray) -> None:
        density = Density(target)
        climb_all(density.call.handle, density.x, density.gradient, movable, *share, settings, stop_flag())()
        checkpoint()

    if in_worker() or len(points) * len(target.design.rows.patterns.result) < THREADED_FROM:
        climb(points, height, converged)
    else:
        _ = target.recording, target.rows  # once, for all threads
        with stopping(threads := min(cores(), len(points))) as pool:
            list(pool.map(climb, *(np.array_split(part, threads) for part in (points, height, converged))))
    values = target.constrain(points)
    height[np.isnan(height) | ~target.design.oriented(values)] = -np.inf
    order = np.argsort(-height, kind="stable")
    return Modes(points[order], values[order], height[order], converged[order] > 0)
