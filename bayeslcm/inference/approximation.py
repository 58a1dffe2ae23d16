"""Two numerical shortcuts, each verified against something finer: quadrature, and interpolation in covariates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslcm.model.design import Design
from bayeslcm.model.interpolation import interpolated

FEWEST_POINTS, MOST_POINTS = 10, 80


@dataclass(frozen=True, eq=False)
class Approximation:
    design: Design  # with its variant's quadrature rule, if any
    points: int = FEWEST_POINTS

    @cached_property
    def working(self) -> Design:
        """What the sampler and the optimiser see."""
        return (self.points <= MOST_POINTS and interpolated(self.design, self.points)) or self.design

    def verified(self, values: np.ndarray, tolerance: float) -> "Approximation":
        """Itself if its log-likelihood is within `tolerance` at `values`, otherwise the first finer one that is.

        With several values only the spread of the error counts, since a constant does not move a posterior.
        """

        def agree(rough: Design, fine: Design, values: np.ndarray) -> bool:
            with np.errstate(invalid="ignore"):
                error = rough.log_likelihood(values) - fine.log_likelihood(values)
            return bool((error.std() if len(values) > 1 else abs(error[0])) < tolerance)

        if self.working is not self.design and not agree(self.working, self.design, values[:: 1 + len(values) // 8]):
            return replace(self, points=2 * self.points).verified(values, tolerance)
        if (variant := self.design.variant.refined()) is not None:
            finer = replace(self, design=self.design.with_model(replace(self.design.model, variant=variant)))
            if not agree(self.working, finer.working, values):
                return finer.verified(values, tolerance)
        return self
