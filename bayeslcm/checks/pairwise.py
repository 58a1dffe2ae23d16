"""Residual association in each pair's two-by-two table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayeslcm.checks.predictive import deviance
from bayeslcm.data.patterns import Patterns
from bayeslcm.errors import listing
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design
from bayeslcm.model.tree import thinned
from bayeslcm.results import Check

LEVEL = 0.01  # over all pairs together
MOST_CLASSIFIERS = 64  # those with the most results
MOST_TABLES = 12_000  # groups times pairs; beyond, a sample of the groups
FEWEST_CASES = 20
FEWEST_DRAWS, MOST_DRAWS = 20, 500  # averaging them leaves an error in z of up to one over their root
CELL_DRAWS = 100_000  # cells times draws, which sets the draws between those limits


@dataclass(frozen=True, eq=False)
class Window:
    """A bounded, dense part of the data: the busiest classifiers in a sample of the groups."""

    design: Design

    @cached_property
    def classifiers(self) -> np.ndarray:
        rows = self.design.rows
        results = np.bincount(
            rows.patterns.classifier, rows.count[rows.patterns.row], len(self.design.layout.classifiers)
        )
        return np.sort(np.argsort(-results, kind="stable")[:MOST_CLASSIFIERS])

    @cached_property
    def rows(self) -> Rows:
        """In order of group."""
        rows, most = self.design.result_rows, max(1, 2 * MOST_TABLES // len(self.classifiers) ** 2)
        if len(self.design.groups) == 1:
            return rows
        chosen = np.random.default_rng(0).permutation(np.flatnonzero(self.design.size))[:most]
        kept = np.flatnonzero(np.isin(rows.group, chosen))
        return rows.take(kept[np.argsort(rows.group[kept], kind="stable")])

    @cached_property
    def results(self) -> np.ndarray:
        patterns = self.rows.patterns
        if len(self.classifiers) < len(self.design.layout.classifiers):
            patterns = patterns.select(self.classifiers)
        return patterns.dense(len(self.classifiers))

    @cached_property
    def begins(self) -> np.ndarray:
        """The first row of each group."""
        return np.flatnonzero(np.diff(self.rows.group, prepend=-1))

    @cached_property
    def selected(self) -> np.ndarray:
        """Whether a classifier's results are missing in a way that depends on the other results."""
        seen, count = self.results >= 0, self.rows.count[:, None]
        if seen.all():
            return np.zeros(len(self.classifiers), bool)

        def centred(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
            """Within populations, which may be offered different classifiers."""
            population = self.design.layout.population[self.rows.group]
            begins = np.flatnonzero(np.diff(population, prepend=-1))
            means = np.add.reduceat(values * weight, begins) / np.maximum(np.add.reduceat(weight, begins), 1e-9)
            return values - np.repeat(means, np.diff(begins, append=len(values)), axis=0)

        absence, result = centred(seen, count), centred(self.results, count * seen) * seen
        typical = (result**2 * count).sum(0) / np.maximum((seen * count).sum(0), 1)
        # A few shared cases can all agree by chance, and then show too little variance of their own.
        variance = np.maximum(*((absence**2 * count).T @ square for square in (result**2, seen * typical)))
        z = (absence * count).T @ result / np.sqrt(np.maximum(variance, 1e-9))
        scores = np.column_stack([z, _by_disagreement(self.results, count)])
        return abs(scores).max(1) > -ndtri(0.005 / scores.size)


def _by_disagreement(results: np.ndarray, count: np.ndarray) -> np.ndarray:
    """A z-score for each classifier being called in when the others disagree, as a tie-breaker is."""
    seen, positive = results >= 0, results == 1
    others, positives = seen.sum(1, keepdims=True) - seen, positive.sum(1, keepdims=True) - positive
    weight = count * (others > 1)
    split = positives * (others - positives) / np.maximum(others * (others - 1), 1)
    a, b = (x - (x * weight).sum(0) / np.maximum(weight.sum(0), 1) for x in (seen, split))
    return (a * b * weight).sum(0) / np.sqrt(np.maximum((a * a * b * b * weight).sum(0), 1e-9))


def association_z(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The signed root of each table's deviance from the table with its own margins and the expected odds ratio.

    With half a case of continuity correction, its far tails follow the exact conditional test's, even for empty cells.
    """
    signs, (a, b, c, d) = np.array([1, -1, -1, 1]), observed.T
    odds = np.exp(np.log(expected + 1e-6) @ signs)
    linear, constant = a + d + odds * (b + c), a * d - odds * b * c
    root = np.sqrt((a - d) ** 2 + (odds * (b - c)) ** 2 + 2 * odds * ((a + d) * (b + c) + 2 * (a * d + b * c)))
    excess = 2 * constant / (linear + root)  # solves (a - x)(d - x) = odds (b + x)(c + x)
    fitted, corrected = (observed - x[:, None] * signs for x in (excess, excess.clip(-0.5, 0.5)))
    return np.sign(excess) * np.sqrt(deviance(corrected.clip(0), fitted.clip(1e-12)).clip(0))


def _correlation(cells: np.ndarray) -> np.ndarray:
    a, b, c, d = np.moveaxis(cells, -1, 0)
    return (a * d - b * c) / np.sqrt(np.maximum((a + b) * (c + d) * (a + c) * (b + d), 1e-300))


def pairwise(window: Window, values: np.ndarray) -> Check:
    """Compares each pair's odds ratio with the model's (Garrett and Zeger 2000). The test errs towards passing."""
    design, results, count = window.design, window.results, window.rows.count
    a, b = np.triu_indices(results.shape[1], 1)
    seen = (results >= 0) * 1.0
    shown = [(results == y) * 1.0 for y in (0, 1)]
    observed = np.column_stack([((first.T * count) @ second)[a, b] for first in shown for second in shown])
    tested = (observed.sum(1) >= FEWEST_CASES) & ~window.selected[a] & ~window.selected[b]
    if not tested.any():
        return Check(
            "pairwise", "skipped", f"No pair was applied to {FEWEST_CASES} cases regardless of the other results."
        )
    a, b, observed = a[tested], b[tested], observed[tested]
    parts = zip(np.split(seen, window.begins[1:]), np.split(count, window.begins[1:]), strict=True)
    cases = np.array([((part.T * weight) @ part)[a, b] for part, weight in parts])
    group, pair = np.nonzero(cases)
    members = np.repeat(window.classifiers[np.column_stack([a, b])[pair]], 4, axis=0).ravel()
    patterns = Patterns.from_lengths(np.full(4 * len(pair), 2), members, np.tile([0, 0, 0, 1, 1, 0, 1, 1], len(pair)))
    cells = Rows(patterns, np.repeat(window.rows.group[window.begins][group], 4), np.ones(len(patterns)))
    draws = thinned(values, int(np.clip(CELL_DRAWS // len(cells), FEWEST_DRAWS, MOST_DRAWS)))
    chances = np.exp(design.evaluate(draws, cells)[0]).mean(0).reshape(-1, 4)
    expected = np.column_stack([np.bincount(pair, cases[group, pair] * chance) for chance in chances.T])
    z = association_z(observed, expected)
    names = np.array(design.layout.classifiers, object)[window.classifiers]
    seen_r, fitted_r = _correlation(observed), _correlation(expected)
    failed = abs(z) > -ndtri(LEVEL / 2 / len(z))
    columns = {"cases": observed.sum(1).astype(int), "observed": seen_r, "expected": fitted_r}
    index = pd.MultiIndex.from_arrays([names[a], names[b]], names=["first", "second"])
    frame = pd.DataFrame(columns | {"residual": seen_r - fitted_r, "z": z, "flagged": failed}, index)
    message = f"No residual correlation beyond chance in {len(z)} pair(s)."
    worst = [(names[a[at]], names[b[at]]) for at in np.argsort(-abs(z)) if failed[at]]
    if worst:
        message = (
            f"The model misses the association of {listing((' with '.join(pair) for pair in worst), 6)}, so its error "
            "rates may be biased. Model the dependence, for instance with Covariance or RandomEffects."
        )
    if window.selected.any():
        message += f" Not tested, being missing according to other results: {listing(names[window.selected])}."
    if len(names) < len(design.layout.classifiers):
        message += f" Only the {len(names)} classifiers with the most results were tested."
    return Check("pairwise", "fail" if worst else "pass", message, frame, {"pairs": worst})
