"""Posterior predictive checks: the counts of patterns, and how much the classifiers agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import xlogy

from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design
from bayeslcm.model.strata import MOST_CELLS, Strata
from bayeslcm.model.tree import thinned
from bayeslcm.results import Check

LEVEL = 0.02  # these p-values gather near one half, so chance failures are rarer than this
DRAWS = 300
CASE_DRAWS, MOST_RESULTS = 150, 50_000  # where cases are simulated one by one; beyond, a sample of them
FIRST_LOOK, CLEAR_PASS = 50, 0.1  # no more cases are simulated if so many replicates give a larger p-value
COPIES = 5  # replicates from one draw, where working out its rates at every covariate value is the cost
FEWEST_GROUPS = 100  # in a sample of the groups
BANDS, CASES_IN_A_BAND = 8, 50  # of covariate values
LONGEST_PATTERN = 40
BINS = 20  # of the number of positive results
SELECTED = "Other results decide which are missing, in a way that replicates of these data cannot mimic."


@dataclass(frozen=True, eq=False)
class Replicates:
    """Counts in every cell that the design can produce, by (draw, cell)."""

    cells: Rows  # with the observed counts
    expected: np.ndarray
    simulated: np.ndarray
    whole: bool  # whether they cover all the groups, rather than a sample

    @classmethod
    def of(cls, strata: Strata, values: np.ndarray, rng: np.random.Generator) -> "Replicates | None":
        if len(strata.design.indicators) > LONGEST_PATTERN:
            return None
        whole = strata.cells <= MOST_CELLS
        if not whole:
            if strata.selected or FEWEST_GROUPS * strata.cells > MOST_CELLS // 2 * len(strata.design.groups):
                return None
            strata = strata.sample(MOST_CELLS // 2)
        if not len(strata.seen) or (tables := strata.tables) is None:
            return None
        draws = thinned(values, DRAWS if len(tables.cells) < MOST_CELLS // 40 else CASE_DRAWS)
        chances = tables.chances(np.exp(strata.design.evaluate(draws, tables.cells).log_probability))
        return cls(tables.cells, chances * tables.size[tables.table], tables.simulate(chances, rng), whole)

    def merged(self, place: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The observed, expected and simulated counts, summed over the cells that have one `place`."""
        merge = sparse.csr_array((np.ones(len(place)), (np.arange(len(place)), place)))
        return self.cells.count @ merge, self.expected @ merge, self.simulated @ merge

    def p_value(self, place: np.ndarray) -> float:
        observed, expected, simulated = self.merged(place)
        return float((deviance(simulated, expected) >= deviance(observed, expected) - 1e-9).mean())


def _verdict(name: str, p_value: float, what: str, frame: pd.DataFrame) -> Check:
    message = f"{what}: posterior predictive p {f'= {p_value:.3f}' if p_value else '< 0.01'}."
    if p_value < LEVEL:
        message += " The model does not reproduce them."
    return Check(name, "fail" if p_value < LEVEL else "pass", message, frame, {"p_value": p_value})


def _frame(observed: np.ndarray, expected: np.ndarray, replicated: np.ndarray, index: pd.Index) -> pd.DataFrame:
    lower, upper = np.quantile(replicated, [0.025, 0.975], axis=0)
    columns = {"observed": observed.round().astype(int), "expected": expected, "lower": lower, "upper": upper}
    return pd.DataFrame(
        columns | {"residual": (observed - expected) / np.sqrt(np.maximum(expected, 1e-9))}, index=index
    )


