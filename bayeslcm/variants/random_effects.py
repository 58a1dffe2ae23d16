"""Probit random effects (Qu, Tan and Kutner 1996; with covariates, Hadgu and Qu 1998)."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayeslcm.errors import LCMError, listing, require_whole
from bayeslcm.likelihood.mixture import Mixture
from bayeslcm.likelihood.rows import Arrays
from bayeslcm.limits import enforce
from bayeslcm.priors.prior import STANDARD_NORMAL, Prior
from bayeslcm.variants.base import CLASSES, REAL, Block, Layout, Rates, Variant, merged

LOADINGS = ("shared", "by_class", "by_classifier", "free")
MOST_NODES = 1000


@dataclass(frozen=True)
class RandomEffects(Variant):
    """Each case has a standard normal effect that shifts every classifier's probit by a `loading`.

    Parameters
    ----------
    loadings : {"by_class", "shared", "by_classifier", "free"}
        One loading for each class, one in all, one for each classifier, or one for each classifier and class.
    nodes : int
        The quadrature rule to begin with. A fit refines it until a finer rule changes nothing.
    """

    loadings: str = "by_class"
    nodes: int = 16

    assumption = "The classifiers err independently given the latent class and a normal random effect of the case."

    def __post_init__(self) -> None:
        if self.loadings not in LOADINGS:
            raise LCMError(f"loadings must be one of {listing(LOADINGS)}, not {self.loadings!r}.")
        require_whole("nodes", self.nodes, 4)
        enforce(self.nodes, MOST_NODES, "quadrature nodes", "Leave nodes out: the fit finds how many it needs.")

    @property
    def _signed(self) -> bool:
        return self.loadings in ("by_classifier", "free")

    @property
    def supports(self) -> dict[str, tuple[float, float]]:
        return super().supports | {"loading": REAL if self._signed else (0, np.inf)}

    def _index(self, layout: Layout) -> np.ndarray:
        """Each classifier's loading in each class."""
        j, u = np.indices((len(layout.classifiers), 2))
        return {"shared": 0 * j, "by_class": u, "by_classifier": j, "free": 2 * j + u}[self.loadings]

    def blocks(self, layout: Layout) -> list[Block]:
        names = layout.classifiers
        dim, labels = {
            "shared": ("loading_label", ("all",)),
            "by_class": ("latent_class", CLASSES),
            "by_classifier": ("classifier", names),
            "free": ("loading_label", [f"{name}: {u}" for name in names for u in CLASSES]),
        }[self.loadings]
        loading = Block("loading", dim, labels, Prior("HalfNormal", (1,)), (0.2, 1.5))
        if self._signed:
            free = self.loadings == "free"
            mirrors = list(self._index(layout).T[: 1 + free])
            aliases = [name for name in names for _ in CLASSES] if free else None
            loading = replace(loading, prior=STANDARD_NORMAL, start=(-0.3, 2), mirrors=mirrors, aliases=aliases)
        return [*super().blocks(layout), loading]

    def constants(self, layout: Layout) -> Arrays:
        # Evenly spaced nodes converge exponentially here and, unlike Gauss-Hermite's, waste none in the far tails.
        reach = min(8, 4.3 * (self.nodes / 16) ** 0.3)
        nodes = np.linspace(-reach, reach, self.nodes)
        weights = np.exp(-(nodes**2) / 2)
        return {"loading_index": self._index(layout), "nodes": nodes, "node_weights": weights / weights.sum()}

    def form(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Mixture:
        loading = values["loading"][..., arrays["loading_index"]][..., None, :, :]
        centre = xp.ndtri(rates.p) * xp.sqrt(1 + loading * loading)  # so that the rates stay marginal
        p = xp.ndtr(centre[..., None, :] + loading[..., None, :] * arrays["nodes"][:, None])
        weight = rates.classes(xp)[..., None, :] * arrays["node_weights"][:, None]
        return Mixture(merged(weight), merged(p), 2 * self.nodes)

    def refined(self) -> Self | None:
        finer = 4 * math.ceil(max(self.nodes + 4, self.nodes * 1.5 - 8) / 4)  # fours fill the kernel's lanes
        return replace(self, nodes=finer) if finer <= MOST_NODES else None
