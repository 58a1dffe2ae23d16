"""Maximum likelihood, from many starts."""

from dataclasses import dataclass

import numpy as np

from bayeslcm.errors import LCMError
from bayeslcm.inference.approximation import Approximation
from bayeslcm.inference.search import Modes, search
from bayeslcm.inference.target import Likelihood, Target
from bayeslcm.model.design import Design

TOLERANCE = 1e-7  # of the gradient, for each case
EXACT_TOLERANCE = 1e-11  # for expected counts, where a singular model's likelihood is flat to fourth order
ITERATIONS = 3000
BOUNDARY = 1e-6
LOG_LIKELIHOOD_ERROR = 0.002


@dataclass(frozen=True, eq=False)
class Maximum:
    design: Design  # refined, if its quadrature was too coarse
    target: Target
    modes: Modes

    @property
    def values(self) -> np.ndarray:
        return self.modes.values[0]

    @property
    def log_likelihood(self) -> float:
        return float(self.modes.height[0])

    def steps(self) -> np.ndarray:
        """Displacements, as rows, whose outer products sum to the covariance of the estimates off the boundary.

        They are very long where the observed information is singular.
        """
        space, values = self.design.space, np.nan_to_num(self.values)
        room, unit = space.room(values), space.ranges[2, space.estimated]
        places, sizes = space.estimated[room > BOUNDARY], np.minimum(1e-5 * unit, room / 100)[room > BOUNDARY]
        likelihood, hessian = Likelihood(self.target), np.empty((len(places), len(places)))
        for row, at, size in zip(hessian, places, sizes, strict=True):
            shift = size * (np.arange(len(values)) == at)
            row[:] = (likelihood(values - shift)[1] - likelihood(values + shift)[1])[places] / (2 * size)
        # A parameter with no effect, such as a covariance where a rate is 1, is as good as fixed.
        active = abs(np.diag(hessian)) * unit[room > BOUNDARY] ** 2 > 1e-6
        hessian, steps = hessian[np.ix_(active, active)], np.zeros((len(space.estimated), len(values)))
        scale = np.sqrt(abs(np.diag(hessian)))
        curvatures, directions = np.linalg.eigh(np.nan_to_num((hessian + hessian.T) / 2 / scale / scale[:, None]))
        spreads = np.sqrt(np.maximum(abs(curvatures), 1e-10))
        steps[: len(scale), places[active]] = directions.T / scale / spreads[:, None]
        return steps


def maximise(design: Design, rng: np.random.Generator, starts: int, tolerance: float = TOLERANCE) -> Maximum:
    approximation, points = Approximation(design), design.space.starts(rng, starts)
    while True:
        target = Target(approximation.working, bayesian=False)
        modes = search(target, points, tolerance * design.size.sum(), ITERATIONS)
        if not np.isfinite(modes.height[0]):
            raise LCMError(
                "No start reached a maximum at which the classifiers beat chance on average. Raise starts, and check "
                "the fixed values and which result is coded as positive."
            )
        if (finer := approximation.verified(modes.values[:1], LOG_LIKELIHOOD_ERROR)) is approximation:
            return Maximum(approximation.design, target, modes)
        approximation = finer  # from every start again: a coarse rule can hide the highest maximum


def delta_points(values: np.ndarray, steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points close to `values` on both sides along each step, and how far along they are."""
    along = BOUNDARY / 2 / np.maximum(abs(steps).max(-1, initial=0), BOUNDARY)
    moves = np.nan_to_num(steps * along[..., None])
    return np.stack([values[..., None, :] + moves, values[..., None, :] - moves]), along
