"""`export`."""

import csv
import html
import io
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from bayeslcm.errors import LCMError, listing
from bayeslcm.files import atomic
from bayeslcm.report.cells import flat, is_number, text
from bayeslcm.results import Check, Checks

FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")
MARKDOWN = re.compile(r"[\\`*\[\]{}|#$~]|(?<![^\W_])_|_(?![^\W_])")  # an underscore inside a word is plain
LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}  # these would be read as options of a row's end
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)
Rows = list[list[Any]]


def export(table: Any, path: str | os.PathLike[str]) -> None:
    """Write a table as CSV, Markdown or LaTeX. The file appears whole or not at all.

    Text stays text: markup is escaped, and in CSV an apostrophe precedes what a spreadsheet would run as a formula.
    CSV keeps every digit. Markdown and LaTeX are rounded for reading, and keep the table's notes.

    Parameters
    ----------
    table : DataFrame
        Or a result that has one: a check, all checks, or a sensitivity study.
    path : path
        Ending in .csv, .md or .tex.
    """
    if (suffix := Path(path).suffix.lower()) not in FORMATS:
        raise LCMError(f"Cannot tell the format of {os.fspath(path)}. End the name with one of {listing(FORMATS)}.")
    frame = table.to_frame() if isinstance(table, Checks | pd.Series) else table
    frame = frame if isinstance(frame, pd.DataFrame) else getattr(frame, "table", None)
    if not isinstance(frame, pd.DataFrame):
        raise LCMError(f"export takes a table, such as error_rates(idata), not a {type(table).__name__}.")
    notes = [f"{table.name}: {table.status}. {table.message}"] if isinstance(table, Check) else []
    content = FORMATS[suffix](*flat(frame), [*notes, *frame.attrs.get("notes", [])])
    marked = suffix == ".csv" and not content.isascii()  # Excel reads UTF-8 only after a byte order mark
    with atomic(path) as temporary:
        temporary.write_text(content, "utf-8-sig" if marked else "utf-8", newline="")


def _csv(header: list[str], rows: Rows, notes: list[str]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str):
            return f"'{value}" if FORMULA.match(value) else value
        return "" if pd.isna(value) is True else value

    csv.writer(content := io.StringIO()).writerows(map(cell, row) for row in [header, *rows])
    return content.getvalue()


def _one_line(value: Any) -> str:
    return " ".join(text(value).split())


def _numeric_columns(header: list[str], rows: Rows) -> list[bool]:
    return [all(is_number(row[at]) for row in rows) for at in range(len(header))]


def _markdown(header: list[str], rows: Rows, notes: list[str]) -> str:
    def cell(value: Any) -> str:
        return html.escape(MARKDOWN.sub(r"\\\g<0>", _one_line(value)), quote=False)

    lines = [[*map(cell, row)] for row in [header, *rows]]
    lines.insert(1, ["---:" if numeric else ":---" for numeric in _numeric_columns(header, rows)])
    return "".join([*(f"| {' | '.join(line)} |\n" for line in lines), *(f"\n{cell(note)}\n" for note in notes)])


def _latex(header: list[str], rows: Rows, notes: list[str]) -> str:
    def cell(value: Any) -> str:
        if is_number(value) and (number := text(value)):
            return (
                "$"
                + re.sub(r"e(-\d+)", lambda power: rf"\times10^{{{int(power[1])}}}", number).replace("inf", r"\infty")
                + "$"
            )
        return _one_line(value).translate(LATEX)

    first, *rest = (" & ".join(map(cell, row)) + r" \\" for row in [header, *rows])
    columns = "".join("r" if numeric else "l" for numeric in _numeric_columns(header, rows))
    lines = [rf"\begin{{tabular}}{{{columns}}}", r"\hline", first, r"\hline", *rest, r"\hline", r"\end{tabular}"]
    return "\n".join([*lines, *(rf"\par{{\footnotesize {cell(note)}\par}}" for note in notes), ""])


FORMATS: dict[str, Callable[[list[str], Rows, list[str]], str]] = {".csv": _csv, ".md": _markdown, ".tex": _latex}
