"""Every cell of results that a design can produce, and the multinomial tables that those cells form.

A stratum is the cases of one group that have the same results missing, and its cells are their possible patterns.
That is a multinomial table if the gaps have nothing to do with the results. Where the results decide what is done
next, some of those cells cannot occur, and a whole group forms one table. With b and c run only after a positive a:

    the strata's cells     0..  1..  |  000  001  010  011  100  101  110  111
    those that can occur   0..                              100  101  110  111
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import binom

from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design
from bayeslcm.model.incomplete import IncompleteTable, overlapping
from bayeslcm.model.window import Window

MOST_CELLS = 20_000
MOST_INCIDENCE = 4_000_000  # cells times complete patterns
FEWEST_CASES = 30  # in the average group, to learn there how results decide the gaps


class Tables(NamedTuple):
    """A cell's chance in its table is proportional to the model's probability times its `reach`."""

    cells: Rows  # with their observed counts, table by table
    table: np.ndarray  # by cell
    reach: np.ndarray  # by cell

    def chances(self, probability: np.ndarray) -> np.ndarray:
        """By (draw, cell)."""
        weight = probability * self.reach
        totals = np.add.reduceat(weight, np.flatnonzero(np.diff(self.table, prepend=-1)), axis=-1)
        return weight / totals[..., self.table]

    @property
    def size(self) -> np.ndarray:
        """By table."""
        return np.bincount(self.table, self.cells.count)

    def simulate(self, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Counts by (draw, cell). Tables with equally many cells are drawn together."""
        counts, widths, size = np.empty(chances.shape), np.bincount(self.table), self.size.astype(np.int64)
        for width in np.unique(widths):
            cells = np.flatnonzero(widths[self.table] == width).reshape(-1, width)
            counts[:, cells] = rng.multinomial(size[widths == width], chances[:, cells])
        return counts


class PerfectFit(NamedTuple):
    log_likelihood: float
    parameters: float


@dataclass(frozen=True, eq=False)
class Strata:
    window: Window
    seen: Rows

    @classmethod
    def of(cls, design: Design) -> "Strata":
        rows = design.rows
        return cls(Window(design), rows if rows.count.all() else rows.take(np.flatnonzero(rows.count)))

    @property
    def design(self) -> Design:
        return self.window.design

    @property
    def selected(self) -> bool:
        """Whether the results decide which are missing."""
        return bool(self.window.selected.any())

    @cached_property
    def repeats(self) -> bool:
        return bool(self.seen.patterns.repeated.any())

    @cached_property
    def _strata(self) -> tuple[np.ndarray, np.ndarray]:
        """One row of each stratum, and each row's stratum. They run group by group."""
        patterns = self.seen.patterns
        complete = (patterns.lengths == len(self.design.indicators)).all() and not self.repeats
        gaps = 0 if complete else replace(patterns, result=0 * patterns.result).distinct()[1]
        return np.unique(self.seen.group * len(patterns) + gaps, return_index=True, return_inverse=True)[1:]

    @cached_property
    def _sizes(self) -> np.ndarray:
        """The cells of each stratum."""
        return _Digits.of(self.seen.patterns.take(self._strata[0])).combinations

    @property
    def cells(self) -> float:
        """At most. Check this before asking for `possible` or `tables`."""
        return float(self._sizes.sum())

    def sample(self, cells: int) -> "Strata":
        """Of a random choice of the groups, with at most that many cells."""
        by_group = np.bincount(self.seen.group[self._strata[0]], self._sizes)
        order = np.random.default_rng(0).permutation(len(by_group))
        kept = np.isin(self.seen.group, order[by_group[order].cumsum() <= cells])
        return replace(self, seen=self.seen.take(np.flatnonzero(kept)))

    @cached_property
    def _by_stratum(self) -> Tables:
        """A cell of repeated results stands for all their orders."""
        (example, stratum_of_row), sizes = self._strata, self._sizes.astype(np.int64)
        begin = np.cumsum(sizes) - sizes
        stratum = np.repeat(np.arange(len(sizes)), sizes)
        rows = self.seen.take(example[stratum])
        patterns, orders = _Digits.of(rows.patterns).spelling(np.arange(len(stratum)) - begin[stratum])
        cell_of_row = begin[stratum_of_row] + _Digits.of(self.seen.patterns).number()
        return Tables(Rows(patterns, rows.group, np.bincount(cell_of_row, self.seen.count, len(rows))), stratum, orders)

    @cached_property
    def possible(self) -> Rows:
        """Under selection, an empty cell is ruled out if cases with such results were given other tests instead."""
        cells = self._by_stratum.cells
        if not self.selected or self.repeats:
            return cells
        population = self.design.layout.population[cells.group]
        results = np.column_stack([population, cells.patterns.dense(len(self.design.indicators))])
        kinds, kind = np.unique(results, axis=0, return_inverse=True)
        occurs = np.bincount(kind, cells.count) > 0
        allowed = occurs.copy()
        allowed[~occurs] = ~overlapping(kinds[~occurs], kinds[occurs])
        return cells.take(np.flatnonzero(allowed[kind]))

    @cached_property
    def _incomplete(self) -> dict[int, IncompleteTable] | None:
        """By group, for those that have several strata; None if they are too large, or hold repeats."""
        indicators = len(self.design.indicators)
        several = np.flatnonzero(np.bincount(self.seen.group[self._strata[0]]) > 1)
        if not len(several):
            return {}
        if self.repeats or self.cells * 2.0 ** min(indicators, 60) > MOST_INCIDENCE:
            return None
        cells, results = self.possible, self.possible.patterns.dense(indicators)
        members = {group: cells.group == group for group in several.tolist()}
        return {group: IncompleteTable(results[own], cells.count[own]) for group, own in members.items()}

    @cached_property
    def tables(self) -> Tables | None:
        """None where there are too many cells, or it cannot be learnt how the results decide the gaps."""
        if self.cells > MOST_CELLS:
            return None
        if not self.selected:
            return self._by_stratum
        groups, table = np.unique(self.possible.group, return_inverse=True)
        if self.seen.count.sum() < FEWEST_CASES * len(groups) or not self._incomplete:
            return None
        reach = np.ones(len(table))
        for group, incomplete in self._incomplete.items():
            reach[self.possible.group == group] = incomplete.reach()
        return Tables(self.possible, table, reach)

    @cached_property
    def perfect_fit(self) -> PerfectFit:
        """Of a model that leaves each group's distribution of complete patterns free."""
        if self.selected and not self._incomplete:
            return PerfectFit(np.nan, np.nan)
        # Where a group's strata are too large to fit together, each is fitted alone.
        incomplete, (example, stratum), count = self._incomplete or {}, self._strata, self.seen.count
        alone = ~np.isin(self.seen.group, list(incomplete))
        share = count / np.bincount(stratum, count)[stratum] / _Digits.of(self.seen.patterns).orders()
        best = count[alone] @ np.log(share[alone]) + sum(table.log_likelihood() for table in incomplete.values())
        free = (self._sizes - 1)[alone[example]].sum() + sum(table.dimension() for table in incomplete.values())
        if self.design.variant.models_covariates:
            size, empty = self.design.size[self.design.size > 0], np.count_nonzero(self.design.size == 0)
            best += size @ np.log(size / size.sum())
            free += len(size) - 1 + empty * 2 ** len(self.design.layout.classifiers)
        return PerfectFit(float(best), float(free))


