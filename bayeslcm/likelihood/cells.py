"""A distribution given cell by cell, for models that do not factorise.

Cells count the binary patterns within each group: with two indicators, cell 6 is pattern 10 in group 1. A row with a
result missing covers several cells, so "1?" in that group is the sum of cells 6 and 7.
"""

from dataclasses import dataclass

import numpy as np

from bayeslcm.data.patterns import MISSING
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.backend import FLOOR, Backend, Tensor, merged
from bayeslcm.likelihood.form import Evaluation
from bayeslcm.likelihood.rows import Rows


@dataclass(frozen=True, eq=False)
class CellIndex:
    """The cells that each row covers."""

    cell: np.ndarray
    row: np.ndarray
    rows: int

    @classmethod
    def of(cls, rows: Rows, indicators: int) -> "CellIndex":
        row, cell = np.arange(len(rows)), rows.group.astype(np.int64)
        for column in rows.patterns.dense(indicators).T:
            result = column[row]
            copies = 1 + (result == MISSING)
            row, cell = np.repeat(row, copies), np.repeat(2 * cell + (result == 1), copies)
            second_copies = (np.cumsum(copies) - 1)[copies == 2]
            cell[second_copies] += 1
        return cls(cell, row, len(rows))

    def sum(self, xp: Backend, chances: Tensor) -> Tensor:
        """From (group, pattern) to rows."""
        return xp.segment_sum(merged(chances)[..., self.cell], self.row, self.rows)


@dataclass(frozen=True, eq=False)
class Cells:
    joint: Tensor  # P(pattern, class | group), by (group, pattern, class)
    index: CellIndex

    def log_probability(self, xp: Backend) -> Tensor:
        return xp.log(self.index.sum(xp, self.joint.sum(-1)) + FLOOR)

    def total(self, xp: Backend, count: np.ndarray) -> Tensor:
        return (count * self.log_probability(xp)).sum()

    def evaluate(self) -> Evaluation:
        return self.evaluate_in(numeric)

    def evaluate_in(self, xp: Backend) -> Evaluation:
        negative, positive = (self.index.sum(xp, self.joint[..., u]) for u in (0, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            return Evaluation(xp.log(negative + positive), (positive / (negative + positive))[..., None])
