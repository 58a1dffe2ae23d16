"""How far apart a panel's waves are, from their labels."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.errors import LCMError, listing

DATES = {r"\d{4}-\d\d(-\d\d.*)?": "ISO8601", r"(19|20)\d{4}": "%Y%m", r"(19|20)\d{6}": "%Y%m%d"}
NUMBER_SLACK, DATE_SLACK = 0.01, 0.1  # how far a gap may be from a whole number of steps; months differ by a tenth
FINEST = 50  # steps in the shortest gap, at which any gap is within the slack


class Times(NamedTuple):
    values: np.ndarray
    slack: float


def times_of(waves: Sequence[str]) -> Times | None:
    """If the labels are all dates, or all numbers."""
    labels = pd.Series(waves)
    for pattern, form in DATES.items():
        if labels.str.fullmatch(pattern).all():
            dates = pd.to_datetime(labels, format=form, errors="coerce", utc=True)
            if dates.notna().all():
                return Times((dates - dates.min()).dt.total_seconds().to_numpy(), DATE_SLACK)
    if labels.str.fullmatch(r"\d{4}[- ]?[Qq][1-4]").all():
        return Times(np.array([4.0 * int(label[:4]) + int(label[-1]) for label in waves]), NUMBER_SLACK)
    numbers = pd.to_numeric(labels, errors="coerce").to_numpy(float)
    return Times(numbers, NUMBER_SLACK) if np.isfinite(numbers).all() else None


def steps_of(waves: Sequence[str]) -> np.ndarray:
    """Each wave's place in the chain, for waves in order. A step is the longest that divides every gap.

    So 2015, 2016, 2017 and 2022 are at 0, 1, 2 and 7; and 2010, 2014 and 2020 at 0, 2 and 5.
    """
    if (times := times_of(waves)) is None:
        _question_numbered_names(waves)
        return np.arange(len(waves))
    gaps = np.diff(times.values)
    if not gaps.all():
        raise LCMError(f"Two of the waves {listing(waves)} are at the same time. Spell each wave in one way.")
    for division in range(1, FINEST + 1):
        steps = np.round(gaps / gaps.min() * division)
        step = np.median(gaps / steps)
        if (abs(gaps / (step * steps) - 1) <= times.slack).all():
            break
    remedy = "Check the waves' labels, round them to coarser units, or pass Markov(spacing='even')."
    limits.enforce(steps.sum() - len(gaps), limits.UNSEEN_STEPS, "steps between the waves", remedy)
    return np.concatenate([[0], steps.cumsum()]).astype(np.int64)


def _question_numbered_names(waves: Sequence[str]) -> None:
    """In w1, w2, w4 a wave may be missing; in q12, q25, q31 the numbers may be anything."""
    matches = [re.fullmatch(r"(\D*)(\d+)(\D*)", wave) for wave in waves]
    parts = [match.groups() for match in matches if match]
    if len(parts) < len(waves) or len({(before, after) for before, _, after in parts}) > 1:
        return
    if len({*np.diff([int(number) for _, number, _ in parts])}) > 1:
        raise LCMError(
            f"The waves {listing(waves)} are unevenly numbered. If the numbers are times, say so, as in "
            f"Markov(waves={{{waves[0]!r}: {int(parts[0][1])}, ...}}) or with a column of plain numbers. If the waves "
            "are evenly spaced and in order, pass Markov(spacing='even')."
        )
