"""Rows of results as look-ups in a table of outcomes.

A table has a line for each outcome, holding its probability in each component of a mixture. Within a component a
row's probability is the product of its look-ups. Where there are only two outcomes one line serves both, and the other
is read as its complement. With two binary classifiers and a third that has three categories:

    line   outcome   component 0   component 1        the row a = 1, b = 0, c = "mid" reads
    0      a = 1     0.1           0.9                line 0,
    1      b = 1     0.2           0.7                the complement of line 1,
    2      c = low   0.6           0.1
    3      c = mid   0.3           0.2                and line 3:
    4      c = high  0.1           0.7                0.1 * 0.8 * 0.3 in component 0, 0.9 * 0.3 * 0.2 in component 1

Whatever else is independent within a component is simply more lines: a gold standard, the joint outcomes of
classifiers that covary, or a rater's second verdict given its first.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood.backend import FLOOR, Backend, Tensor
from bayeslcm.likelihood.buckets import Buckets


@dataclass(frozen=True, eq=False)
class Lookups:
    """In `entries`, the "classifier" is a line of the table. A result of 1 reads that line, and 0 its complement."""

    entries: Patterns
    group: np.ndarray  # by row
    table_group: np.ndarray  # by row: its group, or 0 where all groups share one table
    owner: np.ndarray  # by line: the indicator whose outcome it is

    @property
    def lines(self) -> int:
        return len(self.owner)

    @cached_property
    def code(self) -> np.ndarray:
        """By entry: twice its line among those of all groups' tables, plus one unless it reads the complement."""
        line = self.table_group[self.entries.row] * self.lines + self.entries.classifier
        return 2 * line + self.entries.result

    def with_lines(self, owners: np.ndarray, entries: Patterns) -> "Lookups":
        """With more lines at the end of the table, and entries that may read them."""
        return replace(self, entries=entries, owner=np.concatenate([self.owner, owners]))

    def log_products(self, xp: Backend, table: Tensor, buckets: Buckets) -> Tensor:
        """The log of the product of the look-ups in each bucket, by (bucket, component).

        `table` is (group or 1, line, component), and `buckets` assigns each entry's `code` to one, such as its row.
        """
        codes = 2 * self.lines * (1 + int(self.table_group.max(initial=0)))
        outcomes = xp.stack([1 - table, table], axis=-2).reshape((*table.shape[:-3], -1, table.shape[-1]))
        return buckets.sum(xp, xp.log(xp.maximum(outcomes[..., :codes, :], FLOOR)), codes)
