"""The compiled log density of a design, in unbounded coordinates."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeslcm.inference import maps, posterior_kernels
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.tape import Recorded, Tape
from bayeslcm.model.design import Design
from bayeslcm.model.orientation import STIFFNESS, wall
from bayeslcm.model.pooling import BEND, centred
from bayeslcm.model.space import Element
from bayeslcm.priors.prior import Pooled, Prior
from bayeslcm.priors.shapes import SHAPES, Beta


class Coordinate(NamedTuple):
    kind: type[maps.Map]
    shape: int
    ends: tuple[float, float]
    numbers: tuple[float, ...]


class Likelihood:
    """A target's log-likelihood, with buffers of its own."""

    def __init__(self, target: "Target") -> None:
        self.call, self.values, self.gradient = target.recording.tape.bind(target.recording)
        self.values[:] = np.nan_to_num(target.design.space.fixed)

    def __call__(self, values: np.ndarray) -> tuple[float, np.ndarray]:
        self.values[:] = values
        return self.call(), self.gradient.copy()


class Density:
    """One thread's compiled density: it reads `x` and writes `gradient`."""

    def __init__(self, target: "Target") -> None:
        self.likelihood = inner = Likelihood(target)
        self.x, self.gradient, slope = np.zeros((3, len(target.rows)))
        self.call = posterior_kernels.log_density(
            self.x, self.gradient, target.rows, inner.values, inner.gradient, slope, inner.call.handle
        )

    def __call__(self, x: np.ndarray) -> float:
        self.x[:] = x
        return self.call()

    def slope(self, x: np.ndarray) -> np.ndarray:
        """The gradient, or NaN where it or the log density is not finite."""
        return self.gradient.copy() if np.isfinite(self(x) + self.gradient.sum()) else np.full(len(x), np.nan)


@dataclass(frozen=True, eq=False)
class Target:
    """The posterior, or with `bayesian` false the likelihood alone."""

    design: Design
    bayesian: bool = True
    stiffness: float = STIFFNESS
    typical: np.ndarray | None = None  # values from an earlier run

    @cached_property
    def recording(self) -> Recorded:
        """The log-likelihood. With the labels the wrong way round it falls away."""
        design, tape = self.design, Tape(len(self.design.space.elements))
        structure, values = design.structure, design.space.split(tape.inputs)
        rates = structure.rates(tape, values)
        total = structure.form(tape, values, rates, design.evaluator.index).total(tape, design.rows.count)
        if rates.share is not None:
            total += (design.size * tape.log(rates.share)).sum()
        if not design.needs_orientation:
            return total
        return total + wall(tape, structure.orientation(tape, rates, design.size), self.stiffness)

    @cached_property
    def places(self) -> np.ndarray:
        """The element behind each coordinate."""
        space = self.design.space
        if not self.bayesian:
            return space.estimated
        of_pools = space.free[space.free >= space.size]
        return np.concatenate([of_pools, space.estimated])

    @cached_property
    def rows(self) -> np.ndarray:
        """Each coordinate's map and prior, in the columns that `maps` names."""
        rows = np.zeros((len(self.places), maps.COLUMNS))
        for row, at in zip(rows, self.places, strict=True):
            element = self.design.space.elements[at]
            kind, shape, ends, numbers = self._coordinate(element, at)
            row[: maps.NUMBERS + len(numbers)] = at, maps.MAPS.index(kind), shape, *ends, element.unit, *numbers
        return rows

    def _coordinate(self, element: Element, at: int) -> Coordinate:
        prior = element.prior
        if self.bayesian and isinstance(prior, Prior):
            return _with_prior(prior)
        if self.bayesian and isinstance(prior, Pooled) and element.pool:
            kind = maps.Centred if self._centred[at] else maps.Standardised
            bend = BEND if prior.outliers else 0
            return Coordinate(kind, maps.NO_SHAPE, element.support, (*element.pool, prior.outliers, bend))
        lower, upper = element.support
        folded = maps.FoldedBetween if upper < np.inf else maps.FoldedAbove if lower > -np.inf else maps.Linear
        return Coordinate(folded, maps.NO_SHAPE, element.support, ())

    @cached_property
    def _centred(self) -> np.ndarray:
        return centred(self.design, self.typical)

    @property
    def spreads(self) -> np.ndarray:
        """Which coordinates are a pool's sd."""
        return np.isin(self.places, [pool.sd for pool in self.design.space.pools])

    def constrain(self, x: np.ndarray) -> np.ndarray:
        values = np.tile(self.design.space.fixed, (len(x), 1))
        posterior_kernels.constrain(x, self.rows, values)()
        return self.design.space.canonical(numeric, values)

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        x = np.empty((len(values), len(self.places)))
        for kind in np.unique(self.rows[:, maps.MAP]).astype(int):
            own = self.rows[:, maps.MAP] == kind
            x[:, own] = maps.MAPS[kind].inverse(values[:, self.places[own]], self.rows[own], values)
        return x


def _with_prior(prior: Prior) -> Coordinate:
    bounded_below, bounded_above = np.isfinite(prior.ends)
    kind: type[maps.Map] = maps.Linear
    if bounded_below:
        kind = maps.Between if bounded_above else maps.Above
    elif bounded_above:
        kind = maps.Below
    in_the_map = isinstance(prior.shape, Beta) and not prior.truncated
    shape = maps.NO_SHAPE if in_the_map else SHAPES.index(type(prior.shape))
    return Coordinate(kind, shape, prior.ends, prior.shape.numbers())
