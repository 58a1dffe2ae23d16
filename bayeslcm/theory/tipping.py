"""What is left of optimism when the results, or the covariates, know more about the truth than the latent class."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.likelihood import numeric
from bayeslcm.model.quantities import over_draws
from bayeslcm.model.tree import DRAWS, Draws, Fitted
from bayeslcm.parts.structure import Rates
from bayeslcm.results import Table, tails
from bayeslcm.summary.draws import as_frame, describe, publish, quantile
from bayeslcm.theory.basis import Basis
from bayeslcm.theory.link import Link, by_error
from bayeslcm.theory.linked import Linked

ATOMS = 128  # covariate rows beyond this are merged with their neighbours in rank
MOST_SORTED = 100_000_000  # draws times rates; beyond, the covariates' distribution is taken from fewer draws
GRID = 9  # values tried on each side that a link leaves open, for the bounds can peak between its ends
INSIDE = 1e-6  # of its range, since a true class is empty at the far end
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
        weight = np.take_along_axis(rates.given_class(numeric, size)[:, None], order, -1)
        merged = np.add.reduceat(weight, begins, -1)
        return np.add.reduceat(weight * np.take_along_axis(score, order, -1), begins, -1) / merged, merged

    scores, weights = zip(*over_draws(design, values, fitted.seed, atoms), strict=True)
    nearest = np.linspace(0, len(values) - 1, len(fitted.flat)).round().astype(int)
    return np.concatenate(scores)[nearest], np.concatenate(weights)[nearest]


def tipping_draws(
    idata: Draws, link: Link | None = None, *, gamma: float | Sequence[float] = (1.5, 2, 5), relax: str = "results",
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
    basis = Basis.of(idata, link, random_seed=random_seed)
    if not basis.has_link:
        raise LCMError("A tipping point needs a Link, or a fit with gold='indicator' that estimates one.")
    atoms = _covariate_atoms(Fitted.of(idata)) if relax == "covariates" else None

    linked, like = basis.linked, basis.latent.rate.transpose(*DRAWS, "classifier", "error")
    inside = replace(linked, high=linked.high - INSIDE * (linked.high - linked.low))

    corners = (_Relaxed(inside, shares, atoms).tipping_point() for shares in inside.shares())
    point, lower, upper = reduce(np.minimum, corners), np.ones(1), np.zeros(1)
    for shares in inside.shares(GRID):
        relaxed = _Relaxed(inside, shares, atoms)
        lower = np.minimum(lower, [relaxed.true_rate(size, 1) for size in gammas])
        upper = np.maximum(upper, [relaxed.true_rate(size, -1) for size in gammas])

    ends = {"lower": lower, "upper": upper}
    found = xr.Dataset({name: (("gamma", *like.dims), end.reshape(-1, *like.shape)) for name, end in ends.items()})
    found = found.assign(tipping_point=like.copy(data=point.reshape(like.shape)), latent_rate=like)
    not_direct = [name != linked.link.direct for name in basis.latent.names]
    return found.isel(classifier=not_direct).assign_coords(gamma=gammas.astype(float)).transpose(..., "gamma")


class _Relaxed:
    """One value of the link with its assumption relaxed. Arrays are by (draw, classifier, error or class)."""

    def __init__(self, linked: Linked, shares: xr.DataArray, atoms: tuple[np.ndarray, np.ndarray] | None) -> None:
        """Without the covariates' `atoms`, the results themselves are the atoms."""
        latent = linked.latent
        like = latent.rate.transpose(*DRAWS, "classifier", "error")

        def flat(part: xr.DataArray) -> np.ndarray:
            return part.broadcast_like(like).transpose(*like.dims).to_numpy().reshape(-1, *like.shape[2:])

        self.latent_rate, self.assumed_rate = flat(like), flat(latent.true_rate(shares))
        self.classes = flat(latent.prevalence) * [-1, 1] + [1, 0]
        self.truths = flat(latent.true_prevalence(shares)) * [-1, 1] + [1, 0]
        missed, spurious = linked.misplaced(shares).values()
        truly_positive = flat(by_error(missed, 1 - spurious)).clip(0, 1)
        p = self.latent_rate * [1, -1] + [0, 1]
        score, weight = atoms or (np.array([1.0, 0.0]), np.stack([p, 1 - p], -1))
        self.bounds = {
            step: covariance_bound(score[..., ::step], weight[..., ::step], truly_positive) for step in (1, -1)
        }

    def covariance(self, inverse_gamma: float | np.ndarray, step: int) -> np.ndarray:
        """Of the result and V within the latent classes: the largest for a `step` of 1, and the smallest for -1."""
        parts = self.classes * self.bounds[step](inverse_gamma)
        return parts[..., :1] + parts[..., 1:]

    def true_rate(self, gamma: float, step: int) -> np.ndarray:
        return (self.assumed_rate - self.covariance(1 / gamma, step) / np.maximum(self.truths, 1e-300)).clip(0, 1)

    def tipping_point(self) -> np.ndarray:
        """By bisection on 1 / Gamma. Optimism lasts while the covariance is below the slack."""
        slack, points = (self.assumed_rate - self.latent_rate) * self.truths, []
        for allowed in np.split(slack, 2, axis=-1):
            safe, unsafe = np.ones_like(allowed), np.zeros_like(allowed)
            for _ in range(24):
                holds = self.covariance(middle := (safe + unsafe) / 2, 1) <= allowed
                safe, unsafe = np.where(holds, middle, safe), np.where(holds, unsafe, middle)
            points.append(np.where(self.covariance(0.0, 1) <= allowed, np.inf, 1 / safe))
        return np.concatenate(points, axis=-1)


def tipping_point(
    idata: Draws, link: Link | None = None, *, gamma: float | Sequence[float] = (1.5, 2, 5), relax: str = "results",
    ci_prob: float = 0.95, random_seed: int | None = None,
) -> Table:  # fmt: skip
    """Bounds on the true rates when an assumption fails by an odds factor, and the factor that could undo optimism.

    Parameters
    ----------
    idata : xarray.DataTree or xarray.Dataset
    link : Link
        Not needed if the model estimates it. Over what it leaves open, the bounds are the widest on a grid of links,
        which can fall short of the widest of all by about 0.005.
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
    notes = [note]
    if link is not None and link.direct is not None:
        notes.append(f"{link.direct!r} is left out: being direct, it is not taken to meet those conditions.")
    return publish(as_frame(columns, ["classifier", "error", "gamma"], draws), idata, ci_prob, notes)
