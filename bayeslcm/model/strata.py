"""Strata: cases that share a group and have the same results missing. Their patterns form one multinomial table."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design


@dataclass(frozen=True, eq=False)
class Strata:
    design: Design

    @cached_property
    def seen(self) -> Rows:
        rows = self.design.rows
        return rows if rows.count.all() else rows.take(np.flatnonzero(rows.count))

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """One row of each stratum, and each row's stratum. Both gold outcomes belong to one stratum."""
        patterns, groups = self.seen.patterns, len(self.design.groups)
        complete = (patterns.lengths == len(self.design.layout.classifiers)).all() and not self.repeats
        mask = 0 if complete else replace(patterns, result=0 * patterns.result).distinct()[1]
        group = self.seen.group - groups * (self.seen.group >= 2 * groups)
        return np.unique(mask * 2 * groups + group, return_index=True, return_inverse=True)[1:]

    @property
    def of_row(self) -> np.ndarray:
        return self._sorted[1]

    @cached_property
    def repeats(self) -> bool:
        return bool(np.any(self.seen.patterns.repeated))

    @cached_property
    def size(self) -> np.ndarray:
        return np.bincount(self.of_row, self.seen.count)

    @cached_property
    def _bits(self) -> np.ndarray:
        first = self._sorted[0]
        return self.seen.patterns.lengths[first] + (self.seen.group[first] >= len(self.design.groups))

    @property
    def cells(self) -> float:
        return float((2.0 ** np.minimum(self._bits, 1000)).sum())

    @cached_property
    def table(self) -> tuple[Rows, np.ndarray]:
        """Every possible row with its observed count, and its stratum. Check `cells` first."""
        groups, sizes = len(self.design.groups), 2**self._bits
        begin = np.cumsum(sizes) - sizes
        stratum = np.repeat(np.arange(len(sizes)), sizes)
        number = np.arange(len(stratum)) - begin[stratum]
        rows = self.seen.take(self._sorted[0][stratum])
        patterns = replace(
            rows.patterns, result=((number[rows.patterns.row] >> _position(rows.patterns)) & 1).astype(np.int8)
        )
        verified = rows.group >= groups
        group = rows.group % groups + verified * groups * (1 + (number >> patterns.lengths))
        seen = self.seen.patterns
        place = np.bincount(seen.row, seen.result * 2.0 ** _position(seen), len(seen)).astype(np.int64)
        place += (self.seen.group >= 2 * groups) * 2**seen.lengths + begin[self.of_row]
        return Rows(patterns, group, np.bincount(place, self.seen.count, len(stratum))), stratum

    def replicate(self, values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The expected counts of `table`, and simulated ones, by (draw, row)."""
        rows, stratum = self.table
        chances = np.exp(self.design.evaluate(values, rows)[0])
        parts = zip(self.size.astype(int), np.split(chances, np.flatnonzero(np.diff(stratum)) + 1, axis=1), strict=True)
        simulated = [rng.multinomial(size, part / part.sum(1, keepdims=True)) for size, part in parts]
        return chances * self.size[stratum], np.hstack(simulated)

    def saturated(self) -> tuple[float, float]:
        """The log-likelihood of a perfect fit, and its number of parameters."""
        count, design = self.seen.count, self.design
        best, free = count @ np.log(count / self.size[self.of_row]), self.cells - len(self.size)
        if design.variant.models_covariates:
            size = design.size[design.size > 0]
            best += size @ np.log(size / size.sum())
            free += len(size) - 1 + (len(design.size) - len(size)) * 2 ** len(design.layout.classifiers)
        return float(best), free


def _position(patterns: Patterns) -> np.ndarray:
    """Each entry's place in its row, counted from the end."""
    return patterns.start[1:][patterns.row] - 1 - np.arange(len(patterns.row))
