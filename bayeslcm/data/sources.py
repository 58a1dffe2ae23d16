"""From a table in memory or a file to a `Table`. Libraries read the formats."""

import bz2
import csv
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes

from bayeslcm.data.grids import Placement, from_grid, split_text
from bayeslcm.data.table import Table, limit_rows
from bayeslcm.data.workbooks import WORKBOOKS, read_sheet
from bayeslcm.errors import LCMError

FORMATS = "delimited text, JSON, JSON Lines, workbooks, Parquet, Feather, Stata and SPSS, told apart by the extension"
NOT_TABLES = {".htm", ".html", ".xml", ".pdf", ".rtf", ".yaml", ".yml", ".arff"}  # though they may pass for text
BINARY = re.compile(r"[\x01-\x08]|\A.{0,3}\x00", re.DOTALL)  # a NUL further on may only pad a cell
DECOMPRESSING = (gzip.GzipFile, bz2.BZ2File, lzma.LZMAFile)
DAMAGED = (OSError, ValueError, LookupError, EOFError, csv.Error, zipfile.BadZipFile, lzma.LZMAError, zlib.error)


def load_table(source: object, placement: Placement, encoding: str | None) -> Table:
    """Read `source`, choosing a file's format by its extension."""
    if isinstance(source, np.ndarray) and source.ndim == 2:
        source = pd.DataFrame(source).rename(columns=lambda place: f"column {place + 1}")
    elif isinstance(source, np.ndarray) and source.dtype.names:
        source = pd.DataFrame(source)
    elif not isinstance(source, pd.DataFrame | pd.Series) and hasattr(source, "__arrow_c_stream__"):
        source = pd.DataFrame.from_arrow(source)
    if isinstance(source, pd.DataFrame):
        placement.refuse_for("a table in memory")
        return Table.of(source)
    if isinstance(source, str | os.PathLike):
        source = Path(source).expanduser()
        if not os.path.exists(source):
            raise LCMError(f"There is no file {str(source)[:200]!r}.")
    elif not hasattr(source, "read"):
        raise LCMError(f"The data must be a path, an open file, a table or a 2-D array, not {type(source).__name__}.")
    name = Path(str(getattr(source, "name", "the file"))).name
    try:
        return _from_file(cast(Path | io.IOBase, source), name, placement, encoding)
    except LCMError:
        raise
    except DAMAGED as error:
        raise LCMError(f"Cannot read {name}: {error}") from error


def _from_file(source: Path | io.IOBase, name: str, placement: Placement, encoding: str | None) -> Table:
    if isinstance(source, Path) and source.suffix.lower() in (".parquet", ".pq"):  # by path: it may be a folder
        return _from_typed(_read_parquet(source), name, placement)
    content = source.read_bytes() if isinstance(source, Path) else source.read()
    suffix = Path(name).suffix.lower()
    if isinstance(content, bytes) and suffix in DECOMPRESS and not isinstance(source, DECOMPRESSING):
        content, suffix = DECOMPRESS[suffix](content), Path(Path(name).stem).suffix.lower()
    if suffix in WORKBOOKS:
        return from_grid(read_sheet(content, name, placement.sheet), placement)
    if suffix in READERS:
        return _from_typed(READERS[suffix](io.BytesIO(content)), name, placement)
    if placement.sheet is not None:
        raise LCMError(f"sheet={placement.sheet!r} was given, but {name} is not a workbook.")
    text = content if isinstance(content, str) else _decode(content, encoding)
    if text is None or BINARY.search(text, 0, 1000) or suffix in NOT_TABLES:
        legacy = " If it is text, name its encoding, as in encoding='shift_jis'." if suffix == ".csv" else ""
        raise LCMError(f"{name} is not in a format that bayeslcm reads: {FORMATS}. Export it as CSV.{legacy}")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").replace("\0", "")
    if suffix in (".json", ".jsonl", ".ndjson"):
        lines = text.lstrip().startswith("{") and (suffix != ".json" or "}\n{" in text)
        try:
            frame = pd.read_json(io.StringIO(text), lines=lines, dtype=False, convert_dates=False, precise_float=True)
        except ValueError as error:
            raise ValueError(f"it is not a table in plain JSON, without comments or other text ({error}).") from error
        return _from_typed(frame, name, placement)
    return from_grid(split_text(text, placement.separator), placement)


def _decode(content: bytes, encoding: str | None) -> str | None:
    if encoding is not None:
        return content.decode(encoding)
    # The high threshold keeps tables of symbols, which look like noise. Valid Unicode is never cp1252 by chance.
    readings = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=100)
    return str(min(readings, key=lambda reading: reading.encoding == "cp1252")) if readings else None


def _from_typed(frame: pd.DataFrame, name: str, placement: Placement) -> Table:
    placement.refuse_for(name)
    return Table.of(frame.reset_index(drop=not any(level and level not in frame for level in frame.index.names)))


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow.dataset import dataset

    limit_rows(dataset(path).count_rows())
    return pd.read_parquet(path)


def _read_spss(stream: io.BytesIO) -> pd.DataFrame:
    import pyreadstat

    try:
        return pyreadstat.read_sav(stream, apply_value_formats=True)[0]
    except pyreadstat.ReadstatError as error:
        raise ValueError(error) from error


def _unzip(content: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(content))
    files = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(files) != 1:
        raise ValueError(f"it holds {len(files)} files. Unpack it, and name the one with the data.")
    return archive.read(files[0])


DECOMPRESS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zip": _unzip,
}
READERS: dict[str, Callable[[io.BytesIO], pd.DataFrame]] = {
    ".parquet": pd.read_parquet,
    ".feather": pd.read_feather,
    ".arrow": pd.read_feather,
    ".dta": pd.read_stata,
    ".sav": _read_spss,
    ".zsav": _read_spss,
}
