"""Cases in cells of equal results, population and covariates, counted by what the gold standard showed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design

SMOOTHING = 2.0  # the regression's weight in a cell, in verified cases
MOST_NAMED = 10  # results in a pattern's text


@dataclass(frozen=True, eq=False)
class Cells:
    rows: Rows  # one for each cell
    level: np.ndarray  # of each cell, for tables by population or covariate
    unverified: np.ndarray
    negative: np.ndarray  # cases verified as V = 0
    positive: np.ndarray
    classifiers: tuple[str, ...]

    @classmethod
    def of(cls, design: Design, level_of_group: np.ndarray | None = None) -> "Cells":
        data, used = design.data, design.data.count > 0
        level = np.zeros(len(design.groups), np.int64) if level_of_group is None else level_of_group
        row = design.row_of[used]
        group = design.result_rows.group[row]
        key = (level[group] * len(design.groups) + group) * len(data.patterns) + data.pattern[used]
        _, first, cell = np.unique(key, return_index=True, return_inverse=True)
        outcome = 0 if data.gold is None else 1 + data.gold[used].astype(np.int64)
        cases = np.bincount(3 * cell + outcome, data.count[used], 3 * len(first)).astype(np.int64)
        rows = design.result_rows.take(row[first])
        return cls(rows, level[rows.group], cases[0::3], cases[1::3], cases[2::3], design.layout.classifiers)

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def verified(self) -> np.ndarray:
        return self.negative + self.positive

    @property
    def cases(self) -> np.ndarray:
        return self.unverified + self.verified

    @property
    def levels(self) -> int:
        return int(self.level.max()) + 1

    @cached_property
    def complete(self) -> bool:
        """Whether every classifier judged every case."""
        return bool(np.count_nonzero(~self.rows.patterns.repeated) == len(self) * len(self.classifiers))

    def by_classifier(self, entries: np.ndarray) -> sparse.csr_array:
        """Cells by classifiers, from a number for each result. A classifier's repeats add up."""
        return by_classifier(self.rows.patterns, entries, len(self.classifiers))

    def find(self, patterns: Patterns, group: np.ndarray) -> np.ndarray:
        """The cell of each pattern in its group, or -1."""
        own = self.rows.patterns
        lengths, classifier = np.r_[own.lengths, patterns.lengths], np.r_[own.classifier, patterns.classifier]
        pattern = Patterns.from_lengths(lengths, classifier, np.r_[own.result, patterns.result]).distinct()[1]
        key = np.r_[self.rows.group, group] * len(pattern) + pattern
        return pd.Index(key[: len(self)]).get_indexer(pd.Index(key[len(self) :]))

    def smoothed(self, cell: np.ndarray, regressed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The Beta of P(V = 1) in each cell (-1: none): its verified cases, and a few at the regression's share."""
        positive, negative = (np.append(cases, 0)[cell] for cases in (self.positive, self.negative))
        return positive + SMOOTHING * regressed, negative + SMOOTHING * (1 - regressed)

    def text(self, cell: int) -> str:
        """Such as "pcr=1 culture=0"."""
        pattern = self.rows.patterns.take(np.array([cell]))
        results = [f"{self.classifiers[j]}={y}" for j, y in zip(pattern.classifier, pattern.result, strict=True)]
        return " ".join(results[:MOST_NAMED]) + " ..." * (len(results) > MOST_NAMED) or "no results"


def by_classifier(patterns: Patterns, entries: np.ndarray, classifiers: int) -> sparse.csr_array:
    return sparse.csr_array((1.0 * entries, (patterns.row, patterns.classifier)), (len(patterns), classifiers))


def evaluate(design: Design, values: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """log P(results) and P(U = 1 | results), each by (draw, row)."""
    log_probability, positive = design.evaluate(values, rows)
    return log_probability, np.nan_to_num(positive[..., 0], nan=0.5)
