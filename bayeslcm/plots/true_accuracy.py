"""`plot_true_accuracy`."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayeslcm.plots.canvas import BLUE, INK, PALE, finish, rows, styled
from bayeslcm.plots.selection import Names, by_error, row_labels, table_of
from bayeslcm.summary.draws import By
from bayeslcm.theory.accuracy import true_accuracy
from bayeslcm.theory.basis import Draws
from bayeslcm.theory.link import Link

PANELS = {"sensitivity": "Share of positive cases found", "specificity": "Share of negative cases cleared"}


@styled
def plot_true_accuracy(
    idata: Draws | pd.DataFrame,
    link: Link | None = None,
    *,
    by: By = None,
    classifiers: Names = None,
    ci_prob: float = 0.95,
    random_seed: int | None = None,
) -> Figure:
    """Plot each classifier's true sensitivity and specificity beside the latent ones, with the assumption.

    Parameters
    ----------
    idata : xarray.DataTree or DataFrame
        A fit, or the table from `true_accuracy`.
    link, by, ci_prob, random_seed
        As in `true_accuracy`.
    classifiers : list of str, optional
        Those to show, in order.

    Returns
    -------
    matplotlib.figure.Figure
    """
    table = table_of(idata, true_accuracy, "latent_upper", link, by=by, ci_prob=ci_prob, random_seed=random_seed)
    parts = by_error(table, "quantity", classifiers, list(PANELS))
    figure, axes = rows(row_labels(parts["sensitivity"].index), [name.capitalize() for name in PANELS], sharex=True)
    for ax, (name, part) in zip(axes, parts.items(), strict=True):
        y, lower = np.arange(len(part)), part["true_lower"]
        label = f"True value ({part['interval'].iloc[0]})"
        ax.barh(y, part["true_upper"] - lower, 0.5, lower, color=PALE, label=label)
        if part["true"].notna().any():
            ax.plot(part["true"], y, "s", color=BLUE, mfc="white", label="True (median)", zorder=5, clip_on=False)
        if part["latent"].notna().any():
            ax.plot(part["latent"], y, "o", color=INK, label="Latent (median)", zorder=4, clip_on=False)
        ax.set_xlabel(PANELS[name])
        ax.use_sticky_edges = False
    axes[0].set_xlim(right=1)
    finish(figure, table)
    if "title" in table.attrs:
        title = textwrap.fill(table.attrs["title"], 115)
        figure.legends[0].set_title(title)
        figure.set_figheight(figure.get_figheight() + 0.15 * len(title.splitlines()))
    return figure
