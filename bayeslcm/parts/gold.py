"""A gold standard in the likelihood is one more indicator of the class. It follows the classifiers in each row."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from bayeslcm.likelihood.backend import Backend, Tensor, Values
from bayeslcm.parts.parameters import Parameter
from bayeslcm.parts.part import Part

LINK = ("true_given_latent_negative", "false_given_latent_positive")


@dataclass(frozen=True)
class Gold(Part):
    mode: Literal["indicator", "latent"]

    def parameters(self) -> list[Parameter]:
        return [Parameter(name, start=(0.05, 0.3)) for name in LINK] if self.mode == "indicator" else []

    def positive(self, xp: Backend, values: Values) -> Tensor:
        """P(V = 1), by class."""
        if self.mode == "latent":
            return np.array([0.0, 1.0])
        missed, spurious = (values[name] for name in LINK)
        return xp.concatenate([missed, 1 - spurious], axis=-1)
