"""Sums of a table's lines, by bucket, in plain backend operations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslcm.likelihood.backend import Backend, Tensor

SPARSEST_PRODUCT = 8  # numbers in the matrix for each entry; beyond, gathering is faster


@dataclass(frozen=True, eq=False)
class Buckets:
    """Each entry adds one line of the table to one bucket."""

    line: np.ndarray  # by entry
    bucket: np.ndarray  # by entry
    buckets: int

    def sum(self, xp: Backend, table: Tensor, lines: int) -> Tensor:
        """From (line, column) to (bucket, column)."""
        if self.buckets * lines <= SPARSEST_PRODUCT * len(self.line):
            reads = np.bincount(self.bucket * lines + self.line, minlength=self.buckets * lines)
            return xp.dot(1.0 * reads.reshape(self.buckets, lines), table)
        padded = xp.concatenate([xp.zeros_like(table[..., :1, :]), table], axis=-2)
        matrices, place = self._side_by_side
        sums = [padded[..., matrix, :].sum(-2) for matrix in matrices]
        return sums[0] if len(sums) == 1 else xp.concatenate(sums, axis=-2)[..., place, :]

    @cached_property
    def _side_by_side(self) -> tuple[list[np.ndarray], np.ndarray]:
        """Matrices with a row for each bucket, and each bucket's place among all their rows.

        A row holds its bucket's lines, counted from one, and then zeros. Only buckets within a factor of four in size
        share a matrix, so that one long bucket does not pad all the others.
        """
        sizes = np.bincount(self.bucket, minlength=self.buckets)
        first = sizes.cumsum() - sizes
        ordered = np.append(1 + self.line[np.argsort(self.bucket, kind="stable")], 0)
        band = np.log2(sizes.max(initial=1) / np.maximum(sizes, 1)) // 2
        matrices = []
        for members in (np.flatnonzero(band == each) for each in np.unique(band)):
            offset = np.arange(sizes[members].max(initial=1))
            matrices.append(ordered[np.where(offset < sizes[members, None], first[members, None] + offset, -1)])
        return matrices, np.argsort(np.argsort(band, kind="stable"))
