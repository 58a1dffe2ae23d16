"""What each column is for, where the user has not said."""

import math
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayeslcm.data.coding import MISSING_CODES, UNKNOWN, WORDS, Coding, spelling, tally
from bayeslcm.data.columns import NO_WEIGHTS
from bayeslcm.data.patterns import MISSING
from bayeslcm.data.table import Table, as_list, factorize, first, group_rows, tidy
from bayeslcm.errors import LCMError, listing

COUNT_NAMES = {"count", "freq", "frequency"}
PERHAPS_COUNT_NAMES = {"n", "counts", "cases", "n_cases", "frequencies", "number"}
SURPRISING_REPEATS = 8  # expected pairs of equal rows; in a short table, a quarter of its rows
SAMPLED_ROWS = 10_000
WEIGHT_NAME = re.compile(r"weight|wght|wgt|(^|[\W_])wt|wt(\d|[\W_]|$)", re.IGNORECASE)
BODY_WEIGHT = re.compile(r"birth|body|bmx|live|carcass|gain|loss|kg|lbs?$|gram|[\W_]g\b|^[bl]wt$", re.IGNORECASE)
LONG_HINT = "If each row is one rating, pass item=, rater= and label= instead."
NOT_A_CLASSIFIER = re.compile(
    r"\b(sex|gender|male|female|age|adult|population|pop|group|stratum|cohort|arm|site|region|herd|study|"
    r"treated|treatment|vaccinated|exposed|smoker|smokes|gold|truth|reference)\b"
)


@dataclass(frozen=True)
class Roles:
    """The columns that the options name."""

    classifiers: list[str]  # in long data, raters instead
    single: dict[str, str]  # by option: count, gold, item, rater, label, person and wave
    kept: list[str]
    merged: list[str]
    exact: list[str]

    @property
    def long(self) -> bool:
        return "label" in self.single

    @property
    def unit(self) -> str | None:
        """The column that says which rows belong to one case."""
        return self.single.get("item", self.single.get("person"))

    @property
    def results(self) -> list[str]:
        return [self.single["label"]] if self.long else self.classifiers

    @property
    def columns(self) -> list[str]:
        return [*self.results, *self.single.values(), *self.kept, *self.merged, *self.exact]


def complete_roles(table: Table, roles: Roles) -> tuple[Roles, list[str]]:
    """Add the count and the classifiers that the table itself declares. Return the columns without a role, too."""
    check_roles(table, {"merge_labels": roles.merged, "exact_labels": roles.exact})
    single = {role: [name] for role, name in roles.single.items()}
    check_roles(table, {"classifiers": [] if roles.long else roles.classifiers, **single, "keep": roles.kept})
    taken = {*roles.columns, *table.row_names}
    free = [name for name in table.frame if name not in taken]
    if not roles.results:
        declared = [name for name in map(tidy, as_list(table.frame.attrs.get("classifiers"))) if name in free]
        roles, free = replace(roles, classifiers=declared), [name for name in free if name not in declared]
    refuse_weights(table, free)
    if "count" not in roles.single and (count := find_count(table, free, long=roles.unit is not None)):
        roles = replace(roles, single=roles.single | {"count": count})
        free.remove(count)
    return roles, free


def check_roles(table: Table, roles: Mapping[str, Sequence[str]]) -> None:
    """Refuse unknown columns and second roles."""
    taken: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if name not in table.frame:
                raise LCMError(f"There is no column {name!r} ({role}). The columns are {listing(table.frame, 30)}.")
            if name in taken and not taken[name] == role == "keep":
                raise LCMError(f"Column {name!r} is named in {taken[name]} and again in {role}. A column has one role.")
            taken[name] = role


def refuse_weights(table: Table, free: Sequence[str]) -> None:
    """Refuse a column that looks like survey weights, since ignoring them would change the answer."""
    for name in free:
        if not WEIGHT_NAME.search(name) or BODY_WEIGHT.search(name):
            continue
        values = pd.to_numeric(pd.Series(list(tally(table.frame[name]))), errors="coerce").dropna()
        if values.isin([0, 1]).all():
            continue
        as_counts = f", or count={name!r} if it holds numbers of cases" * (name.casefold() in ("weight", "weights"))
        raise LCMError(
            f"Column {name!r} looks like weights. {NO_WEIGHTS} Pass keep=[{name!r}] if it is a covariate, or if the "
            f"estimates need only describe these cases{as_counts}."
        )


