"""The data object that `read_ratings` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from html import escape

import numpy as np
import pandas as pd

from bayeslcm.data.coding import holds
from bayeslcm.data.patterns import MISSING, Patterns
from bayeslcm.data.table import as_list, first
from bayeslcm.errors import LCMError, listing

CROSSTAB_CELLS = 20_000_000
SHOWN_CLASSIFIERS = 20
OUTCOMES = ["0", "1", "missing"]


@dataclass(frozen=True, eq=False, repr=False)
class Ratings:
    """Results collapsed to distinct patterns, remembering which input row has which.

    An input row is a case, a line of a pattern table, or an item of long data.
    """

    classifiers: tuple[str, ...]
    patterns: Patterns  # distinct
    pattern: np.ndarray  # each input row's pattern
    count: np.ndarray  # the cases in each input row
    columns: pd.DataFrame  # the other columns, indexed by the input's row labels
    gold: np.ndarray | None = None  # int8 by input row: 0, 1 or MISSING
    classifiers_given: bool = True
    notes: tuple[str, ...] = ()  # what reading left out or inferred
    codes: dict[str, int] = field(default_factory=dict)  # each spelling's meaning, if the user gave any of their own
    gold_sampling: str | None = None  # "by_class" if the verified cases were chosen by their true class
    missing_codes: tuple[str, ...] = ()  # the spellings that the user declared missing in every column
    panel: bool = False  # whether it was read by person and wave
    doubts: dict[str, str] = field(default_factory=dict)  # why a model must not use a column as it was read

    @property
    def cases(self) -> int:
        return int(self.count.sum())

    @property
    def pattern_count(self) -> np.ndarray:
        """The cases with each pattern."""
        return np.bincount(self.pattern, self.count, len(self.patterns)).astype(np.int64)

    def summary(self) -> pd.DataFrame:
        """Describe each classifier's results.

        Returns
        -------
        DataFrame
            By classifier: the `cases` with a result and those `missing` one, the `results` (which count
            repeats), `positives`, `share_positive` and a `flag`. `attrs` holds the total `cases` and the
            number of `patterns` that occur.
        """
        entries, by_pattern = self.patterns, self.pattern_count
        weight = by_pattern[entries.row]

        def total(weights: np.ndarray) -> np.ndarray:
            return np.bincount(entries.classifier, weights, len(self.classifiers)).astype(np.int64)

        cases, results, positives = total(weight * ~entries.repeated), total(weight), total(weight * entries.result)
        flags = {"no results": results == 0, "never positive": positives == 0, "always positive": positives == results}
        table = pd.DataFrame(
            {
                "cases": cases,
                "missing": self.cases - cases,
                "results": results,
                "positives": positives,
                "share_positive": positives / np.where(results, results, np.nan),
                "flag": np.select(list(flags.values()), list(flags), ""),
            },
            pd.Index(self.classifiers, name="classifier"),
        )
        table.attrs = {"cases": self.cases, "patterns": int(np.count_nonzero(by_pattern))}
        return table

    def crosstab(self, by: str | Sequence[str] | None = None) -> pd.DataFrame:
        """Count the cases with each pattern.

        Parameters
        ----------
        by : str or list of str, optional
            Other columns to split the counts by.

        Returns
        -------
        DataFrame
            A row for each pattern, indexed by the results ("0", "1" or "missing"), and one column `count` or a
            column for each level of `by`.
        """
        if self.patterns.repeated.any() or len(self.patterns) * len(self.classifiers) > CROSSTAB_CELLS:
            raise LCMError("Repeated ratings, or this many patterns, do not fit one table. Use pair_table(a, b).")
        groups = as_list(by)
        if unknown := [name for name in groups if name not in self.columns]:
            raise LCMError(f"There is no column {listing(unknown)}. The other columns are [{listing(self.columns)}].")
        counts = pd.Series(self.count, name="count")
        keys = [self.pattern, *(self.columns[name].reset_index(drop=True) for name in groups)]
        totals = counts.groupby(keys, dropna=False).sum()
        table = totals.unstack(list(range(1, len(keys))), fill_value=0) if groups else totals.to_frame()
        results = self.patterns.take(table.index.to_numpy()).dense(len(self.classifiers))
        table.index = pd.MultiIndex([OUTCOMES] * results.shape[1], list(results.T % 3), names=self.classifiers)
        return table.sort_index()

    def pair_table(self, a: str, b: str) -> pd.DataFrame:
        """Cross-tabulate two classifiers.

        Parameters
        ----------
        a, b : str
            The classifiers of the rows and of the columns.

        Returns
        -------
        DataFrame
            Cases by result: "0", "1" or "missing". A case rated repeatedly is shared among its results.
        """
        rows, columns = (self._outcome_shares(place) for place in self._places([a, b]))
        cells = (rows.T * self.pattern_count) @ columns
        whole = cells.astype(np.int64)
        index, header = pd.Index(OUTCOMES, name=a), pd.Index(OUTCOMES, name=b)
        return pd.DataFrame(whole if (whole == cells).all() else cells, index, header)

    def select(self, classifiers: Sequence[str]) -> "Ratings":
        """Keep some classifiers, and every input row.

        Parameters
        ----------
        classifiers : list of str
            The classifiers to keep, in their new order.

        Returns
        -------
        Ratings
        """
        names = as_list(classifiers)
        renumbered = np.full(len(self.classifiers), MISSING)
        renumbered[self._places(names)] = np.arange(len(names))
        old, classifier = self.patterns, renumbered[self.patterns.classifier]
        kept = classifier != MISSING
        patterns, place = Patterns.from_entries(len(old), old.row[kept], classifier[kept], old.result[kept]).distinct()
        return replace(
            self, classifiers=tuple(names), patterns=patterns, pattern=place[self.pattern], classifiers_given=True
        )

    def subset(self, rows: np.ndarray | pd.Series | Sequence[bool]) -> "Ratings":
        """Keep some input rows, and every classifier.

        Parameters
        ----------
        rows : array of bool
            True for each input row to keep, by position.

        Returns
        -------
        Ratings
        """
        mask = np.asarray(rows)
        if mask.dtype != bool or mask.shape != self.pattern.shape:
            raise LCMError(f"subset needs True or False for each of the {len(self.pattern):,} input rows.")
        if not self.count[mask].any():
            raise LCMError("The subset has no cases.")
        used, pattern = np.unique(self.pattern[mask], return_inverse=True)
        return replace(
            self,
            patterns=self.patterns.take(used),
            pattern=pattern,
            count=self.count[mask],
            columns=self.columns.loc[mask],
            gold=None if self.gold is None else self.gold[mask],
        )

    def refuse_doubtful(self, names: Sequence[str]) -> None:
        """Refuse populations or covariates that were ambiguous, or that hold a declared missing code as a value."""
        for name in self.doubts.keys() & set(names):
            raise LCMError(self.doubts[name])
        for name in (name for name in names if name in self.columns and self.missing_codes):
            coded = holds(self.columns[name], self.missing_codes) & (self.count > 0)
            if coded.any():
                code, row = self.columns[name].iloc[first(coded)], self.columns.index[first(coded)]
                raise LCMError(
                    f"The column {name!r} holds the missing code {code} in {coded.sum()} row(s), first the one "
                    f"labelled {row}. Fill those in or remove them. If {code} is a real value there, read the data "
                    "with missing_results= in place of missing=."
                )

    def require_consistent(self) -> None:
        """Refuse arrays that point outside each other, which compiled code would follow."""
        patterns, start = self.patterns, self.patterns.start
        ranges = [
            (start, 0, len(patterns.result) + 1),
            (np.diff(start), 0, np.inf),
            (patterns.classifier, 0, len(self.classifiers)),
            (patterns.result, 0, 2),
            (self.pattern, 0, len(patterns)),
            (self.count, 0, np.inf),
            *([] if self.gold is None else [(self.gold, MISSING, 2)]),
        ]
        inside = all(((low <= part) & (part < end)).all() for part, low, end in ranges)
        if not (inside and len(start) and start[0] == 0 and start[-1] == len(patterns.result)):
            raise LCMError("The fit's own data hold values that are out of range. Use an unchanged copy, or fit again.")

    def _places(self, names: Sequence[str]) -> np.ndarray:
        places = pd.Index(self.classifiers).get_indexer(names)
        if not names or (places < 0).any() or len(set(names)) < len(names):
            raise LCMError(f"Name distinct classifiers among {listing(self.classifiers)}, not [{listing(names)}].")
        return places

    def _outcome_shares(self, classifier: int) -> np.ndarray:
        """Patterns x `OUTCOMES`: the share of one classifier's results of each kind."""
        own = self.patterns.classifier == classifier
        tallies = np.zeros((len(self.patterns), len(OUTCOMES)))
        np.add.at(tallies, (self.patterns.row[own], self.patterns.result[own]), 1)
        tallies[:, MISSING] = ~tallies.any(1)
        return tallies / tallies.sum(1, keepdims=True)

    def _headlines(self) -> list[str]:
        counts = self.pattern_count
        lines = [
            f"Ratings: {self.cases:,} cases, {len(self.classifiers):,} classifiers, "
            f"{np.count_nonzero(counts):,} patterns"
        ]
        if unrated := counts[self.patterns.lengths == 0].sum():
            lines.append(f"Cases without any result: {unrated:,}")
        if self.gold is not None:
            lines.append(f"Cases with a gold standard: {self.count[self.gold != MISSING].sum():,}")
        if len(self.columns.columns):
            lines.append(f"Other columns: {listing(self.columns)}")
        return [*lines, *self.notes]

    def __repr__(self) -> str:
        table = self.summary().to_string(max_rows=SHOWN_CLASSIFIERS, float_format="{:.3f}".format)
        return "\n".join([*self._headlines(), table])

    def _repr_html_(self) -> str:
        table = self.summary().to_html(max_rows=SHOWN_CLASSIFIERS, float_format="{:.3f}".format)
        return f"<p>{'<br>'.join(map(escape, self._headlines()))}</p>{table}"
