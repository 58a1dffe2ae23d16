"""Rows of results, stored sparsely: a missing result takes no room."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

MISSING = -1


@dataclass(frozen=True, eq=False)
class Patterns:
    """Row `r` holds the entries `start[r]:start[r + 1]`, sorted by classifier. A classifier may repeat."""

    start: np.ndarray  # int64, one more than the rows
    classifier: np.ndarray  # int32, by entry
    result: np.ndarray  # int8, 0 or 1, by entry

    @classmethod
    def from_dense(cls, matrix: np.ndarray) -> "Patterns":
        """From a rows x classifiers matrix of 0, 1 and `MISSING`."""
        seen = matrix != MISSING
        return cls.from_lengths(seen.sum(1), np.nonzero(seen)[1], matrix[seen])

    @classmethod
    def from_lengths(cls, lengths: np.ndarray, classifier: np.ndarray, result: np.ndarray) -> "Patterns":
        start = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
        return cls(start, classifier.astype(np.int32), result.astype(np.int8))

    @classmethod
    def from_entries(cls, rows: int, row: np.ndarray, classifier: np.ndarray, result: np.ndarray) -> "Patterns":
        """From entries in any order. Repeats are sorted by result."""
        order = np.lexsort((2 * classifier + result, row))
        return cls.from_lengths(np.bincount(row, minlength=rows), classifier[order], result[order])

    def __len__(self) -> int:
        return len(self.start) - 1

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.start)

    @cached_property
    def row(self) -> np.ndarray:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @cached_property
    def repeated(self) -> np.ndarray:
        """Whether each entry follows another by the same classifier in its row."""
        return (np.diff(self.classifier, prepend=-1) == 0) & (np.diff(self.row, prepend=-1) == 0)

    @property
    def most_classifiers(self) -> int:
        """In any one row, however often each is repeated."""
        return int(np.bincount(self.row[~self.repeated]).max(initial=0))

    def take(self, rows: np.ndarray) -> "Patterns":
        lengths = self.lengths[rows]
        entries = np.arange(lengths.sum()) + np.repeat(self.start[rows] - (np.cumsum(lengths) - lengths), lengths)
        return Patterns.from_lengths(lengths, self.classifier[entries], self.result[entries])

    def keep(self, entries: np.ndarray) -> "Patterns":
        """The same rows with only the entries marked True."""
        lengths = np.bincount(self.row[entries], minlength=len(self))
        return Patterns.from_lengths(lengths, self.classifier[entries], self.result[entries])

    def with_column(self, classifier: np.ndarray | int, result: np.ndarray) -> "Patterns":
        """With one more entry at the end of each row whose `result` is not missing."""
        seen = result != MISSING
        ends, classifier = self.start[1:][seen], np.broadcast_to(classifier, len(self))[seen]
        entries = np.insert(self.classifier, ends, classifier), np.insert(self.result, ends, result[seen])
        return Patterns.from_lengths(self.lengths + seen, *entries)

    def select(self, classifiers: np.ndarray) -> "Patterns":
        """Only the given classifiers (ascending), renumbered from zero."""
        kept = self.keep(np.isin(self.classifier, classifiers))
        return Patterns(kept.start, np.searchsorted(classifiers, kept.classifier).astype(np.int32), kept.result)

    def dense(self, classifiers: int) -> np.ndarray:
        """A rows x classifiers matrix, with one result of any repeats."""
        matrix = np.full((len(self), classifiers), MISSING, np.int8)
        matrix[self.row, self.classifier] = self.result
        return matrix

    def distinct(self) -> tuple["Patterns", np.ndarray]:
        """The distinct rows, in an order that depends on their content alone, and each row's place among them."""
        codes = (2 * self.classifier + self.result).astype(">u2")
        place = np.zeros(len(self), np.int64)
        firsts, found = [np.zeros(0, np.int64)], 0
        order = np.argsort(self.lengths, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.lengths[order])) + 1) if len(self) else []:
            length = self.lengths[rows[0]]
            block = codes[self.start[rows, None] + np.arange(length)] if length else np.zeros((len(rows), 1), ">u2")
            _, first, inverse = np.unique(block.view(f"V{block[0].nbytes}")[:, 0], True, True)
            place[rows] = found + inverse
            found += len(first)
            firsts.append(rows[first])
        return self.take(np.concatenate(firsts)), place
