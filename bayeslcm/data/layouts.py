"""Wide tables, long ratings and long panels, each turned into rows of results."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.data.coding import Coding
from bayeslcm.data.patterns import MISSING, Patterns
from bayeslcm.data.table import Table, factorize, first, group_rows, respelled, tidy
from bayeslcm.errors import LCMError, listing

type Collapsed = tuple[list[str], Patterns, np.ndarray]  # classifiers, distinct patterns, each input row's pattern


@dataclass(frozen=True, eq=False)
class Items:
    """The items or persons of long data, in order of appearance."""

    table: Table
    code: np.ndarray  # each table row's item
    labels: pd.Index

    @classmethod
    def of(cls, table: Table, column: pd.Series) -> "Items":
        code, labels = pd.factorize(_complete(table, column))
        return cls(table, code, labels.rename(column.name))

    def collapse(self, name: str, values: pd.Series) -> pd.Series:
        """The one value that each item has, on any of its rows."""
        codes = factorize(values)[0]
        stated = np.flatnonzero(codes >= 0)
        source = np.unique(self.code, return_index=True)[1]
        found, place = np.unique(self.code[stated], return_index=True)
        source[found] = stated[place]
        if (differs := (codes >= 0) & (codes != codes[source][self.code])).any():
            at = first(differs)
            item = self.code[at]
            raise LCMError(
                f"{self.table.cell(name, at)}, unlike {self.table.row(source[item])} of the same "
                f"{self.labels.name} {str(self.labels[item])!r}. It must have one value for each {self.labels.name}."
            )
        return values.iloc[source].set_axis(self.labels)


def limit_classifiers(number: int) -> None:
    limits.enforce(number, limits.CLASSIFIERS, "classifiers", "Name fewer in classifiers=[...].")


def from_wide(table: Table, classifiers: list[str], coding: Coding) -> Collapsed:
    """One column for each classifier."""
    results = [coding.decode(table, name) for name in classifiers]
    group = group_rows(results, len(table.frame))
    example = np.zeros(group.max() + 1, np.int64)
    example[group] = np.arange(len(group))
    patterns, place = Patterns.from_dense(np.column_stack([column[example] for column in results])).distinct()
    return classifiers, patterns, place[group]


def from_long(items: Items, rater: pd.Series, label: str, chosen: list[str], coding: Coding) -> Collapsed:
    """One row for each rating."""
    table = items.table
    code, raters = _in_natural_order(_complete(table, rater))
    raters = respelled(raters, chosen)
    if unknown := sorted(set(chosen) - set(raters)):
        raise LCMError(f"Column {rater.name!r} has no rater {listing(unknown)}. The raters are {listing(raters)}.")
    if len(set(chosen)) < len(chosen):
        raise LCMError(f"classifiers names a rater twice: {listing(chosen)}.")
    limit_classifiers(len(chosen or raters))
    classifier = pd.Index(chosen or raters).get_indexer(raters)[code]
    result = coding.decode(table, label, classifier >= 0)
    rated = (classifier >= 0) & (result != MISSING)
    rows = Patterns.from_entries(len(items.labels), items.code[rated], classifier[rated], result[rated])
    return chosen or raters, *rows.distinct()


def from_panel(items: Items, wave: pd.Series, indicators: Sequence[str], coding: Coding) -> Collapsed:
    """One row for each person and wave."""
    table = items.table
    code, waves = _in_natural_order(_complete(table, wave))
    limit_classifiers(len(waves) * len(indicators))
    visit = group_rows([items.code, code], len(code))
    if (repeats := visit != np.arange(len(visit))).any():
        at = first(repeats)
        raise LCMError(
            f"{table.cell(str(wave.name), at)} for {items.labels.name} {str(items.labels[items.code[at]])!r}, as does "
            f"{table.row(visit[at])}. A panel has one row for each person and wave."
        )
    results = np.column_stack([coding.decode(table, name) for name in indicators])
    row, indicator = np.nonzero(results != MISSING)
    classifier = code[row] * len(indicators) + indicator
    rows = Patterns.from_entries(len(items.labels), items.code[row], classifier, results[row, indicator])
    return [f"{name}@{when}" for when in waves for name in indicators], *rows.distinct()


def _complete(table: Table, column: pd.Series) -> pd.Series:
    if column.isna().any():
        raise LCMError(f"{table.cell(str(column.name), first(column.isna()))}, but every row needs a value there.")
    return column


def _in_natural_order(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Codes and names with "w2" before "w10". Numbers, dates and ordered categories keep their own order."""
    ordered = column.cat.ordered if column.dtype == "category" else not pd.api.types.is_string_dtype(column.dtype)
    if not ordered:
        column = column.astype("str")
    code, levels = pd.factorize(column, sort=ordered)
    names = [tidy(level).removesuffix(".0" if isinstance(level, float) else " 00:00:00") for level in levels]
    order = names if ordered else sorted(set(names), key=natural_key)
    return pd.Index(order).get_indexer(names)[code], order


def natural_key(name: str) -> tuple[list[int | str], str]:
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
