"""The finite mixture of Albert, McShane and Shih (2001)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.mixture import Mixture
from bayeslcm.likelihood.rows import Arrays, Tensor
from bayeslcm.priors.prior import FLAT
from bayeslcm.variants.base import CLASSES, UNIT, Block, Layout, Rates, Reported, Variant, central_p

RIGHT = np.array([0.0, 1.0])  # the correct result in each class


@dataclass(frozen=True)
class FiniteMixture(Variant):
    """In each class a `share` of cases is so clear that every classifier gets it right.

    The share cannot exceed the worst classifier's accuracy in that class. Its prior is on `relative_share`,
    the fraction of that limit.
    """

    assumption = (
        "In each latent class, every classifier gets a share of clear cases right and errs independently on the rest."
    )

    @property
    def supports(self) -> dict[str, tuple[float, float]]:
        return super().supports | {"relative_share": UNIT}

    def blocks(self, layout: Layout) -> list[Block]:
        return [*super().blocks(layout), Block("relative_share", "latent_class", CLASSES, FLAT, (0.05, 0.8))]

    def form(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Mixture:
        share, classes = _share(values, rates.p), rates.classes(xp)
        unclear = (rates.p - share[..., None, :] * RIGHT) / (1 - share[..., None, :] + 1e-300)
        p = xp.concatenate([unclear, xp.zeros_like(unclear) + RIGHT], axis=-1)
        return Mixture(xp.concatenate([classes * (1 - share), classes * share], axis=-1), p, components=4)

    def report(self, xp: Any, values: Arrays, arrays: Arrays, layout: Layout) -> Reported:
        return {"share": ({"latent_class": CLASSES}, _share(values, central_p(xp, values))[..., 0, :])}

    def from_reported(self, given: Arrays, arrays: Arrays) -> Arrays:
        return {"relative_share": given["share"] / _limit(central_p(numeric, given))[..., 0, :]}


def _limit(p: Tensor) -> Tensor:
    return (1 - RIGHT + (2 * RIGHT - 1) * p).min(-2)


def _share(values: Arrays, p: Tensor) -> Tensor:
    return values["relative_share"][..., None, :] * _limit(p)
