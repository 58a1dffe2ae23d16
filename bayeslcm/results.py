"""The two kinds of result: a table with notes, and a check."""

import html
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from bayeslcm.errors import LCMError


class Table(pd.DataFrame):
    """A DataFrame that prints the sentences in `attrs["notes"]` under itself."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    @property
    def notes(self) -> list[str]:
        return list(self.attrs.get("notes", []))

    def __repr__(self) -> str:
        with pd.option_context("display.float_format", _number, "display.max_columns", 30, "display.width", 200):
            return "\n".join([repr(pd.DataFrame(self)), *(textwrap.fill(note, 120) for note in self.notes)])

    def _repr_html_(self) -> str:
        with pd.option_context("display.float_format", _number, "display.html.use_mathjax", False):
            table = pd.DataFrame(self)._repr_html_() or ""
        return table + "".join(
            f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(note)}</p>' for note in self.notes
        )


def _number(value: float) -> str:
    return f"{value:.2g}" if 1e-10 < abs(value) < 0.001 else f"{round(value, 3) + 0.0:.3f}"


def table(frame: pd.DataFrame, notes: Iterable[str]) -> Table:
    result = Table(frame)
    result.attrs["notes"] = list(notes)
    return result


def tails(ci_prob: float) -> tuple[float, float]:
    """The quantiles of an equal-tailed interval."""
    if not (isinstance(ci_prob, float) and 0 < ci_prob < 1):
        raise LCMError(f"ci_prob must lie strictly between 0 and 1, such as 0.95, not {ci_prob!r}.")
    return (1 - ci_prob) / 2, (1 + ci_prob) / 2


def interval_label(ci_prob: float) -> str:
    return f"{100 * ci_prob:g}% equal-tailed"


@dataclass(frozen=True, eq=False)
class Check:
    """One check: its verdict, a sentence on what it found, and the figures behind that."""

    name: str
    status: Literal["pass", "warn", "fail", "skipped"]
    message: str
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.status != "fail"

    def __repr__(self) -> str:
        return repr(table(self.table, [self._line])) if len(self.table) else self._line

    def _repr_html_(self) -> str:
        return table(self.table, [self._line])._repr_html_()

    @property
    def _line(self) -> str:
        return f"{self.name}: {self.status}. {self.message}"


class Checks(dict[str, Check]):
    """Checks by name."""

    def __init__(self, checks: Sequence[Check]) -> None:
        super().__init__({check.name: check for check in checks})

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.values())

    def to_frame(self) -> pd.DataFrame:
        rows = [(check.name, check.status, check.message) for check in self.values()]
        return pd.DataFrame(rows, columns=["check", "status", "message"]).set_index("check")

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(check._line, 120, subsequent_indent="    ") for check in self.values())

    def _repr_html_(self) -> str:
        return str(self.to_frame().to_html(classes="tex2jax_ignore mathjax_ignore"))
