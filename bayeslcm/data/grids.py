"""Find the table in a grid of text, among titles, comments, footnotes and blank rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.data.coding import WORDS, spelling
from bayeslcm.data.table import Table, first, limit_rows, tidy
from bayeslcm.errors import LCMError, listing

OPENING_ROWS = 100  # where the separator and the header are looked for
COMMENT = r"#(?!\d|N/A)|```"
PROSE = r"^[*†‡(]|: |( \S+){3}"
TOTAL = r"(?i)(.* )?(sub-?)?totals?\b.*|sum:?"


@dataclass(frozen=True)
class Placement:
    """What the user says of the table's place in a text file or workbook."""

    sheet: str | int | None = None
    header: int | None = None  # False for none
    separator: str | None = None
    skip_rows: Sequence[int] = ()

    def refuse_for(self, source: str) -> None:
        if self.sheet is not None or self.skip_rows:
            raise LCMError(f"sheet= and skip_rows= are for workbooks and delimited text, not for {source}.")


@dataclass(frozen=True)
class Grid:
    """Cells of text, with rows and columns numbered from 0."""

    cells: pd.DataFrame
    widths: np.ndarray | None = None  # the cells in each row of delimited text
    decimal_comma: bool = False
    notes: tuple[str, ...] = ()


def split_text(text: str, separator: str | None) -> Grid:
    limit_rows(text.count("\n") - 1)
    if not text.strip():
        raise LCMError("The table has no rows of data.")
    separator = _find_separator(text) if separator is None else separator
    if not isinstance(separator, str) or len(separator) != 1:
        raise LCMError(f"separator must be one character, not {separator!r}.")
    if separator == " ":
        text = "\n".join(line.strip().replace("\t", " ") for line in text.split("\n"))
    widths = np.fromiter(_widths(text, separator), np.int64)
    limits.enforce(int(widths.max()), limits.COLUMNS, "columns", "Give many raters as long data: item, rater, label.")
    literally = {"dtype": object, "na_filter": False, "skip_blank_lines": False, "skipinitialspace": True}
    cells = pd.read_csv(io.BytesIO(text.encode()), sep=separator, names=range(widths.max()), **literally)
    return Grid(cells, widths, decimal_comma=separator == ";")


def _find_separator(text: str) -> str:
    """The separator that splits the opening lines most evenly. Spaces are the last resort."""
    lines = (line.group() for line in re.finditer(r".+", text))
    opening = islice((line for line in lines if line.strip() and not re.match("#+ ", line)), OPENING_ROWS)
    unquoted = re.sub(" +", " ", re.sub(r'"[^"]*("|\Z)', "x", "\n".join(opening))).split("\n")

    def evenly_split(separator: str) -> int:
        widths = [line.count(separator) for line in unquoted if separator in line]
        usual = max(Counter(widths).items(), key=lambda pair: pair[::-1])[0] if widths else 0
        return sum(width >= usual for width in widths)

    best = max("\t;,|", key=evenly_split)
    return " " if 2 * evenly_split(best) < len(unquoted) < 2 * evenly_split(" ") else best


def _widths(text: str, separator: str) -> Iterator[int]:
    """The cells in each row. Refuses a quoted cell that holds whole rows, as happens between two ditto marks."""
    csv.field_size_limit(2**31 - 1)
    lines = (line.group() for line in re.finditer(r".*\n|.+", text))
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 0
    for number, row in enumerate(reader, 1):
        for cell in row if reader.line_num > line + 1 else ():
            has_results = any(spelling(piece) in WORDS for piece in cell.replace("\n", separator).split(separator))
            if has_results and 0 < cell.count(separator) == cell.count("\n") * (len(row) - 1):
                raise LCMError(
                    f"Row {number} has a quotation mark that swallows the rows after it. Remove or close it."
                )
        line = reader.line_num
        yield len(row)


