"""`predict`: each case's probability of the latent class, and of the true one."""

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm.data.patterns import MISSING
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError
from bayeslcm.model.description import LINK
from bayeslcm.model.design import Design
from bayeslcm.model.tree import DRAWS, Fitted, thinned
from bayeslcm.results import Table
from bayeslcm.summary.draws import publish
from bayeslcm.summary.prediction import by_input_row, design_for, latent_chances, latent_table
from bayeslcm.theory.basis import Basis, has_latent_class
from bayeslcm.theory.link import Link
from bayeslcm.theory.linked import Linked


def predict(
    idata: xr.DataTree, data: Ratings | pd.DataFrame | None = None, *, link: Link | None = None, ci_prob: float = 0.95
) -> Table:
    """Each case's probability of being positive, in the order and with the labels of the input.

    Parameters
    ----------
    idata : xarray.DataTree
    data : Ratings or DataFrame, optional
        The fitted cases by default. New cases need the model's populations and covariates, but not every classifier.
        A DataFrame is read with the coding of the fitted data.
    link : Link, optional
        One that settles both sides. Without one, the fit's verified cases are used if it has any.
    ci_prob : float

    Returns
    -------
    DataFrame
        `probability` (the posterior mean), `lower` and `upper` are of the latent class. With a link or verified cases,
        `true_probability` comes first; for a verified case it is 0 or 1. A panel has a row for each case and wave.
    """
    fitted = Fitted.of(idata)
    design = design_for(fitted, data)
    frame, notes = latent_table(idata, fitted, design, ci_prob)
    basis = Basis.of(idata, link)
    if basis.source == "bounds":
        return publish(frame, idata, ci_prob, notes)
    if basis.open_sides:
        return publish(frame, idata, ci_prob, [*notes, "A true probability needs a link that leaves no side open."])

    if basis.verification is not None:
        if data is not None and basis.verification.by_class and not basis.verification.cells.unverified.any():
            raise LCMError(
                "Every fitted case was chosen by its class, so the prevalence is unknown, and a new case's probability "
                "depends on it. Refit with the new cases added and their gold column blank, then call predict(idata)."
            )
        true = basis.verification.probability(None if data is None else design)
    else:
        true = _by_link(fitted, design, basis.linked)
    if design.data.gold is not None and not design.variant.panel:
        true = np.where(design.data.gold == MISSING, true, design.data.gold)
    if not has_latent_class(idata):
        frame[:] = np.nan
    frame.insert(0, "true_probability", true)
    meaning = f"true_probability is given {basis.assumption}. The other columns are of the latent class."
    return publish(frame, idata, ci_prob, [*notes, meaning])


def _by_link(fitted: Fitted, design: Design, linked: Linked) -> np.ndarray:
    """The posterior mean of P(V = 1 | results), by input row and then wave."""
    given_class, outcome = _true_given_class(linked), np.full(len(design.rows), MISSING)
    if linked.link.direct is not None:
        direct = np.array([linked.latent.names.index(linked.link.direct)])
        outcome = design.rows.patterns.select(direct).dense(1)[:, 0]
    pieces = []
    for rows, positive in latent_chances(fitted, design):
        if_negative, if_positive = thinned(given_class, positive.shape[-1]).T[:, outcome[rows], None]
        pieces.append((if_negative + positive * (if_positive - if_negative)).mean(-1))
    return by_input_row(design, pieces).ravel()


def _true_given_class(linked: Linked) -> np.ndarray:
    """P(V = 1) by (draw, the direct classifier's result: 0, 1 or missing, U)."""
    misplaced = linked.misplaced(linked.low)
    if "classifier" in misplaced[LINK[0]].dims:
        raise LCMError(f"In a panel, a true probability needs a link stated as {' and '.join(LINK)}.")
    missed, spurious = (misplaced[name].transpose(*DRAWS).to_numpy().ravel() for name in LINK)
    prior = np.column_stack([missed, 1 - spurious])[:, None]
    if_true = if_false = np.ones((len(prior), 3, 1))
    if linked.link.direct is not None:
        rates = linked.truth(linked.low)["true_rate"].isel(classifier=linked.latent.names.index(linked.link.direct))
        alpha, beta = rates.transpose("error", *DRAWS).to_numpy().reshape(2, -1)
        if_true = np.column_stack([beta, 1 - beta, np.ones_like(beta)])[..., None]
        if_false = np.column_stack([1 - alpha, alpha, np.ones_like(alpha)])[..., None]
    return prior * if_true / np.maximum(prior * if_true + (1 - prior) * if_false, 1e-300)
