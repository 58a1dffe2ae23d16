"""Conditional independence."""

from dataclasses import dataclass
from typing import Any

from bayeslcm.likelihood.mixture import Mixture
from bayeslcm.likelihood.rows import Arrays
from bayeslcm.variants.base import Rates, Variant


@dataclass(frozen=True)
class Independent(Variant):
    """The results are independent given the latent class. With populations, this is the Hui-Walter model."""

    assumption = "The classifiers err independently of each other, given the latent class."

    def form(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Mixture:
        return Mixture(rates.classes(xp), rates.p, components=2)
