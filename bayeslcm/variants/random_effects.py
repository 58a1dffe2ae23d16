"""Probit random effects (Qu, Tan and Kutner 1996; with covariates, Hadgu and Qu 1998)."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayeslcm.errors import LCMError, listing, require_whole
from bayeslcm.likelihood.backend import Backend, Values, merged
from bayeslcm.limits import enforce
from bayeslcm.parts.dependence import Dependence
from bayeslcm.parts.factors import Factors
from bayeslcm.parts.layout import CLASSES, Layout
from bayeslcm.parts.parameters import POSITIVE, REAL, Block, Parameter
from bayeslcm.priors.prior import Prior

LOADINGS = ("shared", "by_class", "by_classifier", "free")
MOST_NODES = 1000


@dataclass(frozen=True)
class RandomEffects(Dependence):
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

    def parameters(self) -> list[Parameter]:
        if self.loadings in ("shared", "by_class"):
            dim = "latent_class" if self.loadings == "by_class" else None
            return [Parameter("loading", dim, POSITIVE, Prior("HalfNormal", (1,)), start=(0.2, 1.5))]
        dim = "classifier" if self.loadings == "by_classifier" else "loading_label"
        return [Parameter("loading", dim, REAL, Prior("Normal", (0, 1)), start=(-0.3, 2))]

    def blocks(self, layout: Layout) -> list[Block]:
        """Loadings of any sign are mirrors: negating them all, with the effect, changes nothing."""
        (loading,) = self.parameters()
        in_negative, in_positive = self._element(layout).T
        if self.loadings == "by_classifier":
            return [replace(loading.block(layout), mirrors=[in_negative])]
        if self.loadings == "free":
            labels = [f"{name}: {latent}" for name in layout.classifiers for latent in CLASSES]
            aliases = [name for name in layout.classifiers for _ in CLASSES]
            return [replace(loading.labelled(labels), aliases=aliases, mirrors=[in_negative, in_positive])]
        return [loading.block(layout)]

    def _element(self, layout: Layout) -> np.ndarray:
        """Which loading serves each classifier in each class."""
        classifier, latent = np.indices((len(layout.classifiers), len(CLASSES)))
        free = len(CLASSES) * classifier + latent
        return {"shared": 0 * latent, "by_class": latent, "by_classifier": classifier, "free": free}[self.loadings]

    def _rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Evenly spaced nodes converge exponentially here and, unlike Gauss-Hermite's, waste none in the far tails."""
        reach = min(8, 4.3 * (self.nodes / 16) ** 0.3)
        effects = np.linspace(-reach, reach, self.nodes)
        density = np.exp(-(effects**2) / 2)
        return effects, density / density.sum()

    def expand(self, xp: Backend, values: Values, factors: Factors, layout: Layout) -> Factors:
        effects, chances = self._rule()
        loading = values["loading"][..., None, self._element(layout)]  # (1, classifier, class)
        centre = xp.ndtri(factors.table) * xp.sqrt(1 + loading * loading)  # so that the rates stay marginal
        table = xp.ndtr(centre[..., None, :] + loading[..., None, :] * effects[:, None])  # (..., node, class)
        weight = factors.weight[..., None, :] * chances[:, None]
        return Factors(merged(weight), merged(table), np.tile(factors.class_of, self.nodes))

    def refined(self) -> Self | None:
        finer = 4 * math.ceil(max(self.nodes + 4, self.nodes * 1.5 - 8) / 4)  # fours fill the kernel's lanes
        return replace(self, nodes=finer) if finer <= MOST_NODES else None
