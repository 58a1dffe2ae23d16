"""`read_ratings`: from a user's table to `Ratings`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayeslcm.data.coding import ABSTAINED, Coding, spelling
from bayeslcm.data.columns import read_column, read_counts, read_gold, settle_labels
from bayeslcm.data.dates import as_dates
from bayeslcm.data.expansion import expand_cells, expand_lists
from bayeslcm.data.grids import Placement
from bayeslcm.data.layouts import Items, from_long, from_panel, from_wide, limit_classifiers
from bayeslcm.data.patterns import MISSING
from bayeslcm.data.plausibility import noting_silent_classifiers, refuse_one_way_votes, refuse_sums
from bayeslcm.data.ratings import Ratings
from bayeslcm.data.roles import Roles, complete_roles, find_classifiers, marks_covariate
from bayeslcm.data.sources import load_table
from bayeslcm.data.table import Table, as_list, tidy
from bayeslcm.errors import LCMError, require_whole

type Columns = dict[str, pd.Series]


def read_ratings(
    source: object,
    *,
    classifiers: Sequence[str] | None = None,
    count: str | None = None,
    cells: Mapping[str, Sequence[int | None]] | Sequence[str] | None = None,
    gold: str | None = None,
    gold_positive: object = None,
    gold_sampling: str | None = None,
    positive: object = None,
    negative: object = None,
    missing: object = None,
    missing_results: object = None,
    abstain: object = None,
    item: str | None = None,
    rater: str | None = None,
    label: str | None = None,
    person: str | None = None,
    wave: str | None = None,
    dayfirst: bool | None = None,
    keep: Sequence[str] = (),
    merge_labels: Sequence[str] = (),
    exact_labels: Sequence[str] = (),
    sheet: str | int | None = None,
    header: int | None = None,
    skip_rows: Sequence[int] = (),
    separator: str | None = None,
    encoding: str | None = None,
) -> Ratings:
    """Read binary results: one row per case, per pattern, per rating, or per person and wave.

    Parameters
    ----------
    source : path, open file, table or array
        Delimited text or JSON (either may be compressed), a workbook, Parquet, Feather, Stata or SPSS, told apart
        by the extension; a pandas, polars or Arrow table; or a NumPy array.
    classifiers : list of str, optional
        The columns of results; in long data the raters to use; in a panel the indicators. By default every
        column without another role, each of which must then be binary and not named like a covariate.
    count : str, optional
        The number of cases in each row. A column named count, freq or frequency is taken unasked if the rows
        are otherwise distinct.
    cells : dict or list, optional
        For a row per study: each column of counts, with its pattern of results, as in ``{"TP": (1, 1), ...}``.
        ``["TP", "FP", "FN", "TN"]`` stands for the usual four. `classifiers` then names the tests.
    gold : str, optional
        The true class, where known, coded like the results or in the usual codes.
    gold_positive : value or list, optional
        The gold's own code for positive.
    gold_sampling : {"by_class"}, optional
        Says that the verified cases were chosen by their true class, as in a half-pass, half-fail test set.
    positive, negative, missing : value or list, optional
        Codes for results and gold beyond the usual ones (0/1, true/false, pos/neg, yes/no, +/-; blank, NA, ?).
        Given `positive` alone, the one other value is negative.
    missing_results : value or list, optional
        Like `missing`, for codes that are real values in a population or covariate.
    abstain : value or list, optional
        Codes that mean the other result for a classifier that only votes one way, and no result for the rest.
    item, rater, label : str, optional
        The three columns of long data. A rater may rate an item more than once.
    person, wave : str, optional
        The two columns of a long panel. Its classifiers are named ``indicator@wave``.
    dayfirst : bool, optional
        Whether a wave written 01/02/2020 is in February. Needed only where the dates could go either way.
    keep : list of str, optional
        Populations and covariates, never to be taken for classifiers, counts or weights.
    merge_labels, exact_labels : list of str, optional
        Columns in which labels such as North and NORTH are one, and columns in which they differ.
    sheet : str or int, optional
        The sheet of a workbook that has several: its name, or its position from 0.
    header : int, optional
        The row of column names, counted from 1. By default it is found under any title. False if there is none.
    skip_rows : list of int, optional
        Rows that are not data, counted from 1.
    separator : str, optional
        The character between cells. By default a comma, semicolon, tab, bar or spaces, whichever fits.
    encoding : str, optional
        The encoding of a text file that is not in UTF-8, UTF-16 or cp1252.

    Returns
    -------
    Ratings

    Raises
    ------
    LCMError
        If anything is wrong or ambiguous, naming the column, the row and the option to pass.
    """
    _check_options(gold, gold_sampling, header, skip_rows)
    _check_layout(item=item, rater=rater, label=label, person=person, wave=wave)
    if (item, person) != (None, None) and (cells is not None or abstain is not None):
        raise LCMError("cells= and abstain= are for tables with a column for each classifier, not for long data.")
    if classifiers is not None and not _names(classifiers):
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
    roles = Roles(
        _names(classifiers),
        {role: tidy(name) for role, name in single.items() if name is not None},
        _names(keep),
        _names(merge_labels),
        _names(exact_labels),
    )

    table = load_table(source, Placement(sheet, header, separator, as_list(skip_rows)), encoding)
    table = table.respelled(roles.columns)
    if cells is not None:
        table, roles = expand_cells(table, cells, roles)
    roles, free = complete_roles(table, roles)
    if roles.long:
        table = expand_lists(table, [roles.single["rater"], roles.single["label"]])

    results = roles.results or [name for name in free if not marks_covariate(name)]
    limit_classifiers(len(results))
    table.refuse_doubts([*results, *roles.single.values()])
    absent = as_list(missing) + as_list(missing_results)
    coding = Coding.of((table.frame[name] for name in results), positive, negative, absent, abstain)
    results = roles.results or find_classifiers(table, free, coding)
    truth = None if gold is None else read_gold(table, roles.single["gold"], coding, gold_positive, absent)
    others = _other_columns(table, roles, results)
    if roles.unit is None:
        ratings = _by_row(table, roles, results, coding, truth, others)
    else:
        ratings = _by_item(Items.of(table, others.pop(roles.unit)), roles, results, coding, truth, others, dayfirst)

    ratings = replace(
        ratings,
        classifiers_given=bool(roles.results),
        notes=(*table.notes, *coding.notes),
        codes={text: meaning for text, meaning in coding.meaning.items() if coding.stated and meaning != ABSTAINED},
        gold_sampling=gold_sampling,
        panel=wave is not None,
        missing_codes=tuple(map(spelling, as_list(missing))),
        doubts=table.doubts,
    )
    if not ratings.cases:
        raise LCMError("There are no cases: every count is 0.")
    if roles.unit is None:
        refuse_sums(ratings, table)
    if roles.unit is None and abstain is None:
        refuse_one_way_votes(ratings, absent)
    return noting_silent_classifiers(ratings)


def _other_columns(table: Table, roles: Roles, results: list[str]) -> Columns:
    """All but results, gold and counts, with their types and labels settled."""
    coded = {*results, roles.single.get("count"), roles.single.get("gold")}
    columns = {name: read_column(table, name) for name in table.frame if name not in coded}
    for name in columns.keys() - {*roles.exact}:
        columns[name] = settle_labels(table, columns[name], merge=name in roles.merged)
    table.refuse_doubts(roles.single.values())
    return columns


def _counts(table: Table, roles: Roles) -> np.ndarray:
    return read_counts(table, roles.single["count"]) if "count" in roles.single else np.ones(len(table.frame), np.int64)


def _by_row(
    table: Table, roles: Roles, results: list[str], coding: Coding, truth: np.ndarray | None, others: Columns
) -> Ratings:
    counts = _counts(table, roles)
    names, patterns, pattern = from_wide(table, results, coding)
    columns = pd.DataFrame({name: column.array for name, column in others.items()}, table.frame.index)
    return Ratings(tuple(names), patterns, pattern, counts, columns, truth)


def _by_item(
    items: Items,
    roles: Roles,
    results: list[str],
    coding: Coding,
    truth: np.ndarray | None,
    others: Columns,
    dayfirst: bool | None,
) -> Ratings:
    single = roles.single
    if roles.long:
        names, patterns, pattern = from_long(
            items, others.pop(single["rater"]), single["label"], roles.classifiers, coding
        )
    else:
        names, patterns, pattern = from_panel(items, as_dates(others.pop(single["wave"]), dayfirst), results, coding)
    counts = items.collapse(single.get("count", ""), pd.Series(_counts(items.table, roles))).to_numpy()
    if truth is not None:
        known = pd.Series(truth).mask(truth == MISSING)
        truth = items.collapse(single["gold"], known).fillna(MISSING).to_numpy(np.int8)
    return Ratings(tuple(names), patterns, pattern, counts, _columns_by_item(items, others, roles.kept), truth)


def _check_options(gold: str | None, gold_sampling: str | None, header: int | None, skip_rows: Sequence[int]) -> None:
    if gold_sampling not in (None, "by_class"):
        raise LCMError(f"gold_sampling must be 'by_class' or None, not {gold_sampling!r}.")
    if gold_sampling and gold is None:
        raise LCMError("gold_sampling says how the verified cases were chosen. Name their column with gold=.")
    if header is not None and header is not False:
        require_whole("header", header)
    for row in as_list(skip_rows):
        require_whole("Each of skip_rows", row)


def _names(given: object) -> list[str]:
    return [tidy(name) for name in as_list(given)]


def _check_layout(**options: str | None) -> None:
    given = [option for option, name in options.items() if name is not None]
    if given not in ([], ["item", "rater", "label"], ["person", "wave"]):
        raise LCMError(
            f"Long data needs item, rater and label; a long panel needs person and wave. Given: {', '.join(given)}."
        )


def _columns_by_item(items: Items, others: Columns, kept: list[str]) -> pd.DataFrame:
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