def from_grid(grid: Grid, placement: Placement) -> Table:
    """The table under its header, without what surrounds it."""
    cells = pd.DataFrame({place: _tidy_column(column) for place, column in grid.cells.items()})
    cells = cells.set_axis(cells.index + 1).drop(list(placement.skip_rows), errors="ignore").dropna(how="all")
    if cells.empty:
        raise LCMError("The table has no rows of data.")
    widths = pd.Series(cells.shape[1] if grid.widths is None else grid.widths[cells.index - 1], cells.index)
    is_comment = _comments(cells, widths) & (cells.index != placement.header)
    names, body = _header_and_body(cells[~is_comment], placement.header)
    body = body[~_qualtrics_rows(body)]
    body = body.iloc[: len(body) - _footnotes(body)]
    table = _as_table(_after_row_names(names, body, widths), body, widths, grid.decimal_comma)
    table.notes.extend(grid.notes)
    if skipped := [str(line) for line in cells.index.difference(body.index) if line != names.name]:
        shown = ", ".join(skipped[:10]) + " and more" * (len(skipped) > 10)
        table.notes.append(f"Skipped as titles, comments or footnotes: row {shown}.")
    _refuse_totals(table)
    return table


def _as_table(names: pd.Series, body: pd.DataFrame, widths: pd.Series, decimal_comma: bool) -> Table:
    ragged = _ragged_rows(names, body, widths)
    filled = [place for place in body if pd.notna(names[place]) or body[place].notna().any()]
    titles = [f"column {place + 1}" if pd.isna(names[place]) else names[place] for place in filled]
    table = Table.of(body[filled].set_axis(titles, axis=1).reset_index(drop=True), body.index.to_numpy(), decimal_comma)
    for place, name in zip(filled, table.frame, strict=True):
        if place in ragged:
            table.doubts[name] = ragged[place]
    if pd.isna(names[filled[0]]) and len(body) > 2 and body[filled[0]].is_unique:
        table.row_names.append(titles[0])
    return table


def _tidy_column(column: pd.Series) -> pd.Categorical:
    """Tidy each distinct cell once. Blank cells become missing."""
    codes, levels = pd.factorize(column.to_numpy(object), use_na_sentinel=False)
    merged, labels = pd.factorize(np.array([tidy(level) or None for level in levels], object))
    return pd.Categorical.from_codes(merged[codes], pd.Index(labels, dtype=object))


def _comments(cells: pd.DataFrame, widths: pd.Series) -> pd.Series:
    """Rows that start with # and are not shaped like the table's."""
    marked = cells[0].str.match(COMMENT, na=False)
    if not marked.any() or marked.all():
        return marked & False
    alone = cells.iloc[:, 1:].isna().all(axis=1) & cells[0].str.contains(" ", na=False)
    return marked & (alone | (widths != widths[~marked].mode()[0]))


def _header_and_body(cells: pd.DataFrame, header: int | None) -> tuple[pd.Series, pd.DataFrame]:
    if header is False:
        return pd.Series(None, cells.columns, object), cells
    top = _find_header(cells.head(OPENING_ROWS)) if header is None else header
    if top not in cells.index:
        raise LCMError(f"header={header} points to a blank row. Rows are counted from 1.")
    names, body = cells.loc[top].astype(object), cells.loc[top + 1 :]
    results = [name for name in names.dropna() if spelling(name) in WORDS]
    recurring = [place for place in body if (body[place] == names[place]).any()]
    numbered = len(names) > 2 and names.tolist() == [str(place) for place in range(len(names))]
    if (
        header is None
        and not numbered
        and (len(results) == names.count() or len(recurring) > max(1, names.count() / 2))
    ):
        raise LCMError(
            f"Row {top} holds results ({listing(names.dropna())}), not names. Pass header=False to call the columns "
            f"'column 1', 'column 2' and so on, or header={top} if these are their names."
        )
    return names, body


def _find_header(opening: pd.DataFrame) -> int:
    """The first of the fullest rows above the results, passing over a comment that is as full."""
    cells = opening.dropna(how="all", axis=1).to_numpy(object)
    filled = pd.notna(cells)
    has_results = [
        row.sum() > 1 and any(spelling(cell) in WORDS for cell in texts[row])
        for texts, row in zip(cells, filled, strict=True)
    ]
    end = first(np.array([*has_results, True]))
    fullness = filled[:, 1:].sum(1)  # the first column is often row labels without a name
    if not fullness[:end].any():  # only titles above: the names themselves look like results, as in 1, 2, 3
        end += 1
    commented = np.array([str(cell).startswith("#") for cell in cells[:, 0]]) & any(has_results)
    return int(opening.index[np.argmax((2 * fullness - commented)[:end])])


