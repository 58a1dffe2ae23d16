"""`read_ratings`: from a user's table to `Ratings`."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayeslcm.data.coding import Coding, spelling
from bayeslcm.data.columns import read_column, read_counts
from bayeslcm.data.layouts import Items, from_long, from_panel, from_wide, limit_classifiers
from bayeslcm.data.patterns import MISSING
from bayeslcm.data.ratings import Ratings
from bayeslcm.data.roles import check_roles, find_classifiers, find_count, marks_covariate, refuse_weights
from bayeslcm.data.sources import load_table
from bayeslcm.data.table import Table, as_list, tidy
from bayeslcm.errors import LCMError, listing


def read_ratings(
    source: str | os.PathLike[str] | pd.DataFrame,
    *,
    classifiers: Sequence[str] | None = None,
    count: str | None = None,
    gold: str | None = None,
    gold_sampling: str | None = None,
    positive: object = None,
    negative: object = None,
    missing: object = None,
    missing_results: object = None,
    item: str | None = None,
    rater: str | None = None,
    label: str | None = None,
    person: str | None = None,
    wave: str | None = None,
    dayfirst: bool | None = None,
    keep: Sequence[str] = (),
    sheet: str | int | None = None,
    header: int | None = None,
    separator: str | None = None,
    encoding: str = "utf-8",
) -> Ratings:
    """Read binary results: one row per case, per pattern, per rating, or per person and wave.

    Parameters
    ----------
    source : path or DataFrame
        Delimited text, a workbook (xlsx, xls, ods) or Parquet, told apart by the extension.
    classifiers : list of str, optional
        The columns of results; in long data the raters to use; in a panel the indicators. By default every
        column without another role, each of which must then be binary and not named like a covariate.
    count : str, optional
        The number of cases in each row. A column named count, freq or frequency is taken unasked if the rows
        are otherwise distinct.
    gold : str, optional
        The true class, where known, coded like the results.
    gold_sampling : {"by_class"}, optional
        Says that the verified cases were chosen by their true class, as in a half-pass, half-fail test set.
    positive, negative, missing : value or list, optional
        Codes for results and gold beyond the usual ones (0/1, true/false, pos/neg, yes/no, +/-; blank, NA, ?).
        Given `positive` alone, the one other value is negative.
    missing_results : value or list, optional
        Like `missing`, for codes that are real values in a population or covariate.
    item, rater, label : str, optional
        The three columns of long data. A rater may rate an item more than once.
    person, wave : str, optional
        The two columns of a long panel. Its classifiers are named ``indicator@wave``.
    dayfirst : bool, optional
        Whether a wave written 01/02/2020 is in February. Needed only where the dates could go either way.
    keep : list of str, optional
        Populations and covariates, never to be taken for classifiers, counts or weights.
    sheet : str or int, optional
        The sheet of a workbook that has several: its name, or its position from 0.
    header : int, optional
        The row of column names, counted from 1. By default it is found under any title.
    separator : str, optional
        The character between cells. By default a comma, semicolon, tab, bar or spaces, whichever fits.
    encoding : str
        The encoding of a text file.

    Returns
    -------
    Ratings

    Raises
    ------
    LCMError
        If anything is wrong or ambiguous, naming the column, the row and the option to pass.
    """
    _check_layout(item=item, rater=rater, label=label, person=person, wave=wave)
    if gold_sampling not in (None, "by_class"):
        raise LCMError(f"gold_sampling must be 'by_class' or None, not {gold_sampling!r}.")
    if gold_sampling and gold is None:
        raise LCMError("gold_sampling says how the verified cases were chosen. Name their column with gold=.")
    table = load_table(source, sheet=sheet, header=header, separator=separator, encoding=encoding)
    chosen, kept = _names(classifiers), _names(keep)
    if classifiers is not None and not chosen:
        raise LCMError("classifiers is empty. Name at least one, or leave it out.")
    single = {
        "count": count,
        "gold": gold,
        "item": item,
        "rater": rater,
        "label": label,
        "person": person,
        "wave": wave,
    }
    role = {option: tidy(name) for option, name in single.items() if name is not None}
    long, unit = "label" in role, role.get("item", role.get("person"))

    roles = {option: [name] for option, name in role.items()}
    free = check_roles(table, {"classifiers": [] if long else chosen, **roles, "keep": kept})
    if not chosen and not long:
        chosen = [name for name in _names(table.frame.attrs.get("classifiers")) if name in free]
        free = [name for name in free if name not in chosen]
    refuse_weights(table, free)
    if count is None and (found := find_count(table, free, long=unit is not None)):
        role["count"] = found
        free.remove(found)
    counts = read_counts(table, role["count"]) if "count" in role else np.ones(len(table.frame), np.int64)

    results = [role["label"]] if long else chosen or [name for name in free if not marks_covariate(name)]
    limit_classifiers(len(results))
    coded = [*results, role["gold"]] if "gold" in role else results
    coding = Coding.of(
        (table.frame[name] for name in coded), positive, negative, as_list(missing) + as_list(missing_results)
    )
    if not chosen and not long:
        results = find_classifiers(table, free, coding)
    truth = coding.decode(table, role["gold"]) if "gold" in role else None
    used = {*results, *role.values()}
    others = {name: read_column(table, name) for name in table.frame if name not in used}

    if unit is None:
        names, patterns, pattern = from_wide(table, results, coding)
        columns = pd.DataFrame({name: column.array for name, column in others.items()}, table.frame.index)
    else:
        items = Items.of(table, unit)
        if long:
            names, patterns, pattern = from_long(items, role["rater"], role["label"], chosen, coding)
        else:
            names, patterns, pattern = from_panel(items, role["wave"], results, coding, dayfirst)
        columns = _columns_by_item(items, others, kept)
        counts = items.collapse(role.get("count", unit), pd.Series(counts)).to_numpy()
        if truth is not None:
            known = pd.Series(truth).mask(truth == MISSING)
            truth = items.collapse(role["gold"], known).fillna(MISSING).to_numpy(np.int8)

    given = long or bool(chosen)
    notes, codes = (*table.notes, *coding.notes), coding.meaning if coding.stated else {}
    declared = tuple(spelling(code) for code in as_list(missing))
    ratings = Ratings(
        tuple(names), patterns, pattern, counts, columns, truth, given, notes, codes, gold_sampling, declared
    )
    _check_cases(ratings, table)
    return _noting_silent_classifiers(ratings)


def _names(given: object) -> list[str]:
    return [tidy(name) for name in as_list(given)]


def _check_layout(**options: str | None) -> None:
    given = [option for option, name in options.items() if name is not None]
    if given not in ([], ["item", "rater", "label"], ["person", "wave"]):
        raise LCMError(
            f"Long data needs item, rater and label; a long panel needs person and wave. Given: {', '.join(given)}."
        )


def _columns_by_item(items: Items, others: dict[str, pd.Series], kept: list[str]) -> pd.DataFrame:
    """The columns that describe items. One that varies within an item is refused if the user asked for it."""
    columns = {}
    for name, column in others.items():
        try:
            columns[name] = items.collapse(name, column)
        except LCMError:
            if name in kept:
                raise
            items.table.notes.append(f"Column {name!r} was left out: it varies within one {items.labels.name}.")
    return pd.DataFrame(columns, items.labels)


def _check_cases(ratings: Ratings, table: Table) -> None:
    if not ratings.cases:
        raise LCMError("There are no cases: every count is 0.")
    last = ratings.count[-1]
    if last > 1 and 2 * last == ratings.cases and not ratings.patterns.lengths[ratings.pattern[-1]]:
        raise LCMError(f"The last row ({table.row(-1)}) has no results and the total of the counts. Delete it.")


def _noting_silent_classifiers(ratings: Ratings) -> Ratings:
    """A classifier without results stays, since a panel's blank wave is still a step in time."""
    results = ratings.summary()["results"]
    silent = f"There is no result at all for {listing(results.index[results == 0])}."
    if not results.any():
        raise LCMError(f"{silent} Check classifiers= and missing=.")
    return ratings if results.all() else replace(ratings, notes=(*ratings.notes, silent))
