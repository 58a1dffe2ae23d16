"""The columns that are not results: counts, labels and covariates."""

import numpy as np
import pandas as pd

from bayeslcm.data.coding import MISSING_CODES
from bayeslcm.data.table import Table, first
from bayeslcm.errors import LCMError

# A leading zero, or more digits than a float holds, marks a label.
NUMBER = r"[+-]?((0|[1-9][0-9]{0,14})([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)?"
THOUSANDS = r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}"
MOST_CASES = 2**53  # whole numbers are exact in floating point up to here
NO_WEIGHTS = "Survey weights are not supported: used as counts, they give wrong intervals."


def read_column(table: Table, name: str) -> pd.Series:
    """A column as numbers if that loses nothing, or else as text. A DataFrame's own types stand."""
    column = table.frame[name]
    if table.lines is None:
        if pd.api.types.is_numeric_dtype(column):
            return column
        return column.mask(column.astype("str").str.strip() == "").infer_objects()
    codes, levels = pd.factorize(column)
    text = pd.Series(np.asarray(levels), dtype="str")
    numbers = _as_numbers(text, table, name)
    values = text if numbers is None else numbers
    return pd.Series(values.array.take(codes, allow_fill=True), column.index, name=name)


def _as_numbers(text: pd.Series, table: Table, name: str) -> pd.Series | None:
    """Distinct texts as numbers, or None where they are labels."""
    written = text[~text.str.lower().isin(MISSING_CODES)].str.replace("−", "-")
    numeric = written.str.fullmatch(NUMBER)
    if written.empty or not numeric.all():
        if numeric.mean() > 0.5:
            odd = first(table.frame[name] == text[numeric.idxmin()])
            table.notes.append(f"{table.cell(name, odd)}, so the column is kept as text.")
        return None
    commas = written[written.str.contains(",")]
    if len(commas) and not table.decimal_comma and commas.str.fullmatch(THOUSANDS).all():
        table.notes.append(f"Column {name!r} is kept as text: the comma in {commas.iloc[0]!r} may mark thousands.")
        return None
    written = written.str.replace(",", ".").str.replace(r"\.0*$", "", regex=True)
    numbers = pd.to_numeric(written.mask(written.isin(["", "+", "-"]), "0"))
    if numbers.nunique() < written.nunique():
        twins = written[numbers == numbers[numbers.duplicated() & ~written.duplicated()].iloc[0]]
        table.notes.append(f"Column {name!r} is kept as text: {' and '.join(twins)} would be the same number.")
        return None
    return numbers.reindex(text.index)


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