def find_count(table: Table, free: Sequence[str], long: bool) -> str | None:
    """The column that plainly holds counts, if any. Ask about one that only may."""
    plain = [name for name in free if name.casefold() in COUNT_NAMES]
    whole = [name for name in free if _whole_numbers(table, name)]
    named = plain or [name for name in whole if name.casefold() in PERHAPS_COUNT_NAMES]
    if len(plain) == 1 and not long and _expected_repeats(table, plain[0]) is not None:
        table.notes.append(f"Column {plain[0]!r} is the count.")
        return plain[0]
    if (
        not named and not long and len(table.frame) <= SAMPLED_ROWS
    ):  # rows that would repeat if they were cases, and do not, are patterns
        surprising = np.clip(len(table.frame) / 4, 1.4, SURPRISING_REPEATS)
        named = [name for name in whole if (_expected_repeats(table, name) or 0) >= surprising]
    if named:
        raise LCMError(
            f"Column {listing(named)} may hold the number of cases in each row. Pass count={named[0]!r} if it does, "
            f"or keep={named!r} if each row is one {'rating' if long else 'case'}."
        )
    return None


def _whole_numbers(table: Table, name: str) -> bool:
    """Whether a column could hold counts: not results, and not a running number."""
    column = table.frame[name]
    if not all(spelling(cell).isdigit() for cell in column.head(10).dropna()):
        return False
    values = tally(column).keys() - MISSING_CODES
    if not all(map(str.isdigit, values)) or not values - WORDS.keys():
        return False
    return name.casefold() in PERHAPS_COUNT_NAMES or (len(values) > 2 and not _running(column))


def _running(column: pd.Series) -> bool:
    return bool((pd.to_numeric(column.astype("str"), errors="coerce").diff().iloc[1:] == 1).all())


def _expected_repeats(table: Table, count: str) -> float | None:
    """The pairs of equal rows that independent columns would give, or None if any rows are equal.

    IDs and measurements are left out, since they make any rows distinct.
    """
    rows = len(table.frame)
    codes = [factorize(column)[0] + 1 for name, column in table.frame.items() if name != count]
    coarse = [code for code in codes if code.max() <= max(3, rows / 2)]
    if group_rows(coarse, rows).max() < rows - 1:
        return None
    return rows * (rows - 1) / 2 * math.prod(((np.bincount(code) / rows) ** 2).sum() for code in coarse)


def marks_covariate(name: str) -> bool:
    """Whether a name says that its column is a covariate, a group or the truth."""
    return bool(NOT_A_CLASSIFIER.search(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def find_classifiers(table: Table, free: Sequence[str], coding: Coding) -> list[str]:
    """All the free columns, provided that each is binary and none is named like a covariate."""
    results = {name: coding.attempt(table.frame[name]) for name in free if not marks_covariate(name)}
    known = {name: (column > MISSING).sum() for name, column in results.items()}
    unknown = {name: (column == UNKNOWN).sum() for name, column in results.items()}
    binary = [name for name in results if known[name] and not unknown[name]]
    others = [name for name in free if name not in binary]
    if binary and not others:
        return binary
    if {"tp", "fp", "fn", "tn"} <= {name.casefold() for name in free}:
        raise LCMError("Each row looks like one study's two-by-two table. Pass cells=['TP', 'FP', 'FN', 'TN'].")
    likeliest = max((name for name in results if unknown[name]), key=known.__getitem__, default=None)
    if likeliest is not None:
        few_codes = known[likeliest] or len(tally(table.frame[likeliest])) <= 3
        if known[likeliest] > unknown[likeliest] or (not binary and few_codes):
            raise LCMError(coding.complaint(table, likeliest, first(results[likeliest] == UNKNOWN)))
    if not binary:
        raise LCMError(
            f"No column among {listing(table.frame)} can be taken for a classifier. Each classifier needs a column "
            f"of its own binary results, named in classifiers=[...]. {LONG_HINT}"
        )
    if _all_agree({name: results[name] for name in binary}):
        advice = f"If the rest are all classifiers, pass classifiers={binary!r}."
    else:  # a list to copy might hold a covariate
        advice = f"Name the classifiers in classifiers=[...]. {listing(binary)} are binary, but may be covariates too."
    raise LCMError(
        "Not taken for classifiers, being empty, not binary, or named like a covariate, group or truth: "
        f"{listing(others)}. {LONG_HINT + ' ' if len(binary) == 1 else ''}{advice}"
    )


def _all_agree(results: Mapping[str, np.ndarray]) -> bool:
    """Whether each column goes with the rest at least half as closely as the best one does."""
    frame = pd.DataFrame(results).head(SAMPLED_ROWS).where(lambda cells: cells > MISSING)
    centred = frame - frame.mean()
    rest = centred.fillna(0).rsub(centred.sum(axis=1), axis=0)
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):  # constant columns give NaN
        agreement = centred.corrwith(rest)
    return len(results) > 1 and not (agreement < agreement.max() / 2).any()
