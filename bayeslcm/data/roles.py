"""What each column is for, where the user has not said."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayeslcm.data.coding import MISSING_CODES, UNKNOWN, WORDS, Coding, spelling, tally
from bayeslcm.data.columns import NO_WEIGHTS
from bayeslcm.data.patterns import MISSING
from bayeslcm.data.table import Table, first, group_rows
from bayeslcm.errors import LCMError, listing

COUNT_NAMES = {"count", "freq", "frequency"}
PERHAPS_COUNT_NAMES = {"n", "counts", "cases", "n_cases", "frequencies"}
WEIGHT_NAME = re.compile(r"weight|wght|wgt|(^|[\W_])wt|wt(\d|[\W_]|$)", re.IGNORECASE)
BODY_WEIGHT = re.compile(r"birth|body|bmx|live|carcass|gain|loss|kg|lbs?$|gram|[\W_]g\b|^[bl]wt$", re.IGNORECASE)
LONG_HINT = "If each row is one rating, pass item=, rater= and label= instead."
NOT_A_CLASSIFIER = re.compile(
    r"\b(sex|gender|male|female|age|adult|population|pop|group|stratum|cohort|arm|site|region|herd|study|"
    r"treated|treatment|vaccinated|exposed|smoker|smokes|gold|truth|reference|id)\b"
)


def check_roles(table: Table, roles: Mapping[str, Sequence[str]]) -> list[str]:
    """Refuse unknown columns and second roles. Return the columns that have no role."""
    taken: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if name not in table.frame:
                raise LCMError(f"There is no column {name!r} ({role}). The columns are {listing(table.frame, 30)}.")
            if name in taken and not taken[name] == role == "keep":
                raise LCMError(f"Column {name!r} is named in {taken[name]} and again in {role}. A column has one role.")
            taken[name] = role
    return [name for name in table.frame if name not in taken]


def refuse_weights(table: Table, free: Sequence[str]) -> None:
    """Refuse a column that looks like survey weights, since ignoring them would change the answer."""
    for name in free:
        if not WEIGHT_NAME.search(name) or BODY_WEIGHT.search(name):
            continue
        values = pd.to_numeric(pd.Series(list(tally(table.frame[name]))), errors="coerce").dropna()
        if values.isin([0, 1]).all():
            continue
        raise LCMError(
            f"Column {name!r} looks like weights. {NO_WEIGHTS} Pass keep=[{name!r}] if it is a covariate or can be "
            f"ignored, or count={name!r} if it holds numbers of cases."
        )


def find_count(table: Table, free: Sequence[str], long: bool) -> str | None:
    """The column that plainly holds counts, if any. Ask about one that only may."""
    plain = [name for name in free if name.casefold() in COUNT_NAMES]
    named = plain or [name for name in free if name.casefold() in PERHAPS_COUNT_NAMES and _beyond_binary(table, name)]
    if not named:
        return None
    name = named[0]
    question = f"Pass count={name!r} if it is the number of cases, or keep={named!r} if not."
    if long or len(plain) != 1:
        raise LCMError(f"{listing(named)} may hold counts. {question}")
    groups = group_rows((table.frame[other] for other in table.frame if other != name), len(table.frame))
    if (repeats := groups != np.arange(len(groups))).any():
        at = first(repeats)
        raise LCMError(
            f"Column {name!r} may hold counts, but {table.row(at)} repeats {table.row(groups[at])} in the other "
            f"columns, which a pattern table would not. {question}"
        )
    table.notes.append(f"Column {name!r} is the count.")
    return name


def _beyond_binary(table: Table, name: str) -> bool:
    values = tally(table.frame[name]).keys() - MISSING_CODES
    return all(map(str.isdigit, values)) and bool(values - WORDS.keys())


def marks_covariate(name: str) -> bool:
    """Whether a name says that its column is a covariate, a group or the truth."""
    return bool(NOT_A_CLASSIFIER.search(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def find_classifiers(table: Table, free: Sequence[str], coding: Coding) -> list[str]:
    """All the free columns, provided that each is binary and none is named like a covariate."""
    binary, doubts = [], []
    for name in free:
        if marks_covariate(name):
            continue
        results = coding.attempt(table.frame[name])
        unknown, known = results == UNKNOWN, results > MISSING
        if known.any() and not unknown.any():
            binary.append(name)
        elif unknown.any():
            doubts.append((known.mean(), name, first(unknown), known.sum() > unknown.sum()))
    if binary and all(spelling(name) in WORDS for name in binary):
        raise LCMError(f"The header holds results ({listing(binary)}), not names. Add a row of column names.")
    others = [name for name in free if name not in binary]
    if binary and not others:
        return binary

    sentences = []
    if doubts:  # say why the column most like a classifier is not one
        share, name, position, mostly_results = max(doubts, key=lambda doubt: doubt[0])
        if mostly_results or (not binary and (share > 0 or len(tally(table.frame[name])) <= 3)):
            sentences.append(coding.complaint(table, name, position))
    if not binary:
        opening = f"No column among {listing(table.frame)} can be taken for a classifier."
        layout = "Each classifier needs a column of its own binary results, named in classifiers=[...]."
        raise LCMError(" ".join([opening, *(sentences or [layout, LONG_HINT])]))
    sentences.append(
        f"Not taken for classifiers, being empty, not binary, or named like a covariate, group or truth: "
        f"{listing(others)}. To keep them as other columns, pass classifiers={binary!r}. "
        "Check that list first: other 0/1 columns in it may be covariates too."
    )
    raise LCMError(" ".join([*sentences, LONG_HINT] if len(binary) == 1 else sentences))
