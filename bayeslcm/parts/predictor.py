"""The one linear predictor: a parameter's value in each group, after any covariates."""

from dataclasses import dataclass, replace

import numpy as np

from bayeslcm.likelihood.backend import Backend, Tensor, Values, gather
from bayeslcm.parts.parameters import Block, Logit, Probit


@dataclass(frozen=True, eq=False)
class Slopes:
    """The covariates of one parameter. With age on classifier a, and age and sex on classifier c:

    `design` has the columns age, age, sex, and `position` is [[1, 0, 0], [0, 0, 2], [0, 0, 3]].
    """

    block: Block
    scale: Logit | Probit
    design: np.ndarray  # (group, column), centred
    position: np.ndarray  # (column, member): the slope that multiplies it, counted from one, or zero for none

    def for_groups(self, groups: np.ndarray) -> "Slopes":
        return replace(self, design=self.design[groups])


def predict(xp: Backend, values: Values, name: str, element: np.ndarray, slopes: Slopes | None) -> Tensor:
    """A parameter by (group or 1, member). `element` says which of its elements is the intercept of each."""
    if slopes is None:
        return values[name][..., element]
    intercept = slopes.scale.forward(xp, values[name])[..., element]
    shift = xp.dot(slopes.design, gather(xp, values[slopes.block.name], slopes.position))
    return slopes.scale.inverse(xp, intercept + shift)