@dataclass(frozen=True, eq=False)
class _Digits:
    """Rows as numbers. Each indicator is a digit, the first the highest, that counts its positive results."""

    patterns: Patterns
    first: np.ndarray  # by digit: its first entry
    results: np.ndarray  # by digit

    @classmethod
    def of(cls, patterns: Patterns) -> "_Digits":
        first = np.flatnonzero(~patterns.repeated)
        return cls(patterns, first, np.diff(first, append=len(patterns.result)))

    def _by_row(self, terms: np.ndarray) -> np.ndarray:
        return np.bincount(self.patterns.row[self.first], terms, len(self.patterns))

    @property
    def combinations(self) -> np.ndarray:
        return np.round(2 ** np.minimum(self._by_row(np.log2(1 + self.results)), 1000))

    @property
    def _place_values(self) -> np.ndarray:
        bits, row = np.log2(1 + self.results), self.patterns.row[self.first]
        return np.round(2 ** (self._by_row(bits).cumsum()[row] - bits.cumsum())).astype(np.int64)

    @property
    def _positives(self) -> np.ndarray:
        return np.bincount(np.cumsum(~self.patterns.repeated) - 1, self.patterns.result, len(self.first))

    def number(self) -> np.ndarray:
        return self._by_row(self._positives * self._place_values).astype(np.int64)

    def orders(self) -> np.ndarray:
        """In how many orders each row's repeated results could have come."""
        return np.exp(self._by_row(np.log(binom(self.results, self._positives))))

    def spelling(self, number: np.ndarray) -> tuple[Patterns, np.ndarray]:
        """The rows with the results that give these numbers, and their `orders`."""
        positives = number[self.patterns.row[self.first]] // self._place_values % (1 + self.results)
        first_positive = np.repeat(self.first + self.results - positives, self.results)
        patterns = replace(self.patterns, result=(np.arange(len(first_positive)) >= first_positive).astype(np.int8))
        return patterns, replace(self, patterns=patterns).orders()
