"""A prior as plain data. PreliZ's distributions cannot be compared or saved, and take seconds to import."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from bayeslcm.errors import LCMError, listing
from bayeslcm.priors import shapes
from bayeslcm.priors.shapes import INF, Shape

GRID = (np.arange(2000) + 0.5) / 2000  # quantiles that stand for a whole distribution


class Family(NamedTuple):
    """A PreliZ distribution as one of our shapes, perhaps cut to a range."""

    parameters: tuple[str, ...]
    shape: Callable[..., Shape]
    range: Callable[..., tuple[float, float]] = lambda *_: (-INF, INF)


def _positive_half(*_: float) -> tuple[float, float]:
    return 0.0, INF


FAMILIES = {
    "Beta": Family(("alpha", "beta"), shapes.Beta),
    "BetaScaled": Family(("alpha", "beta", "lower", "upper"), shapes.Beta),
    "Uniform": Family(("lower", "upper"), lambda lower, upper: shapes.Beta(1, 1, lower, upper)),
    "Triangular": Family(("lower", "c", "upper"), shapes.Triangular),
    "Normal": Family(("mu", "sigma"), shapes.Normal),
    "HalfNormal": Family(("sigma",), lambda sigma: shapes.Normal(0, sigma), _positive_half),
    "TruncatedNormal": Family(
        ("mu", "sigma", "lower", "upper"),
        lambda mu, sigma, lower, upper: shapes.Normal(mu, sigma),
        lambda mu, sigma, lower, upper: (lower, upper),
    ),
    "LogitNormal": Family(("mu", "sigma"), shapes.LogitNormal),
    "LogNormal": Family(("mu", "sigma"), shapes.LogNormal),
    "StudentT": Family(("nu", "mu", "sigma"), shapes.StudentT),
    "HalfStudentT": Family(("nu", "sigma"), lambda nu, sigma: shapes.StudentT(nu, 0, sigma), _positive_half),
    "Cauchy": Family(("alpha", "beta"), lambda mu, sigma: shapes.StudentT(1, mu, sigma)),
    "HalfCauchy": Family(("beta",), lambda sigma: shapes.StudentT(1, 0, sigma), _positive_half),
    "Gamma": Family(("alpha", "beta"), shapes.Gamma),
    "Exponential": Family(("lam",), lambda rate: shapes.Gamma(1, rate)),
}


@dataclass(frozen=True)
class Prior:
    """A PreliZ family with its parameters, perhaps truncated."""

    family: str
    parameters: tuple[float, ...]
    truncation: tuple[float, float] = (-INF, INF)

    def __post_init__(self) -> None:
        lower, upper = self.ends
        if not (all(map(math.isfinite, self.shape.numbers())) and self.shape.proper() and lower < upper):
            raise LCMError(f"{self} is not a proper distribution. Check its parameters.")

    @cached_property
    def shape(self) -> Shape:
        return FAMILIES[self.family].shape(*self.parameters)

    @cached_property
    def ends(self) -> tuple[float, float]:
        """Of the values that it allows."""
        lowers, uppers = zip(
            self.shape.ends(), FAMILIES[self.family].range(*self.parameters), self.truncation, strict=True
        )
        return max(lowers), min(uppers)

    @property
    def truncated(self) -> bool:
        return self.ends != self.shape.ends()

    @cached_property
    def _in_upper_tail(self) -> bool:
        return bool(self.shape.tail(self.ends[0], upper=False) > 0.99)

    @cached_property
    def _cut(self) -> np.ndarray:
        """The probability beyond each end, measured from the upper tail where the lower would round to 1."""
        beyond = self.shape.tail(np.array(self.ends, float), self._in_upper_tail)
        if abs(beyond[1] - beyond[0]) < 1e-300:
            raise LCMError(f"The prior {self} has practically no probability in that range. Widen or move it.")
        return beyond

    @property
    def mass(self) -> float:
        """The share of its shape's probability that lies between its ends."""
        return float(np.ptp(self._cut))

    def cdf(self, value: np.ndarray) -> np.ndarray:
        beyond = self.shape.tail(np.clip(value, *self.ends), self._in_upper_tail)
        return (beyond - self._cut[0]) / (self._cut[1] - self._cut[0])

    def ppf(self, quantile: np.ndarray) -> np.ndarray:
        return self.shape.quantile(self._cut[0] + quantile * (self._cut[1] - self._cut[0]), self._in_upper_tail)

    def logpdf(self, value: np.ndarray) -> np.ndarray:
        lower, upper = self.ends
        with np.errstate(all="ignore"):
            height = self.shape.log_density(np.asarray(value), *self.shape.numbers())[0]
        normaliser = self.shape.log_normaliser() + np.log(self.mass)
        return np.where((lower <= value) & (value <= upper) & ~np.isnan(height), height - normaliser, -INF)

    @cached_property
    def sd(self) -> float:
        if isinstance(self.shape, shapes.Beta) and not self.truncated:
            return self.shape.sd()
        return float(self.ppf(GRID).std())

    @property
    def symmetric(self) -> bool:
        """Whether the density is even."""
        return self.shape.even() and self.ends[0] == -self.ends[1]

    def __repr__(self) -> str:
        text = f"{self.family}({', '.join(f'{value:.6g}' for value in self.parameters)})"
        return text if self.truncation == (-INF, INF) else f"{text} on [{self.truncation[0]:g}, {self.truncation[1]:g}]"


