"""Dependence: how results covary within a class."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayeslcm.likelihood.backend import Backend, Tensor, Values
from bayeslcm.likelihood.lookups import Lookups
from bayeslcm.parts.factors import Factors
from bayeslcm.parts.layout import Layout
from bayeslcm.parts.part import Quantity, Variant
from bayeslcm.parts.simulated import SimulatedCases


@dataclass(frozen=True)
class Dependence(Variant):
    """Most override `parameters` and `expand` alone.

    Where a method takes `p`, that is P(Y = 1) at the covariates' mean, by (1, classifier, class).
    """

    derived: ClassVar[dict[str, str]] = {}  # reported quantities that a `Truth` may state in place of a parameter

    def expand(self, xp: Backend, values: Values, factors: Factors, layout: Layout) -> Factors:
        """Split the two classes into components, keeping each classifier's marginal rates."""
        raise NotImplementedError

    def report(self, xp: Backend, values: Values, p: Tensor, layout: Layout) -> dict[str, Quantity]:
        """Derived quantities for the posterior."""
        return {}

    def from_derived(self, stated: np.ndarray, p: np.ndarray, layout: Layout) -> np.ndarray:
        """The parameter behind a stated value of the `derived` quantity."""
        raise NotImplementedError

    def workspace(self, layout: Layout) -> int:
        """How many times its table's size `expand` holds at once."""
        return 1

    def recode(self, lookups: Lookups, layout: Layout) -> Lookups:
        """If `expand` adds lines to the table: the rows as they read those."""
        return lookups

    def redraw(self, cases: SimulatedCases, layout: Layout) -> None:
        """If `expand` adds lines to the table: correct simulated results, which were drawn as if it did not."""


@dataclass(frozen=True)
class Independent(Dependence):
    """The results are independent given the latent class. With populations, this is the Hui-Walter model."""

    assumption = "The classifiers err independently of each other, given the latent class."

    def expand(self, xp: Backend, values: Values, factors: Factors, layout: Layout) -> Factors:
        return factors
