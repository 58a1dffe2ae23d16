"""Pairwise covariance (Vacek 1985; Dendukuri and Joseph 2001).

Pairs join classifiers into clusters, which are independent given the class. Within one,
P(y | class) = prod(P(y_j)) * (1 + sum(cov_ab * z_a * z_b)), with z = 1 / p for a positive result, -1 / (1 - p) for a
negative one and 0 for a missing one. So each cov_ab is the pair's true covariance, and other pairs have none.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.backend import Backend, Tensor, Values, gather, merged
from bayeslcm.likelihood.lookups import Lookups
from bayeslcm.parts.dependence import Dependence, Independent
from bayeslcm.parts.factors import Factors
from bayeslcm.parts.layout import CLASSES, Layout
from bayeslcm.parts.parameters import Block, Parameter
from bayeslcm.parts.part import Quantity, Variant
from bayeslcm.parts.repeats import refuse_repeats
from bayeslcm.parts.simulated import SimulatedCases
from bayeslcm.variants.clusters import Clusters, Term, clusters_of

RELATIVE = Parameter("relative_covariance", "pair", start=(0.1, 0.7))
GUARD = 1e-50  # keeps z finite where a rate is fixed at 0 or 1, and the covariance is therefore 0


@dataclass(frozen=True)
class Covariance(Dependence):
    """Chosen pairs of classifiers covary within a class.

    Parameters
    ----------
    pairs : list of (str, str), or dict
        Pairs that covary in both classes, or lists of pairs under "positive" and "negative".
    sign : {"any", "positive"}
        "positive" allows only positive covariances, as Dendukuri and Joseph do.

    Notes
    -----
    The feasible range depends on the rates, so the prior is on `relative_covariance`: 0 at the lower end of the range
    and 1 at the upper. Overlapping pairs are then shrunk together, just enough that no cell can be negative.
    """

    pairs: Any
    sign: str = "any"

    assumption = "The named pairs of classifiers covary within a latent class; all others err independently."
    derived: ClassVar = {"covariance": RELATIVE.name}

    def __post_init__(self) -> None:
        given = self.pairs if isinstance(self.pairs, Mapping) else dict.fromkeys(CLASSES, self.pairs)
        usage = 'Give pairs as [("a", "b"), ...], or as such lists under "positive" and "negative".'
        if not given.keys() <= set(CLASSES) or not all(isinstance(part, list | tuple) for part in given.values()):
            raise LCMError(usage)
        for part in given.values():
            if any(not isinstance(pair, list | tuple) or len(pair) != 2 or pair[0] == pair[1] for pair in part):
                raise LCMError(f"A pair names two different classifiers. {usage}")
            if len({frozenset(map(str, pair)) for pair in part}) < len(part):
                raise LCMError("A pair is listed twice. List each once.")
        if not any(given.values()):
            raise LCMError(f"Covariance needs at least one pair. {usage}")
        if self.sign not in ("any", "positive"):
            raise LCMError(f"sign must be 'any' or 'positive', not {self.sign!r}.")
        object.__setattr__(self, "pairs", {u: [[str(a), str(b)] for a, b in given.get(u, ())] for u in CLASSES})

    def parameters(self) -> list[Parameter]:
        return [RELATIVE]

    def blocks(self, layout: Layout) -> list[Block]:
        self._clusters(layout)  # refuses unknown names
        aliases = [latent for latent in CLASSES for _ in self.pairs[latent]]
        return [replace(RELATIVE.labelled(self._labels), aliases=aliases)]

    @property
    def _labels(self) -> list[str]:
        return [f"{a}, {b}: {latent}" for latent in CLASSES for a, b in self.pairs[latent]]

    def _clusters(self, layout: Layout) -> Clusters:
        if unknown := {name for part in self.pairs.values() for pair in part for name in pair} - {*layout.classifiers}:
            raise LCMError(
                f"pairs names {listing(sorted(unknown))}; the classifiers are {listing(layout.classifiers)}."
            )
        place = layout.classifiers.index
        terms = tuple(Term(place(a), place(b), u) for u, latent in enumerate(CLASSES) for a, b in self.pairs[latent])
        return clusters_of(terms, len(layout.classifiers))

    def expand(self, xp: Backend, values: Values, factors: Factors, layout: Layout) -> Factors:
        """Adds a line for each cell of each cluster."""
        p, clusters = factors.table, self._clusters(layout)
        pulls = _pulls(xp, p, self._unshrunk(xp, values, p, clusters), clusters)
        pull = pulls.sum(-2)
        if clusters.overlapping:
            pull = pull * _shrinkage(xp, pulls)[..., None, :]
        logs = xp.log(xp.concatenate([1 - p, p, xp.ones_like(p[..., :1, :])], axis=-2) + GUARD)
        if_independent = xp.exp(logs[..., clusters.outcomes, :].sum(-2))
        cells = if_independent * xp.maximum(1 + pull, 0)
        return factors.with_lines(xp, cells.reshape((*p.shape[:-2], -1, len(CLASSES))))

    def workspace(self, layout: Layout) -> int:
        return max(self._clusters(layout).term.shape[1], self._clusters(layout).width)

    def recode(self, lookups: Lookups, layout: Layout) -> Lookups:
        """The results of a cluster's members become one look-up of their cell."""
        clusters, entries = self._clusters(layout), lookups.entries
        linked = np.isin(entries.classifier, np.concatenate(clusters.members))
        refuse_repeats(layout, entries.classifier[linked & entries.repeated], "a pair")
        recoded = entries.keep(~linked)
        for number, members in enumerate(clusters.members):
            cell = (1 + entries.select(members).dense(len(members))) @ 3 ** np.arange(len(members))
            recoded = recoded.with_column(lookups.lines + number * clusters.cells + cell, np.ones_like(cell))
        return lookups.with_lines(np.repeat([members[0] for members in clusters.members], clusters.cells), recoded)

    def redraw(self, cases: SimulatedCases, layout: Layout) -> None:
        """Each member in turn, given the members before it."""
        clusters, patterns = self._clusters(layout), cases.patterns
        first_line = cases.table.shape[1] - len(clusters.members) * clusters.cells
        for number, members in enumerate(clusters.members):
            line = np.full(len(patterns), first_line + number * clusters.cells)  # of each row's results so far
            for digit, member in enumerate(members):
                entries = np.flatnonzero(patterns.classifier == member)
                rows = patterns.row[entries]
                so_far, and_positive = (cases.chance(entries, line[rows] + shift) for shift in (0, 2 * 3**digit))
                cases.draw(entries, and_positive / so_far)
                line[rows] += (1 + cases.result[entries].astype(np.int64)) * 3**digit

    def report(self, xp: Backend, values: Values, p: Tensor, layout: Layout) -> dict[str, Quantity]:
        clusters = self._clusters(layout)
        unshrunk = self._unshrunk(xp, values, p, clusters)
        covariance = (unshrunk * _shrinkage_by_term(xp, p, unshrunk, clusters))[..., 0, :]
        variance = merged(p * (1 - p))[..., 0, :]
        scale = xp.sqrt(variance[..., clusters.first] * variance[..., clusters.second]) + GUARD
        coords = {"pair": self._labels}
        return {"covariance": Quantity(coords, covariance), "correlation": Quantity(coords, covariance / scale)}

    def from_derived(self, stated: np.ndarray, p: np.ndarray, layout: Layout) -> np.ndarray:
        clusters, covariance = self._clusters(layout), stated[..., None, :]
        unshrunk = covariance / _shrinkage_by_term(numeric, p, covariance, clusters)
        low, high = self._range(numeric, p, clusters)
        return ((unshrunk - low) / (high - low + GUARD))[..., 0, :]

    def without(self, classifier: str) -> Variant:
        pairs = {u: [pair for pair in part if classifier not in pair] for u, part in self.pairs.items()}
        return Covariance(pairs, self.sign) if any(pairs.values()) else Independent()

    def _range(self, xp: Backend, p: Tensor, clusters: Clusters) -> tuple[Tensor, Tensor]:
        """Of each pair's covariance, if it were the only one."""
        a, b = merged(p)[..., clusters.first], merged(p)[..., clusters.second]
        highest = xp.minimum(a * (1 - b), b * (1 - a))
        lowest = -xp.minimum(a * b, (1 - a) * (1 - b)) if self.sign == "any" else xp.zeros_like(highest)
        return lowest, highest

    def _unshrunk(self, xp: Backend, values: Values, p: Tensor, clusters: Clusters) -> Tensor:
        low, high = self._range(xp, p, clusters)
        return low + values[RELATIVE.name][..., None, :] * (high - low)


def _pulls(xp: Backend, p: Tensor, covariance: Tensor, clusters: Clusters) -> Tensor:
    """cov * z * z by (cluster, cell, slot, class)."""
    z = merged(xp.concatenate([-1 / (1 - p + GUARD), 1 / (p + GUARD), xp.zeros_like(p[..., :1, :])], axis=-2))
    by_slot = gather(xp, covariance, clusters.term)[..., None, :, :]
    return by_slot * z[..., clusters.first_outcome] * z[..., clusters.second_outcome]


def _shrinkage(xp: Backend, pulls: Tensor) -> Tensor:
    """By (cluster, class). Maps the box of each pair's own range onto the jointly feasible set, along rays."""
    return (xp.least(xp.least(pulls, -2), -2) - GUARD) / (xp.least(pulls.sum(-2), -2) - GUARD)


def _shrinkage_by_term(xp: Backend, p: Tensor, covariance: Tensor, clusters: Clusters) -> Tensor:
    return merged(_shrinkage(xp, _pulls(xp, p, covariance, clusters)))[..., clusters.home]
