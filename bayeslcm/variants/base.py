"""What a variant declares, and the defaults that most variants keep.

Formulas take a backend `xp` and index from the last axis, so the same lines give gradients for one set of values
(on a tape, or in PyTensor) and NumPy results for many. `arrays` holds the variant's constants and the rows' index.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from bayeslcm.errors import LCMError
from bayeslcm.likelihood.mixture import Mixture
from bayeslcm.likelihood.rows import Arrays, Form, Rows, Tensor
from bayeslcm.priors.prior import ACCURACY, FLAT, Belief, Pooled

CLASSES = ("negative", "positive")
RATES = ("sensitivity", "specificity")
UNIT = (0.0, 1.0)
REAL = (-np.inf, np.inf)
ACCURATE = (0.55, 0.97)  # where searches start a rate
POOL_FROM = 5  # populations

Coords = dict[str, Sequence[Any]]
Reported = dict[str, tuple[Coords, Tensor]]


@dataclass(frozen=True, eq=False)
class Layout:
    """What a variant may know of the data. A group is a distinct combination of population and covariates."""

    classifiers: tuple[str, ...]
    population_columns: tuple[str, ...]
    populations: tuple[str, ...]
    groups: pd.DataFrame
    population: np.ndarray  # of each group


@dataclass(frozen=True, eq=False)
class Block:
    """A vector of parameters, named as in `priors`."""

    name: str
    dim: str
    labels: Sequence[str]
    prior: Belief | list[Belief]  # the default, for all elements or for each
    start: tuple[Any, Any]  # the range that searches start from
    aliases: Sequence[str] | None = None  # a second key for each element in `priors`, which elements may share
    pools: Sequence[str] | None = None  # the elements that are pooled together, if not all
    mirrors: Sequence[np.ndarray] = ()  # sets of elements whose signs flip together without changing the likelihood
    unit: Any = 1.0  # the typical size of an unbounded element


class Rates(NamedTuple):
    prevalence: Tensor  # (group)
    p: Tensor  # P(Y = 1) by (group or 1, classifier, class), with any random effect integrated out
    share: Tensor | None = None  # P(group), if the variant models it
    kept: tuple[Tensor, ...] = ()  # by-products that the variant's `form` needs too

    def classes(self, xp: Any) -> Tensor:
        return xp.stack([1 - self.prevalence, self.prevalence], axis=-1)

    def given_class(self, xp: Any, weight: Tensor) -> Tensor:
        """P(group | class) by (class, group), for groups of the given weights."""
        joint = weight[..., None, :] * (xp.stack([1 - self.prevalence, self.prevalence], axis=-2) + 1e-150)
        return joint / joint.sum(-1, keepdims=True)

    def averaged(self, xp: Any, weight: Tensor) -> Tensor:
        """`p` averaged over each class's groups, by (class averaged over, classifier, class)."""
        given_class = self.given_class(xp, weight)
        return xp.stack([xp.dot(given_class, self.p[..., u]) for u in (0, 1)], axis=-1)


