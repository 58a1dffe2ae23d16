"""From a DataFrame or a file to a `Table`."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.data.coding import WORDS, spelling
from bayeslcm.data.table import Table, first, tidy
from bayeslcm.errors import LCMError, listing, require_whole

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
PARQUET = {".parquet", ".pq"}
OPENING_ROWS = 100  # where the separator and the header are looked for
COLUMNS = 4 * limits.CLASSIFIERS
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE)


def load_table(
    source: object, *, sheet: str | int | None, header: int | None, separator: str | None, encoding: str
) -> Table:
    """Read `source`, choosing the format by its extension."""
    if isinstance(source, pd.DataFrame):
        return _from_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise LCMError(f"The data must be a path or a pandas DataFrame, not {type(source).__name__}.")
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if not os.path.exists(path):
        raise LCMError(f"There is no file {str(path)[:200]!r}.")
    if sheet is not None and suffix not in WORKBOOKS:
        raise LCMError(f"sheet={sheet!r} was given, but {path.name} is not a workbook.")
    if header is not None:
        require_whole("header", header)
    try:
        if suffix in PARQUET:
            return _from_parquet(path)
        if suffix in WORKBOOKS:
            return _from_workbook(path, sheet, header)
        return _from_text(path.read_text(encoding).removeprefix("\ufeff"), separator, header)
    except LCMError:
        raise
    except UnicodeError as error:
        raise LCMError(
            f"{path.name} is not {encoding} text. Save it as UTF-8, or name its encoding, "
            "such as encoding='cp1252' or encoding='utf-16'."
        ) from error
    except (OSError, ValueError, LookupError, csv.Error) as error:
        raise LCMError(f"Cannot read {path.name}: {error}") from error


def _limit_rows(rows: int) -> None:
    limits.enforce(rows, limits.ROWS, "rows", "Collapse equal rows to a pattern table with a count column.")


def _from_frame(frame: pd.DataFrame) -> Table:
    _limit_rows(len(frame))
    return Table(frame.set_axis([tidy(name) for name in frame.columns], axis=1))


def _from_parquet(path: Path) -> Table:
    from pyarrow.dataset import dataset

    _limit_rows(dataset(path).count_rows())
    frame = pd.read_parquet(path)
    return _from_frame(frame.reset_index(drop=not any(name and name not in frame for name in frame.index.names)))


def _from_workbook(path: Path, sheet: str | int | None, header: int | None) -> Table:
    from python_calamine import CalamineError

    try:
        sheets = pd.read_excel(
            path, [sheet] if sheet is not None else None, engine="calamine", header=None, dtype=str, na_filter=False
        )
    except CalamineError as error:
        raise LCMError(f"Cannot read {path.name} as a workbook: {error}") from error
    filled = [name for name, grid in sheets.items() if not grid.empty]
    if len(filled) > 1:
        raise LCMError(f"{path.name} has the sheets {listing(filled)}. Choose one, such as sheet={filled[0]!r}.")
    return _from_grid(sheets[filled[0]] if filled else pd.DataFrame(), header)


def _from_text(text: str, separator: str | None, header: int | None) -> Table:
    _limit_rows(text.count("\n") - 1)
    if "\0" in text:
        raise LCMError("The file holds NUL characters, so it is not text. If it is UTF-16, pass encoding='utf-16'.")
    if not text.strip():
        raise LCMError("The table has no rows of data.")
    separator = _find_separator(text) if separator is None else separator
    if not isinstance(separator, str) or len(separator) != 1:
        raise LCMError(f"separator must be one character, not {separator!r}.")
    if separator == " ":
        text = "\n".join(line.strip().replace("\t", " ") for line in text.split("\n"))
    widths = np.fromiter(map(len, _split(text, separator)), np.int64)
    limits.enforce(int(widths.max()), COLUMNS, "columns", "Give many raters as long data: item, rater and label.")
    if len(widths) <= text.rstrip("\n").count("\n"):
        _refuse_swallowed_rows(text, separator)
    grid = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=separator,
        names=range(widths.max()),
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return _from_grid(grid, header, widths, decimal_comma=separator == ";")


def _split(text: str, separator: str) -> Iterator[list[str]]:
    lines = (line.group() for line in re.finditer(r".*\n|.+", text))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _refuse_swallowed_rows(text: str, separator: str) -> None:
    """Refuse a quoted cell that holds whole rows, as happens between two ditto marks."""
    for number, row in enumerate(_split(text, separator), 1):
        if any(0 < cell.count(separator) == cell.count("\n") * (len(row) - 1) for cell in row):
            raise LCMError(f"Row {number} has a quotation mark that swallows the rows after it. Remove or close it.")


def _find_separator(text: str) -> str:
    """The separator that splits the opening lines most evenly. Spaces are the last resort."""
    lines = [line.group() for line in islice(re.finditer(r".+", text), OPENING_ROWS) if line.group().strip()]
    unquoted = re.sub(" +", " ", re.sub(r'"[^"]*"', "x", "\n".join(lines))).split("\n")

    def evenly_split(separator: str) -> int:
        widths = [line.count(separator) for line in unquoted if separator in line]
        usual = max(Counter(widths).items(), key=lambda pair: pair[::-1])[0] if widths else 0
        return sum(width >= usual for width in widths)

    best = max("\t;,|", key=evenly_split)
    return " " if 2 * evenly_split(best) < len(unquoted) < 2 * evenly_split(" ") else best


def _from_grid(
    grid: pd.DataFrame, header: int | None, widths: np.ndarray | None = None, decimal_comma: bool = False
) -> Table:
    """Find the table in a grid of text: under any title, and without blank rows and columns."""
    cells = pd.DataFrame({place: _tidy_column(grid[place]) for place in grid}).dropna(how="all")
    if cells.empty:
        raise LCMError("The table has no rows of data.")
    top = _find_header(cells.head(OPENING_ROWS)) if header is None else header - 1
    if top not in cells.index:
        raise LCMError(f"header={header} points to a blank row. Rows are counted from 1.")
    cells, above = cells.loc[top:].dropna(how="all", axis=1), cells.index[0] < top
    names, body = cells.iloc[0], cells.iloc[1:]
    lines = body.index.to_numpy() + 1
    if widths is not None:
        _refuse_ragged(widths[lines - 1], lines, names.last_valid_index() + 1, widths[top], body)
    body.columns = [f"column {place + 1}" if pd.isna(name) else name for place, name in names.items()]
    notes = [f"The header is row {top + 1}; the text above it was skipped."] if above else []
    table = Table(body.reset_index(drop=True), lines, decimal_comma, notes)
    for name, value in table.frame.iloc[-1].dropna().items():
        if TOTAL.fullmatch(value) and (table.frame[name] == value).sum() == 1:
            raise LCMError(f"{table.cell(name, -1)}: a row of totals is not data. Delete it.")
    return table


def _tidy_column(column: pd.Series) -> pd.Categorical:
    """Tidy each distinct cell once. Blank cells become missing."""
    codes, levels = pd.factorize(column.to_numpy(object), use_na_sentinel=False)
    merged, labels = pd.factorize(np.array([tidy(level) or None for level in levels], object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(labels, dtype=object))


def _find_header(opening: pd.DataFrame) -> int:
    """The first of the fullest rows above the results."""
    opening = opening.dropna(how="all", axis=1)
    cells = opening.to_numpy(object)
    filled = pd.notna(cells)
    results = (
        place
        for place, row in enumerate(cells)
        if filled[place].sum() > 1 and any(spelling(cell) in WORDS for cell in row[filled[place]])
    )
    fullness = filled[:, 1:].sum(1)  # the first column is often row labels without a name
    end = next(results, len(cells))
    if not fullness[:end].any():  # only titles above: the names themselves look like results, as in 1, 2, 3
        end += 1
    return int(opening.index[first(fullness[:end] == fullness[:end].max())])


def _refuse_ragged(widths: np.ndarray, lines: np.ndarray, named: int, header_width: int, body: pd.DataFrame) -> None:
    """Refuse rows with too few or too many cells, whose values may be under the wrong names."""
    ragged = (widths < named) | body.loc[:, header_width:].notna().any(axis=1).to_numpy()
    if ragged.any():
        at = first(ragged)
        raise LCMError(
            f"Row {lines[at]} has {widths[at]} cells, but the header has {named}. Give every row a cell for each "
            "column, or pass separator= or header= (a row number) if the table was misread."
        )
