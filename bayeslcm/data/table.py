"""A table of named columns that can say where each of its rows came from."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayeslcm.errors import LCMError, listing


@dataclass(frozen=True, eq=False)
class Table:
    """Columns before any has a role."""

    frame: pd.DataFrame
    lines: np.ndarray | None = None  # each row's number in a text file or workbook, whose cells are all text
    decimal_comma: bool = False  # "1,234" is known to be a fraction
    notes: list[str] = field(default_factory=list)  # what reading left out or inferred

    def __post_init__(self) -> None:
        repeated = self.frame.columns[self.frame.columns.duplicated()].unique()
        if len(repeated):
            raise LCMError(
                f"More than one column is named {listing(repeated)}. The table needs a header row of distinct names."
            )
        if not len(self.frame):
            raise LCMError("The table has no rows of data.")

    def row(self, position: int) -> str:
        """Name a row as its owner sees it."""
        return f"row {self.frame.index[position] if self.lines is None else self.lines[position]}"

    def cell(self, name: str, position: int) -> str:
        """Open a message about one cell."""
        value = self.frame[name].iloc[position]
        shown = "is blank" if pd.isna(value) else f"holds {str(value)[:60]!r}"
        return f"Column {name!r}, {self.row(position)}, {shown}"


def tidy(value: object) -> str:
    """Text without the differences that nobody can see."""
    return unicodedata.normalize("NFC", str(value)).strip()


def as_list(values: object) -> list:
    """An option that takes one value or several."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def first(marked: np.ndarray | pd.Series) -> int:
    """The position of the first True."""
    return int(np.argmax(marked))


def factorize(column: np.ndarray | pd.Series) -> tuple[np.ndarray, np.ndarray | pd.Index]:
    """Each cell's place among the distinct values, or -1 if missing. Arbitrary objects are compared as text."""
    return pd.factorize(column.astype("str") if column.dtype == object else column)


def group_rows(columns: Iterable[np.ndarray | pd.Series], rows: int) -> np.ndarray:
    """Number the rows so that equal ones share a number, in order of appearance and in linear time."""
    key, span = np.zeros(rows, np.int64), 1
    for column in columns:
        codes, levels = factorize(column)
        if span * (len(levels) + 1) >= 2**62:
            key, span = pd.factorize(key)[0], rows
        key = key * (len(levels) + 1) + codes + 1
        span *= len(levels) + 1
    return pd.factorize(key)[0]
