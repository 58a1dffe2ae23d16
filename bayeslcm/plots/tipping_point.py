"""`plot_tipping_point`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayeslcm.errors import LCMError
from bayeslcm.model.tree import Draws
from bayeslcm.plots.canvas import RED, finish, styled
from bayeslcm.plots.curves import curves
from bayeslcm.plots.selection import Names, table_of
from bayeslcm.theory.link import Link
from bayeslcm.theory.tipping import tipping_point


@styled
def plot_tipping_point(
    idata: Draws | pd.DataFrame, link: Link | None = None, *,
    gamma: Sequence[float] = (1, 1.25, 1.5, 2, 2.5, 3, 4, 5, 6.5, 8, 10),
    relax: str = "results", classifiers: Names = None, accuracy: bool = False, ci_prob: float = 0.95,
    random_seed: int | None = None,
) -> Figure:  # fmt: skip
    """Plot the range of each true error rate against Γ, the odds factor by which an assumption fails.

    Parameters
    ----------
    idata : xarray.DataTree or DataFrame
        A fit, or the table from `tipping_point`.
    link, gamma, relax, ci_prob, random_seed
        As in `tipping_point`.
    classifiers : list of str, optional
        Those to show, in order.
    accuracy : bool
        Show sensitivity and specificity instead of the error rates.

    Returns
    -------
    matplotlib.figure.Figure
    """
    options = {"gamma": gamma, "relax": relax, "ci_prob": ci_prob, "random_seed": random_seed}
    table = table_of(idata, tipping_point, "tipping_point", link, **options)
    gammas = [value for value in sorted(table.index.unique("gamma")) if np.isfinite(value)]
    if len(gammas) < 2:
        raise LCMError("A curve needs at least two finite values of gamma, such as [1, 2, 5].")
    tables = {value: table.xs(value, level="gamma") for value in gammas}
    axis = "Odds factor Γ (1: the assumption holds)"
    figure, panels = curves(tables, classifiers, axis, "Range of the true rate", accuracy)
    for key, ax in panels.items():
        if gammas[0] <= (point := tables[gammas[0]].loc[key, "tipping_point"]) <= gammas[-1]:
            ax.axvline(point, color=RED, ls=":", label="Tipping point (median)")
    return finish(figure, table)
