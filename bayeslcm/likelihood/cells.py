"""A distribution given cell by cell, for models that do not factorise."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.rows import Arrays, Rows, Tensor, choose


@dataclass(frozen=True)
class Cells:
    """`table` is P(pattern, class | group) by (group, pattern in counting order, class)."""

    table: Tensor

    @staticmethod
    def index(rows: Rows, classifiers: int) -> Arrays:
        """The cells that each row covers: one, or several where results are missing."""
        results = rows.patterns.dense(classifiers)
        row, cell = np.arange(len(rows)), rows.group.astype(np.int64)
        for column in results.T:
            copies = 1 + (column[row] < 0)
            row, cell = np.repeat(row, copies), np.repeat(2 * cell, copies) + np.repeat(column[row] == 1, copies)
            cell[(np.cumsum(copies) - 1)[copies == 2]] += 1
        return {"cell": cell, "row": row, "count": rows.count}

    def observing(self, xp: Any, chance: Tensor) -> "Cells":
        """With groups split by one more observation, whose `chance` given the class is (outcome, class)."""
        joint = self.table[..., None, :, :, :] * chance[..., :, None, None, :]
        return Cells(joint.reshape((*self.table.shape[:-3], -1, self.table.shape[-2], 2)))

    def _by_row(self, xp: Any, table: Tensor, index: Arrays) -> Tensor:
        flat = table.reshape((*table.shape[:-2], -1))
        return xp.segment_sum(flat[..., index["cell"]], index["row"], index["count"].shape[0])

    def total(self, xp: Any, index: Arrays) -> Tensor:
        return (index["count"] * xp.log(self._by_row(xp, self.table.sum(-1), index) + 1e-300)).sum()

    def evaluate(self, index: Arrays) -> tuple[np.ndarray, np.ndarray]:
        zero, one = (self._by_row(numeric, self.table[..., u], index) for u in (0, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log(zero + one), (one / (zero + one))[..., None]

    def sample(self, rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        groups, patterns, _ = self.table[0].shape
        pattern, latent = np.divmod(choose(self.table[0].reshape(groups, -1), rows.group, rng), 2)
        shift = patterns.bit_length() - 2 - rows.patterns.classifier
        return latent[:, None].astype(np.int8), ((pattern[rows.patterns.row] >> shift) & 1).astype(np.int8)
