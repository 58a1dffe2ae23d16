"""The normal approximation at a mode. It only steers the sampler: the draws come from the exact posterior."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslcm.inference.target import Density, Target
from bayeslcm.native.calls import call, kernel

MOST_COORDINATES = 500  # beyond, multiplying by a dense matrix costs more than it saves
STEP = 1e-5  # of the finite differences
PROBES = 32
# Limits on the misfit: the mean squared error of the standardised gradient.
CLOSE = 0.03  # from about 0.06, following the normal's orbits mixes the tails worse
USEFUL = 0.2  # beyond, a mass matrix learnt while tuning needs fewer retries


@dataclass(frozen=True, eq=False)
class Normal:
    """Coordinates are `centre + z @ root`, for a standard normal z."""

    centre: np.ndarray
    root: np.ndarray
    close: bool = False  # whether the posterior is all but this normal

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


@dataclass(frozen=True, eq=False)
class Probes:
    """What draws from a normal approximation show."""

    normal: Normal | None  # if its gradients there resemble the posterior's
    plausible: np.ndarray  # the coordinates of those that could have come from the posterior


def probe(target: Target, mode: np.ndarray, rng: np.random.Generator) -> Probes:
    density, size = Density(target), len(mode)
    if size > MOST_COORDINATES or (normal := _normal_at(density, mode)) is None:
        return Probes(None, np.zeros((0, size)))
    z = rng.standard_normal((PROBES, size))
    points = normal.coordinates(z)
    heights, gradients = map(np.array, zip(*((density(x), density.gradient.copy()) for x in points), strict=True))
    with np.errstate(all="ignore"):
        misfit = np.mean((gradients @ normal.root.T + z) ** 2) if np.isfinite(heights).all() else np.inf
    plausible = points[heights > density(mode) - size / 2 - 2 * np.sqrt(size)]
    return Probes(replace(normal, close=bool(misfit < CLOSE)) if misfit < USEFUL else None, plausible)


def _normal_at(density: Density, mode: np.ndarray) -> Normal | None:
    """None where the density does not curve down in every direction."""
    change = (density.slope(mode) - np.array([density.slope(x) for x in mode + STEP * np.eye(len(mode))])) / STEP
    if not np.isfinite(change).all():
        return None
    precision, directions = np.linalg.eigh((change + change.T) / 2)
    return Normal(mode, directions.T / np.sqrt(precision)[:, None]) if precision[0] > 0 else None
