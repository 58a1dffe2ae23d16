"""What can be said without a link: `ranking` and `break_even`."""

from numbers import Real

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.layout import label
from bayeslcm.model.tree import DRAWS
from bayeslcm.results import Table
from bayeslcm.summary.draws import as_frame, describe, publish, quantile, rate_draws
from bayeslcm.theory.basis import THROUGH_CLASS, Basis, Draws, has_latent_class
from bayeslcm.theory.latent import ROUNDING, Latent
from bayeslcm.theory.link import ACCURACY, MISPLACES, in_words

MOST_SENTENCES = 20  # in the notes
NEARER = "A classifier that is nearer the truth than the latent class is understated."


def _latent(idata: Draws) -> Latent:
    if not has_latent_class(idata):
        raise LCMError("These classifiers are too few to define a latent class. Use true_accuracy and contrast.")
    return Latent.of(rate_draws(idata))


def ranking(idata: Draws, *, reference: str | None = None, ci_prob: float = 0.95) -> Table:
    """The classifiers in order of Youden's index, sensitivity + specificity - 1.

    A link shrinks every index by the same factor, so their order and their ratios hold against the truth too.
    Verified cases, if the fit has them, give the true indices themselves.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
    reference : str, optional
        The classifier that ratios are taken to. By default the best.
    ci_prob : float

    Returns
    -------
    DataFrame
        Best first: `rank` with its limits, `p_best`, the `ratio` to the reference's index with its limits, and the
        median `latent_youden`, which is not true whatever the link.
    """
    basis = Basis.of(idata)
    latent = basis.latent if basis.verification else _latent(idata)
    if latent.is_panel:
        raise LCMError("A panel's waves each have their own link, so their classifiers have no common ranking.")
    youden = 1 - next(basis.truths())["true_rate"].sum("error") if basis.verification else latent.youden
    youden = youden.transpose(*DRAWS, ..., "classifier")
    median = quantile(youden, 0.5)
    order = np.argsort(-median.to_numpy(), kind="stable")
    chosen = latent.names[order[0]] if reference is None else label(reference)
    if chosen not in latent.names:
        raise LCMError(f"Choose the reference from {listing(latent.names)}, not {reference!r}.")

    ranks = youden.copy(data=1 + np.argsort(np.argsort(-youden.to_numpy())))
    columns = describe(ranks, ci_prob, "rank", exact=True)
    columns["rank"] = median.copy(data=1 + np.argsort(order))
    columns["p_best"] = (ranks == 1).mean(DRAWS)
    columns |= describe(youden / youden.isel(classifier=latent.names.index(chosen), drop=True), ci_prob, "ratio")
    columns["latent_youden"] = quantile(latent.youden, 0.5).where(has_latent_class(idata))
    ratios = f"Ratios are of Youden's index to that of {chosen!r}. They and the order"
    notes = [
        f"{ratios} hold against the truth whatever the link, assuming that {THROUGH_CLASS}, and that the two classes "
        "are positively associated.",
        NEARER,
    ]
    if basis.verification:
        notes = [f"{ratios} are against the truth, {basis.assumption}."]
    return publish(as_frame(columns, ["classifier"], xr.Dataset()).iloc[order], idata, ci_prob, notes)


def break_even(
    idata: Draws, sensitivity: float | None = None, specificity: float | None = None, *, ci_prob: float = 0.95
) -> Table:
    """How wrong the latent class may be before each classifier's true accuracy falls below a target.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
    sensitivity, specificity : float, optional
        The targets. Give either or both.
    ci_prob : float

    Returns
    -------
    DataFrame
        By classifier and quantity: the `target`, the `latent` median, the probability `p_latent_above` that it meets
        the target, and `break_even` with its limits. That is the share of true positives that the latent class may
        miss (for sensitivity), or of true negatives that it may include (for specificity): 0 where the latent rate
        already falls short, and 1 where no link takes it below. `statement` says the same in words.
    """
    targets = {error: given for error, given in (("beta", sensitivity), ("alpha", specificity)) if given is not None}
    if not targets or not all(isinstance(given, Real) and 0 < given < 1 for given in targets.values()):
        raise LCMError("Give a target sensitivity, specificity or both, strictly between 0 and 1, such as 0.8.")
    if Basis.of(idata).verification:
        raise LCMError("The verified cases measure the true rates, so there is no link to guess. Use true_accuracy.")
    latent = _latent(idata)
    target = xr.DataArray(list(targets.values()), {"error": list(targets)})

    accuracy = 1 - latent.rate.sel(error=list(targets))
    share = (accuracy - target) / latent.youden.clip(ROUNDING)
    share = share.where((share < latent.limit) & ~latent.faultless, 1.0).clip(0)
    columns = {
        "target": target,
        "latent": quantile(accuracy, 0.5),
        "p_latent_above": (accuracy >= target).mean(DRAWS),
        **describe(share, ci_prob, "break_even", exact=True),
    }
    frame = as_frame(columns, ["classifier", "error"], xr.Dataset())
    frame["statement"] = [_sentence(str(name), error, row) for (name, error), row in frame.iterrows()]  # type: ignore[has-type,misc]
    frame = frame.rename(index=ACCURACY, level="error").rename_axis(index={"error": "quantity"})
    sentences = list(frame["statement"]) if len(frame) <= MOST_SENTENCES else []
    return publish(frame, idata, ci_prob, [*sentences, f"Assumes that {THROUGH_CLASS}.", NEARER])


def _sentence(name: str, error: str, row: pd.Series) -> str:
    subject, target = f"The true {ACCURACY[error]} of {name!r}", in_words(float(row["target"]))
    if row["break_even_lower"] == 1:
        return f"{subject} stays above {target} whatever the link."
    if row["break_even"] == 0:
        return f"{subject} is probably below {target} even if the latent class is the truth."
    if row["break_even"] == 1:
        return f"{subject} probably stays above {target} whatever the link."
    share, low, high = (_percent(row[f"break_even{end}"]) for end in ("", "_lower", "_upper"))
    wrong = MISPLACES[error].format(f"more than {share} ({low} to {high})")
    if row["break_even_lower"] == 0:
        return f"{subject} may be below {target} already, and probably is if the latent class {wrong}."
    return f"{subject} stays above {target} unless the latent class {wrong}."


def _percent(share: float) -> str:
    return f"{share:.1%}" if 0 < share < 0.01 else f"{share:.0%}"
