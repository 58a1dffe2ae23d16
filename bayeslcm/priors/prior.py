"""A prior as plain data. PreliZ's distributions cannot be compared or saved, and take seconds to import."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from bayeslcm.errors import LCMError, listing

INF = math.inf

# PreliZ name -> (its parameters, a function of them giving the density's shape, the shape's numbers, the support)
FAMILIES: dict[str, tuple[tuple[str, ...], Callable[..., tuple[str, tuple[float, ...], float, float]]]] = {
    "Beta": (("alpha", "beta"), lambda a, b: ("beta", (a, b, 0, 1), 0, 1)),
    "BetaScaled": (("alpha", "beta", "lower", "upper"), lambda a, b, lo, hi: ("beta", (a, b, lo, hi), lo, hi)),
    "Uniform": (("lower", "upper"), lambda lo, hi: ("beta", (1, 1, lo, hi), lo, hi)),
    "Triangular": (("lower", "c", "upper"), lambda lo, c, hi: ("triangular", (lo, c, hi), lo, hi)),
    "Normal": (("mu", "sigma"), lambda m, s: ("normal", (m, s), -INF, INF)),
    "HalfNormal": (("sigma",), lambda s: ("normal", (0, s), 0, INF)),
    "TruncatedNormal": (("mu", "sigma", "lower", "upper"), lambda m, s, lo, hi: ("normal", (m, s), lo, hi)),
    "LogitNormal": (("mu", "sigma"), lambda m, s: ("logit_normal", (m, s), 0, 1)),
    "LogNormal": (("mu", "sigma"), lambda m, s: ("log_normal", (m, s), 0, INF)),
    "StudentT": (("nu", "mu", "sigma"), lambda nu, m, s: ("student", (m, s, nu), -INF, INF)),
    "HalfStudentT": (("nu", "sigma"), lambda nu, s: ("student", (0, s, nu), 0, INF)),
    "Cauchy": (("alpha", "beta"), lambda m, s: ("student", (m, s, 1), -INF, INF)),
    "HalfCauchy": (("beta",), lambda s: ("student", (0, s, 1), 0, INF)),
    "Gamma": (("alpha", "beta"), lambda a, b: ("gamma", (a, b), 0, INF)),
    "Exponential": (("lam",), lambda rate: ("gamma", (1, rate), 0, INF)),
}
_POSITIVE = {"beta": (0, 1), "gamma": (0, 1), "student": (1, 2), "triangular": ()}  # otherwise the second number


@dataclass(frozen=True)
class Prior:
    """A PreliZ family with its parameters, perhaps truncated."""

    family: str
    parameters: tuple[float, ...]
    truncation: tuple[float, float] = (-INF, INF)

    def __post_init__(self) -> None:
        shape, numbers, lower, upper = self.density
        valid = all(map(math.isfinite, numbers)) and all(numbers[i] > 0 for i in _POSITIVE.get(shape, (1,)))
        if not (valid and lower < upper) or (shape == "triangular" and sorted(numbers) != list(numbers)):
            raise LCMError(f"{self} is not a proper distribution. Check its parameters.")

    @cached_property
    def density(self) -> tuple[str, tuple[float, ...], float, float]:
        """The shape, its numbers, and the two ends of the support."""
        shape, numbers, lower, upper = FAMILIES[self.family][1](*self.parameters)
        return shape, numbers, max(lower, self.truncation[0]), min(upper, self.truncation[1])

    @cached_property
    def _untruncated(self) -> Any:
        from scipy import stats

        shape, n, _, _ = self.density
        makers: dict[str, Callable[[], Any]] = {
            "beta": lambda: stats.beta(n[0], n[1], n[2], n[3] - n[2]),
            "triangular": lambda: stats.triang((n[1] - n[0]) / (n[2] - n[0]), n[0], n[2] - n[0]),
            "normal": lambda: stats.norm(*n),
            "logit_normal": lambda: stats.johnsonsb(-n[0] / n[1], 1 / n[1]),
            "log_normal": lambda: stats.lognorm(n[1], scale=math.exp(n[0])),
            "student": lambda: stats.t(n[2], n[0], n[1]),
            "gamma": lambda: stats.gamma(n[0], scale=1 / n[1]),
        }
        return makers[shape]()

    @cached_property
    def _in_upper_tail(self) -> bool:
        return bool(self._untruncated.cdf(self.density[2]) > 0.99)

    @cached_property
    def _cut(self) -> np.ndarray:
        """The probability beyond each end, measured from the upper tail where the lower would round to 1."""
        beyond = (self._untruncated.sf if self._in_upper_tail else self._untruncated.cdf)(self.density[2:])
        if abs(beyond[1] - beyond[0]) < 1e-300:
            raise LCMError(f"The prior {self} has practically no probability in that range. Widen or move it.")
        return beyond

    def ppf(self, quantile: np.ndarray) -> np.ndarray:
        inverse = self._untruncated.isf if self._in_upper_tail else self._untruncated.ppf
        return inverse(self._cut[0] + quantile * (self._cut[1] - self._cut[0]))

    def logpdf(self, value: np.ndarray) -> np.ndarray:
        inside = (self.density[2] <= value) & (value <= self.density[3])
        return np.where(inside, self._untruncated.logpdf(value) - np.log(np.ptp(self._cut)), -INF)

    @cached_property
    def sd(self) -> float:
        shape, n, lower, upper = self.density
        if shape == "beta" and (lower, upper) == n[2:]:
            return (upper - lower) * math.sqrt(n[0] * n[1] / (n[0] + n[1] + 1)) / (n[0] + n[1])
        return float(self.ppf((np.arange(2000) + 0.5) / 2000).std())

    @property
    def symmetric(self) -> bool:
        """Whether the density is even."""
        shape, n, lower, upper = self.density
        even = (n[0] == n[1] and n[2] == -n[3]) if shape == "beta" else shape in ("normal", "student") and n[0] == 0
        return even and lower == -upper

    def __repr__(self) -> str:
        text = f"{self.family}({', '.join(f'{value:.6g}' for value in self.parameters)})"
        return text if self.truncation == (-INF, INF) else f"{text} on [{self.truncation[0]:g}, {self.truncation[1]:g}]"


FLAT = Prior("Beta", (1, 1))
ACCURACY = Prior("Beta", (2, 1))
STANDARD_NORMAL = Prior("Normal", (0, 1))


@dataclass(frozen=True)
class Pooled:
    """Partial pooling of probabilities: logit-normal around a common value, with a spread learnt from the data.

    Parameters
    ----------
    mean : PreliZ distribution or float, optional
        The prior of the common value, as a probability. By default, the parameter's usual prior.
    sd : PreliZ distribution or float
        The prior of the standard deviation of the logits.
    """

    mean: Any = None
    sd: Any = Prior("Gamma", (2, 2))

    def __post_init__(self) -> None:
        if self.mean is not None:
            object.__setattr__(self, "mean", within(as_prior(self.mean), 0, 1, "the pooled mean"))
        object.__setattr__(self, "sd", within(as_prior(self.sd), 0, INF, "the pooled sd"))
        if self.mean in (0, 1) or self.sd == 0 or isinstance(self.mean, Pooled) or isinstance(self.sd, Pooled):
            raise LCMError("Pooled needs a mean strictly between 0 and 1 and an sd above 0, or priors for them.")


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
    return FAMILIES[family][0]


def within(belief: Belief, lower: float, upper: float, what: str) -> Belief:
    """Refuse a prior that reaches outside the parameter's range."""
    if isinstance(belief, Pooled):
        if (lower, upper) != (0, 1):
            raise LCMError(f"Only probabilities can be pooled, and {what} is not one. Give it a distribution.")
        return belief
    ends = belief.density[2:] if isinstance(belief, Prior) else (belief, belief)
    if ends[0] < lower or ends[1] > upper:
        raise LCMError(
            f"The prior for {what}, {belief}, reaches outside [{lower:g}, {upper:g}]. "
            "Choose one that stays inside, or truncate it with pz.Truncated."
        )
    return belief


def to_plain(belief: Belief) -> Any:
    """The form that TOML and JSON hold."""
    if isinstance(belief, Pooled):
        parts = {"mean": belief.mean, "sd": belief.sd}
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
