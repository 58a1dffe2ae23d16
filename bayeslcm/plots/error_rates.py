"""`plot_error_rates`."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from bayeslcm.model.tree import Draws
from bayeslcm.plots.canvas import finish, intervals, rows, styled
from bayeslcm.plots.selection import ACCURACIES, ERRORS, Names, by_error, row_labels, table_of
from bayeslcm.summary.draws import By
from bayeslcm.summary.rates import error_rates


@styled
def plot_error_rates(
    idata: Draws | pd.DataFrame,
    *,
    by: By = None,
    at: Any = None,
    classifiers: Names = None,
    accuracy: bool = False,
    ci_prob: float = 0.95,
) -> Figure:
    """Plot each classifier's false positive and false negative rate against the latent class.

    Parameters
    ----------
    idata : xarray.DataTree or DataFrame
        A fit, or the table from `error_rates`.
    by, at, ci_prob
        As in `error_rates`.
    classifiers : list of str, optional
        Those to show, in order.
    accuracy : bool
        Show sensitivity and specificity instead.

    Returns
    -------
    matplotlib.figure.Figure
    """
    table = table_of(idata, error_rates, "sd", by=by, at=at, ci_prob=ci_prob)
    titles = {name.lower(): name for name in ACCURACIES.values()} if accuracy else ERRORS
    parts = by_error(table, "quantity", classifiers, list(titles))
    figure, axes = rows(row_labels(next(iter(parts.values())).index), list(titles.values()), sharex=True)
    for ax, (rate, part) in zip(axes, parts.items(), strict=True):
        intervals(ax, part, part["interval"].iloc[0])
        ax.set_xlabel(f"{titles[rate] if accuracy else '1 − ' + ACCURACIES[rate].lower()}, against the latent class")
    axes[0].set_xlim(*(None, 1) if accuracy else (0, None))
    return finish(figure, table)
