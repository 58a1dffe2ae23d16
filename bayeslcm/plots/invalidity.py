"""`plot_invalidity`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.tree import Draws
from bayeslcm.plots.canvas import BLUE, INK, PALE, RED, finish, rows, styled
from bayeslcm.plots.selection import ERRORS, Names, by_error, row_labels, table_of
from bayeslcm.summary.draws import By
from bayeslcm.theory.link import Link
from bayeslcm.theory.tables import invalidity


@styled
def plot_invalidity(
    idata: Draws | pd.DataFrame, link: Link | None = None, *, gold: Mapping[str, Any] | pd.DataFrame | None = None,
    by: By = None, classifiers: Names = None, ci_prob: float = 0.95, random_seed: int | None = None,
) -> Figure:  # fmt: skip
    """Plot each latent error rate beside the range of the true rate and the published bound.

    Where a link or gold cases settle it, the range is a credible interval and has a median. The published bound is
    drawn at the latent median minus the table's `proposition2`.

    Parameters
    ----------
    idata : xarray.DataTree or DataFrame
        A fit, or the table from `invalidity`.
    link, by, ci_prob, random_seed
        As in `invalidity`.
    gold : dict or DataFrame, optional
        Rates against a gold standard from elsewhere, such as ``{"alpha": {"pcr": 0.02}, "beta": {"pcr": 0.3}}``.
    classifiers : list of str, optional
        Those to show, in order.

    Returns
    -------
    matplotlib.figure.Figure
    """
    table = table_of(idata, invalidity, "proposition2", link, by=by, ci_prob=ci_prob, random_seed=random_seed)
    parts, interval = by_error(table, "error", classifiers), table["interval"].iloc[0]
    known = _gold_rates(gold, table.index.unique("classifier"))
    kind = "True rate" if "true_rate" in table and table["true_rate"].notna().all() else "Range of the true rate"
    figure, axes = rows(row_labels(parts["alpha"].index), list(ERRORS.values()), sharex=True)
    for ax, (error, part) in zip(axes, parts.items(), strict=True):
        y, latent, lower = np.arange(len(part)), part["latent_rate"], part["true_rate_lower"]
        ax.plot(latent, y, "o", color=INK, label="Latent rate (median)", zorder=4, clip_on=False)
        ax.barh(y, part["true_rate_upper"] - lower, 0.5, lower, color=PALE, label=f"{kind} ({interval})")
        if (bound := (latent - part["proposition2"]).clip(0)).notna().any():
            ax.plot(bound, y, "|", color=INK, ms=13, label="Published bound (Proposition 2)", clip_on=False)
        if "true_rate" in part:
            ax.plot(part["true_rate"], y, "s", color=BLUE, mfc="white", label="True rate (median)")
        if error in known:
            rates = known[error].reindex(part.index.get_level_values("classifier"))
            ax.plot(rates, y, "D", color=RED, mfc="white", mew=1.5, label="Gold standard", zorder=3)
        ax.set_xlabel(f"Share of {'negative' if error == 'alpha' else 'positive'} cases misclassified")
        ax.use_sticky_edges = False
    axes[0].set_xlim(left=0)
    return finish(figure, table, 2 if len(known) or "true_rate" in table else 3)


def _gold_rates(gold: Any, names: pd.Index) -> pd.DataFrame:
    remedy = f'gold takes rates from 0 to 1, as {{"alpha": {{name: rate}}, "beta": ...}}, for {listing(names)}.'
    try:
        rates = pd.DataFrame({} if gold is None else gold).astype(float)
    except (TypeError, ValueError) as error:
        raise LCMError(remedy) from error
    if not {*rates} <= {*ERRORS} or not rates.index.isin(names).all() or ((rates < 0) | (rates > 1)).any(axis=None):
        raise LCMError(remedy)
    return rates
