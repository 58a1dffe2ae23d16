"""The compiled log density of a design, in unbounded coordinates."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import logit

from bayeslcm.inference import transforms as t
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.tape import Recorded, Tape
from bayeslcm.model.design import Design
from bayeslcm.priors.prior import Prior

STIFFNESS = 40.0  # of the wall that turns chains back from the mirror image of the labels
CENTRED_FROM = 60  # cases behind a pooled element; with fewer, it samples better as a standard normal
WIDE_POOL = 0.4  # the sd from which that holds; the cases needed grow with the precision of a narrower pool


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
        self.x, self.gradient, slope = np.zeros((3, len(target.table)))
        self.call = t.log_density(
            self.x, self.gradient, target.table, inner.values, inner.gradient, slope, inner.call.handle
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
        """The log-likelihood. With the labels the wrong way round it falls away smoothly: a cliff would diverge."""
        design, tape = self.design, Tape(len(self.design.space.elements))
        total, margins = design.log_likelihood_and_margins(
            tape, design.space.split(tape.inputs), design.constants | design.index
        )
        if design.model.gold == "latent":
            return total
        beyond = tape.minimum(margins, 0.0) * self.stiffness
        return total - (beyond * beyond).sum()

    @cached_property
    def places(self) -> np.ndarray:
        """The element behind each coordinate."""
        space = self.design.space
        return (
            np.concatenate([space.free[space.free >= space.size], space.estimated])
            if self.bayesian
            else space.estimated
        )

    @cached_property
    def table(self) -> np.ndarray:
        table = np.zeros((len(self.places), t.NUMBERS + 4))
        for row, at in zip(table, self.places, strict=True):
            element = self.design.space.elements[at]
            (lower, upper), shape, numbers = element.support, "none", (element.pool,)
            if not self.bayesian:
                kind = t.FOLDED_BETWEEN if upper < np.inf else t.FOLDED_ABOVE if lower > -np.inf else t.LINEAR
            elif isinstance(element.prior, Prior):
                shape, numbers, lower, upper = element.prior.density  # type: ignore[assignment]
                shape = "whole_beta" if shape == "beta" and numbers[2:] == (lower, upper) else shape
                kind = [[t.LINEAR, t.BELOW], [t.ABOVE, t.BETWEEN]][lower > -np.inf][upper < np.inf]
            else:
                width = 1 if self.typical is None else min(1, self.typical[element.pool + 1] / WIDE_POOL)
                kind = t.POOLED if self._cases[at] * width**2 >= CENTRED_FROM else t.POOLED_STANDARD
            row[: t.NUMBERS + len(numbers)] = at, kind, t.DENSITIES.index(shape), lower, upper, element.unit, *numbers
        return table

    @cached_property
    def _cases(self) -> np.ndarray:
        """Roughly how many cases inform each element."""
        design, rows = self.design, self.design.rows
        by_dim = {
            "population": np.bincount(design.layout.population, design.size),
            "classifier": np.bincount(
                rows.patterns.classifier, rows.count[rows.patterns.row], len(design.layout.classifiers)
            )
            / 3,
        }
        blocks = design.space.blocks
        return np.concatenate(
            [by_dim.get(b.dim, np.full(len(b.labels), design.size.sum() / len(b.labels))) for b in blocks]
        )

    @property
    def spreads(self) -> np.ndarray:
        """Which coordinates are a pool's sd."""
        return (self.places >= self.design.space.size) & ((self.places - self.design.space.size) % 2 == 1)

    def constrain(self, x: np.ndarray) -> np.ndarray:
        values = np.tile(self.design.space.fixed, (len(x), 1))
        t.constrain(x, self.table, values)()
        return self.design.space.canonical(numeric, values)

    def unconstrain(self, values: np.ndarray) -> np.ndarray:
        """Coordinates for the values, which are moved inside their bounds if need be."""
        kind, lower, upper, unit = self.table[:, [t.MAP, t.LOWER, t.UPPER, t.UNIT]].T
        v, pool = values[:, self.places], self.table[:, t.NUMBERS].astype(int) * (kind == t.POOLED_STANDARD)
        with np.errstate(all="ignore"):
            share = (v - lower) / (upper - lower)
            share = np.where((share > 0) & (share < 1), share, np.where(share <= 0, 0.02, 0.98))
            above, below = (np.where(gap > 0, gap, 0.1) for gap in ((v - lower) / unit, (upper - v) / unit))
            maps = {
                t.LINEAR: v / unit,
                t.ABOVE: np.log(above),
                t.BELOW: np.log(below),
                t.POOLED_STANDARD: (logit(share) - logit(values[:, pool])) / values[:, (pool + 1) % values.shape[1]],
                t.BETWEEN: 2
                / np.sqrt(3 * t.CUBIC)
                * np.sinh(np.arcsinh(1.5 * np.sqrt(3 * t.CUBIC) * logit(share)) / 3),
                t.FOLDED_ABOVE: np.sqrt(above),
                t.FOLDED_BETWEEN: np.arcsin(np.sqrt(share)),
            }
            return np.ascontiguousarray(np.select([kind == name for name in maps], list(maps.values()), logit(share)))
