"""A bounded, dense part of the data, and what it shows about why results are missing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design

MOST_INDICATORS = 64  # those with the most results
MOST_TABLES = 12_000  # groups times pairs; beyond, a sample of the groups
SELECTION_LEVEL = 0.01
SCREENING_LEVEL = 1e-6  # of the chance that all shared cases have one result


@dataclass(frozen=True, eq=False)
class Window:
    """The busiest indicators, in a sample of the groups."""

    design: Design

    @cached_property
    def indicators(self) -> np.ndarray:
        rows = self.design.rows
        results = np.bincount(rows.patterns.classifier, rows.count[rows.patterns.row], len(self.design.indicators))
        return np.sort(np.argsort(-results, kind="stable")[:MOST_INDICATORS])

    @cached_property
    def names(self) -> np.ndarray:
        return np.array(self.design.indicators, object)[self.indicators]

    @cached_property
    def rows(self) -> Rows:
        """In order of group."""
        rows, most = self.design.rows, max(1, 2 * MOST_TABLES // len(self.indicators) ** 2)
        if len(self.design.groups) == 1:
            return rows
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(self.design.size))[:most]
        kept = np.flatnonzero(np.isin(rows.group, chosen))
        return rows.take(kept[np.argsort(rows.group[kept], kind="stable")])

    @cached_property
    def _tallies(self) -> tuple[np.ndarray, np.ndarray]:
        """The results and the positive results, by (row, indicator)."""
        patterns, shape = self.rows.patterns, (len(self.rows), len(self.indicators))
        if len(self.indicators) < len(self.design.indicators):
            patterns = patterns.select(self.indicators)
        cell = patterns.row * shape[1] + patterns.classifier
        results, positives = (np.bincount(cell, weight, shape[0] * shape[1]) for weight in (None, patterns.result))
        return results.reshape(shape), positives.reshape(shape)

    @cached_property
    def seen(self) -> np.ndarray:
        """By (row, indicator): 1 where there is a result."""
        return 1.0 * (self._tallies[0] > 0)

    @cached_property
    def positive(self) -> np.ndarray:
        """By (row, indicator): the result, or the mean of repeated ones; 0 where there is none."""
        results, positives = self._tallies
        return positives / np.maximum(results, 1)

    @cached_property
    def selected(self) -> np.ndarray:
        """Whether each indicator is applied, or repeated, according to the results."""
        effort = 1.0 * self._tallies[0]
        if (effort == effort[0]).all():
            return np.zeros(len(self.indicators), bool)
        scores = np.column_stack([self._by_results(effort), self._by_disagreement(effort)])
        return abs(scores).max(1) > -ndtri(SELECTION_LEVEL / 2 / scores.size)

    @cached_property
    def screened(self) -> list[tuple[str, str]]:
        """Pairs whose second was applied after only one result of the first, so that their agreement is never seen."""
        if not self.selected.any():
            return []
        count = self.rows.count[:, None]
        shared, positives = ((part * count).T @ self.seen for part in (self.seen, self.positive))
        share = (np.diag(positives) / np.maximum(np.diag(shared), 1))[:, None]
        chance = np.select([positives == shared, positives == 0], [share**shared, (1 - share) ** shared], 1)
        return [(self.names[a], self.names[b]) for a, b in np.argwhere((chance < SCREENING_LEVEL) & self.selected)]

    def _centred(self, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        """Within populations, which may be offered different classifiers."""
        population = self.design.layout.population[self.rows.group]
        begins = np.flatnonzero(np.diff(population, prepend=-1))
        means = np.add.reduceat(values * weight, begins) / np.maximum(np.add.reduceat(weight, begins), 1e-9)
        return values - np.repeat(means, np.diff(begins, append=len(values)), axis=0)

    def _by_results(self, effort: np.ndarray) -> np.ndarray:
        """A z-score for how often each indicator is applied, against each one's result."""
        count = self.rows.count[:, None]
        applied = self._centred(effort, count)
        result = self._centred(self.positive, count * self.seen) * self.seen
        typical = (result**2 * count).sum(0) / np.maximum((self.seen * count).sum(0), 1)
        # A few shared cases can all agree by chance, and then show too little variance of their own.
        variance = np.maximum(*((applied**2 * count).T @ square for square in (result**2, self.seen * typical)))
        return (applied * count).T @ result / np.sqrt(np.maximum(variance, 1e-9))

    def _by_disagreement(self, effort: np.ndarray) -> np.ndarray:
        """A z-score for each indicator being called in when the others disagree, as a tie-breaker is."""
        others = self.seen.sum(1, keepdims=True) - self.seen
        positives = self.positive.sum(1, keepdims=True) - self.positive
        split = positives * (others - positives) / np.maximum(others * (others - 1), 1)
        weight = self.rows.count[:, None] * (others > 1)
        applied, split = (x - (x * weight).sum(0) / np.maximum(weight.sum(0), 1) for x in (effort, split))
        variance = (applied**2 * split**2 * weight).sum(0)
        return (applied * split * weight).sum(0) / np.sqrt(np.maximum(variance, 1e-9))