def deviance(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return 2 * xlogy(counts, counts / np.maximum(expected, 1e-300)).sum(-1)


def pattern_counts(strata: Strata, replicates: Replicates | None, values: np.ndarray) -> Check:
    """Observed against expected counts in each population, and in bands of the covariates.

    The table sums over the covariates. A pattern reads 1, 0 or . for each classifier.
    """
    if replicates is None:
        reason = SELECTED if strata.selected else "There are too many possible patterns to list; see agreement."
        return Check("pattern_counts", "skipped", reason)
    design, cells = strata.design, replicates.cells
    patterns, pattern = cells.patterns.distinct()
    population = design.layout.population[cells.group]
    _, first, place = np.unique(population * len(patterns) + pattern, return_index=True, return_inverse=True)
    p_value = replicates.p_value(place)
    if len(design.groups) > len(design.layout.populations):
        band = _bands(design, values)[cells.group]
        p_value = min(p_value, replicates.p_value(band * len(patterns) + pattern))
    observed, expected, simulated = replicates.merged(place)
    frame = _frame(observed, expected.mean(0), simulated, _labels(design, cells.take(first)))
    scope = "" if replicates.whole else f" in a sample of {observed.sum():,.0f} cases"
    return _verdict("pattern_counts", p_value, f"Counts of {len(frame)} patterns{scope}", frame)


def _bands(design: Design, values: np.ndarray) -> np.ndarray:
    """Each group's band, by the share of positive results that the model expects there."""
    if len(design.groups) <= BANDS:
        return np.arange(len(design.groups))
    rates = design.evaluator.rates(np.median(thinned(values, DRAWS), axis=0)[None])
    negative, positive = rates.p[0].mean(-2).T
    order = np.argsort(negative + rates.prevalence[0] * (positive - negative))
    bands = np.clip(design.size.sum() // CASES_IN_A_BAND, 1, BANDS // 2)
    band = np.empty(len(order), np.int64)
    band[order] = (design.size[order].cumsum() - 0.5).clip(0) / design.size.sum() * bands
    return band


def _labels(design: Design, cells: Rows) -> pd.Index:
    """A classifier's repeated results stand in brackets."""
    patterns, classifiers = cells.patterns, len(design.layout.classifiers)
    marks = np.full((len(cells), len(design.indicators)), "", object)
    np.add.at(marks, (patterns.row, patterns.classifier), patterns.result.astype(str).astype(object))
    rows = [[f"({mark})" if len(mark) > 1 else mark or "." for mark in row] for row in marks]
    keys = {"pattern": ["".join(row[:classifiers]) for row in rows]}
    if design.layout.population_columns:
        keys = {"population": [design.layout.populations[at] for at in design.layout.population[cells.group]]} | keys
    if design.model.gold:
        keys["gold"] = [row[-1] for row in rows]
    index = pd.MultiIndex.from_arrays(list(keys.values()), names=list(keys))
    return index if len(keys) > 1 else index.get_level_values(0)


def agreement(strata: Strata, replicates: Replicates | None, values: np.ndarray, rng: np.random.Generator) -> Check:
    """How many cases have each number of positive results. Dependence piles them up at the ends."""
    design, window = strata.design, strata.window
    longest = design.result_rows.patterns.lengths.max()
    width = longest // BINS + 1
    bins = longest // width + 1
    if replicates and replicates.whole:
        patterns = replicates.cells.patterns
        is_result = patterns.classifier < len(design.layout.classifiers)
        positives = np.bincount(patterns.row, patterns.result * is_result, len(patterns)).astype(np.int64)
        observed, _, simulated = replicates.merged(positives // width)
    elif (window.selected & (window.indicators < len(design.layout.classifiers))).any():
        return Check("agreement", "skipped", SELECTED)
    else:
        cases = _sample_of_cases(design.result_rows, rng)
        observed, simulated = _histogram(cases, cases.patterns.result, width, bins), np.zeros((0, bins))
        for batch in (FIRST_LOOK, CASE_DRAWS - FIRST_LOOK):
            more = [_histogram(cases, row, width, bins) for row in _replicated(design, cases, values, batch, rng)]
            simulated = np.vstack([simulated, more])
            if _histogram_p_value(observed, simulated) > CLEAR_PASS:
                break
    index = pd.Index(np.arange(len(observed)) * width, name="positive_results")
    frame, p_value = _frame(observed, simulated.mean(0), simulated, index), _histogram_p_value(observed, simulated)
    return _verdict("agreement", p_value, "Cases by their number of positive results", frame)


def _histogram_p_value(observed: np.ndarray, simulated: np.ndarray) -> float:
    expected, variance = simulated.mean(0), simulated.var(0) + 0.5
    misfit, simulated_misfits = (((counts - expected) ** 2 / variance).sum(-1) for counts in (observed, simulated))
    return float((simulated_misfits >= misfit).mean())


def _replicated(design: Design, cases: Rows, values: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
    """Results by (replicate, entry)."""
    copies = COPIES if design.rates_vary else 1
    evaluator = design.evaluator.on(cases.take(np.tile(np.arange(len(cases)), copies)))
    draws = thinned(values, number // copies)
    return np.concatenate([evaluator.simulate(draw, rng).result.reshape(copies, -1) for draw in draws])


def _sample_of_cases(rows: Rows, rng: np.random.Generator) -> Rows:
    """A row for each case."""
    count, results = rows.count.astype(np.int64), rows.count @ rows.patterns.lengths
    if results > MOST_RESULTS:
        count = rng.binomial(count, max(MOST_RESULTS / results, min(1, 200 / count.sum())))
    return rows.take(np.repeat(np.arange(len(rows)), count))


def _histogram(cases: Rows, result: np.ndarray, width: int, bins: int) -> np.ndarray:
    positives = np.diff(np.append(0, result).cumsum()[cases.patterns.start])
    return np.bincount(positives // width, minlength=bins)