def _qualtrics_rows(body: pd.DataFrame) -> np.ndarray:
    """Qualtrics puts the questions' texts and their import IDs under the names."""
    exported = len(body) > 1 and str(body.iloc[1, 0]).startswith('{"ImportId"')
    return np.arange(len(body)) < 2 * exported


def _footnotes(body: pd.DataFrame) -> int:
    """How many of the last rows are prose that has nothing in common with the rows above."""
    filled = body.notna().sum(axis=1).to_numpy()
    end = len(body) - first(filled[::-1] == filled.max()) if len(body) else 0
    above, found = body.iloc[max(0, end - OPENING_ROWS) : end], 0
    for line, row in body.iloc[end:].iloc[::-1].iterrows():
        cells = row.dropna()
        text, others = cells.iloc[0], above[cells.index[0]].dropna().unique()
        is_new = "a" in _shape(text) and _shape(text) not in map(_shape, others)
        shares = any((above[place] == cell).any() or spelling(cell) in WORDS for place, cell in cells.items())
        if not is_new or shares or sum(cell.isdigit() for cell in cells) > 1:
            break
        if re.search(PROSE, text) or line - 1 not in body.index:
            found += 1
        elif len(others) > 2 and len(cells) == 1:  # a column of labels, so no later step would notice
            raise LCMError(
                f"Row {line} holds only {text!r}. If it is a footnote, pass skip_rows=[{line}]. "
                "If it is a case without results, write NA in one of its cells."
            )
        else:
            break
    return found


def _shape(text: str) -> str:
    """The same for "Cow 7" and "Ewe 12"."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\d+", "9", text))


def _after_row_names(names: pd.Series, body: pd.DataFrame, widths: pd.Series) -> pd.Series:
    """R's write.table starts each row with its name, and gives that column none."""
    if names.name is None or body.empty or (widths[body.index] != widths[names.name] + 1).any():
        return names
    last = names.last_valid_index()
    return names.shift(1) if body[0].is_unique and body[last + 1].notna().any() else names


def _ragged_rows(names: pd.Series, body: pd.DataFrame, widths: pd.Series) -> dict[int, str]:
    """Refuse rows with too many cells. Return the columns that some row ends before, each with its refusal."""
    lengths = widths[body.index]
    named = lengths.max() if names.name is None else names.last_valid_index() + 1

    def refusal(wrong: pd.Series) -> str:
        return (
            f"Row {wrong.idxmax()} has {lengths[wrong.idxmax()]} cells, but the table has {named} columns. Give every "
            "row a cell for each column, or pass separator= or header= (a row number) if the table was misread."
        )

    if (beyond := body.loc[:, max(named, widths.get(names.name, 0)) :].notna().any(axis=1)).any():
        raise LCMError(refusal(beyond))
    return {place: refusal(lengths <= place) for place in range(lengths.min(), named)} if len(body) else {}


def _refuse_totals(table: Table) -> None:
    """A label such as "Total" is no case if it ends the table alone, or if all its rows have gaps."""
    filled = table.frame.notna().sum(axis=1)
    for name, column in table.frame.items():
        for label in column.cat.categories[column.cat.categories.str.fullmatch(TOTAL)][:OPENING_ROWS]:
            rows = (column == label).to_numpy()
            opens_row = table.frame[rows].loc[:, :name].iloc[:, :-1].isna().all(axis=None) or "sub" in label.lower()
            ends_table = first(rows) == len(rows) - 1 and not re.match(r"(?i)totals? \w", label)
            if rows.any() and opens_row and (ends_table or (filled[rows] < filled.median()).all()):
                raise LCMError(f"{table.cell(name, first(rows))}: a row of totals is not data. {table.removal(rows)}")