@dataclass(frozen=True)
class Variant:
    """A subclass is a frozen dataclass of plain data. It overrides what sets it apart."""

    known: ClassVar[dict[str, type["Variant"]]] = {}
    assumption: ClassVar[str]
    takes_formulas: ClassVar[bool] = True
    models_covariates: ClassVar[bool] = False
    panel: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        Variant.known[cls.__name__] = cls

    @property
    def supports(self) -> dict[str, tuple[float, float]]:
        """The range of each parameter."""
        return dict.fromkeys(("prevalence", *RATES), UNIT)

    def columns(self, classifiers: Sequence[str]) -> list[str]:
        """Covariates that the variant itself names."""
        return []

    def blocks(self, layout: Layout) -> list[Block]:
        rates = [Block(name, "classifier", layout.classifiers, ACCURACY, ACCURATE) for name in RATES]
        return [prevalence_block(layout), *rates]

    def constants(self, layout: Layout) -> Arrays:
        return {}

    def index(self, rows: Rows, layout: Layout, rate_group: np.ndarray) -> Arrays:
        """The rows as the variant's `form` reads them."""
        return Mixture.index(rows, len(layout.classifiers), rate_group)

    def rates(self, xp: Any, values: Arrays, arrays: Arrays) -> Rates:
        if "prevalence_design" not in arrays:
            prevalence = values["prevalence"][..., arrays["population"]]
        else:
            shift = xp.dot(arrays["prevalence_design"], values["prevalence_slope"][..., None])[..., 0]
            prevalence = xp.expit(xp.logit(values["prevalence"])[..., arrays["population"]] + shift)
        if not rates_vary(self, arrays):
            return Rates(prevalence, central_p(xp, values))
        p = [_positive(xp, "specificity", 1 - values["specificity"], -1, values, arrays)]
        p.append(_positive(xp, "sensitivity", values["sensitivity"], 1, values, arrays))
        return Rates(prevalence, xp.stack(p, axis=-1))

    def form(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Form:
        """The probability of results."""
        raise NotImplementedError

    def orientation(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Tensor:
        """Margins that must be positive: here the mean of the marginal 1 - alpha - beta."""
        if not rates_vary(self, arrays):
            return (values["sensitivity"] + values["specificity"] - 1).mean(-1, keepdims=True)
        p = rates.averaged(xp, arrays["size"] if rates.share is None else rates.share)
        return (p[..., 1, :, 1] - p[..., 0, :, 0]).mean(-1, keepdims=True)

    def report(self, xp: Any, values: Arrays, arrays: Arrays, layout: Layout) -> Reported:
        """Derived quantities for the posterior."""
        return {}

    def from_reported(self, given: Arrays, arrays: Arrays) -> Arrays:
        """Parameters implied by derived quantities that a user states as the truth."""
        return {}

    def refined(self) -> Self | None:
        """The same model with a finer numerical rule, if it has one."""
        return None

    def without(self, classifier: str) -> "Variant":
        return self


def prevalence_block(layout: Layout) -> Block:
    pooled = len(layout.populations) >= POOL_FROM
    return Block("prevalence", "population", layout.populations, Pooled(FLAT) if pooled else FLAT, (0.1, 0.9))


def rates_vary(variant: Variant, arrays: Arrays) -> bool:
    """Whether the error rates differ between groups."""
    return variant.models_covariates or any(f"{name}_design" in arrays for name in RATES)


def central_p(xp: Any, values: Arrays) -> Tensor:
    """`Rates.p` at the covariates' mean."""
    return xp.stack([1 - values["specificity"], values["sensitivity"]], axis=-1)[..., None, :, :]


def merged(table: Tensor) -> Tensor:
    """With its last two axes as one."""
    return table.reshape((*table.shape[:-2], -1))


def gather(xp: Any, vector: Tensor, index: Tensor) -> Tensor:
    """Elements by position counted from one; position zero gives zero."""
    return xp.concatenate([xp.zeros_like(vector[..., :1]), vector], axis=-1)[..., index]


def refuse_repeats(rows: Rows, layout: Layout, among: np.ndarray, variant: str) -> None:
    patterns = rows.patterns
    repeated = patterns.classifier[patterns.repeated]
    if len(repeated := repeated[np.isin(repeated, among)]):
        raise LCMError(
            f"{layout.classifiers[repeated[0]]!r} rated a case more than once, and {variant} takes one result from "
            "each. Keep one rating, give the repeats their own name, or use RandomEffects."
        )


def _positive(xp: Any, name: str, central: Tensor, sign: int, values: Arrays, arrays: Arrays) -> Tensor:
    """P(Y = 1) in one class, by (group or 1, classifier)."""
    if f"{name}_design" not in arrays:
        return central[..., None, :]
    slopes = gather(xp, sign * values[f"{name}_slope"], arrays[f"{name}_index"])
    return xp.ndtr(xp.ndtri(central)[..., None, :] + xp.dot(arrays[f"{name}_design"], slopes))
