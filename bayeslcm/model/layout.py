"""Sort cases into groups: the distinct combinations of population and covariates."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.data.layouts import natural_key
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError, listing
from bayeslcm.parts.layout import Layout


def label(value: Any) -> str:
    """The text that names a level, or a combination of levels."""
    if isinstance(value, tuple):
        return ", ".join(map(label, value))
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def covariate_frame(frame: pd.DataFrame, names: Sequence[str], needed: np.ndarray) -> pd.DataFrame:
    """The named columns as numbers or as categories in their stated or natural order, complete in the `needed` rows."""
    if absent := [name for name in names if name not in frame]:
        raise LCMError(
            f"The model needs the column {listing(absent)}. The data have {listing(frame.columns) or 'no others'}."
        )
    columns = {}
    for name in names:
        column = frame[name]
        if len(gaps := np.flatnonzero(column.isna().to_numpy() & needed)):
            raise LCMError(
                f"The column {name!r} is missing in {len(gaps)} row(s), first the one labelled "
                f"{label(frame.index[gaps[0]])}. Fill it in, give those cases a level of their own, or remove them."
            )
        if not pd.api.types.is_numeric_dtype(column) or pd.api.types.is_bool_dtype(column):
            text = column.astype(str).fillna("")
            stated = [*map(str, column.cat.categories)] if column.dtype == "category" else []
            levels = dict.fromkeys([*stated, *sorted(text.unique(), key=natural_key)])
            columns[name] = pd.Categorical(text, list(levels)).remove_unused_categories()
        else:
            numbers = column.to_numpy(float, na_value=0)
            if not np.isfinite(numbers).all():
                raise LCMError(f"The column {name!r} holds an infinite value. Correct it.")
            whole = pd.api.types.is_integer_dtype(column) or ((numbers % 1 == 0) & (abs(numbers) < 2**53)).all()
            columns[name] = column.fillna(0).to_numpy(np.int64) if whole else numbers
    return pd.DataFrame(columns, index=frame.index)


def distinct(frame: pd.DataFrame) -> pd.DataFrame:
    if frame.columns.empty:
        return pd.DataFrame(index=range(1))
    return frame.drop_duplicates().sort_values(list(frame.columns)).reset_index(drop=True)


def locate(frame: pd.DataFrame, groups: pd.DataFrame) -> np.ndarray:
    """Each row's place among the groups, or -1."""
    if groups.columns.empty:
        return np.zeros(len(frame), np.int64)
    return (
        pd.MultiIndex.from_frame(groups).get_indexer(pd.MultiIndex.from_frame(frame[groups.columns])).astype(np.int64)
    )


def labels(groups: pd.DataFrame) -> tuple[str, ...]:
    return tuple(map(label, groups.itertuples(index=False, name=None))) if len(groups.columns) else ("all",)


def arrange(data: Ratings, population: tuple[str, ...], crossed: bool) -> Layout:
    """`crossed` adds the combinations that no case has."""
    frame = data.columns[data.count > 0]
    populations, groups = distinct(frame[list(population)]), distinct(frame)
    if crossed:
        others = [distinct(frame[[name]]) for name in frame if name not in population]
        cells = math.prod(map(len, [populations, *others]))
        limits.enforce(cells, limits.LOG_LINEAR_CELLS, "log-linear cells", "Covariates must be categorical: band them.")
        groups = populations
        for other in others:
            groups = groups.merge(other, how="cross")
    entries, classifiers = data.patterns, len(data.classifiers)
    cases = np.bincount(data.pattern, data.count, len(entries))
    outcomes = np.bincount(2 * entries.classifier + entries.result, cases[entries.row], 2 * classifiers).reshape(-1, 2)
    repeated = np.bincount(entries.classifier[entries.repeated], minlength=classifiers) > 0
    population_of = locate(groups, populations)
    return Layout(data.classifiers, population, labels(populations), groups, population_of, outcomes, repeated)


def rearrange(layout: Layout, frame: pd.DataFrame) -> Layout:
    """A fitted layout's populations, with the groups of new rows."""
    groups = distinct(frame)
    names = labels(groups[list(layout.population_columns)]) if layout.population_columns else ["all"] * len(groups)
    population = pd.Index(layout.populations).get_indexer(pd.Index(names)).astype(np.int64)
    if (population < 0).any():
        raise LCMError(f"The fit has no population {names[population.argmin()]!r}, only {listing(layout.populations)}.")
    return replace(layout, groups=groups, population=population)
