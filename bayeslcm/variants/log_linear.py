"""Log-linear models of the class, the results and categorical covariates (Espeland and Handelman 1989)."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.backend import Backend, Tensor, Values
from bayeslcm.likelihood.cells import CellIndex, Cells
from bayeslcm.likelihood.rows import Rows, binary_patterns, choose
from bayeslcm.parts.classes import Static, Waves
from bayeslcm.parts.gold import Gold
from bayeslcm.parts.layout import CLASSES, Layout
from bayeslcm.parts.parameters import REAL, Block, Parameter
from bayeslcm.parts.part import Quantity, Variant
from bayeslcm.parts.repeats import refuse_repeats
from bayeslcm.parts.structure import Joint, Rates, Simulated
from bayeslcm.priors.prior import Prior

COEFFICIENT = Parameter("coefficient", "term", REAL, Prior("Normal", (0, 2.5)))
LATENT = "U"
LONGEST_TERM = 8


@dataclass(frozen=True)
class LogLinear(Joint):
    """The log of each cell's probability is a sum of terms over `U` (the class), classifiers and covariates.

    Parameters
    ----------
    terms : list of str
        Interactions such as "U:site" or "U:a:b", or lists of names. Lower-order terms are implied, and so is U's
        interaction with each classifier and with the population.

    Notes
    -----
    Factors are coded to sum to zero. The covariates are modelled too, so the likelihood includes their distribution.
    """

    terms: Any = ()

    assumption = "Class, results and covariates follow a log-linear model with no interaction beyond its terms."
    takes_formulas = False
    models_covariates = True

    def __post_init__(self) -> None:
        terms = self.terms.split("+") if isinstance(self.terms, str) else self.terms
        if not isinstance(terms, list | tuple) or not all(isinstance(term, str | list | tuple) for term in terms):
            raise LCMError('Give terms as a list such as ["U:site", "a:b"].')
        split = [
            [name.strip() for name in re.split("[:*]", t)] if isinstance(t, str) else [*map(str, t)] for t in terms
        ]
        for term in split:
            if not (term and all(term)) or len(set(term)) < len(term):
                raise LCMError(f"The term {':'.join(term)!r} has an empty or repeated name. Correct it.")
            limits.enforce(len(term), LONGEST_TERM, "names in one term", "Use lower-order terms.")
        object.__setattr__(self, "terms", split)

    def parameters(self) -> list[Parameter]:
        return [COEFFICIENT]

    def columns(self, classifiers: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term if name not in (LATENT, *classifiers)))

    def structure(self, layout: Layout, gold: Gold | None) -> "CellModel":
        if LATENT in (*layout.classifiers, *layout.groups.columns):
            raise LCMError(f"{LATENT!r} names the latent class in a log-linear model. Rename that column.")
        cells = len(layout.groups) * 2 ** min(len(layout.classifiers) + 1, 60)
        limits.enforce(cells, limits.LOG_LINEAR_CELLS, "log-linear cells", "Merge levels, or use RandomEffects.")
        refuse_repeats(layout, np.flatnonzero(layout.repeated), "LogLinear")
        return CellModel(self, layout, gold)

    def without(self, classifier: str) -> Variant:
        remaining = [[name for name in term if name != classifier] for term in self.terms]
        return LogLinear([term for term in remaining if term])


@dataclass(frozen=True, eq=False)
class CellModel:
    """The `Structure` of a log-linear model: a table over (group, pattern, class)."""

    variant: LogLinear
    layout: Layout
    gold: Gold | None

    rates_vary = True

    @property
    def waves(self) -> Waves:
        return Static().timing(self.layout)

    @property
    def derived(self) -> Mapping[str, str]:
        return {}

    @property
    def numbers(self) -> int:
        return len(self.layout.groups) * len(self._patterns) * len(CLASSES)

    @cached_property
    def _patterns(self) -> np.ndarray:
        return binary_patterns(len(self.layout.classifiers)).astype(float)

    @property
    def _population_name(self) -> str:
        return ", ".join(self.layout.population_columns)

    @cached_property
    def _codes(self) -> dict[str, dict[str, np.ndarray]]:
        """Each factor's contrasts by label, shaped to broadcast over the table."""
        layout = self.layout
        codes = {LATENT: {LATENT: np.array([-1.0, 1.0])}}
        for name, result in zip(layout.classifiers, self._patterns.T, strict=True):
            codes[name] = {name: 2 * result[:, None] - 1}
        named = self.variant.columns(layout.classifiers)
        factors = {name: pd.factorize(layout.groups[name], sort=True) for name in named}
        if len(layout.population_columns) > 1 and (partial := factors.keys() & {*layout.population_columns}):
            raise LCMError(f"{listing(partial)} is only part of the population. Make the population one column.")
        if layout.population_columns:
            factors[self._population_name] = layout.population, layout.populations
        for name, (level_of, levels) in factors.items():
            is_level = 1.0 * (level_of == np.arange(len(levels))[:, None])[..., None, None]
            codes[name] = {f"{name}[{level}]": is_level[at] - is_level[-1] for at, level in enumerate(levels[:-1])}
        return codes

    @cached_property
    def _terms(self) -> list[tuple[str, ...]]:
        """The stated terms with all that they imply, the shortest first."""
        with_class = [*self.layout.classifiers, *([self._population_name] if self.layout.population_columns else [])]
        place = list(self._codes).index
        stated = [sorted(term, key=place) for term in (*self.variant.terms, *([LATENT, name] for name in with_class))]
        implied = {part for term in stated for size in range(len(term)) for part in combinations(term, size + 1)}
        width = sum(math.prod(len(self._codes[name]) for name in term) for term in implied)
        limits.enforce(width, limits.FORMULA_COLUMNS, "log-linear coefficients", "Use fewer terms or levels.")
        return sorted(implied, key=lambda term: (len(term), *map(place, term)))

    @cached_property
    def _contrasts(self) -> np.ndarray:
        """By (coefficient, cell)."""
        ones = np.ones((len(self.layout.groups), len(self._patterns), len(CLASSES)))
        columns = [
            math.prod(codes, start=ones).ravel()
            for term in self._terms
            for codes in product(*(self._codes[name].values() for name in term))
        ]
        return np.array(columns)

    @cached_property
    def blocks(self) -> list[Block]:
        named = [(term, parts) for term in self._terms for parts in product(*(self._codes[name] for name in term))]
        accuracies = {(LATENT, name) for name in self.layout.classifiers}
        is_accuracy = np.array([term in accuracies for term, _ in named])
        block = replace(
            COEFFICIENT.labelled([":".join(parts) for _, parts in named]),
            aliases=[":".join(term) for term, _ in named],
            start=(np.where(is_accuracy, 0.3, -0.4), np.where(is_accuracy, 1.2, 0.4)),
        )
        return [block, *(self.gold.blocks(self.layout) if self.gold else [])]

    def rates(self, xp: Backend, values: Values) -> Rates:
        score = xp.dot(values[COEFFICIENT.name], self._contrasts)
        mass = xp.exp(score - score.max(-1)[..., None]) + 1e-150
        mass = mass.reshape((*mass.shape[:-1], -1, len(self._patterns), len(CLASSES)))
        by_class = mass.sum(-2)
        by_group = by_class.sum(-1)
        p = xp.dot(self._patterns.T, mass) / by_class[..., None, :]
        share = by_group / by_group.sum(-1, keepdims=True)
        return Rates(by_class[..., 1] / by_group, p, share, lambda: mass / by_group[..., None, None])

    def index(self, rows: Rows) -> CellIndex:
        refuse_repeats(self.layout, rows.patterns.classifier[rows.patterns.repeated], "LogLinear")
        return CellIndex.of(rows, len(self.layout.classifiers) + (self.gold is not None))

    def _joint(self, xp: Backend, values: Values, rates: Rates) -> Tensor:
        """P(pattern, class | group), where a gold standard is the pattern's last bit."""
        assert rates.cells is not None
        if self.gold is None:
            return rates.cells()
        positive = self.gold.positive(xp, values)[..., None, None, :]
        cells = rates.cells()
        with_gold = xp.stack([cells * (1 - positive), cells * positive], axis=-2)
        return with_gold.reshape((*cells.shape[:-2], -1, len(CLASSES)))

    def form(self, xp: Backend, values: Values, rates: Rates, index: CellIndex) -> Cells:
        return Cells(self._joint(xp, values, rates), index)

    def form_numbers(self, values: Values) -> int:
        return self.numbers

    def orientation(self, xp: Backend, rates: Rates, size: np.ndarray) -> Tensor:
        return Static().orientation(xp, rates.youden(xp, size, vary=True), self.layout)

    def simulate(self, xp: Backend, values: Values, rows: Rows, rng: np.random.Generator) -> Simulated:
        joint = self._joint(xp, values, self.rates(xp, values))[0]
        pattern, latent = np.divmod(choose(joint.reshape(len(joint), -1), rows.group, rng), len(CLASSES))
        bit = len(self.layout.classifiers) + (self.gold is not None) - 1 - rows.patterns.classifier
        return Simulated(latent[:, None].astype(np.int8), ((pattern[rows.patterns.row] >> bit) & 1).astype(np.int8))

    def report(self, xp: Backend, values: Values, size: np.ndarray) -> dict[str, Quantity]:
        return {}

    def from_derived(self, stated: np.ndarray, values: Values) -> np.ndarray:
        raise NotImplementedError

    def for_groups(self, groups: np.ndarray) -> None:
        return None
