"""`plot_panel`."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeslcm.errors import LCMError
from bayeslcm.plots.canvas import BLUE, INK, RED, finish, grid, short, styled
from bayeslcm.plots.selection import chosen
from bayeslcm.results import interval_label
from bayeslcm.summary.draws import describe, posterior_of


@styled
def plot_panel(idata: xr.DataTree, *, population: object = None, ci_prob: float = 0.95) -> Figure:
    """Plot a panel's latent prevalence at each wave, and the flows between its classes.

    Parameters
    ----------
    idata : xarray.DataTree
        A fit of a `Markov` model.
    population : str, optional
        One population; by default the whole sample.
    ci_prob : float

    Returns
    -------
    matplotlib.figure.Figure
    """
    posterior = posterior_of(idata)
    if "flow" not in posterior:
        raise LCMError("This fit has no waves. Pass the fit of a Markov model, or use plot_error_rates.")
    prevalence, flow = posterior["prevalence"], posterior["flow"]
    if population is not None:
        known = [*map(str, posterior["population"].to_numpy())] if "population" in posterior.dims else []
        one = posterior.sel(population=chosen([str(population)], known, "a population")[0])
        prevalence, flow = one["population_prevalence"], one["population_flow"]
    figure, (left, right) = grid(["Latent prevalence", "Flows since the wave before"], 2, 2.4)
    _series(left, prevalence, ci_prob, 0, fmt="o-", color=INK, label="In the positive class")
    entering, leaving = (
        flow.sel(from_class=a, to_class=b) for a, b in (("negative", "positive"), ("positive", "negative"))
    )
    _series(right, entering, ci_prob, -0.05, fmt="^-", color=BLUE, label="Entering it")
    _series(right, leaving, ci_prob, 0.05, fmt="v--", color=RED, mfc="white", label="Leaving it")
    for ax in (left, right):
        ax.set(xlabel=f"Wave (medians, {interval_label(ci_prob)} intervals)", ylabel="Share of all cases")
        ax.set_ylim(0, 1.1 * ax.get_ylim()[1])
    return finish(figure, idata)


def _series(ax: Axes, draws: xr.DataArray, ci_prob: float, nudge: float, **style: object) -> None:
    median, lower, upper = describe(draws, ci_prob).values()
    waves = [short(wave, 16) for wave in median[median.dims[0]].to_numpy()]
    ax.errorbar(np.arange(len(waves)) + nudge, median, [median - lower, upper - median], lw=1.2, **style)  # type: ignore[arg-type]
    ax.set_xticks(range(len(waves)), waves, rotation=90 * (len("".join(waves)) > 36))
