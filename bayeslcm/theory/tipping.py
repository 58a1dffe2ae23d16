"""What is left of optimism when the results, or the covariates, know more about the truth than the latent class."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.model.description import LINK
from bayeslcm.model.quantities import over_draws
from bayeslcm.model.tree import DRAWS, Fitted
from bayeslcm.results import Table, tails
from bayeslcm.summary.draws import as_frame, describe, publish, quantile
from bayeslcm.theory.draws import invalidity_draws
from bayeslcm.theory.link import Link
from bayeslcm.variants.base import Rates

ATOMS = 128  # covariate rows beyond this are merged with their neighbours in rank
MOST_SORTED = 100_000_000  # draws times rates; beyond, the covariates' distribution is taken from fewer draws
RELAXED = {
    "results": "conditions (5) and (7) fail: within a latent class, a result",
    "covariates": "condition (8) fails: within a latent class, the covariates",
}


def covariance_bound(score: np.ndarray, weight: np.ndarray, v: np.ndarray) -> Callable[[Any], np.ndarray]:
    """The largest Cov(Y, V | class), by 1 / Gamma, if V's odds in each atom are within Gamma of `v`'s.

    Atoms run along the last axis by falling `score`, their P(Y = 1). Rising scores give the smallest covariance.
    """
    score, weight = (np.ascontiguousarray(np.moveaxis(part, -1, 0)) for part in np.broadcast_arrays(score, weight))
    before, mean = weight.cumsum(0) - weight, (weight * score).sum(0)

    def bound(inverse_gamma: Any) -> np.ndarray:
        low = v * inverse_gamma / (v * inverse_gamma + 1 - v + 1e-300)
        spread = v / (v + (1 - v) * inverse_gamma + 1e-300) - low
        share = (v - low) / (spread + 1e-300)
        top = sum(np.minimum(np.maximum(share - b, 0), w) * s for b, w, s in zip(before, weight, score, strict=True))
        return spread * (top - share * mean)

    return bound


def _covariate_atoms(fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
    """Scores and weights by (draw, classifier, class, atom)."""
    design = fitted.design
    if not design.rates_vary:
        return np.zeros((1, 1, 2, 1)), np.ones((1, 1, 2, 1))
    values = fitted.thinned(max(100, MOST_SORTED // (2 * len(design.groups) * len(design.layout.classifiers))))
    begins = np.unique(np.linspace(0, len(design.groups), ATOMS, endpoint=False).astype(int))

    def atoms(_: np.ndarray, rates: Rates, size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        score = np.moveaxis(rates.p, 1, -1)
        order = np.argsort(-score, axis=-1)
        weight = np.take_along_axis(rates.given_class(np, size)[:, None], order, -1)
        merged = np.add.reduceat(weight, begins, -1)
        return np.add.reduceat(weight * np.take_along_axis(score, order, -1), begins, -1) / merged, merged

    scores, weights = zip(*over_draws(design, values, fitted.seed, atoms), strict=True)
    nearest = np.linspace(0, len(values) - 1, len(fitted.flat)).round().astype(int)
    return np.concatenate(scores)[nearest], np.concatenate(weights)[nearest]


def tipping_draws(
    idata: Any, link: Link | None = None, *, gamma: float | Sequence[float] = (1.5, 2, 5), relax: str = "results",
    random_seed: int | None = None,
) -> xr.Dataset:  # fmt: skip
    """For every draw, `tipping_point`, and the true rate's bounds `lower` and `upper` along `gamma`."""
    gammas = np.atleast_1d(gamma)
    if gammas.dtype.kind not in "if" or not (gammas >= 1).all():
        raise LCMError(
            f"gamma is an odds factor of at least 1, where 1 means that the assumption holds; not {gamma!r}."
        )
    if relax not in RELAXED:
        raise LCMError(f"relax must be 'results' or 'covariates', not {relax!r}.")
    draws = invalidity_draws(idata, link, random_seed=random_seed)
    if draws.attrs["source"] != "link":
        raise LCMError("A tipping point needs a Link, or a fit with gold='indicator' that estimates one.")
    like = draws["latent_rate"].transpose(*DRAWS, "classifier", "error")

    def flat(part: xr.DataArray) -> np.ndarray:
        return part.broadcast_like(like).transpose(*like.dims).to_numpy().reshape(-1, *like.shape[2:])

    def pair(part: xr.DataArray) -> np.ndarray:
        """For class 0 and class 1, from a probability of class 1."""
        return flat(part) * [-1, 1] + [1, 0]

    v = np.stack([flat(draws[LINK[0]])[..., 0], 1 - flat(draws[LINK[1]])[..., 0]], axis=-1)
    classes, truths, true_rate = (
        pair(draws["latent_prevalence"]),
        pair(draws["true_prevalence"]),
        flat(draws["true_rate"]),
    )
    p = flat(like) * [1, -1] + [0, 1]
    score, weight = (
        (np.array([1.0, 0.0]), np.stack([p, 1 - p], -1)) if relax == "results" else _covariate_atoms(Fitted.of(idata))
    )

    bounds = {step: covariance_bound(score[..., ::step], weight[..., ::step], v) for step in (1, -1)}

    def extreme(inverse_gamma: Any, step: int) -> np.ndarray:
        parts = classes * bounds[step](inverse_gamma)
        return parts[..., :1] + parts[..., 1:]

    slack, points = (true_rate - flat(like)) * truths, []  # optimism lasts while the covariance is below this
    for allowed in np.split(slack, 2, axis=-1):
        safe, unsafe = np.ones_like(allowed), np.zeros_like(allowed)
        for _ in range(24):
            holds = extreme(middle := (safe + unsafe) / 2, 1) <= allowed
            safe, unsafe = np.where(holds, middle, safe), np.where(holds, unsafe, middle)
        points.append(np.where(extreme(0.0, 1) <= allowed, np.inf, 1 / safe))
    ends = {
        name: [true_rate - extreme(1 / size, step) / np.maximum(truths, 1e-300) for size in gammas]
        for name, step in (("lower", 1), ("upper", -1))
    }
    found = xr.Dataset(
        {name: (("gamma", *like.dims), np.reshape(part, (-1, *like.shape))) for name, part in ends.items()}
    )
    found["tipping_point"] = like.copy(data=np.concatenate(points, axis=-1).reshape(like.shape))
    return found.assign(latent_rate=like).assign_coords(gamma=gammas.astype(float)).transpose(..., "gamma")


