"""`plot_link`."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.description import LINK
from bayeslcm.plots.canvas import finish, styled
from bayeslcm.plots.curves import curves
from bayeslcm.plots.selection import Names
from bayeslcm.theory.basis import Basis, Draws
from bayeslcm.theory.latent import side
from bayeslcm.theory.link import SHARES, Link
from bayeslcm.theory.tables import invalidity

AXES = {
    "both": "Share of each latent class that is misplaced",
    SHARES["beta"]: "Share of true positives that the latent class misses",
    SHARES["alpha"]: "Share of true negatives that the latent class includes",
    LINK[0]: "Truly positive share of the negative class",
    LINK[1]: "Truly negative share of the positive class",
}


@styled
def plot_link(
    idata: Draws,
    link: Link | None = None,
    *,
    vary: str = "both",
    up_to: float = 0.4,
    classifiers: Names = None,
    accuracy: bool = False,
    ci_prob: float = 0.95,
) -> Figure:
    """Plot each true error rate as the link between the latent and the true class weakens.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
    link : Link, optional
        Gives the rest of the link, where only one of its probabilities varies.
    vary : str
        What runs from zero along the axis: one of a Link's four probabilities, such as "latent_negative_given_true".
        With "both", an equal share of each latent class is misplaced.
    up_to : float
        The end of the axis, unless the data allow less.
    classifiers : list of str, optional
        Those to show, in order.
    accuracy : bool
        Show sensitivity and specificity instead of the error rates.
    ci_prob : float

    Returns
    -------
    matplotlib.figure.Figure
    """
    if vary not in AXES or (vary == "both" and link is not None) or (vary in LINK and not isinstance(link, Link)):
        raise LCMError(
            f"Either give no link and vary both probabilities, or set vary= to one of {listing([*AXES][1:])}. The last "
            "two need a Link for the other."
        )
    if not (isinstance(up_to, float) and 0 < up_to < 1):
        raise LCMError(f"up_to must lie strictly between 0 and 1, not {up_to!r}.")
    for error in (error for error, name in SHARES.items() if name == vary):
        allowed = Basis.of(idata, Link(direct=getattr(link, "direct", None))).linked.high
        up_to = min(up_to, float(side(allowed, error).median(("chain", "draw")).min()))

    tables = {}
    for x in np.linspace(0, up_to, 13).tolist():
        changes = dict.fromkeys(LINK if vary == "both" else [vary], x)
        tables[x] = invalidity(idata, replace(link or Link(), **changes), ci_prob=ci_prob)  # type: ignore[arg-type]
    figure, _ = curves(tables, classifiers, AXES[vary], "True rate", accuracy)
    return finish(figure, tables[0])
