"""`plot_simulation`."""

from collections.abc import Mapping
from itertools import cycle, product
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayeslcm.errors import LCMError, listing
from bayeslcm.plots.canvas import BLUE, INK, RED, axis_labels, finish, grid, styled
from bayeslcm.plots.selection import chosen

WORDS = {
    "error": "Estimate minus the truth",
    "bias": "Mean error",
    "rmse": "Root mean squared error",
    "coverage": "Coverage of the intervals",
    "width": "Mean width of the intervals",
}
MOST_PANELS = 60


@styled
def plot_simulation(
    study: xr.Dataset, quantity: str | None = None, statistic: str = "error", *, x: str = "n", by: str | None = None,
    at: Mapping[str, Any] | None = None,
) -> Figure:  # fmt: skip
    """Plot a simulation study, with a panel for each grid point that `x`, `by` and `at` leave open.

    Parameters
    ----------
    study : xarray.Dataset
        From `simulation_study`.
    quantity : str, optional
        Such as "sensitivity[pcr]". Not needed for a statistic of the whole fit.
    statistic : str
        "error" (the estimate minus the truth), or another variable of each replicate such as "l2", gives histograms.
        A summary such as "bias", "variance", "rmse" or "coverage" is drawn against `x`, with two Monte Carlo
        standard errors on either side.
    x, by : str
        For a summary: the grid's axis that runs along the bottom, and one that gets a line for each value.
    at : dict, optional
        The value, or the values, to keep of some axes, such as ``{"n": 1000}``.

    Returns
    -------
    matplotlib.figure.Figure
    """
    if not isinstance(study, xr.Dataset) or "replicate" not in study.dims:
        raise LCMError("Pass the result of simulation_study.")
    study = _narrowed(study.assign(error=study["estimate"] - study["truth"]), at)
    chosen([statistic], [str(name) for name in study if not str(name).endswith("_mcse")], "a statistic")
    words = measure = WORDS.get(statistic, statistic.replace("_", " ").capitalize())
    if "quantity" in study[statistic].dims:
        study = study.sel(quantity=chosen([str(quantity)], list(study["quantity"].to_numpy()), "a quantity")[0])
        words += f", for {quantity}"
    values = study[statistic]
    axes_of_grid = [str(dim) for dim in values.dims if dim != "replicate"]
    histograms = "replicate" in values.dims
    used = [] if histograms else chosen([x] if by is None else [x, by], axes_of_grid, "x and by")
    if by is not None and len(used) < 2:
        raise LCMError("by splits a summary such as 'bias' into lines, and must differ from x. Leave it out.")
    dims = [dim for dim in axes_of_grid if dim not in used]
    points = [dict(zip(dims, point, strict=True)) for point in product(*(study[dim].to_numpy() for dim in dims))]
    if len(points) > MOST_PANELS:
        raise LCMError(f"That makes {len(points)} panels. Fix some of {listing(dims)} with at, as in at={{'n': 1000}}.")
    titles = [
        ", ".join(f"{dim} = {_value(value)}" for dim, value in point.items() if study.sizes[dim] > 1)
        for point in points
    ]
    varying = [study.sizes[dim] for dim in dims if study.sizes[dim] > 1]
    columns = min(varying[-1], 6) if len(varying) > 1 else 3
    figure, axes = grid(titles, columns, 1.1 if columns > 3 else 2, sharex=True, sharey=True)
    for ax, point in zip(axes, points, strict=True):
        if histograms:
            _histogram(ax, values.sel(point), values, statistic == "error")
        else:
            _lines(ax, study.sel(point), statistic, x, by)
    if histograms:
        axis_labels(figure, measure, "Replicates")
    else:
        axis_labels(figure, "Sample size n" if x == "n" else x, measure)
    fixed = "".join(f", {dim} = {_value(study[dim].item())}" for dim in dims if study.sizes[dim] == 1)
    failed = f"; {lost:,} failed fits left out" if (lost := int(study["failed"].sum())) else ""
    figure.suptitle(f"{words}{fixed}\n{study.sizes['replicate']:,} simulated replicates at each point{failed}", size=10)
    return finish(figure, study, 6)


def _value(number: float) -> str:
    return f"{number:,.10g}"


def _narrowed(study: xr.Dataset, at: Mapping[str, Any] | None) -> xr.Dataset:
    try:
        return study.sel({dim: np.atleast_1d(kept) for dim, kept in dict(at or {}).items()})
    except (KeyError, ValueError, TypeError) as error:
        known = {dim: study[dim].to_numpy().tolist() for dim in study["failed"].dims if dim != "replicate"}
        raise LCMError(f"at takes values from the grid, which is {known}; not {at!r}.") from error


def _histogram(ax: Axes, values: xr.DataArray, everything: xr.DataArray, mark_zero: bool) -> None:
    """On bins that all panels share."""
    own, every = (part.to_numpy()[np.isfinite(part.to_numpy())].astype(float) for part in (values, everything))
    ax.stairs(*np.histogram(own, np.histogram_bin_edges(every, 30)), fill=True, color=BLUE)
    if mark_zero:
        ax.axvline(0, color=INK, ls=":", lw=1)


def _lines(ax: Axes, study: xr.Dataset, statistic: str, x: str, by: str | None) -> None:
    study = study[[name for name in (statistic, f"{statistic}_mcse") if name in study]].sortby(x)
    lines = {"": study} if by is None else {f"{by} = {_value(at)}": study.sel({by: at}) for at in study[by].to_numpy()}
    styles = zip(cycle(["o-", "s--", "^-.", "D:", "v-", "P--", "X:"]), cycle([INK, BLUE, RED, "#777777"]))
    for (label, line), (shape, colour) in zip(lines.items(), styles, strict=False):
        reach = 2 * line[f"{statistic}_mcse"] if f"{statistic}_mcse" in line else None
        ax.errorbar(line[x], line[statistic], reach, fmt=shape, color=colour, ms=3.5, lw=1, elinewidth=0.6, label=label)
    if statistic.endswith("bias"):
        ax.axhline(0, color="#bbbbbb", lw=0.8, zorder=0)
    ticks = study[x].to_numpy()
    if x == "n":
        ax.set_xscale("log")
        ax.minorticks_off()
    ax.set_xticks(ticks, [*map(_value, ticks)], rotation=90 * (x == "n"))
