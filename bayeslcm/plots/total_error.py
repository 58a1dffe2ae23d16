"""`plot_total_error`."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayeslcm.errors import LCMError
from bayeslcm.plots.canvas import BLUE, INK, PALE, finish, rows, styled
from bayeslcm.plots.selection import ERRORS, Names, by_error, row_labels

PARTS = {
    "sampling": ("Sampling error", "white", ""),
    "non_sampling": ("Non-sampling error", BLUE, ""),
    "invalidity": ("Invalidity", PALE, "////"),
}


@styled
def plot_total_error(table: pd.DataFrame, *, classifiers: Names = None) -> Figure:
    """Plot the three parts of each error rate's total error, stacked on either side of zero, and their sum.

    Parameters
    ----------
    table : DataFrame
        From `total_error`.
    classifiers : list of str, optional
        Those to show, in order.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(table, pd.DataFrame) or "non_sampling" not in table:
        raise LCMError("Pass the result of total_error.")
    parts = by_error(table, "error", classifiers)
    figure, axes = rows(row_labels(parts["alpha"].index), list(ERRORS.values()), sharex=True)
    for ax, part in zip(axes, parts.values(), strict=True):
        y, ends = np.arange(len(part)), np.zeros((2, len(part)))  # of the negative and the positive stack
        for name, (words, fill, hatch) in PARTS.items():
            size = part[name].to_numpy()
            side = 1 * (size > 0)
            ax.barh(y, size, 0.6, ends[side, y], color=fill, hatch=hatch, edgecolor=BLUE, lw=0.6, label=words)
            ends[side, y] += size
        ax.plot(part["total"], y, "D", color="white", mfc=INK, ms=7, label="Total")
        ax.axvline(0, color=INK, lw=0.8)
        ax.set_xlabel("Estimate minus the true rate")
        ax.use_sticky_edges = False
    return finish(figure, table, 4)
