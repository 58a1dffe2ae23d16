"""A structure is a model's mathematics for one layout of the data. Everything else computes through it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from bayeslcm.likelihood.backend import Backend, Tensor, Values
from bayeslcm.likelihood.form import Form
from bayeslcm.likelihood.rows import Rows
from bayeslcm.parts.classes import Waves
from bayeslcm.parts.gold import Gold
from bayeslcm.parts.layout import Layout
from bayeslcm.parts.parameters import Block
from bayeslcm.parts.part import Quantity, Variant


class Rates(NamedTuple):
    """The margins that every model has, whatever its dependence."""

    prevalence: Tensor  # (group)
    p: Tensor  # P(Y = 1) by (group or 1, classifier, class)
    share: Tensor | None = None  # P(group), if the model includes it
    cells: Callable[[], Tensor] | None = None  # P(pattern, class | group), if the margins were summed from it

    def given_class(self, xp: Backend, weight: Tensor) -> Tensor:
        """P(group | class) by (class, group), for groups of the given weights."""
        classes = xp.stack([1 - self.prevalence, self.prevalence], axis=-2)
        joint = weight[..., None, :] * (classes + 1e-150)  # an empty class weights the groups by size
        return joint / joint.sum(-1, keepdims=True)

    def averaged(self, xp: Backend, weight: Tensor) -> Tensor:
        """`p` averaged over each class's groups, by (class averaged over, classifier, class)."""
        given_class = self.given_class(xp, weight)
        return xp.stack([xp.dot(given_class, self.p[..., u]) for u in (0, 1)], axis=-1)

    def youden(self, xp: Backend, size: np.ndarray, vary: bool) -> Tensor:
        """Each classifier's marginal 1 - alpha - beta, in groups of that `size`."""
        if not vary:
            return self.p[..., 0, :, 1] - self.p[..., 0, :, 0]
        p = self.averaged(xp, size if self.share is None else self.share)
        return p[..., 1, :, 1] - p[..., 0, :, 0]


class Simulated(NamedTuple):
    latent: np.ndarray  # the class, by (row, wave)
    result: np.ndarray  # by entry


class Structure[Index](Protocol):
    """`Index` is rows, prepared once for any number of forms."""

    @property
    def blocks(self) -> list[Block]: ...

    @property
    def rates_vary(self) -> bool:
        """Whether the error rates differ between groups."""

    @property
    def waves(self) -> Waves: ...

    @property
    def derived(self) -> Mapping[str, str]:
        """Reported quantities that may be stated in place of a parameter."""

    @property
    def numbers(self) -> int:
        """Roughly how many numbers the rates of one draw hold."""

    def rates(self, xp: Backend, values: Values) -> Rates: ...

    def index(self, rows: Rows) -> Index: ...

    def form(self, xp: Backend, values: Values, rates: Rates, index: Index) -> Form: ...

    def form_numbers(self, values: Values) -> int:
        """Roughly how many numbers the form of one draw holds."""

    def orientation(self, xp: Backend, rates: Rates, size: np.ndarray) -> Tensor:
        """Margins that must all be positive for the labels to be the right way round."""

    def simulate(self, xp: Backend, values: Values, rows: Rows, rng: np.random.Generator) -> Simulated:
        """One case for each row, with a new result for each entry, under the first draw of `values`. In NumPy."""

    def report(self, xp: Backend, values: Values, size: np.ndarray) -> dict[str, Quantity]:
        """Derived quantities for the posterior."""

    def from_derived(self, stated: np.ndarray, values: Values) -> np.ndarray: ...

    def for_groups(self, groups: np.ndarray) -> Self | None:
        """With only those groups, if that saves work."""


@dataclass(frozen=True)
class Joint(Variant):
    """A variant that models classes, results and dependence at once, so that it is not composed of parts."""

    def structure(self, layout: Layout, gold: Gold | None) -> Structure:
        raise NotImplementedError
