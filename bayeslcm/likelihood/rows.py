"""The rows of results that a likelihood is evaluated on."""

from dataclasses import dataclass

import numpy as np

from bayeslcm.data.patterns import Patterns


@dataclass(frozen=True, eq=False)
class Rows:
    """Result patterns, each in a group: a combination of population and covariates."""

    patterns: Patterns
    group: np.ndarray
    count: np.ndarray

    def __len__(self) -> int:
        return len(self.group)

    def take(self, rows: np.ndarray) -> "Rows":
        return Rows(self.patterns.take(rows), self.group[rows], self.count[rows])

    @classmethod
    def enumerate(cls, groups: np.ndarray, classifiers: int) -> "Rows":
        """Every complete pattern in each of the groups."""
        cells = np.tile(binary_patterns(classifiers), (len(groups), 1))
        return cls(Patterns.from_dense(cells), np.repeat(groups, 2**classifiers), np.ones(len(cells)))


def binary_patterns(length: int) -> np.ndarray:
    """All patterns in counting order, one in each row."""
    return ((np.arange(2**length)[:, None] >> np.arange(length)[::-1]) & 1).astype(np.int8)


def choose(chances: np.ndarray, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """For each entry of `group`, a column drawn with that row's chances. The rows up to it must sum to one."""
    drawn = np.searchsorted(chances.cumsum(), group + rng.random(len(group)), side="right")
    return np.clip(drawn - group * chances.shape[1], 0, chances.shape[1] - 1)
