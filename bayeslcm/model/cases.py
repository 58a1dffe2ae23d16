"""The data as a likelihood sees them: distinct rows of results, each with a group and a count."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslcm.data.ratings import Ratings
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.layout import locate
from bayeslcm.parts.layout import Layout


@dataclass(frozen=True, eq=False)
class Cases:
    layout: Layout
    rows: Rows  # a gold standard that is in the likelihood is the entry after the last classifier
    row_of: np.ndarray  # each input row's place in `rows`; -1 in a group without cases

    @classmethod
    def collapse(cls, data: Ratings, layout: Layout, with_gold: bool) -> "Cases":
        """In order of count, so that the kernel can share logarithms."""
        patterns, pattern = data.patterns, data.pattern
        if with_gold and data.gold is not None:
            _, example, pattern = np.unique(3 * pattern + data.gold, return_index=True, return_inverse=True)
            patterns = patterns.take(data.pattern[example]).with_column(len(layout.classifiers), data.gold[example])
        group = locate(data.columns, layout.groups)
        placed = group >= 0
        keys, place = np.unique((group * len(patterns) + pattern)[placed], return_inverse=True)
        count = np.bincount(place, data.count[placed])
        order = np.argsort(count, kind="stable")
        row_of = np.full(len(group), -1)
        row_of[placed] = np.argsort(order)[place]
        row_group, row_pattern = np.divmod(keys[order], len(patterns))
        return cls(layout, Rows(patterns.take(row_pattern), row_group, count[order]), row_of)

    def recounted(self, count: np.ndarray) -> "Cases":
        """With another count for each input row."""
        placed = self.row_of >= 0
        return replace(self, rows=replace(self.rows, count=np.bincount(self.row_of[placed], count[placed])))

    @cached_property
    def size(self) -> np.ndarray:
        """The cases in each group."""
        return np.bincount(self.rows.group, self.rows.count, len(self.layout.groups))

    @cached_property
    def result_rows(self) -> Rows:
        """The same rows without any gold standard."""
        is_result = self.rows.patterns.classifier < len(self.layout.classifiers)
        return self.rows if is_result.all() else replace(self.rows, patterns=self.rows.patterns.keep(is_result))
