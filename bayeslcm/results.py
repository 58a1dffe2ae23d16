"""The two kinds of result: a table with notes, and a check."""

import html
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import pandas as pd

from bayeslcm.errors import LCMError


@dataclass(frozen=True)
class Verdict:
    """The names of the checks that a fit failed, and of those that raised a caution."""

    failed: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()

    @classmethod
    def of(cls, checks: Iterable["Check"]) -> "Verdict":
        statuses = {check.name: check.status for check in checks}
        failed = tuple(name for name, status in statuses.items() if status == "fail")
        cautions = tuple(name for name, status in statuses.items() if status == "warn")
        return cls(failed, cautions)

    @property
    def word(self) -> Literal["failed", "caution", "passed"]:
        return "failed" if self.failed else "caution" if self.cautions else "passed"

    @property
    def headings(self) -> list[str]:
        """For the top of a printout or a figure."""
        kinds = {"FAILED CHECK": self.failed, "Caution": self.cautions}
        return [f"{kind}: {', '.join(names).replace('_', ' ')}" for kind, names in kinds.items() if names]

    @property
    def columns(self) -> dict[str, str]:
        """As columns of a table, which survive any export."""
        return {"failed_checks": ", ".join(self.failed), "cautions": ", ".join(self.cautions)}


class Table(pd.DataFrame):
    """A DataFrame that prints the sentences in `attrs["notes"]` under itself."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    @property
    def notes(self) -> list[str]:
        return list(self.attrs.get("notes", []))

    @property
    def verdict(self) -> Verdict:
        """Of the fit that the table comes from."""
        return Verdict(tuple(self.attrs.get("failed_checks", ())), tuple(self.attrs.get("cautions", ())))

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


def table(frame: pd.DataFrame, notes: Iterable[str], verdict: Verdict | None = None) -> Table:
    """With a `verdict`, every row names the checks that failed or raised a caution."""
    verdict = verdict or Verdict()
    result = Table(frame.assign(**{column: names for column, names in verdict.columns.items() if names}))
    result.attrs |= {"notes": list(notes), "failed_checks": list(verdict.failed), "cautions": list(verdict.cautions)}
    return result


def tails(ci_prob: float) -> tuple[float, float]:
    """The quantiles of an equal-tailed interval."""
    if not (isinstance(ci_prob, float) and 0 < ci_prob < 1):
        raise LCMError(f"ci_prob must lie strictly between 0 and 1, such as 0.95, not {ci_prob!r}.")
    return (1 - ci_prob) / 2, (1 + ci_prob) / 2


def interval_label(ci_prob: float, ci_kind: str = "eti") -> str:
    if ci_kind not in ("eti", "hdi"):
        raise LCMError(f"ci_kind must be 'eti' (equal-tailed) or 'hdi' (highest-density), not {ci_kind!r}.")
    return f"{100 * ci_prob:g}% {'equal-tailed' if ci_kind == 'eti' else 'highest-density'}"


@dataclass(frozen=True, eq=False)
class Check:
    """One check: its verdict, a sentence on what it found, and the figures behind that."""

    name: str
    status: Literal["pass", "warn", "fail", "skipped"]
    message: str
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    details: dict[str, Any] = field(default_factory=dict)
    flagged: list[list[str]] = field(default_factory=list)  # the (parameter, label) of each estimate that it marks

    def record(self) -> dict[str, Any]:
        """What a fit keeps of it."""
        kept: dict[str, Any] = {"name": self.name, "status": self.status, "message": self.message}
        return kept | {"flagged": self.flagged} if self.flagged else kept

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

    @property
    def verdict(self) -> Verdict:
        return Verdict.of(self.values())

    def to_frame(self) -> pd.DataFrame:
        rows = [(check.name, check.status, check.message) for check in self.values()]
        return pd.DataFrame(rows, columns=["check", "status", "message"]).set_index("check")

    def __repr__(self) -> str:
        return "\n".join(textwrap.fill(check._line, 120, subsequent_indent="    ") for check in self.values())

    def _repr_html_(self) -> str:
        return str(self.to_frame().to_html(classes="tex2jax_ignore mathjax_ignore"))
