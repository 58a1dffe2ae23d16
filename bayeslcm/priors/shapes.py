"""The shapes that a prior can have. All that is known of each is in its class.

`log_density` is compiled for the sampler and also run on arrays, so it is plain arithmetic without branches. It takes
the class's fields in order, padded to four, and returns the unnormalised log density and its slope. The distribution
functions use `scipy.special`, since importing `scipy.stats` takes longer than a small fit.
"""

import math
from dataclasses import astuple, dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import special

type Number = Any  # a float, or an array of them

INF = math.inf


class InPyMC(NamedTuple):
    """The value is `shift + scale * x`, where x has this PyMC distribution."""

    distribution: str
    arguments: dict[str, float]
    shift: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class Shape:
    support: ClassVar[tuple[float, float]] = (-INF, INF)

    @staticmethod
    def log_density(v: Number, a: float, b: float, c: float, d: float, /) -> tuple[Number, Number]:
        raise NotImplementedError

    def log_normaliser(self) -> float:
        raise NotImplementedError

    def tail(self, v: Number, upper: bool) -> Number:
        """The probability below `v`, or above it."""
        raise NotImplementedError

    def quantile(self, probability: Number, upper: bool) -> Number:
        """The inverse of `tail`."""
        raise NotImplementedError

    def in_pymc(self) -> InPyMC:
        raise NotImplementedError

    def proper(self) -> bool:
        raise NotImplementedError

    def even(self) -> bool:
        """Whether the density is symmetric about zero."""
        return False

    def ends(self) -> tuple[float, float]:
        return self.support

    def numbers(self) -> tuple[float, float, float, float]:
        a, b, c, d, *_ = *astuple(self), 0.0, 0.0
        return a, b, c, d


@dataclass(frozen=True)
class Beta(Shape):
    alpha: float
    beta: float
    low: float = 0.0
    high: float = 1.0

    @staticmethod
    def log_density(v: Number, alpha: float, beta: float, low: float, high: float) -> tuple[Number, Number]:
        above, below = v - low + 1e-300, high - v + 1e-300
        return (alpha - 1) * np.log(above) + (beta - 1) * np.log(below), (alpha - 1) / above - (beta - 1) / below

    def log_normaliser(self) -> float:
        return special.betaln(self.alpha, self.beta) + (self.alpha + self.beta - 1) * math.log(self.high - self.low)

    def tail(self, v: Number, upper: bool) -> Number:
        share = np.clip((v - self.low) / (self.high - self.low), 0, 1)
        return (special.betaincc if upper else special.betainc)(self.alpha, self.beta, share)

    def quantile(self, probability: Number, upper: bool) -> Number:
        share = (special.betainccinv if upper else special.betaincinv)(self.alpha, self.beta, probability)
        return self.low + (self.high - self.low) * share

    def in_pymc(self) -> InPyMC:
        return InPyMC("Beta", {"alpha": self.alpha, "beta": self.beta}, self.low, self.high - self.low)

    def proper(self) -> bool:
        return self.alpha > 0 and self.beta > 0

    def even(self) -> bool:
        return self.alpha == self.beta and self.low == -self.high

    def ends(self) -> tuple[float, float]:
        return self.low, self.high

    def sd(self) -> float:
        size = self.alpha + self.beta
        return (self.high - self.low) * math.sqrt(self.alpha * self.beta / (size + 1)) / size


@dataclass(frozen=True)
class Triangular(Shape):
    low: float
    mode: float
    high: float

    @staticmethod
    def log_density(v: Number, low: float, mode: float, high: float, _: float) -> tuple[Number, Number]:
        rising = (v < mode) | (mode == high)
        end = low * rising + high * (1 - rising)
        return np.log((v - end) / (mode - end)), 1 / (v - end)

    def log_normaliser(self) -> float:
        return math.log((self.high - self.low) / 2)

    def tail(self, v: Number, upper: bool) -> Number:
        width, v = self.high - self.low, np.clip(v, self.low, self.high)
        rising = (v - self.low) ** 2 / (width * (self.mode - self.low) + 1e-300)
        falling = 1 - (self.high - v) ** 2 / (width * (self.high - self.mode) + 1e-300)
        below = np.where(v < self.mode, rising, falling)
        return 1 - below if upper else below

    def quantile(self, probability: Number, upper: bool) -> Number:
        width, below = self.high - self.low, 1 - probability if upper else probability
        rising = self.low + np.sqrt(below * width * (self.mode - self.low))
        falling = self.high - np.sqrt((1 - below) * width * (self.high - self.mode))
        return np.where(rising < self.mode, rising, falling)

    def in_pymc(self) -> InPyMC:
        return InPyMC("Triangular", {"lower": self.low, "c": self.mode, "upper": self.high})

    def proper(self) -> bool:
        return self.low <= self.mode <= self.high

    def ends(self) -> tuple[float, float]:
        return self.low, self.high


