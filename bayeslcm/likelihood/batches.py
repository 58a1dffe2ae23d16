"""The rows of a chain in batches of one group, which its kernels take side by side."""

from typing import NamedTuple

import numpy as np

from bayeslcm.likelihood.lookups import Lookups

BATCH = 8


class Batches(NamedTuple):
    """A group's last batch is filled up with a row past the end, which has no results."""

    start: np.ndarray  # by row: its first entry
    line: np.ndarray  # by entry
    result: np.ndarray  # by entry
    group: np.ndarray  # by batch
    rows: np.ndarray  # by (batch, lane)

    @classmethod
    def of(cls, lookups: Lookups) -> "Batches":
        entries, sizes = lookups.entries, np.bincount(lookups.group)
        by_group = np.argsort(lookups.group, kind="stable")
        gaps = np.repeat(sizes.cumsum(), -sizes % BATCH)
        rows = np.insert(by_group, gaps, len(entries)).reshape(-1, BATCH)
        start = np.append(entries.start, entries.start[-1])
        arrays = start, entries.classifier, entries.result, lookups.group[rows[:, 0]], rows
        return cls(*(array.astype(np.uint32) for array in arrays))
