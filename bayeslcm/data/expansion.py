"""Tables that hold several rows in one: a study's cells side by side, or an item's ratings in lists."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayeslcm.data.columns import read_counts
from bayeslcm.data.roles import Roles, check_roles
from bayeslcm.data.table import Table, as_list, first, tidy
from bayeslcm.errors import LCMError, listing

TWO_BY_TWO = {"tp": (1, 1), "fp": (1, 0), "fn": (0, 1), "tn": (0, 0)}
TWO_TESTS = ["index test", "reference test"]
COUNT = "cases in the cell"


def expand_cells(
    table: Table, cells: Mapping[str, Sequence[int | None]] | Sequence[str], roles: Roles
) -> tuple[Table, Roles]:
    """A pattern table with a row for each row and cell, and the roles of its new columns."""
    if not isinstance(cells, Mapping):
        if sorted(tidy(name).casefold() for name in as_list(cells)) != sorted(TWO_BY_TWO):
            raise LCMError(
                "cells lists TP, FP, FN and TN, or gives each column's results: cells={'both': (1, 1), ...}."
            )
        cells = {name: TWO_BY_TWO[tidy(name).casefold()] for name in cells}
    patterns = {tidy(name): as_list(pattern) for name, pattern in cells.items()}
    classifiers = roles.classifiers or TWO_TESTS
    if not patterns or any(len(row) != len(classifiers) or {*row} - {0, 1, None} for row in patterns.values()):
        raise LCMError(f"In cells, give each column a 0 or a 1 for each of the classifiers {listing(classifiers)}.")
    if "count" in roles.single or any(name in table.frame for name in classifiers):
        raise LCMError("With cells, leave out count, and give the classifiers names that no column has.")
    table = table.respelled(list(patterns))
    check_roles(table, {"cells": list(patterns)})
    table.refuse_doubts(patterns)
    counts = np.column_stack([read_counts(table, name) for name in patterns])
    row, cell = np.divmod(np.arange(counts.size), len(patterns))
    results = pd.DataFrame(patterns.values(), columns=classifiers, dtype=float).iloc[cell].reset_index(drop=True)
    table = table.take(row)
    described = table.frame.drop(columns=list(patterns)).reset_index(drop=True)
    frame = pd.concat([described, results, pd.Series(counts.ravel(), name=COUNT)], axis=1)
    return replace(table, frame=frame), replace(roles, classifiers=classifiers, single=roles.single | {"count": COUNT})


def expand_lists(table: Table, names: Sequence[str]) -> Table:
    """A row for each element, where the named columns hold lists."""
    nested = [name for name in names if table.frame[name].dtype == object]
    nested = [name for name in nested if table.frame[name].map(pd.api.types.is_list_like).any()]
    if not nested:
        return table
    sizes = table.frame[nested].map(lambda cell: len(cell) if pd.api.types.is_list_like(cell) else 0)
    if (uneven := sizes.nunique(axis=1) > 1).any():
        raise LCMError(f"The lists in {listing(nested)} differ in length in {table.row(first(uneven))}. Correct them.")
    if len(nested) == 1 and sizes.max(axis=None) > 1:
        raise LCMError(f"{table.cell(nested[0], sizes[nested[0]].argmax())}. Give one label for each rater.")
    if not (rated := table.frame[nested[0]].notna() & (table.frame[nested[0]].str.len() != 0)).all():
        table.notes.append(f"{(~rated).sum():,} row(s) with an empty list were left out.")
    return replace(table, frame=table.frame[rated.to_numpy()].explode(nested))
