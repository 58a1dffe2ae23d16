"""The finite mixture of Albert, McShane and Shih (2001)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeslcm.likelihood.backend import FLOOR, Backend, Tensor, Values
from bayeslcm.parts.dependence import Dependence
from bayeslcm.parts.factors import Factors
from bayeslcm.parts.layout import CLASSES, Layout
from bayeslcm.parts.parameters import Parameter
from bayeslcm.parts.part import Quantity

RIGHT = np.array([0.0, 1.0])  # the correct result in each class


@dataclass(frozen=True)
class FiniteMixture(Dependence):
    """In each class a `share` of cases is so clear that every classifier gets it right.

    The share cannot exceed the worst classifier's accuracy in that class. Its prior is on `relative_share`,
    the fraction of that limit.
    """

    assumption = (
        "In each latent class, every classifier gets a share of clear cases right and errs independently on the rest."
    )
    derived: ClassVar = {"share": "relative_share"}

    def parameters(self) -> list[Parameter]:
        return [Parameter("relative_share", "latent_class", start=(0.05, 0.8))]

    def expand(self, xp: Backend, values: Values, factors: Factors, layout: Layout) -> Factors:
        clear = _share(values, factors.table)
        unclear = 1 - clear
        when_unclear = (factors.table - clear[..., None, :] * RIGHT) / (unclear[..., None, :] + FLOOR)
        when_clear = xp.zeros_like(when_unclear) + RIGHT
        return factors.split(xp, [unclear, clear], [when_unclear, when_clear])

    def report(self, xp: Backend, values: Values, p: Tensor, layout: Layout) -> dict[str, Quantity]:
        return {"share": Quantity({"latent_class": CLASSES}, _share(values, p)[..., 0, :])}

    def from_derived(self, stated: np.ndarray, p: np.ndarray, layout: Layout) -> np.ndarray:
        return stated / _worst_accuracy(p)[..., 0, :]


def _worst_accuracy(p: Tensor) -> Tensor:
    return (1 - RIGHT + (2 * RIGHT - 1) * p).min(-2)


def _share(values: Values, p: Tensor) -> Tensor:
    """By (group or 1, class)."""
    return values["relative_share"][..., None, :] * _worst_accuracy(p)
