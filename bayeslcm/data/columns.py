"""The columns that are not results: counts, gold, labels and covariates."""

import numpy as np
import pandas as pd

from bayeslcm.data.coding import MISSING_CODES, UNKNOWN, Coding
from bayeslcm.data.table import Table, first, tidy
from bayeslcm.errors import LCMError

# A leading zero, or more digits than a float holds, marks a label.
NUMBER = r"[+-]?((0|[1-9][0-9]{0,14}|[1-9][0-9]{0,2}([, '][0-9]{3})+)(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?"
SWAP_MARKS = str.maketrans(".,", ",.")
MOST_LABELS = 100_000  # in a row and all distinct, they are IDs that nobody typed
THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
MOST_CASES = 2**53  # whole numbers are exact in floating point up to here
NO_WEIGHTS = "Survey weights are not supported: used as counts, they give wrong intervals."


def read_column(table: Table, name: str) -> pd.Series:
    """A column as numbers if that loses nothing, or else as text. A DataFrame's own types stand."""
    column = table.frame[name]
    if table.lines is None:
        if pd.api.types.infer_dtype(column) == "string":
            untidy = column[column.str.contains(r"^\s|\s$|^$|[^ -~]", na=False)].unique()
            column = column.mask(column.isin(untidy), column.map({text: tidy(text) or None for text in untidy}))
        return column.infer_objects()
    codes, levels = pd.factorize(column)
    text = pd.Series(np.asarray(levels), dtype="str")
    numbers = _as_numbers(text, table, name)
    values = text if numbers is None else numbers
    return pd.Series(values.array.take(codes, allow_fill=True), column.index, name=name)


def _as_numbers(text: pd.Series, table: Table, name: str) -> pd.Series | None:
    """Distinct texts as numbers, or None where they are labels."""
    written = text[~text.str.lower().isin(MISSING_CODES)].str.normalize("NFKC").str.replace("−", "-")
    with_point = written.str.fullmatch(NUMBER)
    with_comma = written.str.translate(SWAP_MARKS).str.fullmatch(NUMBER) if written.str.contains(",").any() else None
    if with_comma is not None and with_comma.all():
        if with_point.all() and not table.decimal_comma:
            comma = written[written.str.contains(",")].iloc[0]
            table.doubts[name] = (
                f"The comma in {comma!r}, in column {name!r}, may mark thousands or decimals. Remove or replace it."
            )
            return None
        written = written.str.translate(SWAP_MARKS)
    elif written.empty or not with_point.all():
        if with_point.mean() > 0.5:
            odd = first(table.frame[name] == text[with_point.idxmin()])
            table.notes.append(f"{table.cell(name, odd)}, so the column is kept as text.")
        return None
    written = written.str.replace(r"[, ']|\.0*$", "", regex=True)
    numbers = pd.to_numeric(written.mask(written.isin(["", "+", "-"]), "0"))
    if numbers.nunique() < written.nunique():
        twins = written[numbers == numbers[numbers.duplicated() & ~written.duplicated()].iloc[0]]
        table.notes.append(f"Column {name!r} is kept as text: {' and '.join(twins)} would be the same number.")
        return None
    return numbers.reindex(text.index)


def settle_labels(table: Table, column: pd.Series, merge: bool) -> pd.Series:
    """Merge labels such as North, NORTH and "North." under the commonest, or else doubt their column."""
    if not pd.api.types.is_string_dtype(column.cat.categories if column.dtype == "category" else column):
        return column
    if not merge and len(column) > MOST_LABELS and column.head(MOST_LABELS).is_unique:
        return column
    labels = column.value_counts().loc[lambda times: times > 0].index.astype("str").to_series()
    keys = labels.str.normalize("NFKC").str.casefold().str.replace(r"\s+", " ", regex=True).str.strip(" .")
    if keys.is_unique:
        return column
    commonest = labels.groupby(keys).transform("first")
    if merge:
        return column.astype("str").map(commonest)
    rare, name = labels[keys.duplicated()].iloc[0], str(column.name)
    table.doubts[name] = (
        f"Column {name!r} holds both {commonest[rare]!r} and {rare!r}. Pass merge_labels=[{name!r}] if such labels "
        f"are one, or exact_labels=[{name!r}] if they differ."
    )
    return column


def read_gold(table: Table, name: str, coding: Coding, positive: object, missing: object) -> np.ndarray:
    """The true classes: by the gold's own positive code, else like the results, else in the usual codes."""
    column = table.frame[name]
    if positive is None and (coding.attempt(column) != UNKNOWN).all():
        return coding.decode(table, name)
    try:
        return Coding.of([column], positive, missing=missing).decode(table, name)
    except LCMError as error:
        cause = str(error).replace("positive=", "gold_positive=").replace(" and negative=[...]", "")
        raise LCMError(cause) from None


def read_counts(table: Table, name: str) -> np.ndarray:
    """The number of cases in each row."""
    column = table.frame[name]
    if not pd.api.types.is_numeric_dtype(column):
        text = column.astype("str").str.strip()
        if (grouped := text.str.fullmatch(THOUSANDS)).any():
            raise LCMError(
                f"{table.cell(name, first(grouped))}, which may be thousands or a fraction. "
                f"Write counts as whole numbers without separators. {NO_WEIGHTS}"
            )
        column = pd.to_numeric(text.str.replace(",", "."), errors="coerce")
    counts = column.to_numpy(float, na_value=np.nan)
    for wrong, cause in [
        (~np.isfinite(counts), "every row needs a count, written in digits."),
        (counts < 0, "a count cannot be negative."),
        (counts != np.floor(counts), f"counts are whole numbers. {NO_WEIGHTS}"),
        (np.cumsum(np.nan_to_num(counts).clip(0, MOST_CASES)) >= MOST_CASES, "that is too many cases to count."),
    ]:
        if wrong.any():
            raise LCMError(f"{table.cell(name, first(wrong))}: {cause}")
    return counts.astype(np.int64)
