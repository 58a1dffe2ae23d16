"""The one exception that every refusal raises."""

from collections.abc import Iterable
from numbers import Integral


class LCMError(ValueError):
    """Input that bayeslcm refuses. The message names the cause and the remedy."""


def listing(names: Iterable[object], most: int = 12) -> str:
    """Quote names for a message, cutting a long list short."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more


def require_whole(name: str, value: object, least: int = 1) -> None:
    """Refuse an argument that is not a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise LCMError(f"{name} must be a whole number of at least {least}, not {value!r}.")
