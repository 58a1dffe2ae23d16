"""Invalidity in every draw."""

import json
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.model.description import LINK
from bayeslcm.model.tree import DRAWS, is_fit, seed_of
from bayeslcm.results import Check
from bayeslcm.summary.draws import LEVEL, By, own_prevalence, posterior_of, rate_draws
from bayeslcm.theory.gold import verification_of
from bayeslcm.theory.link import Link, by_error, implied

ROUNDING = 1e-12


def invalidity_draws(
    idata: Any, link: Link | None = None, *, by: By = None, random_seed: int | None = None
) -> xr.Dataset:
    """Invalidity, the latent rate minus the true rate, for every draw and classifier.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
        A fit, or draws of `alpha`, `beta`, `prevalence` and optionally `A` and `B` from elsewhere.
    link : Link, optional
        Without one, a fit's gold-standard cases are used if it has any.
    by : str or list of str, optional
    random_seed : int, optional
        For draws of the link or the true rates. By default the fit's own.

    Returns
    -------
    xarray.Dataset
        `A`, `B`, `youden`, `condition9` (1, 0, or NaN if unknown), and along `error`: `latent_rate`, `proposition2`
        (the published upper bound; NaN where condition (9) fails) and `lower`, `upper` (the sharp range). With a link
        or gold cases also `invalidity`, `true_rate` and `true_prevalence`; with a link, its four conditionals.
    """
    rates = rate_draws(idata, by)
    alpha, beta, prevalence = rates["alpha"], rates["beta"], own_prevalence(rates)
    youden = 1 - alpha - beta
    if ("A" in rates) != ("B" in rates):
        raise LCMError("The draws hold only one of A and B. Give both, or neither.")
    a, b = (rates.get(name, xr.zeros_like(youden)) for name in "AB")
    least = rates.get("least_youden", None if "A" in rates else youden)
    # Without the rates at each covariate value, (9) is known only where its consequence J >= max(A, B) fails.
    holds = xr.where(youden < np.maximum(a, b) - ROUNDING, 0.0, np.nan) if least is None else 1.0 * (least >= -ROUNDING)
    farthest = -by_error(prevalence * youden, (1 - prevalence) * youden)
    found = xr.Dataset(
        {
            "A": a, "B": b, "youden": youden, "condition9": holds, "latent_prevalence": prevalence,
            "latent_rate": by_error(alpha, beta),
            "proposition2": (0.0 - by_error(a, b)).clip(min=0).where(holds != 0),
            "lower": np.minimum(farthest, 0), "upper": np.maximum(farthest, 0),
        },
        attrs=rates.attrs | {"source": "bounds"},
    )  # fmt: skip
    rng = np.random.default_rng([seed_of(idata) if random_seed is None else random_seed, 1])
    if (linked := _link_draws(idata, link, rng)) is not None:
        reverse = implied(prevalence, *(linked[name] for name in LINK))
        gap = by_error(reverse["latent_positive_given_false"], reverse["latent_negative_given_true"]) * youden
        found = found.assign(linked | reverse | {"true_rate": found["latent_rate"] + gap})
        found.attrs["source"] = "link"
    elif (verification := verification_of(idata, by)) is not None:
        shape, dims = verification.fitted.values.shape[:2], (*DRAWS, LEVEL, "classifier", "error")
        for name, part in zip(("true_rate", "true_prevalence"), verification.draws(rng), strict=True):
            variable = xr.Variable(dims[: part.ndim + 1], part.reshape(*shape, *part.shape[1:]))
            found[name] = variable if by else variable.isel({LEVEL: 0})
        found.attrs |= {"source": "gold", "notes": [*verification.notes(), verification.condition_5().message]}
    if "true_rate" in found:
        found["invalidity"] = found["latent_rate"] - found["true_rate"]
    return found.transpose(*DRAWS, ..., "classifier", "error")


def _link_draws(idata: Any, link: Link | None, rng: np.random.Generator) -> dict[str, xr.DataArray] | None:
    """One link for each draw: the stated one, or the one in the model."""
    posterior = posterior_of(idata)
    if link is None and is_fit(idata) and json.loads(idata.attrs["model"]).get("gold") == "latent":
        link = Link(true_given_latent_negative=0, false_given_latent_positive=0)
    if link is None:
        return {name: posterior[name] for name in LINK} if set(LINK) <= posterior.keys() else None
    if not isinstance(link, Link):
        raise LCMError(f"link must be a Link({LINK[0]}=..., {LINK[1]}=...), not {link!r}.")
    shape = [posterior.sizes[dim] for dim in DRAWS]
    drawn = link.draw(shape[0] * shape[1], rng).reshape(2, *shape)
    return {name: xr.DataArray(part, dims=DRAWS) for name, part in zip(LINK, drawn, strict=True)}


def check_condition_5(idata: xr.DataTree) -> Check:
    """Test against the gold-standard cases that the results are independent of the truth given the latent class."""
    if (verification := verification_of(idata)) is None:
        raise LCMError(
            "Testing condition (5) needs verified cases of both classes, and no panel. See read_ratings(gold=...)."
        )
    return verification.condition_5()
