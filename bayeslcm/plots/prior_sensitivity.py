"""`plot_prior_sensitivity`."""

import numpy as np
from matplotlib.figure import Figure

from bayeslcm.errors import LCMError
from bayeslcm.plots.canvas import RED, finish, grid, intervals, short, styled
from bayeslcm.plots.selection import Names, chosen, in_words
from bayeslcm.studies.refits import Sensitivity

MOST_PANELS = 9


@styled
def plot_prior_sensitivity(sensitivity: Sensitivity, *, quantities: Names = None) -> Figure:
    """Plot each quantity's estimate in every scenario, marking those that moved it.

    Parameters
    ----------
    sensitivity : Sensitivity
        From `prior_sensitivity`, `dependence_sensitivity` or `leave_out`.
    quantities : list of str, optional
        Rows of its table. By default all, or of more than nine, the nine that shifted most.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(sensitivity, Sensitivity):
        raise LCMError("Pass the result of prior_sensitivity, dependence_sensitivity or leave_out.")
    found = sensitivity.dataset
    names = chosen(quantities, list(sensitivity.table.index), "quantities")
    if quantities is None:
        largest = abs(found["shift"]).max("scenario").to_pandas().nlargest(MOST_PANELS).index
        names = [name for name in names if name in largest]
    scenarios = [short(name) for name in found["scenario"].to_numpy()]
    if "fits" in found:
        scenarios = [
            name + " (misfits)" * (fits == "no") for name, fits in zip(scenarios, found["fits"].values, strict=True)
        ]
    figure, axes = grid(
        [in_words(sensitivity.names[name]) for name in names], 3, 0.6 + 0.17 * len(scenarios), sharey=True
    )
    for ax, name in zip(axes, names, strict=True):
        part = found.sel(quantity=name).to_dataframe()
        intervals(ax, part, found.attrs["interval"])
        ax.axvline(part["median"].iloc[0], color="grey", ls=":", label="Baseline median")
        if len(moved := np.flatnonzero(part["moved"])):
            ax.plot(part["median"].iloc[moved], moved, "D", color=RED, mfc="white", ms=6, label="Moved", zorder=4)
        ax.set_yticks(range(len(scenarios)), scenarios)
    axes[0].set_ylim(len(scenarios) - 0.4, -0.6)
    return finish(figure, sensitivity.table, 4)
