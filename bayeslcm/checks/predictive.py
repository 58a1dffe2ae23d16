"""Posterior predictive checks: the counts of patterns, and how much the classifiers agree."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import xlogy

from bayeslcm.model.design import Design
from bayeslcm.model.strata import Strata
from bayeslcm.model.tree import thinned
from bayeslcm.results import Check

LEVEL = 0.02  # these p-values gather near one half, so chance failures are rarer than this
MOST_CELLS = 20_000
MOST_RESULTS = 200_000  # in one replicate; beyond, a sample of the cases
DRAWS = 300


def _verdict(name: str, p_value: float, what: str, frame: pd.DataFrame) -> Check:
    message = f"{what}: posterior predictive p {f'= {p_value:.3f}' if p_value else '< 0.01'}."
    if p_value < LEVEL:
        message += " The model does not reproduce them."
    return Check(name, "fail" if p_value < LEVEL else "pass", message, frame, {"p_value": p_value})


def _frame(observed: np.ndarray, expected: np.ndarray, replicated: np.ndarray, index: pd.Index) -> pd.DataFrame:
    lower, upper = np.quantile(replicated, [0.025, 0.975], axis=0)
    columns = {"observed": observed.astype(int), "expected": expected, "lower": lower, "upper": upper}
    return pd.DataFrame(
        columns | {"residual": (observed - expected) / np.sqrt(np.maximum(expected, 1e-9))}, index=index
    )


def deviance(counts: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return 2 * xlogy(counts, counts / np.maximum(expected, 1e-300)).sum(-1)


def pattern_counts(design: Design, values: np.ndarray, rng: np.random.Generator) -> Check:
    """Observed against expected counts, summed over covariates. A pattern reads 1, 0 or . for each classifier."""
    strata = Strata(design)
    if strata.cells > MOST_CELLS or strata.repeats:
        return Check("pattern_counts", "skipped", "There are too many possible patterns to list; see agreement.")
    rows, (expected, replicated) = strata.table[0], strata.replicate(thinned(values, DRAWS), rng)
    layout, (outcome, group) = design.layout, np.divmod(rows.group, len(design.groups))
    keys = (
        {"population": np.array(layout.populations, object)[layout.population[group]]}
        if layout.population_columns
        else {}
    )
    keys["pattern"] = np.array(
        ["".join(row) for row in np.array([*"01."])[rows.patterns.dense(len(layout.classifiers))]]
    )
    if design.model.gold:
        keys["gold"] = np.array([*".01"])[outcome]
    cell, index = pd.MultiIndex.from_arrays(list(keys.values())).factorize()
    observed, expected, replicated = (
        np.array([np.bincount(cell, line) for line in part]) for part in (rows.count[None], expected, replicated)
    )
    p_value = float((deviance(replicated, expected) >= deviance(observed, expected)).mean())
    index = index.set_names(list(keys))
    frame = _frame(observed[0], expected.mean(0), replicated, index if len(keys) > 1 else index.get_level_values(0))
    return _verdict("pattern_counts", p_value, f"Counts of {len(index)} patterns", frame)


def agreement(design: Design, values: np.ndarray, rng: np.random.Generator) -> Check:
    """How many cases have each number of positive results. Dependence piles them up at the ends."""
    rows = design.result_rows
    count, entries = rows.count.astype(np.int64), rows.count @ rows.patterns.lengths
    if entries > MOST_RESULTS:
        count = rng.binomial(count, MOST_RESULTS / entries)
    cases = rows.take(np.repeat(np.arange(len(rows)), count))
    longest = cases.patterns.lengths.max()
    width = -(-(longest + 1) // 20)

    def histogram(result: np.ndarray) -> np.ndarray:
        positives = np.bincount(cases.patterns.row, result, len(cases)).astype(int)
        return np.bincount(positives // width, minlength=longest // width + 1)

    draws = thinned(values, DRAWS if len(design.groups) < 1000 else DRAWS // 3)
    replicated = np.array([histogram(design.distribution(draw[None]).sample(cases, rng)[1]) for draw in draws])
    observed, expected = histogram(cases.patterns.result), replicated.mean(0)
    misfit = [((part - expected) ** 2 / (replicated.var(0) + 0.5)).sum(-1) for part in (observed, replicated)]
    frame = _frame(observed, expected, replicated, pd.Index(np.arange(len(observed)) * width, name="positive_results"))
    return _verdict(
        "agreement", float((misfit[1] >= misfit[0]).mean()), "Cases by their number of positive results", frame
    )


def unless_selected(check: Check, selected: bool) -> Check:
    """Replicates keep the observed gaps, which is wrong where the results decided what was missing."""
    message = "Results are missing according to other results, which replicates cannot mimic."
    return replace(check, status="skipped", message=message) if selected else check
