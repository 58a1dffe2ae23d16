"""`plot_link`."""

from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.description import LINK
from bayeslcm.plots.canvas import finish, styled
from bayeslcm.plots.curves import curves
from bayeslcm.plots.selection import Names
from bayeslcm.theory.link import Link
from bayeslcm.theory.tables import invalidity

AXES = {
    "both": "Share of each latent class that is misplaced",
    LINK[0]: "Truly positive share of the negative class",
    LINK[1]: "Truly negative share of the positive class",
}


@styled
def plot_link(
    idata: Any, link: Link | None = None, *, vary: str = "both", up_to: float = 0.4, classifiers: Names = None,
    ci_prob: float = 0.95,
) -> Figure:  # fmt: skip
    """Plot each true error rate as the link between the latent and the true class weakens.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
    link : Link, optional
        Needed where only one of its probabilities varies: it gives the other.
    vary : {"both", "true_given_latent_negative", "false_given_latent_positive"}
        What runs from zero along the axis. With "both", the two are equal.
    up_to : float
        The end of the axis.
    classifiers : list of str, optional
        Those to show, in order.
    ci_prob : float

    Returns
    -------
    matplotlib.figure.Figure
    """
    if vary not in AXES or not (link is None if vary == "both" else isinstance(link, Link)):
        raise LCMError(
            f"Either give no link and vary both probabilities, or give a Link and set vary= to one of {listing(LINK)}."
        )
    if not (isinstance(up_to, float) and 0 < up_to < 1):
        raise LCMError(f"up_to must lie strictly between 0 and 1, not {up_to!r}.")
    tables = {}
    for x in np.linspace(0, up_to, 13).tolist():
        at_x = Link(**dict.fromkeys(LINK, x)) if link is None else replace(link, **{vary: x})
        tables[x] = invalidity(idata, at_x, ci_prob=ci_prob)
    figure, _ = curves(tables, classifiers, AXES[vary], "True rate")
    return finish(figure, tables[0])
