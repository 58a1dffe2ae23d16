"""A parameter is an array with a constraint and a prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayeslcm.errors import LCMError
from bayeslcm.likelihood.backend import Backend, Tensor
from bayeslcm.parts.layout import CLASSES, Layout
from bayeslcm.priors.prior import FLAT, Belief, Pooled, as_prior, within

POOL_POPULATIONS_FROM = 5
POOL_CLASSIFIERS_FROM = 10
AMPLE_RESULTS = 500  # if every classifier has this many of each outcome, their priors no longer matter
SINGLE = ("all",)  # the labels of a parameter that is one number


class Interval(NamedTuple):
    lower: float
    upper: float


PROBABILITY = Interval(0.0, 1.0)
POSITIVE = Interval(0.0, np.inf)
REAL = Interval(-np.inf, np.inf)


class Logit:
    """A scale on which covariates act."""

    def forward(self, xp: Backend, probability: Tensor) -> Tensor:
        return xp.logit(probability)

    def inverse(self, xp: Backend, score: Tensor) -> Tensor:
        return xp.expit(score)


class Probit:
    """A scale on which covariates act."""

    def forward(self, xp: Backend, probability: Tensor) -> Tensor:
        return xp.ndtri(probability)

    def inverse(self, xp: Backend, score: Tensor) -> Tensor:
        return xp.ndtr(score)


LOGIT, PROBIT = Logit(), Probit()


@dataclass(frozen=True, eq=False)
class Parameter:
    """As a part declares it, before there are data. By default it is one probability with a flat prior."""

    name: str
    dim: str | None = None  # "classifier", "latent_class" or "population"; the part labels any other itself
    constraint: Interval = PROBABILITY
    prior: Belief = FLAT  # the default
    start: tuple[float, float] = (0.1, 0.9)  # the range that searches start from
    scale: Logit | Probit | None = None  # with one, the parameter takes a formula in `covariates`

    def __post_init__(self) -> None:
        object.__setattr__(self, "prior", within(as_prior(self.prior), *self.constraint, self.name))
        if self.constraint != PROBABILITY and self.prior is FLAT:
            raise LCMError(f"The parameter {self.name!r} is not a probability, so give it a default prior.")
        if self.scale and self.constraint != PROBABILITY:
            raise LCMError(f"Only a probability takes covariates, so leave the scale of {self.name!r} out.")

    def block(self, layout: Layout) -> "Block":
        """With an element for each label of its `dim`. Many similar probabilities are pooled by default."""
        if self.dim == "population":
            pooled = len(layout.populations) >= POOL_POPULATIONS_FROM
            return replace(self.labelled(layout.populations, pooled), by_population=True)
        if self.dim == "classifier":
            pooled = len(layout.classifiers) >= POOL_CLASSIFIERS_FROM and layout.outcomes.min() < AMPLE_RESULTS
            return self.labelled(layout.classifiers, pooled)
        return self.labelled(CLASSES if self.dim == "latent_class" else SINGLE)

    def labelled(self, labels: Sequence[str], pooled: bool = False) -> "Block":
        prior = Pooled(self.prior) if pooled and self.constraint == PROBABILITY else self.prior
        return Block(self.name, self.dim or "", labels, self.constraint, prior, self.start)


@dataclass(frozen=True, eq=False)
class Block:
    """A parameter with its elements."""

    name: str
    dim: str
    labels: Sequence[str]
    constraint: Interval
    prior: Belief | list[Belief]  # the default, for all elements or for each
    start: tuple[float | np.ndarray, float | np.ndarray]
    aliases: Sequence[str] | None = None  # a second key for each element in `priors`, which elements may share
    pools: Sequence[str] | None = None  # the elements that are pooled together, if not all
    mirrors: Sequence[np.ndarray] = ()  # sets of elements whose signs flip together without changing the likelihood
    unit: float | np.ndarray = 1.0  # the typical size of an unbounded element
    by_population: bool = False  # whether the elements run through the populations, equally many for each

    @property
    def single(self) -> bool:
        return tuple(self.labels) == SINGLE
