"""Figures, panels and marks that all plots share. Shape and shade carry every meaning, so greyscale loses nothing."""

import io
import textwrap
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeslcm.model.tree import verdict_of
from bayeslcm.results import Table, Verdict

INK, BLUE, PALE, RED, AMBER = "#1b1b1b", "#24578a", "#b9cde2", "#a3261b", "#7a5600"
WIDTH = 8.0  # inches
STYLE: Any = {
    "text.parse_math": False, "text.usetex": False, "axes.formatter.use_mathtext": False, "font.size": 9,
    "axes.titlesize": 10, "figure.labelsize": 9, "axes.spines.top": False, "axes.spines.right": False,
    "axes.axisbelow": True, "grid.color": "#e8e8e8", "legend.frameon": False, "lines.markersize": 5,
}  # fmt: skip


class Plot(Figure):
    """A Figure that Jupyter shows as a cell's value. pyplot does not know it, so it is never shown twice."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def styled[**P](plot: Callable[P, Figure]) -> Callable[P, Figure]:
    """Draw in the package's style, with users' names taken literally."""

    @wraps(plot)
    def in_style(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with mpl.rc_context(STYLE):
            return plot(*args, **kwargs)

    return in_style


def short(name: object, most: int = 34) -> str:
    """A name on one line, with the middle of a long one left out."""
    text = " ".join(str(name).split())
    return text if len(text) <= most else f"{text[: most // 2]}…{text[1 - most // 2 :]}"


def rows(labels: Sequence[str], titles: Sequence[str], **options: Any) -> tuple[Figure, list[Axes]]:
    """Panels side by side that share labelled rows, the first on top."""
    figure = Plot((WIDTH, 1.7 + 0.22 * max(len(labels), 4)), layout="constrained")
    axes = list(figure.subplots(1, len(titles), squeeze=False, **options)[0])
    for ax, title in zip(axes, titles, strict=True):
        ax.set(title=title, ylim=(len(labels) - 0.4, -0.6), yticks=[])
        ax.grid(axis="x")
        ax.hlines(range(len(labels)), 0, 1, "#e8e8e8", lw=0.8, zorder=0, transform=ax.get_yaxis_transform())
    axes[0].set_yticks(range(len(labels)), [short(label) for label in labels])
    return figure, axes


def grid(titles: Sequence[str], columns: int, height: float = 1.7, **options: Any) -> tuple[Figure, list[Axes]]:
    """A panel for each title, in reading order."""
    columns = min(columns, len(titles))
    lines = -(-len(titles) // columns)
    figure = Plot((WIDTH, 1.2 + height * lines), layout="constrained")
    axes = list(figure.subplots(lines, columns, squeeze=False, **options).flat)
    for ax, title in zip(axes, titles, strict=False):
        ax.set_title("\n".join(short(line, 100 // columns) for line in title.split("\n")), fontsize=9)
    for at in range(len(titles), len(axes)):
        axes[at].remove()
        axes[at - columns].tick_params(labelbottom=True)
    return figure, axes[: len(titles)]


def intervals(ax: Axes, frame: pd.DataFrame, interval: str) -> None:
    """Each row's `median` between `lower` and `upper`."""
    y = np.arange(len(frame))
    ax.plot(frame["median"], y, "o", color=INK, label="Posterior median", zorder=3)
    ax.hlines(y, frame["lower"], frame["upper"], BLUE, lw=1.8, label=f"{interval} interval")


def finish(figure: Figure, source: Any, columns: int = 3) -> Figure:
    """Add one legend for all panels, and the verdict of `source`: a fit, or a table from one."""
    entries = {label: item for ax in figure.axes for item, label in zip(*ax.get_legend_handles_labels(), strict=True)}
    if entries:
        figure.legend(entries.values(), entries, loc="outside lower center", ncols=columns)
    return mark(figure, source.verdict if isinstance(source, Table) else verdict_of(source))


def mark(figure: Figure, verdict: Verdict) -> Figure:
    """Head the figure with the checks that failed, and those that raised a caution."""
    if verdict.headings:
        figure.suptitle("\n".join(verdict.headings), color=RED if verdict.failed else AMBER, weight="bold", fontsize=10)
    return figure


def axis_labels(figure: Figure, x: str, y: str) -> None:
    """For a grid of panels. The bottom margin belongs to the legend, so `x` goes under the lowest panels."""
    columns = figure.axes[0].get_subplotspec().get_gridspec().ncols  # type: ignore[union-attr]
    for ax in figure.axes[-columns:]:
        ax.set_xlabel(textwrap.fill(x, 110 // columns))
    figure.supylabel(y)
