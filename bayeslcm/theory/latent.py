"""From latent rates and a link's two shares to the true rates, draw by draw.

A link's shares are P(U = 1 | V = 0) and P(U = 0 | V = 1). They lie along `error`, each under the rate that it moves.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from bayeslcm.model.description import LINK
from bayeslcm.model.layout import label
from bayeslcm.model.tree import DRAWS
from bayeslcm.summary.draws import own_prevalence
from bayeslcm.theory.link import by_error

ROUNDING = 1e-12


def side(values: xr.DataArray, error: str) -> xr.DataArray:
    return values.sel(error=error, drop=True)


def swapped(values: xr.DataArray) -> xr.DataArray:
    """With alpha's place and beta's exchanged."""
    return by_error(side(values, "beta"), side(values, "alpha"))


@dataclass(frozen=True, eq=False)
class Latent:
    rate: xr.DataArray  # by classifier and error
    prevalence: xr.DataArray  # that each classifier faces

    @classmethod
    def of(cls, rates: xr.Dataset) -> "Latent":
        return cls(by_error(rates["alpha"], rates["beta"]), own_prevalence(rates))

    @cached_property
    def youden(self) -> xr.DataArray:
        return 1 - side(self.rate, "alpha") - side(self.rate, "beta")

    @cached_property
    def limit(self) -> xr.DataArray:
        """The shares at which the latent class says nothing of the true one."""
        return by_error(self.prevalence, 1 - self.prevalence)

    @property
    def names(self) -> list[str]:
        return [*map(label, self.rate["classifier"].to_numpy())]

    @property
    def is_panel(self) -> bool:
        return "classifier" in self.prevalence.dims

    @cached_property
    def faultless(self) -> xr.DataArray:
        """By classifier and error: whether the model fixes the rate at 0."""
        return (self.rate < ROUNDING).all([dim for dim in self.rate.dims if dim not in ("classifier", "error")])

    def only(self, name: str) -> "Latent":
        """Of one classifier, outside a panel."""
        return Latent(self.rate.isel(classifier=self.names.index(name), drop=True), self.prevalence)

    def true_rate(self, shares: xr.DataArray) -> xr.DataArray:
        """Of classifiers whose results depend on the truth only through the latent class."""
        return self.rate + shares * self.youden

    def shares_for(self, true_rate: xr.DataArray) -> xr.DataArray:
        """The inverse of `true_rate`."""
        return (true_rate - self.rate) / self.youden.where(abs(self.youden) > ROUNDING, ROUNDING)

    @cached_property
    def _result_share(self) -> xr.DataArray:
        """P(Y = 1) under alpha, and P(Y = 0) under beta."""
        return self.true_rate(self.limit)

    def direct_rate(self, shares: xr.DataArray) -> xr.DataArray:
        """Of a classifier that responds to the true class, so that the latent class's errors were counted as its."""
        size, wrong = swapped(self.limit), swapped(shares)
        true_rate = (size * self.rate - self._result_share * wrong) / (size - wrong).clip(ROUNDING)
        return true_rate.clip(0, self.rate)

    def direct_shares_for(self, true_rate: xr.DataArray) -> xr.DataArray:
        """The inverse of `direct_rate`."""
        wrong = swapped(self.limit) * (self.rate - true_rate) / (self._result_share - true_rate).clip(ROUNDING)
        return swapped(wrong).clip(0, self.limit)

    def true_prevalence(self, shares: xr.DataArray) -> xr.DataArray:
        agreement = 1 - side(shares, "alpha") - side(shares, "beta")
        true = (self.prevalence - side(shares, "alpha")) / agreement.where(abs(agreement) > ROUNDING)
        return true.fillna(self.prevalence).clip(0, 1).round(12) + 0.0

    def misplaced(self, shares: xr.DataArray) -> dict[str, xr.DataArray]:
        """The link the other way round: P(V = 1 | U = 0) and P(V = 0 | U = 1)."""
        true = self.true_prevalence(shares)
        missed = side(shares, "beta") * true / (1 - self.prevalence).clip(ROUNDING)
        spurious = side(shares, "alpha") * (1 - true) / self.prevalence.clip(ROUNDING)
        return dict(zip(LINK, (missed, spurious), strict=True))

    def shares_if_misplaced(self, missed: xr.DataArray, spurious: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
        """The inverse of `misplaced`, and the true prevalence."""
        true = (1 - self.prevalence) * missed + self.prevalence * (1 - spurious)
        included = self.prevalence * spurious / np.maximum(1 - true, 1e-300)
        return by_error(included, (1 - self.prevalence) * missed / np.maximum(true, 1e-300)), true

    def shares_within(self, part: "Latent", shares: xr.DataArray) -> xr.DataArray:
        """In a part of the cases. Under condition (8) P(V | U) is the same there, so the odds follow the prevalence."""
        odds_for = shares * part.limit * (1 - self.limit)
        odds_against = (1 - shares) * (1 - part.limit) * self.limit
        return odds_for / (odds_for + odds_against).clip(1e-300)

    @property
    def draws(self) -> tuple[int, ...]:
        return tuple(self.rate.sizes[dim] for dim in DRAWS)
