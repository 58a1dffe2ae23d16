"""Tables that read without fault, but cannot mean what they seem to."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bayeslcm.data.coding import ONE_WAY
from bayeslcm.data.ratings import Ratings
from bayeslcm.data.table import Table, factorize, first
from bayeslcm.errors import LCMError, listing

TOTAL_WORD = r"(?i)\b(?:sub)?totals?\b|^(?:sum|all|overall|pooled|combined)\b"
FEWEST_VOTES = 10  # to tell a one-way classifier from chance


def refuse_sums(ratings: Ratings, table: Table) -> None:
    """Refuse rows of a pattern table that count the other rows again."""
    if ratings.count.max() <= 1:
        return
    unrated = ratings.patterns.lengths[ratings.pattern] == 0
    since_last = np.diff(np.cumsum(ratings.count * ~unrated)[unrated], prepend=0)
    sums = (ratings.count[unrated] == since_last) & (since_last > 1)
    if sums.any() or _multiple(ratings.count[unrated].sum(keepdims=True), ratings.count[~unrated].sum(keepdims=True)):
        row = table.row(first(unrated))
        raise LCMError(
            f"{row.capitalize()} has no results and the total of other rows' counts. {table.removal(unrated)}"
        )
    for name, rows in _margins(ratings):
        inside, outside = (np.bincount(ratings.pattern, ratings.count * part) for part in (rows, ~rows))
        if _multiple(inside, outside):
            cell = table.cell(name, first(rows))
            raise LCMError(f"{cell}, whose counts are the total of the other rows'. {table.removal(rows)}")


def _margins(ratings: Ratings) -> Iterator[tuple[str, np.ndarray]]:
    """Rows that may be a margin: those labelled as totals, and the largest of three or more levels."""
    for name, column in ratings.columns.items():
        codes, levels = factorize(column)
        yield str(name), np.isin(codes, np.flatnonzero(pd.Index(levels).astype("str").str.contains(TOTAL_WORD)))
        sizes = np.bincount(codes + 1, ratings.count)
        if np.count_nonzero(sizes) > 2 and sizes.max() > 4 * len(ratings.patterns):
            yield str(name), codes + 1 == sizes.argmax()


def _multiple(counts: np.ndarray, of: np.ndarray) -> bool:
    """Whether `counts` are `of` once, or twice as with subtotals and a grand total."""
    return bool(of.sum() > 1 and any((counts == times * of).all() for times in (1, 2)))


def refuse_one_way_votes(ratings: Ratings, missing: Sequence[object]) -> None:
    """Refuse labelling functions and tick boxes whose abstentions were read as no result, which leaves no evidence."""
    summary = ratings.summary()
    one_way = summary[(summary["flag"] != "") & (summary["missing"] > 0) & (summary["results"] >= FEWEST_VOTES)]
    if 2 * len(one_way) > len(summary) and one_way["positives"].any():
        code = missing[0] if missing else ""
        raise LCMError(
            f"{listing(one_way.index)} never vary. {ONE_WAY} To read it so, pass abstain={code!r}. "
            "If the gaps are results that are truly missing, pass abstain=[]."
        )


def noting_silent_classifiers(ratings: Ratings) -> Ratings:
    """A classifier without results stays, since a panel's blank wave is still a step in time."""
    results = ratings.summary()["results"]
    silent = f"There is no result at all for {listing(results.index[results == 0])}."
    if not results.any():
        raise LCMError(f"{silent} Check classifiers= and missing=.")
    return ratings if results.all() else replace(ratings, notes=(*ratings.notes, silent))
