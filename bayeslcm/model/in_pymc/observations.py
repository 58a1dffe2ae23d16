"""The data as one array with a row for each case, which is how PyMC and ArviZ count observations.

Usually each indicator has a column, and -1 marks a missing result. With repeats, or where each case met few of many
raters, a case's results fill its first slots instead, in the order of the classifiers:

    case   results       as columns   as slots   `indicator`
    0      a = 1, c = 0  1 -1  0      1  0       0  2
    1      b = 1         -1 1 -1      1 -1       1 -1
"""

from dataclasses import dataclass

import numpy as np

from bayeslcm import limits
from bayeslcm.data.patterns import MISSING, Patterns
from bayeslcm.errors import LCMError
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design

FEW_INDICATORS = 30  # always get a column each


def by_case(design: Design) -> np.ndarray:
    """Each case's place in `design.rows`, in the order of the input."""
    return np.repeat(design.row_of, design.data.count)


@dataclass(frozen=True, eq=False)
class Observations:
    results: np.ndarray  # (case, column or slot)
    indicator: np.ndarray  # (case, column or slot): whose result belongs there, or -1
    group: np.ndarray  # by case
    axis: dict[str, list[str] | list[int]]  # the second dimension, with its labels

    @classmethod
    def of(cls, design: Design) -> "Observations":
        patterns, names = design.rows.patterns, design.indicators
        longest = int(patterns.lengths.max(initial=1))
        in_columns = not patterns.repeated.any() and len(names) <= max(FEW_INDICATORS, 2 * longest)
        width = len(names) if in_columns else longest
        remedy = 'Use fit(..., sampler="pymc"), which counts identical cases instead of listing them.'
        limits.enforce(design.data.cases * width, limits.PYMC_RESULTS, "cells of results by case", remedy)

        row = by_case(design)
        column = patterns.classifier if in_columns else np.arange(len(patterns.row)) - patterns.start[patterns.row]
        results = np.full((len(patterns), width), MISSING, np.int8)
        results[patterns.row, column] = patterns.result
        if in_columns:
            indicator = np.broadcast_to(np.arange(width), (len(row), width))
            dim = "classifier_or_gold" if design.model.gold else "classifier"
            return cls(results[row], indicator, design.rows.group[row], {dim: list(names)})
        indicator = np.full(results.shape, MISSING, np.int32)
        indicator[patterns.row, column] = patterns.classifier
        return cls(results[row], indicator[row], design.rows.group[row], {"slot": list(range(width))})

    def rows(self, results: np.ndarray) -> Rows:
        """One for each case, from these results or others of the same layout."""
        seen = results != MISSING
        if results.shape != self.results.shape or abs(results).max() > 1 or (self.indicator[seen] == MISSING).any():
            raise LCMError(
                f"results must have the shape {self.results.shape} and hold 0, 1, or -1 where missing and in unused "
                "slots. For other cases, call to_pymc with their data."
            )
        patterns = Patterns.from_lengths(seen.sum(1), self.indicator[seen], results[seen])
        return Rows(patterns, self.group, np.ones(len(results)))

    def distinct(self, results: np.ndarray) -> tuple[Rows, np.ndarray]:
        """The distinct `rows`, and each case's place among them."""
        patterns, pattern = self.rows(results).patterns.distinct()
        keys, place, count = np.unique(self.group * len(patterns) + pattern, return_inverse=True, return_counts=True)
        group, pattern = np.divmod(keys, len(patterns))
        return Rows(patterns.take(pattern), group, count), place
