"""Which cells mean positive, negative and missing."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bayeslcm.data.patterns import MISSING
from bayeslcm.data.table import Table, as_list, factorize, first
from bayeslcm.errors import LCMError, listing

UNKNOWN, ABSTAINED = -2, -3
MOST_CODES = 6  # a column with more unexplained values holds something else than results
ONE_WAY = "Each classifier votes one way or abstains, so only an abstention can stand for its other result."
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
    common: dict[str, int] = field(default_factory=dict)  # for advice: the two commonest spellings
    beside_one_vote: frozenset[str] = frozenset()  # for advice: what is in every column, when they vote different ways

    @classmethod
    def of(
        cls,
        columns: Iterable[pd.Series],
        positive: object = None,
        negative: object = None,
        missing: object = None,
        abstain: object = None,
    ) -> "Coding":
        """One coding for all `columns`, from the usual words and the user's options."""
        positives, negatives, absent = ({*map(spelling, as_list(given))} for given in (positive, negative, missing))
        if twice := positives & negatives | absent & (positives | negatives):
            raise LCMError(f"{listing(sorted(twice))} can be only one of positive, negative and missing.")
        stated = dict.fromkeys(absent, MISSING) | dict.fromkeys(negatives, 0) | dict.fromkeys(positives, 1)
        stated |= dict.fromkeys(map(spelling, as_list(abstain)), ABSTAINED)
        tallies = [tally(column) for column in columns]
        seen = set().union(*tallies)
        if positives and seen - MISSING_CODES and not positives & seen:
            raise LCMError(f"positive={positive!r} occurs nowhere in the results, which hold {listing(sorted(seen))}.")

        words = _usual_words(positives, negatives)
        meaning = dict.fromkeys(MISSING_CODES, MISSING) | words | stated
        if "none" not in stated and not any(meaning.get(text) == 0 for text in seen):
            del meaning["none"]  # with nothing else to mean negative, it may be the finding
        notes: tuple[str, ...] = ()
        if positives and not negatives:
            beside = _pooled(found for found in tallies if positives & found.keys())
            if not any(meaning.get(text) == 0 for text in beside):
                # The one other value is negative. A word such as "yes" never is, though the 1 of 1/2 can be.
                other = next((text for text, _ in beside.most_common() if text not in meaning), None)
                if other is not None and (other == "1" or WORDS.get(other) != 1):
                    meaning[other], notes = 0, (f"{other!r} was read as negative.",)
        voted = [Counter({text: n for text, n in found.items() if meaning.get(text) != MISSING}) for found in tallies]
        one_way = all(len(found) == 2 for found in voted) and {"0", "1"} < seen
        shared = frozenset(seen.intersection(*voted) if one_way else ())
        return cls(meaning, frozenset(stated), notes, dict(_pooled(voted).most_common(2)), shared)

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
        if (abstained := results == ABSTAINED).any():
            votes = np.unique(results[results > MISSING])
            results[abstained] = 1 - votes[0] if len(votes) == 1 else MISSING
            meaning = {(0,): "positive", (1,): "negative"}.get(tuple(votes), "missing")
            table.notes.append(f"An abstention of {name!r} was read as {meaning}.")
        return results

    def complaint(self, table: Table, name: str, position: int) -> str:
        """Why a cell is not a result, and the remedy most likely to be right."""
        value, opening = str(table.frame[name].iloc[position])[:60], table.cell(name, position)
        code, own = spelling(value), tally(table.frame[name])
        values = [text for text, _ in own.most_common() if self.meaning.get(text) != MISSING]
        unknown = [text for text in values if text not in self.meaning]
        row = [spelling(cell) for cell in table.frame.iloc[position].dropna()]
        if value.startswith(("#", "=")):
            return f"{opening}, a spreadsheet's error or formula. Correct the cell, or clear it if there is no result."
        if own[code] == 1 and len(values) > 2 and len(row) > 1 and not self.common.keys() & row:
            lone = np.arange(len(table.frame)) == position
            return f"{opening}, in a row without results, such as units or totals. {table.removal(lone)}"
        if code in ("-", "none"):
            return f"{opening}, which may mean negative or not done. Pass negative={value!r} or missing=[{value!r}]."
        if len(unknown) > MOST_CODES or any(re.fullmatch(r"-?\d*\.\d+", text) for text in unknown):
            return (
                f"{opening}, one of {len(values)} values, so it holds scores or labels and not binary results. "
                "Leave it out of the classifiers, or cut it at a threshold first."
            )
        if code in self.beside_one_vote:
            return f"{opening}. {ONE_WAY} If {value!r} is the abstention, pass abstain={_literal(code)}."
        usual = sorted(self.common if code in self.common or set(values[:2]) == set(self.common) else values[:2])
        if len(usual) == 2 and not set(usual) <= self.meaning.keys() and 1 not in map(self.meaning.get, self.stated):
            rare = ", ".join(_literal(text) for text in sorted(values) if text not in usual)
            return (
                f"{opening}. Its values {listing(usual)} could go either way: say which is positive, with "
                f"positive={_literal(usual[0])} or positive={_literal(usual[1])}."
            ) + (f" Add missing=[{rare}] if those mean that there is no result." if rare else "")
        as_results = "List every code of each kind in positive=[...] and negative=[...]."
        if len(values) < 3 or 4 * own[code] > own.total() or code in ("2", "3"):
            return f"{opening}, which is not a binary result. {as_results} Use missing= only for a code of no result."
        return (
            f"{opening}, which is not a binary result. If it means that there is no result, pass "
            f"missing=[{_literal(code)}]. If it is a result: {as_results}"
        )


def _pooled(tallies: Iterable[Counter[str]]) -> Counter[str]:
    pooled: Counter[str] = Counter()
    for found in tallies:
        pooled.update(found)
    return pooled


def _literal(text: str) -> str:
    return text if re.fullmatch(r"-?\d+", text) else repr(text)


def _usual_words(positives: set[str], negatives: set[str]) -> dict[str, int]:
    """The usual words, as far as the user's own values leave their meaning certain."""
    agrees = {WORDS[text] == 1 for text in positives & WORDS.keys()}
    agrees |= {WORDS[text] == 0 for text in negatives & WORDS.keys()}
    return dict(WORDS) if agrees == {True} or not (positives or agrees) else {}
