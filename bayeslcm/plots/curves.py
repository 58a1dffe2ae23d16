"""Each true error rate against the strength of an assumption."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeslcm.plots.canvas import BLUE, INK, PALE, axis_labels, grid
from bayeslcm.plots.selection import ACCURACIES, ERRORS, Names, by_error


def curves(
    tables: Mapping[float, pd.DataFrame], classifiers: Names, x_label: str, band: str, accuracy: bool = False
) -> tuple[Figure, dict[tuple[str, str], Axes]]:
    """A panel for each classifier and error, from a table of latent and true rates at each value of x."""
    first = next(iter(tables.values()))
    parts = by_error(pd.concat(tables, names=["x"]), "error", classifiers)
    words = ACCURACIES if accuracy else ERRORS
    if accuracy:
        parts = {error: 1 - part.filter(like="_rate") for error, part in parts.items()}
    panels = [(name, error) for name in parts["alpha"].index.unique("classifier") for error in words]
    titles = [f"{name}\n{words[error]}" for name, error in panels]
    figure, axes = grid(titles, 2 if len(panels) <= 6 else 4, 1.4, sharex=True)
    for ax, (name, error) in zip(axes, panels, strict=True):
        part = parts[error].xs(name, level="classifier")
        label = f"{band} ({first['interval'].iloc[0]})"
        ax.fill_between(part.index, part["true_rate_lower"], part["true_rate_upper"], color=PALE, lw=0, label=label)
        ax.plot(part["latent_rate"], "--", color=INK, lw=1, label="Latent rate (median)")
        if "true_rate" in part and part["true_rate"].notna().any():
            ax.plot(part["true_rate"], color=BLUE, label="True rate (median)")
        ax.set_ylim(*(None, 1) if accuracy else (0, None))
        ax.margins(x=0)
    axis_labels(figure, x_label, "Accuracy" if accuracy else "Error rate")
    return figure, dict(zip(panels, axes, strict=True))