@dataclass(frozen=True)
class Gamma(Shape):
    alpha: float
    rate: float

    support = (0.0, INF)

    @staticmethod
    def log_density(v: Number, alpha: float, rate: float, _: float, __: float) -> tuple[Number, Number]:
        return (alpha - 1) * np.log(v) - rate * v, (alpha - 1) / v - rate

    def log_normaliser(self) -> float:
        return math.lgamma(self.alpha) - self.alpha * math.log(self.rate)

    def tail(self, v: Number, upper: bool) -> Number:
        return (special.gammaincc if upper else special.gammainc)(self.alpha, self.rate * v)

    def quantile(self, probability: Number, upper: bool) -> Number:
        return (special.gammainccinv if upper else special.gammaincinv)(self.alpha, probability) / self.rate

    def in_pymc(self) -> InPyMC:
        return InPyMC("Gamma", {"alpha": self.alpha, "beta": self.rate})

    def proper(self) -> bool:
        return self.alpha > 0 and self.rate > 0


@dataclass(frozen=True)
class Normal(Shape):
    """Its subclasses are normal on another scale, which `score` maps to and `value` back from."""

    mu: float
    sigma: float

    @staticmethod
    def log_density(v: Number, mu: float, sigma: float, _: float, __: float, /) -> tuple[Number, Number]:
        z = (v - mu) / sigma
        return -z * z / 2, -z / sigma

    def score(self, v: Number) -> Number:
        return v

    def value(self, score: Number) -> Number:
        return score

    def log_normaliser(self) -> float:
        return math.log(self.sigma * math.sqrt(2 * math.pi))

    def tail(self, v: Number, upper: bool) -> Number:
        return special.ndtr((self.score(v) - self.mu) / (-self.sigma if upper else self.sigma))

    def quantile(self, probability: Number, upper: bool) -> Number:
        return self.value(self.mu + (-self.sigma if upper else self.sigma) * special.ndtri(probability))

    def in_pymc(self) -> InPyMC:
        return InPyMC(type(self).__name__, {"mu": self.mu, "sigma": self.sigma})

    def proper(self) -> bool:
        return self.sigma > 0

    def even(self) -> bool:
        return self.mu == 0 and self.support[0] < 0


@dataclass(frozen=True)
class LogitNormal(Normal):
    support = (0.0, 1.0)

    @staticmethod
    def log_density(v: Number, mu: float, sigma: float, _: float, __: float, /) -> tuple[Number, Number]:
        z, spread = (np.log(v / (1 - v)) - mu) / sigma, v * (1 - v)
        return -z * z / 2 - np.log(spread), (2 * v - 1 - z / sigma) / spread

    def score(self, v: Number) -> Number:
        return special.logit(v)

    def value(self, score: Number) -> Number:
        return special.expit(score)


@dataclass(frozen=True)
class LogNormal(Normal):
    support = (0.0, INF)

    @staticmethod
    def log_density(v: Number, mu: float, sigma: float, _: float, __: float, /) -> tuple[Number, Number]:
        z = (np.log(v) - mu) / sigma
        return -z * z / 2 - np.log(v), (-z / sigma - 1) / v

    def score(self, v: Number) -> Number:
        with np.errstate(divide="ignore"):
            return np.log(v)

    def value(self, score: Number) -> Number:
        return np.exp(score)


@dataclass(frozen=True)
class StudentT(Shape):
    nu: float
    mu: float
    sigma: float

    @staticmethod
    def log_density(v: Number, nu: float, mu: float, sigma: float, _: float) -> tuple[Number, Number]:
        z = (v - mu) / sigma
        return -(nu + 1) / 2 * np.log(1 + z * z / nu), -(nu + 1) * z / (nu + z * z) / sigma

    def log_normaliser(self) -> float:
        return math.log(self.sigma * math.sqrt(self.nu)) + special.betaln(0.5, self.nu / 2)

    def tail(self, v: Number, upper: bool) -> Number:
        return special.stdtr(self.nu, (v - self.mu) / (-self.sigma if upper else self.sigma))

    def quantile(self, probability: Number, upper: bool) -> Number:
        return self.mu + (-self.sigma if upper else self.sigma) * special.stdtrit(self.nu, probability)

    def in_pymc(self) -> InPyMC:
        return InPyMC("StudentT", {"nu": self.nu, "mu": self.mu, "sigma": self.sigma})

    def proper(self) -> bool:
        return self.nu > 0 and self.sigma > 0

    def even(self) -> bool:
        return self.mu == 0


SHAPES: tuple[type[Shape], ...] = (Beta, Triangular, Gamma, Normal, LogitNormal, LogNormal, StudentT)
