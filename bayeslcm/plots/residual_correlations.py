"""`plot_residual_correlations`."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from bayeslcm.plots.canvas import BLUE, INK, RED, WIDTH, Plot, finish, short, styled
from bayeslcm.plots.checked import drawn_check
from bayeslcm.results import Check, Checks

NUMBERED_UP_TO = 10  # classifiers
FULL_CIRCLE = 0.1  # the residual that fills a cell, unless one is larger


@styled
def plot_residual_correlations(idata: xr.DataTree | Checks | Check) -> Figure:
    """Plot each pair's observed correlation minus the one that the model expects.

    Parameters
    ----------
    idata : xarray.DataTree, Checks or Check
        A fit, the result of `check`, or its "pairwise" check.

    Returns
    -------
    matplotlib.figure.Figure
    """
    _, pairs = drawn_check(idata, "pairwise")
    x, across = pd.factorize(pairs.index.get_level_values("first"))
    y, down = pd.factorize(pairs.index.get_level_values("second"))
    residual, flagged = pairs["residual"].to_numpy(), pairs["flagged"].to_numpy()
    numbered, full = max(len(across), len(down)) < NUMBERED_UP_TO, max(FULL_CIRCLE, abs(residual).max())
    cell = min(30, 400 / max(len(across), len(down)))  # points
    figure = Plot((WIDTH, 1.9 + len(down) * cell / 66), layout="constrained")
    ax = figure.subplots()
    for kept, fill, words in ((residual >= 0, BLUE, "More alike"), (residual < 0, "white", "Less alike")):
        area = 0.7 * cell**2 * abs(residual[kept]) / full
        ax.scatter(x[kept], y[kept], area, facecolor=fill, edgecolor=INK, lw=0.5, rasterized=not numbered)
        ax.plot([], [], "o", color=INK, mfc=fill, mew=0.5, ms=8, label=f"{words} than the model expects")
    if flagged.any():
        ax.scatter(x[flagged], y[flagged], cell**2 * 0.9, marker="s", facecolor="none", edgecolor=RED, lw=1.3)
        ax.plot([], [], "s", color=RED, mfc="none", ms=9, label="Beyond chance")
    for place, value in zip(np.column_stack([x, y]), residual if numbered else (), strict=False):
        ax.annotate(f"{value:+.3f}", place, (0.55 * cell, 0), textcoords="offset points", va="center", fontsize=8)
    size = min(9, 0.85 * cell)
    ax.set_xticks(
        range(len(across)), [short(name, 18) for name in across], rotation=0 if len(across) < 6 else 90, size=size
    )
    ax.set_yticks(range(len(down)), [short(name, 24) for name in down], size=size)
    ax.set(xlim=(-0.6, len(across) - 0.1), ylim=(len(down) - 0.4, -0.6))
    ax.set_title(f"Residual correlations, by area: a circle that fills its row is {full:.2f}")
    return finish(figure, pairs)
