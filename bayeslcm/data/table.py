"""A table of named columns that can say where each of its rows came from."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.errors import LCMError


@dataclass(frozen=True, eq=False)
class Table:
    """Columns before any has a role."""

    frame: pd.DataFrame
    lines: np.ndarray | None = None  # each row's number in a text file or workbook, whose cells are all text
    decimal_comma: bool = False  # "1,234" is known to be a fraction
    notes: list[str] = field(default_factory=list)  # what reading left out or inferred
    doubts: dict[str, str] = field(default_factory=dict)  # why a column must be refused, should it be used
    row_names: list[str] = field(default_factory=list)  # the column that only labels the rows, if any

    @classmethod
    def of(cls, frame: pd.DataFrame, lines: np.ndarray | None = None, decimal_comma: bool = False) -> "Table":
        """With tidy names. Repeated ones are numbered, and refused only if they are used."""
        limit_rows(len(frame))
        if frame.empty:
            raise LCMError("The table has no rows of data.")
        names = pd.Series([tidy(name) for name in frame.columns])
        copy = names.groupby(names).cumcount()
        distinct = names.where(copy == 0, names + " (" + (copy + 1).astype(str) + ")")
        doubts = {
            distinct[place]: f"More than one column is named {name!r}. Give them distinct names."
            for place, name in names[names.duplicated(keep=False)].items()
        }
        return cls(frame.set_axis(distinct, axis=1), lines, decimal_comma, doubts=doubts)

    def respelled(self, wanted: Sequence[str]) -> "Table":
        """With its columns named in the user's letter case."""
        names = dict(zip(self.frame, respelled(list(self.frame), wanted), strict=True))
        doubts = {names[name]: doubt for name, doubt in self.doubts.items()}
        return replace(self, frame=self.frame.rename(columns=names), doubts=doubts)

    def take(self, rows: np.ndarray) -> "Table":
        return replace(self, frame=self.frame.iloc[rows], lines=None if self.lines is None else self.lines[rows])

    def refuse_doubts(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.doubts:
                raise LCMError(self.doubts[name])

    def removal(self, rows: np.ndarray) -> str:
        """How to leave out the marked rows."""
        if self.lines is None:
            return "Remove such rows."
        return f"Delete such rows, or pass skip_rows={np.unique(self.lines[rows]).tolist()}."

    def row(self, position: int) -> str:
        """Name a row as its owner sees it."""
        return f"row {self.frame.index[position] if self.lines is None else self.lines[position]}"

    def cell(self, name: str, position: int) -> str:
        """Open a message about one cell."""
        value = self.frame[name].iloc[position]
        shown = "is blank" if pd.isna(value) is True else f"holds {str(value)[:60]!r}"
        return f"Column {name!r}, {self.row(position)}, {shown}"


def limit_rows(rows: int) -> None:
    limits.enforce(rows, limits.ROWS, "rows", "Collapse equal rows to a pattern table with a count column.")


def tidy(value: object) -> str:
    """Text without the differences that nobody can see."""
    return unicodedata.normalize("NFC", str(value)).replace("\N{NO-BREAK SPACE}", " ").strip()


def as_list(values: object) -> list:
    """An option that takes one value or several."""
    if values is None:
        return []
    return list(values) if isinstance(values, Iterable) and not isinstance(values, str) else [values]


def respelled(names: Sequence[str], wanted: Sequence[str]) -> list[str]:
    """`names`, in the letter case of `wanted` wherever that leaves no doubt."""
    absent = {name.casefold(): name for name in set(wanted) - set(names)}
    alike = Counter(name.casefold() for name in names)
    return [
        absent.get(name.casefold(), name) if alike[name.casefold()] == 1 and name not in wanted else name
        for name in names
    ]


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
