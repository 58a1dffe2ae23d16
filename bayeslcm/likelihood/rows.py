"""What a likelihood is evaluated on, and what it offers."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from bayeslcm.data.patterns import Patterns

Tensor = Any  # a NumPy array with a leading axis of draws, or a recorded or PyTensor variable without one
Arrays = dict[str, Tensor]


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


class Form(Protocol):
    """A distribution of results with the latent variables summed out. `index` comes from the form's own `index`."""

    def total(self, xp: Any, index: Arrays) -> Tensor:
        """The log-likelihood on a backend that has gradients."""

    def evaluate(self, index: Arrays) -> tuple[np.ndarray, np.ndarray]:
        """Each row's log probability given its group (draw, row), and P(U = 1 | row) (draw, row, wave)."""

    def sample(self, rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """One case for each row, from the first draw: U (row, wave), and a new result for each entry."""
