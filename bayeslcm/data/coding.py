"""Which cells mean positive, negative and missing."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslcm.data.patterns import MISSING
from bayeslcm.data.table import Table, as_list, factorize, first
from bayeslcm.errors import LCMError, listing

UNKNOWN = -2
WORDS = {
    **dict.fromkeys(["1", "true", "t", "pos", "positive", "yes", "y", "+"], 1),
    **dict.fromkeys(["0", "false", "f", "neg", "negative", "no", "n", "-"], 0),
}
MISSING_CODES = frozenset(["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "missing", ".", "?"])
DASHES = str.maketrans("−–—", "---")


def spelling(value: object) -> str:
    """One spelling for a value, whatever its letter case or number format."""
    text = unicodedata.normalize("NFKC", str(value)).translate(DASHES).strip().casefold()
    try:
        return f"{float(text.replace(',', '.')) + 0.0:.15g}"
    except ValueError:
        return text


def _spelled(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each cell's place in a list of spellings, which ends with the blank (place -1)."""
    codes, levels = factorize(column)
    return codes, [*map(spelling, levels), ""]


def tally(column: pd.Series) -> Counter[str]:
    """How often each spelling occurs."""
    codes, spellings = _spelled(column)
    found: Counter[str] = Counter()
    for text, times in zip(spellings[:-1], np.bincount(codes[codes >= 0]), strict=True):
        found[text] += int(times)
    return found


def holds(column: pd.Series, wanted: Iterable[str]) -> np.ndarray:
    """Whether each cell has one of the `wanted` spellings."""
    codes, spellings = _spelled(column)
    return np.isin(spellings, list(wanted))[codes]


@dataclass(frozen=True)
class Coding:
    """The meaning of each spelling: 1, 0 or `MISSING`."""

    meaning: dict[str, int]
    stated: frozenset[str]  # the spellings that the user gave a meaning
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, columns: Iterable[pd.Series], positive: object, negative: object, missing: object) -> "Coding":
        """One coding for all `columns`, from the usual words and the user's options."""
        positives, negatives, absent = ({*map(spelling, as_list(given))} for given in (positive, negative, missing))
        if twice := positives & negatives | absent & (positives | negatives):
            raise LCMError(f"{listing(sorted(twice))} can be only one of positive, negative and missing.")
        stated = dict.fromkeys(absent, MISSING) | dict.fromkeys(negatives, 0) | dict.fromkeys(positives, 1)
        tallies = [tally(column) for column in columns]
        seen = set().union(*tallies)
        if positives and seen - MISSING_CODES and not positives & seen:
            raise LCMError(f"positive={positive!r} occurs nowhere in the results, which hold {listing(sorted(seen))}.")

        words = _usual_words(positives, negatives)
        meaning = dict.fromkeys(MISSING_CODES, MISSING) | words | stated
        if "none" not in stated and not any(meaning.get(text) == 0 for text in seen):
            del meaning["none"]  # with nothing else to mean negative, it may be the finding
        if positives and not negatives:
            beside: Counter[str] = Counter()
            for found in tallies:
                beside.update(found if positives & found.keys() else {})
            if not any(meaning.get(text) == 0 for text in beside):
                # The one other value is negative. A word such as "yes" never is, though the 1 of 1/2 can be.
                other = next((text for text, _ in beside.most_common() if text not in meaning), None)
                if other is not None and (other == "1" or WORDS.get(other) != 1):
                    return cls(meaning | {other: 0}, frozenset(stated), (f"{other!r} was read as negative.",))
        return cls(meaning, frozenset(stated))

    def attempt(self, column: pd.Series) -> np.ndarray:
        """The results, with `UNKNOWN` for what has no meaning."""
        codes, spellings = _spelled(column)
        meanings = np.array([self.meaning.get(text, UNKNOWN) for text in spellings], np.int8)
        dash = np.array([text == "-" for text in spellings])
        if "-" not in self.stated and "+" not in spellings and (meanings[~dash] != MISSING).any():
            meanings[dash] = UNKNOWN  # among other codes and without a plus, a dash may mean "not done"
        return meanings[codes]

    def decode(self, table: Table, name: str, rows: np.ndarray | None = None) -> np.ndarray:
        """The results in a column, refusing any other value among `rows`."""
        results = self.attempt(table.frame[name])
        unknown = results == UNKNOWN if rows is None else (results == UNKNOWN) & rows
        if unknown.any():
            raise LCMError(self.complaint(table, name, first(unknown)))
        return results

    def complaint(self, table: Table, name: str, position: int) -> str:
        """Why a cell is not a result, and the option that would make it one."""
        value = str(table.frame[name].iloc[position])[:60]
        values = sorted(text for text in tally(table.frame[name]) if self.meaning.get(text) != MISSING)
        opening = table.cell(name, position)
        if spelling(value) in ("-", "none"):
            return f"{opening}, which may mean negative or not done. Pass negative={value!r} or missing=[{value!r}]."
        if len(values) == 2 and 1 not in map(self.meaning.get, self.stated):
            one, other = (text if text.isdigit() else repr(text) for text in values)
            return (
                f"{opening}. Its values {listing(values)} could go either way: say which is positive, with "
                f"positive={one} or positive={other}, or pass missing=[{value!r}] if it is no result."
            )
        return (
            f"{opening}, which is not a binary result. Correct it, pass missing=[{value!r}] to treat it as no "
            "result, or list the values of each kind in positive=[...] and negative=[...]."
        )


def _usual_words(positives: set[str], negatives: set[str]) -> dict[str, int]:
    """The usual words, as far as the user's own values leave their meaning certain."""
    agrees = {WORDS[text] == 1 for text in positives & WORDS.keys()}
    agrees |= {WORDS[text] == 0 for text in negatives & WORDS.keys()}
    return dict(WORDS) if agrees == {True} or not (positives or agrees) else {}
