"""`plot_error_rates`."""

from typing import Any

from matplotlib.figure import Figure

from bayeslcm.plots.canvas import finish, intervals, rows, styled
from bayeslcm.plots.selection import ERRORS, Names, by_error, row_labels, table_of
from bayeslcm.summary.draws import By
from bayeslcm.summary.rates import error_rates


@styled
def plot_error_rates(
    idata: Any, *, by: By = None, at: Any = None, classifiers: Names = None, ci_prob: float = 0.95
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

    Returns
    -------
    matplotlib.figure.Figure
    """
    table = table_of(idata, error_rates, "sd", by=by, at=at, ci_prob=ci_prob)
    parts = by_error(table, "quantity", classifiers)
    figure, axes = rows(row_labels(parts["alpha"].index), list(ERRORS.values()), sharex=True)
    for ax, part, complement in zip(axes, parts.values(), ("specificity", "sensitivity"), strict=True):
        intervals(ax, part, part["interval"].iloc[0])
        ax.set_xlabel(f"1 − {complement}, against the latent class")
    axes[0].set_xlim(left=0)
    return finish(figure, table)
