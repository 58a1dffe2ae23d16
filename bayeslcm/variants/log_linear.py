"""Log-linear models of the class, the results and categorical covariates (Espeland and Handelman 1989)."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.cells import Cells
from bayeslcm.likelihood.rows import Arrays, Rows, Tensor, binary_patterns
from bayeslcm.priors.prior import Prior
from bayeslcm.variants.base import REAL, Block, Layout, Rates, Variant, refuse_repeats

LATENT = "U"
LONGEST_TERM = 8


@dataclass(frozen=True)
class LogLinear(Variant):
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

    @property
    def supports(self) -> dict[str, tuple[float, float]]:
        return {"coefficient": REAL}

    def columns(self, classifiers: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for term in self.terms for name in term if name not in (LATENT, *classifiers)))

    def _codes(self, layout: Layout) -> tuple[dict[str, dict[str, np.ndarray]], list[tuple[str, ...]]]:
        """Each factor's contrast columns over (group, pattern, class), and the terms with all that they imply."""
        if LATENT in (*layout.classifiers, *layout.groups.columns):
            raise LCMError(f"{LATENT!r} names the latent class in a log-linear model. Rename that column.")
        cells = len(layout.groups) * 2 ** min(len(layout.classifiers) + 1, 60)
        limits.enforce(cells, limits.LOG_LINEAR_CELLS, "log-linear cells", "Merge levels, or use RandomEffects.")
        signs = 2.0 * binary_patterns(len(layout.classifiers)).T - 1
        codes = {LATENT: {LATENT: np.array([-1.0, 1.0])}}
        codes |= {name: {name: sign[:, None]} for name, sign in zip(layout.classifiers, signs, strict=True)}
        terms = [*self.terms, *([LATENT, name] for name in layout.classifiers)]
        factors = {name: pd.factorize(layout.groups[name], sort=True) for name in self.columns(layout.classifiers)}
        if layout.population_columns:
            if len(layout.population_columns) > 1 and (named := factors.keys() & {*layout.population_columns}):
                raise LCMError(f"{listing(named)} is only part of the population. Make the population one column.")
            terms.append([LATENT, ", ".join(layout.population_columns)])
            factors[terms[-1][1]] = layout.population, layout.populations
        for name, (code, levels) in factors.items():
            last = code == len(levels) - 1
            codes[name] = {f"{name}[{x}]": ((code == i) - 1.0 * last)[:, None, None] for i, x in enumerate(levels[:-1])}
        order = list(codes).index
        implied = {part for t in terms for n in range(len(t)) for part in combinations(sorted(t, key=order), n + 1)}
        width = sum(math.prod(len(codes[name]) for name in term) for term in implied)
        limits.enforce(width, limits.FORMULA_COLUMNS, "log-linear coefficients", "Use fewer terms or levels.")
        return codes, sorted(implied, key=lambda term: (len(term), *map(order, term)))

    def blocks(self, layout: Layout) -> list[Block]:
        codes, terms = self._codes(layout)
        named = [(":".join(parts), term) for term in terms for parts in product(*(codes[name] for name in term))]
        accuracy = np.array(
            [len(term) == 2 and term[0] == LATENT and term[1] in layout.classifiers for _, term in named]
        )
        start = np.where(accuracy, 0.3, -0.4), np.where(accuracy, 1.2, 0.4)
        labels, aliases = [label for label, _ in named], [":".join(term) for _, term in named]
        return [Block("coefficient", "term", labels, Prior("Normal", (0, 2.5)), start, aliases)]

    def constants(self, layout: Layout) -> Arrays:
        codes, terms = self._codes(layout)
        ones = np.ones((len(layout.groups), 2 ** len(layout.classifiers), 2))
        columns = [
            math.prod(parts, start=ones) for t in terms for parts in product(*(codes[name].values() for name in t))
        ]
        results = binary_patterns(len(layout.classifiers)).T.astype(float)
        return {"contrasts": np.reshape(columns, (len(columns), -1)), "results": results}

    def index(self, rows: Rows, layout: Layout, rate_group: np.ndarray) -> Arrays:
        refuse_repeats(rows, layout, np.arange(len(layout.classifiers)), "LogLinear")
        return Cells.index(rows, len(layout.classifiers))

    def rates(self, xp: Any, values: Arrays, arrays: Arrays) -> Rates:
        mass = _mass(xp, values, arrays)
        by_class = mass.sum(-2)
        by_group = by_class.sum(-1)
        p = xp.dot(arrays["results"], mass) / by_class[..., None, :]
        return Rates(by_class[..., 1] / by_group, p, by_group / by_group.sum(-1, keepdims=True), (mass, by_group))

    def form(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Cells:
        mass, by_group = rates.kept
        return Cells(mass / by_group[..., None, None])

    def without(self, classifier: str) -> Variant:
        return LogLinear([rest for term in self.terms if (rest := [name for name in term if name != classifier])])


def _mass(xp: Any, values: Arrays, arrays: Arrays) -> Tensor:
    """P(group, pattern, class), up to a constant."""
    score = xp.dot(values["coefficient"], arrays["contrasts"])
    mass = xp.exp(score - score.max(-1)[..., None]) + 1e-150
    return mass.reshape((*mass.shape[:-1], -1, arrays["results"].shape[1], 2))
