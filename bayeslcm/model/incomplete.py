"""A table of counts in which some cells lack some results, fitted without any model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslcm.data.patterns import MISSING
from bayeslcm.likelihood.rows import binary_patterns

ITERATIONS = 2_000
SETTLED = 1e-7  # the most that any pattern's share could still grow by, as a fraction


def _compatible(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """By (row of the first, row of the second): whether they agree wherever both have a value."""
    agree = np.ones((len(first), len(second)), bool)
    for a, b in zip(first.T[..., None], second.T, strict=True):
        agree &= (a == b) | (a == MISSING) | (b == MISSING)
    return agree


def overlapping(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Whether each row is compatible with any of the others."""
    pieces = np.array_split(rows, 1 + len(rows) * len(others) // 10_000_000)
    return np.concatenate([_compatible(piece, others).any(1) for piece in pieces])


@dataclass(frozen=True, eq=False)
class IncompleteTable:
    """The results are missing at random: the gaps may depend on the results that were seen."""

    results: np.ndarray  # by (cell, indicator)
    count: np.ndarray

    @cached_property
    def _covers(self) -> np.ndarray:
        """By (cell, complete pattern)."""
        return 1.0 * _compatible(self.results, binary_patterns(self.results.shape[1]))

    @cached_property
    def _seen_share(self) -> np.ndarray:
        """Each cell's observed share over its probability in the best fit, which EM finds."""
        seen = self.count > 0
        covers, share = self._covers[seen], self.count[seen] / self.count.sum()
        complete = np.full(covers.shape[1], 1 / covers.shape[1])
        for _ in range(ITERATIONS):
            growth = share / (covers @ complete) @ covers
            complete *= growth
            if growth.max() < 1 + SETTLED:
                break
        ratio = np.zeros(len(seen))
        ratio[seen] = share / (covers @ complete)
        return ratio

    def log_likelihood(self) -> float:
        seen = self.count > 0
        return float(self.count[seen] @ np.log(self.count[seen] / self.count.sum() / self._seen_share[seen]))

    def dimension(self) -> int:
        """How many parameters of the complete table these cells determine."""
        return int(np.linalg.matrix_rank(self._covers)) - 1

    def reach(self) -> np.ndarray:
        """The chance that a case with a cell's results got just that cell's tests. Empty cells share what is left."""
        empty = self.count == 0
        left = (1 - self._seen_share @ self._covers).clip(0) / np.maximum(self._covers[empty].sum(0), 1)
        return np.where(empty, np.where(self._covers, left, 1).min(1), self._seen_share)
