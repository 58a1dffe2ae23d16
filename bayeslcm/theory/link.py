"""A stated link between the latent class U and the true class V."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.model.description import LINK
from bayeslcm.priors.elicit import read_prior
from bayeslcm.priors.prior import Pooled, Prior, within


@dataclass(frozen=True, kw_only=True)
class Link:
    """How often the latent class is wrong, as numbers or PreliZ distributions.

    Parameters
    ----------
    true_given_latent_negative
        P(V = 1 | U = 0).
    false_given_latent_positive
        P(V = 0 | U = 1).

    Notes
    -----
    Priors are restricted to links whose two numbers sum to less than one, so that U and V are positively associated.
    """

    true_given_latent_negative: Any
    false_given_latent_positive: Any

    def __post_init__(self) -> None:
        for name in LINK:
            prior = read_prior(getattr(self, name))
            if isinstance(prior, Pooled):
                raise LCMError(f"{name} takes a number or a distribution; one link serves all populations.")
            object.__setattr__(self, name, within(prior, 0, 1, name))
        grid = (np.arange(100) + 0.5) / 100
        first, second = self._quantiles(np.stack([grid, grid]))
        if (first[:, None] + second >= 1).mean() > 0.55:
            raise LCMError(
                "This link reverses the classes: its two probabilities sum to 1 or more. Both are chances that the "
                "latent class is wrong, so they are usually small."
            )

    @property
    def fixed(self) -> bool:
        return not any(isinstance(getattr(self, name), Prior) for name in LINK)

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        priors = [getattr(self, name) for name in LINK]
        return np.array([p.ppf(q) if isinstance(p, Prior) else p + 0 * q for p, q in zip(priors, levels, strict=True)])

    def draw(self, number: int, rng: np.random.Generator) -> np.ndarray:
        """The two probabilities, as rows."""
        drawn = np.ones((2, number))
        while (reversed_ := drawn.sum(0) >= 1).any():
            drawn[:, reversed_] = self._quantiles(rng.random((2, reversed_.sum())))
        return drawn


def implied(prevalence: Any, missed: Any, spurious: Any) -> dict[str, Any]:
    """The true prevalence and the reverse conditionals, from P(V = 1 | U = 0) and P(V = 0 | U = 1)."""
    true = (1 - prevalence) * missed + prevalence * (1 - spurious)
    return {
        "true_prevalence": true,
        "latent_positive_given_false": prevalence * spurious / np.maximum(1 - true, 1e-300),
        "latent_negative_given_true": (1 - prevalence) * missed / np.maximum(true, 1e-300),
    }


def by_error(alpha: xr.DataArray, beta: xr.DataArray) -> xr.DataArray:
    """Side by side along `error`."""
    return xr.Dataset({"alpha": alpha, "beta": beta}).to_dataarray("error").transpose(..., "error")