def tipping_point(
    idata: Any, link: Link | None = None, *, gamma: float | Sequence[float] = (1.5, 2, 5), relax: str = "results",
    ci_prob: float = 0.95, random_seed: int | None = None,
) -> Table:  # fmt: skip
    """Bounds on the true rates when an assumption fails by an odds factor, and the factor that could undo optimism.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
    link : Link
        Not needed if the model estimates it.
    gamma : float or list of float
        Within a latent class, the odds of being truly positive may be this many times higher or lower.
    relax : {"results", "covariates"}
        What they may depend on: the classifier's result, by any mechanism, or only the covariates (condition 8).

    Returns
    -------
    DataFrame
        By classifier, error and gamma: an interval that holds the true rate's whole range, and the median and
        interval of the `tipping_point`, which is infinite where no factor undoes optimism.
    """
    low, high = tails(ci_prob)
    draws = tipping_draws(idata, link, gamma=gamma, relax=relax, random_seed=random_seed)
    columns = {
        "latent_rate": quantile(draws["latent_rate"], 0.5),
        "true_rate_lower": quantile(draws["lower"], low),
        "true_rate_upper": quantile(draws["upper"], high),
        "p_optimism_guaranteed": (draws["lower"] >= draws["latent_rate"]).mean(DRAWS),
        **describe(draws["tipping_point"], ci_prob, "tipping_point", exact=True),
    }
    note = f"Supposes that {RELAXED[relax]} may move the odds of being truly positive by up to a factor gamma."
    return publish(as_frame(columns, ["classifier", "error", "gamma"], draws), idata, ci_prob, [note])