FLAT = Prior("Beta", (1, 1))
ACCURACY = Prior("Beta", (2, 1))


@dataclass(frozen=True)
class Pooled:
    """Partial pooling of probabilities: logit-normal around a common value, with a spread learnt from the data.

    Parameters
    ----------
    mean : PreliZ distribution or float, optional
        The prior of the common value, as a probability. By default, the parameter's usual prior.
    sd : PreliZ distribution or float
        The prior of the standard deviation of the logits.
    outliers : float
        The prior chance that a member is unlike the rest, and so has a flat prior. It keeps one coin-flipper among
        good raters from being pulled towards them.
    """

    mean: Any = None
    sd: Any = Prior("Gamma", (2, 2))
    outliers: float = 0.05

    def __post_init__(self) -> None:
        if not isinstance(self.outliers, int | float) or not 0 <= self.outliers < 1:
            raise LCMError(f"outliers must be a share of at least 0 and below 1, not {self.outliers!r}.")
        if self.mean is not None:
            object.__setattr__(self, "mean", within(as_prior(self.mean), 0, 1, "the pooled mean"))
        object.__setattr__(self, "sd", within(as_prior(self.sd), 0, INF, "the pooled sd"))
        if self.mean in (0, 1) or self.sd == 0 or isinstance(self.mean, Pooled) or isinstance(self.sd, Pooled):
            raise LCMError("Pooled needs a mean strictly between 0 and 1 and an sd above 0, or priors for them.")

    def draw(self, mean: np.ndarray, sd: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """One member for each value of the pool's mean and sd."""
        ordinary = expit(rng.normal(logit(mean), sd))
        return np.where(rng.random(len(mean)) < self.outliers, rng.random(len(mean)), ordinary)


Belief = Prior | Pooled | float  # a number fixes the parameter


def as_prior(value: Any) -> Belief:
    """Convert a number or a PreliZ distribution."""
    if isinstance(value, Prior | Pooled):
        return value
    if isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    if not type(value).__module__.startswith("preliz."):
        raise LCMError(f"{value!r} is not a prior. Give a PreliZ distribution such as pz.Beta(9, 1), or a number.")
    truncated = type(value).__name__ == "Truncated"
    base = value.dist if truncated else value
    family = type(base).__name__
    numbers = [getattr(base, name) for name in _names(family)]
    if any(number is None or np.ndim(number) for number in numbers):
        raise LCMError(f"Give the {family} prior one number for each parameter. Use a dictionary for several priors.")
    truncation = (float(value.lower), float(value.upper)) if truncated else (-INF, INF)
    return Prior(family, tuple(map(float, numbers)), truncation)


def _names(family: str) -> tuple[str, ...]:
    if family not in FAMILIES:
        raise LCMError(f"Priors of the family {family!r} are not supported. Use one of {listing(FAMILIES, 20)}.")
    return FAMILIES[family].parameters


def within(belief: Belief, lower: float, upper: float, what: str) -> Belief:
    """Refuse a prior that reaches outside the parameter's range."""
    if isinstance(belief, Pooled):
        if (lower, upper) != (0, 1):
            raise LCMError(f"Only probabilities can be pooled, and {what} is not one. Give it a distribution.")
        return belief
    ends = belief.ends if isinstance(belief, Prior) else (belief, belief)
    if ends[0] < lower or ends[1] > upper:
        raise LCMError(
            f"The prior for {what}, {belief}, reaches outside [{lower:g}, {upper:g}]. "
            "Choose one that stays inside, or truncate it with pz.Truncated."
        )
    return belief


def to_plain(belief: Belief) -> Any:
    """The form that TOML and JSON hold."""
    if isinstance(belief, Pooled):
        parts = {"mean": belief.mean, "sd": belief.sd, "outliers": belief.outliers}
        return {"distribution": "Pooled"} | {key: to_plain(part) for key, part in parts.items() if part is not None}
    if not isinstance(belief, Prior):
        return belief
    plain = {"distribution": belief.family, **dict(zip(_names(belief.family), belief.parameters, strict=True))}
    return plain if belief.truncation == (-INF, INF) else plain | {"truncate": list(belief.truncation)}


def from_numbers(family: str, plain: Mapping[str, Any]) -> Prior:
    """The inverse of `to_plain` for a distribution."""
    names, truncation = _names(family), plain.get("truncate", [-INF, INF])
    numbers = [plain.get(name) for name in names] + (truncation if isinstance(truncation, list) else [])
    known = set(plain) <= {*names, "truncate"} and len(numbers) == len(names) + 2
    if not known or not all(type(number) in (int, float) for number in numbers):
        raise LCMError(f"A {family} prior takes the numbers {listing(names)}, and optionally truncate = [low, high].")
    *parameters, lower, upper = (float(number) for number in numbers)  # type: ignore[arg-type]
    return Prior(family, tuple(parameters), (lower, upper))
