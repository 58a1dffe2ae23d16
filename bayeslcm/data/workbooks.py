"""One sheet of a workbook, as a grid of text."""

import io
import re
import zipfile

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.data.grids import Grid
from bayeslcm.errors import LCMError, listing

WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[vif]')
UNCOMPUTED_CELL = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>/]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


def read_sheet(content: bytes, name: str, sheet: str | int | None) -> Grid:
    """The named sheet, or else the only one that holds a table. An error cell keeps its text, such as #REF!."""
    from python_calamine import CalamineError, CalamineWorkbook

    _inspect_xlsx(content, name)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = book.sheet_names if sheet is None else [book.sheet_names[sheet] if isinstance(sheet, int) else sheet]
        if titles[0] not in book.sheet_names:
            raise LCMError(f"{name} has no sheet {sheet!r}, only {listing(book.sheet_names)}.")
        sheets = [book.get_sheet_by_name(title, load_merged_cells=False) for title in titles]
    except CalamineError as error:
        raise LCMError(f"Cannot read {name} as a workbook: {error}") from error
    filled = [sheet for sheet in sheets if sheet.height]
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled or sheets[:1]
    if len(tables) > 1:
        titles = [sheet.name for sheet in tables]
        raise LCMError(f"{name} has the sheets {listing(titles)}. Choose one, such as sheet={titles[0]!r}.")
    rows = tables[0].to_python(skip_empty_area=False, preserve_errors=True)
    cells = pd.DataFrame(np.vectorize(_as_text, [object])(np.array(rows, object)))
    return Grid(cells, notes=(f"The table is on the sheet {tables[0].name!r}.",) if len(filled) > 1 else ())


def _as_text(cell: object) -> str:
    if isinstance(cell, float):
        return str(cell).removesuffix(".0")
    return str(getattr(cell, "value", cell))


def _inspect_xlsx(content: bytes, name: str) -> None:
    """Refuse what calamine hides or cannot survive: formulas that it reads as blanks, and vast sheets."""
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return
    archive = zipfile.ZipFile(io.BytesIO(content))
    size = sum(part.file_size for part in archive.infolist())
    limits.enforce(size, limits.WORKBOOK_BYTES, "bytes in the unpacked workbook", "Save the table as CSV.")
    for xml in (archive.read(part) for part in archive.namelist() if part.startswith("xl/worksheets/")):
        columns, last_row = {b"A"}, b"0"
        for cell in FILLED_CELL.finditer(xml):
            columns.add(cell[1])
            last_row = cell[2]
        last_column = max(columns, key=lambda letters: (len(letters), letters))
        width = sum((letter - 64) * 26**place for place, letter in enumerate(reversed(last_column)))
        remedy = f"The sheet reaches row {int(last_row)} and column {last_column.decode()}: delete any stray cells."
        limits.enforce(width * int(last_row), limits.WORKBOOK_CELLS, "cells in a sheet", remedy)
        if uncomputed := UNCOMPUTED_CELL.search(xml):
            raise LCMError(
                f"{name} holds formulas without a stored value, first in cell {uncomputed[1].decode()}. "
                "Open it in a spreadsheet program and save it, which computes them."
            )
