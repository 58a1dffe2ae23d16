"""Residual association in each pair's two-by-two table."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bayeslcm.checks.predictive import deviance
from bayeslcm.data.patterns import Patterns
from bayeslcm.errors import listing
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.tree import thinned
from bayeslcm.model.window import Window
from bayeslcm.results import Check

LEVEL = 0.01  # over all pairs together
FEWEST_CASES = 20
FEWEST_DRAWS, MOST_DRAWS = 20, 500  # averaging them leaves an error in z of up to one over their root
CELL_DRAWS = 100_000  # cells times draws, which sets the draws between those limits
TWO_BY_TWO = [0, 0, 0, 1, 1, 0, 1, 1]  # the results in a table's four cells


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
    """Compares each pair's odds ratio with the model's (Garrett and Zeger 2000). The test errs towards passing.

    `details` holds the flagged `pairs`, the worst first, and the pairs that were `skipped`.
    """
    names, count = window.names, window.rows.count
    first, second = np.triu_indices(len(names), 1)
    shown = window.seen - window.positive, window.positive
    observed = np.column_stack([((a.T * count) @ b)[first, second] for a in shown for b in shown])
    selected = window.selected[first] | window.selected[second]
    too_few = observed.sum(1) < FEWEST_CASES - 1e-6
    tested = ~selected & ~too_few
    pairs = np.column_stack([names[first], names[second]])
    untested = _untested(window, pairs[selected], pairs[too_few & ~selected])
    skipped = [tuple(pair) for pair in pairs[~tested]]
    if not tested.any():
        return Check("pairwise", "skipped", f"No pair could be tested.{untested}", details={"skipped": skipped})

    observed, expected = observed[tested], _expected(window, first[tested], second[tested], values)
    z = association_z(observed, expected)
    flagged = abs(z) > -ndtri(LEVEL / 2 / len(z))
    seen, fitted = _correlation(observed), _correlation(expected)
    columns = {"cases": observed.sum(1).round().astype(int), "observed": seen, "expected": fitted}
    index = pd.MultiIndex.from_arrays(list(pairs[tested].T), names=["first", "second"])
    frame = pd.DataFrame(columns | {"residual": seen - fitted, "z": z, "flagged": flagged}, index)
    worst = [index[at] for at in np.argsort(-abs(z)) if flagged[at]]
    finding = f"No residual correlation beyond chance in {len(z)} pair(s)."
    if worst:
        finding = f"The model misses the association of {_in_words(worst)}, so its error rates may be biased."
    details = {"pairs": worst, "skipped": skipped}
    return Check("pairwise", "fail" if worst else "pass", finding + untested, frame, details)


def _expected(window: Window, first: np.ndarray, second: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each pair's table under the model, summed over the groups."""
    groups, begins = np.unique(window.rows.group, return_index=True)
    by_group = zip(np.split(window.seen, begins[1:]), np.split(window.rows.count, begins[1:]), strict=True)
    cases = np.array([((seen.T * count) @ seen)[first, second] for seen, count in by_group])
    group, pair = np.nonzero(cases)
    members = window.indicators[np.column_stack([first, second])[pair]]
    patterns = Patterns.from_lengths(
        np.full(4 * len(pair), 2), np.repeat(members, 4, axis=0).ravel(), np.tile(TWO_BY_TWO, len(pair))
    )
    cells = Rows(patterns, np.repeat(groups[group], 4), np.ones(len(patterns)))
    draws = thinned(values, int(np.clip(CELL_DRAWS // len(cells), FEWEST_DRAWS, MOST_DRAWS)))
    chances = np.exp(window.design.evaluate(draws, cells).log_probability).mean(0).reshape(-1, 4)
    return np.column_stack([np.bincount(pair, cases[group, pair] * chance) for chance in chances.T])


def _in_words(pairs: Iterable[Sequence[str]]) -> str:
    return listing((" with ".join(pair) for pair in pairs), 6)


def _untested(window: Window, selected: np.ndarray, too_few: np.ndarray) -> str:
    sentences = ""
    if len(selected):
        chosen = listing(window.names[window.selected])
        sentences += f" Not tested, as other results decide which cases get {chosen}: {_in_words(selected)}."
    if len(too_few):
        sentences += f" Skipped, with under {FEWEST_CASES} cases in common: {_in_words(too_few)}."
    if len(window.names) < len(window.design.indicators):
        sentences += f" Only the {len(window.names)} classifiers with the most results were examined."
    return sentences
