"""A table as plain rows, and its values as text."""

from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from bayeslcm.model.layout import label


def flat(table: pd.DataFrame) -> tuple[list[str], list[list[Any]]]:
    """The header and the rows, with the index as leading columns unless it only counts the rows."""
    header = [label(name) for name in table.columns]
    rows = [list(row) for row in table.itertuples(index=False, name=None)]
    if table.index.names == [None] and table.index.equals(pd.RangeIndex(len(table))):
        return header, rows
    keys = table.index if isinstance(table.index, pd.MultiIndex) else zip(table.index, strict=True)
    leading = ["" if name is None else str(name) for name in table.index.names]
    return leading + header, [[*map(label, key), *row] for key, row in zip(keys, rows, strict=True)]


def is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def text(value: Any) -> str:
    """Three decimals, or two digits of a number that those would hide."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return ""
    if not is_number(value) or isinstance(value, Integral):
        return str(value)
    return f"{value:.2g}" if 1e-12 < abs(value) < 0.001 else f"{value:z.3f}"
