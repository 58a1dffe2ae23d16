"""`plot_counts`."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bayeslcm.plots.canvas import BLUE, INK, PALE, RED, finish, rows, styled
from bayeslcm.plots.checked import drawn_check
from bayeslcm.plots.selection import row_labels
from bayeslcm.results import Check, Checks

MOST_ROWS = 32


@styled
def plot_counts(idata: xr.DataTree | Checks | Check) -> Figure:
    """Plot observed counts against those that the model expects.

    The counts are of patterns or, where that check is skipped, of cases by their number of positive results.
    Of many patterns, those with the largest residuals are shown.

    Parameters
    ----------
    idata : xarray.DataTree, Checks or Check
        A fit, the result of `check`, or its "pattern_counts" or "agreement" check.

    Returns
    -------
    matplotlib.figure.Figure
    """
    found, counts = drawn_check(idata, "pattern_counts", "agreement")
    shown = counts.iloc[np.sort(np.argsort(-abs(counts["residual"].to_numpy()), kind="stable")[:MOST_ROWS])]
    title, labels, side = "Observed and expected counts", row_labels(shown.index), "Results, in the classifiers' order"
    if len(shown) < len(counts):
        title += f": the {len(shown)} largest residuals of {len(counts):,}"
    if found.name == "agreement":
        width = shown.index[1] - shown.index[0]
        labels = [f"{low}" if width == 1 else f"{low} to {low + width - 1}" for low in shown.index]
        side = "Positive results"
    figure, (ax,) = rows(labels, [title])
    y, observed = np.arange(len(shown)), shown["observed"].to_numpy()
    outside = ((observed < shown["lower"]) | (observed > shown["upper"])).to_numpy()
    ax.barh(y, shown["upper"] - shown["lower"], 0.6, shown["lower"], color=PALE, label="95% of replicates")
    ax.plot(shown["expected"], y, "|", color=BLUE, ms=10, mew=1.5, label="Expected")
    ax.plot(observed[~outside], y[~outside], "o", color=INK, label="Observed", clip_on=False)
    if outside.any():
        ax.plot(observed[outside], y[outside], "X", color=RED, ms=7, label="Observed, outside", clip_on=False)
    start = min(observed.min(), shown["lower"].min()) // 2
    end = 1.2 * max(3, observed.max(), shown["upper"].max())
    ticks = [0, *(step * 10**power for power in range(12) for step in ((1, 3) if end < 1e5 else (1,)))]
    ax.set_xscale("function", functions=(np.arcsinh, np.sinh))
    ax.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
    ax.set(xlim=(start, end), xlabel="Cases (on a nearly logarithmic scale)", ylabel=side)
    return finish(figure, counts, 4)
