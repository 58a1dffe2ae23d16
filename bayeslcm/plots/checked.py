"""The check that a plot draws."""

from typing import Any

from bayeslcm.checking import check
from bayeslcm.errors import LCMError
from bayeslcm.results import Check, Checks, Table, table


def drawn_check(source: Any, *names: str) -> tuple[Check, Table]:
    """The first of the named checks that ran, from a fit or its checks; and its table, with their verdict."""
    checks = source if isinstance(source, Checks) else Checks([source]) if isinstance(source, Check) else check(source)
    present = [checks[name] for name in names if name in checks]
    if not (ran := [found for found in present if len(found.table)]):
        cause = present[-1].message if present else f"Pass a fit, or its {' or '.join(names)} check."
        raise LCMError(f"There is nothing to plot. {cause}")
    return ran[0], table(ran[0].table, [], checks.verdict)
