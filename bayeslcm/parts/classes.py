"""Classes: who is in which latent class."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayeslcm.likelihood.backend import Backend, Tensor, Values
from bayeslcm.likelihood.form import Form
from bayeslcm.likelihood.lookups import Lookups
from bayeslcm.likelihood.mixture import Mixture, MixtureIndex
from bayeslcm.likelihood.rows import Rows, choose
from bayeslcm.parts.factors import Factors
from bayeslcm.parts.layout import Layout
from bayeslcm.parts.parameters import LOGIT, Block, Parameter
from bayeslcm.parts.part import Quantity, Variant

PREVALENCE = Parameter("prevalence", "population", scale=LOGIT)  # in a panel, at the first wave


class Waves(NamedTuple):
    labels: Sequence[str]  # none if the classes never change
    of_classifier: np.ndarray
    steps: np.ndarray  # by wave: the transitions since the first


class Membership(NamedTuple):
    latent: np.ndarray  # the class, by (row, wave)
    component: np.ndarray  # by entry


@dataclass(frozen=True)
class Classes[Index](Variant):
    """Its `parameters` are those beyond the prevalence. `Index` is how its form reads rows."""

    def timing(self, layout: Layout) -> Waves:
        return Waves((), np.zeros(len(layout.classifiers), np.int64), np.zeros(1, np.int64))

    def tie(self, parameter: Parameter, layout: Layout) -> tuple[Block, np.ndarray]:
        """A response's parameter, and the element of it that serves each of the layout's classifiers."""
        block = parameter.block(layout)
        return block, np.arange(len(layout.classifiers)) % len(block.labels)

    def index(self, lookups: Lookups, layout: Layout) -> Index:
        raise NotImplementedError

    def form(self, xp: Backend, values: Values, factors: Factors, index: Index, layout: Layout) -> Form:
        raise NotImplementedError

    def orientation(self, xp: Backend, youden: Tensor, layout: Layout) -> Tensor:
        """Margins that must be positive for the labels to be the right way round, from each 1 - alpha - beta."""
        return youden.mean(-1, keepdims=True)

    def draw(
        self, values: Values, factors: Factors, rows: Rows, rng: np.random.Generator, layout: Layout
    ) -> Membership:
        """For one case in each row, under the first draw of `values`."""
        raise NotImplementedError

    def report(self, xp: Backend, values: Values, size: np.ndarray, layout: Layout) -> dict[str, Quantity]:
        """Derived quantities for the posterior, given the `size` of each group."""
        return {}


@dataclass(frozen=True)
class Static(Classes[MixtureIndex]):
    """Each case stays in one of two classes."""

    def index(self, lookups: Lookups, layout: Layout) -> MixtureIndex:
        return MixtureIndex(lookups)

    def form(self, xp: Backend, values: Values, factors: Factors, index: MixtureIndex, layout: Layout) -> Mixture:
        return Mixture(factors.weight, factors.table, factors.class_of == 1, index)

    def draw(
        self, values: Values, factors: Factors, rows: Rows, rng: np.random.Generator, layout: Layout
    ) -> Membership:
        component = choose(factors.weight[0], rows.group, rng)
        return Membership(factors.class_of[component, None], np.repeat(component, rows.patterns.lengths))
