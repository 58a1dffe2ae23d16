"""Sizes past which input is refused at once."""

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
STUDY_CELLS = 262_144
STORED_VALUES = 500_000_000


def enforce(size: float, limit: int, what: str, remedy: str) -> None:
    """Refuse `size` of `what` past `limit`."""
    if size > limit:
        raise LCMError(f"{int(size):,} {what} are past the limit of {limit:,}. {remedy}")
