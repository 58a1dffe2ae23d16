"""`plot_prior_posterior`."""

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from bayeslcm.model.orientation import oriented_prior
from bayeslcm.model.quantities import flattened, names_of
from bayeslcm.model.quantities import quantities as reported
from bayeslcm.model.tree import DRAWS, Fitted
from bayeslcm.parts.responses import RATES
from bayeslcm.plots.canvas import BLUE, INK, axis_labels, finish, grid, styled
from bayeslcm.plots.selection import Names, chosen, in_words

PRIOR_DRAWS = 8000


@styled
def plot_prior_posterior(idata: xr.DataTree, *, quantities: Names = None) -> Figure:
    """Plot the prior and the posterior density of each quantity. Where they coincide, the data said nothing.

    The prior is the one in force: restricted to classifiers that are on average better than chance.

    Parameters
    ----------
    idata : xarray.DataTree
    quantities : list of str, optional
        Such as "sensitivity[pcr]". By default the prevalence, sensitivities and specificities. Fixed ones are left out.

    Returns
    -------
    matplotlib.figure.Figure
    """
    from arviz_stats.base import array_stats

    fitted = Fitted.of(idata)
    posterior = flattened(idata["posterior"].to_dataset(), DRAWS)
    values = oriented_prior(fitted.design, np.random.default_rng(fitted.seed), PRIOR_DRAWS)
    prior = flattened(reported(fitted.design, values[None], DRAWS), DRAWS)
    free = list(posterior["quantity"].to_numpy()[posterior.std(DRAWS) > 1e-10])
    fields = {str(name): name for name in names_of(idata["posterior"].to_dataset(), DRAWS)}
    usual = [name for name in free if fields[name].variable in ("prevalence", *RATES)]
    names = chosen(usual if quantities is None else quantities, free, "quantities")
    figure, axes = grid(
        [in_words(fields[name]) for name in names], 3 if len(names) <= 9 else 5, 1.5 if len(names) <= 9 else 1.1
    )
    for ax, name in zip(axes, names, strict=True):
        for draws, label, style, colour in ((prior, "Prior", "--", INK), (posterior, "Posterior", "-", BLUE)):
            x, density, _ = array_stats.kde(draws.sel(quantity=name).to_numpy().ravel())
            ax.plot(x, density, style, color=colour, lw=1.3, label=label)
        ax.fill_between(x, density, color=BLUE, alpha=0.2, lw=0)
        ax.set(yticks=[], ylim=(0, None))
        ax.spines["left"].set_visible(False)
    axis_labels(figure, "Value", "Density")
    return finish(figure, idata)
