"""The data object that `read_ratings` returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslcm.data.patterns import Patterns


@dataclass(frozen=True, eq=False)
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

    @property
    def cases(self) -> int:
        return int(self.count.sum())
