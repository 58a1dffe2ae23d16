"""Sizes past which input is refused at once."""

import math
import os
import sys

from bayeslcm.errors import LCMError

ROWS = 20_000_000
CLASSIFIERS = 5_000
COLUMNS = 20_000
WORKBOOK_CELLS = 20_000_000
WORKBOOK_BYTES = 500_000_000
LOG_LINEAR_CELLS = 65_536
FORMULA_CHARACTERS = 2_000
FORMULA_COLUMNS = 500
LINKED_CLASSIFIERS = 8
UNSEEN_STEPS = 2_000
STUDY_CELLS = 262_144
STARTS = 10_000
STORED_VALUES = 500_000_000
PYMC_RESULTS = 20_000_000
PYMC_STEPS = 50


def enforce(size: float, limit: int, what: str, remedy: str) -> None:
    """Refuse `size` of `what` past `limit`."""
    if size > limit:
        raise LCMError(f"{int(size):,} {what} are past the limit of {limit:,}. {remedy}")


def enforce_draws(draws: int, parameters: int) -> None:
    """Refuse a posterior that would not fit in memory, where the sampler would abort the process."""
    enforce(draws * parameters, STORED_VALUES, "sampled values", "Take fewer draws.")
    needed = 64 * draws * (parameters + 8)  # bytes, with the derived quantities and the diagnostics' copies
    if needed > _memory():
        raise LCMError(
            f"{draws:,} draws need about {needed / 1e9:.1f} GB of memory, and there are {_memory() / 1e9:.1f}. "
            "Take fewer draws."
        )


def _memory() -> float:
    """The bytes that this process may use, where the system says."""
    if sys.platform == "win32":
        return math.inf
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return installed if cap == resource.RLIM_INFINITY else min(cap, installed)
