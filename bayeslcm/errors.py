"""The one exception that every refusal raises."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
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


@contextmanager
def starting_compiled_code() -> Iterator[None]:
    """The compiled path rests on private interfaces of numba and nutpie. If they fail, say what works without them."""
    try:
        yield
    except (LCMError, MemoryError):
        raise
    except Exception as error:
        raise LCMError(
            f"The compiled code cannot start here ({type(error).__name__}: {error}). Reinstall bayeslcm with the "
            'versions of numba, llvmlite and nutpie that it pins, or fit with sampler="pymc", which does without it.'
        ) from error
