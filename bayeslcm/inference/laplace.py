"""The normal approximation at a mode. It only steers the sampler: the draws come from the exact posterior."""

from dataclasses import dataclass

import numpy as np

from bayeslcm.inference.target import Density, Target
from bayeslcm.native.calls import call, kernel

MOST_COORDINATES = 500  # beyond, multiplying by a dense matrix costs more than it saves
STEP = 1e-5  # of the finite differences
PROBES = 32
MISFIT = 0.03  # mean squared error of the standardised gradient; from about 0.06 the tails mix worse than without


@dataclass(frozen=True, eq=False)
class Normal:
    """Coordinates are `centre + z @ root`, for a standard normal z."""

    centre: np.ndarray
    root: np.ndarray

    def coordinates(self, z: np.ndarray) -> np.ndarray:
        return self.centre + z @ self.root


@kernel
def _standardised(
    z: np.ndarray, d_z: np.ndarray, centre: np.ndarray, root: np.ndarray,
    x: np.ndarray, d_x: np.ndarray, density: np.ndarray,
) -> float:  # fmt: skip
    for j in range(len(x)):
        x[j] = centre[j]
    for i in range(len(z)):
        length = z[i]
        for j in range(len(x)):
            x[j] += length * root[i, j]
    height = call(density[0], density[1])
    for i in range(len(z)):
        slope = 0.0
        for j in range(len(x)):
            slope += root[i, j] * d_x[j]
        d_z[i] = slope
    return height


class Standardised(Density):
    """The density whose `x` is a normal approximation's z."""

    def __init__(self, target: Target, normal: Normal) -> None:
        self.inner = inner = Density(target)
        self.x, self.gradient = np.zeros((2, len(inner.x)))
        self.call = _standardised(
            self.x, self.gradient, normal.centre, normal.root, inner.x, inner.gradient, inner.call.handle
        )


def close_normal(target: Target, mode: np.ndarray, rng: np.random.Generator) -> Normal | None:
    """None unless the approximation's gradients are close to the posterior's at points drawn from it."""
    if len(mode) > MOST_COORDINATES:
        return None
    density = Density(target)

    def gradients(points: np.ndarray) -> np.ndarray:
        return np.array([density.slope(x) for x in points])

    with np.errstate(all="ignore"):
        change = (gradients(mode[None]) - gradients(mode + STEP * np.eye(len(mode)))) / STEP
        if not np.isfinite(change).all():
            return None
        precision, directions = np.linalg.eigh((change + change.T) / 2)
        if precision[0] <= 0:
            return None
        normal, z = Normal(mode, directions.T / np.sqrt(precision)[:, None]), rng.standard_normal((PROBES, len(mode)))
        misfit = np.mean((gradients(normal.coordinates(z)) @ normal.root.T + z) ** 2)
    return normal if misfit < MISFIT else None
