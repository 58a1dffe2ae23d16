"""Pairwise covariance (Vacek 1985; Dendukuri and Joseph 2001).

Pairs join classifiers into clusters, which are independent given the class. Within one,
P(y | class) = prod(P(y_j)) * (1 + sum(cov_ab * z_a * z_b)), with z = 1 / p for a positive result, -1 / (1 - p) for a
negative one and 0 for a missing one. So each cov_ab is the pair's true covariance, and other pairs have none.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslcm import limits
from bayeslcm.data.patterns import Patterns
from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.mixture import Mixture
from bayeslcm.likelihood.rows import Arrays, Rows, Tensor
from bayeslcm.priors.prior import FLAT
from bayeslcm.variants.base import (
    CLASSES,
    UNIT,
    Block,
    Layout,
    Rates,
    Reported,
    Variant,
    central_p,
    gather,
    merged,
    refuse_repeats,
)
from bayeslcm.variants.independent import Independent

GUARD = 1e-50  # keeps z finite where a rate is fixed at 0 or 1, and the covariance is therefore 0


@dataclass(frozen=True)
class Covariance(Variant):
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

    @property
    def supports(self) -> dict[str, tuple[float, float]]:
        return super().supports | {"relative_covariance": UNIT}

    @property
    def _overlapping(self) -> bool:
        return any(len({name for pair in part for name in pair}) < 2 * len(part) for part in self.pairs.values())

    def _terms(self, layout: Layout) -> list[tuple[int, int, int]]:
        """(first classifier, second classifier, class) for each parameter."""
        if unknown := {name for part in self.pairs.values() for pair in part for name in pair} - {*layout.classifiers}:
            raise LCMError(
                f"pairs names {listing(sorted(unknown))}; the classifiers are {listing(layout.classifiers)}."
            )
        place = layout.classifiers.index
        return [(place(a), place(b), u) for u, name in enumerate(CLASSES) for a, b in self.pairs[name]]

    def _labels(self) -> list[str]:
        return [f"{a}, {b}: {u}" for u in CLASSES for a, b in self.pairs[u]]

    def _clusters(self, layout: Layout) -> list[list[int]]:
        clusters: list[set[int]] = []
        for a, b, _ in self._terms(layout):
            touched = [cluster for cluster in clusters if cluster & {a, b}]
            clusters = [cluster for cluster in clusters if cluster not in touched] + [{a, b}.union(*touched)]
        largest = max(map(len, clusters))
        limits.enforce(largest, limits.LINKED_CLASSIFIERS, "classifiers linked by pairs", "Use RandomEffects.")
        return [sorted(cluster) for cluster in clusters]

    def blocks(self, layout: Layout) -> list[Block]:
        aliases = [u for u in CLASSES for _ in self.pairs[u]]
        return [
            *super().blocks(layout),
            Block("relative_covariance", "pair", self._labels(), FLAT, (0.1, 0.7), aliases),
        ]

    def constants(self, layout: Layout) -> Arrays:
        """A cluster's cells count in base 3, each digit a member's result: 0 missing, 1 negative, 2 positive."""
        terms, clusters, size = np.array(self._terms(layout)), self._clusters(layout), len(layout.classifiers)
        members = np.array([cluster + [-1] * (max(map(len, clusters)) - len(cluster)) for cluster in clusters])
        digits = np.arange(3 ** members.shape[1])[:, None] // 3 ** np.arange(members.shape[1]) % 3
        factor = np.where((digits > 0) & (members[:, None] >= 0), (digits - 1) * size + members[:, None], 2 * size)
        home = np.array([next(c for c, cluster in enumerate(clusters) if a in cluster) for a in terms[:, 0]])
        slot = np.array(
            [np.count_nonzero((home[:t] == home[t]) & (terms[:t, 2] == u)) for t, u in enumerate(terms[:, 2])]
        )
        term = np.zeros((len(clusters), slot.max() + 1, 2), np.int64)
        ends = np.zeros((2, *factor.shape[:2], *term.shape[1:]), np.int64)
        for t, (a, b, u) in enumerate(terms):
            term[home[t], slot[t], u] = t + 1
            ends[:, home[t], :, slot[t], u] = 2 * factor[home[t]].T[np.searchsorted(clusters[home[t]], [a, b])] + u
        return {
            "members": members,
            "cell_factors": factor,
            "cell_term": term,
            "cell_first": ends[0],
            "cell_second": ends[1],
            "first": 2 * terms[:, 0] + terms[:, 2],
            "second": 2 * terms[:, 1] + terms[:, 2],
            "home": 2 * home + terms[:, 2],
            "negative_allowed": np.full(len(terms), float(self.sign == "any")),
        }

    def index(self, rows: Rows, layout: Layout, rate_group: np.ndarray) -> Arrays:
        """Each cluster becomes one result: a 'positive' of the extra classifier that stands for its cell."""
        clusters, size, patterns = self._clusters(layout), len(layout.classifiers), rows.patterns
        linked, cells = np.concatenate(clusters), 3 ** max(map(len, clusters))
        refuse_repeats(rows, layout, linked, "a pair")
        cell = [(patterns.select(np.array(c)).dense(len(c)) + 1) @ 3 ** np.arange(len(c)) for c in clusters]
        extra = size + np.column_stack(cell) + cells * np.arange(len(clusters))
        alone = patterns.keep(~np.isin(patterns.classifier, linked))
        at = np.repeat(alone.start[1:], len(clusters))
        recoded = Patterns.from_lengths(
            alone.lengths + len(clusters),
            np.insert(alone.classifier, at, extra.ravel()),
            np.insert(alone.result, at, 1),
        )
        return Mixture.index(Rows(recoded, rows.group, rows.count), size + cells * len(clusters), rate_group)

    def form(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Mixture:
        p, ones = rates.p, xp.ones_like(rates.p[..., :1, :])
        pulls = _pulls(xp, p, _unshrunk(xp, values, p, arrays), arrays)
        pull = pulls.sum(-2) * _shrinkage(pulls)[..., None, :] if self._overlapping else pulls.sum(-2)
        logs = xp.log(xp.concatenate([1 - p, p, ones], axis=-2) + GUARD)
        cells = xp.exp(logs[..., arrays["cell_factors"], :].sum(-2)) * xp.maximum(1 + pull, 0)
        extended = xp.concatenate([p, cells.reshape((*p.shape[:-2], -1, 2))], axis=-2)
        return _Clustered(rates.classes(xp), extended, 2, arrays["members"])

    def report(self, xp: Any, values: Arrays, arrays: Arrays, layout: Layout) -> Reported:
        p = central_p(xp, values)
        covariance = _unshrunk(xp, values, p, arrays)
        covariance = (covariance * merged(_shrinkage(_pulls(xp, p, covariance, arrays)))[..., arrays["home"]])[
            ..., 0, :
        ]
        variance = merged(p * (1 - p))[..., 0, :]
        scale = xp.sqrt(variance[..., arrays["first"]] * variance[..., arrays["second"]]) + GUARD
        return {
            "covariance": ({"pair": self._labels()}, covariance),
            "correlation": ({"pair": self._labels()}, covariance / scale),
        }

    def from_reported(self, given: Arrays, arrays: Arrays) -> Arrays:
        p, covariance = central_p(numeric, given), given["covariance"][..., None, :]
        unshrunk = covariance / merged(_shrinkage(_pulls(numeric, p, covariance, arrays)))[..., arrays["home"]]
        low, high = _range(numeric, p, arrays)
        return {"relative_covariance": ((unshrunk - low) / (high - low + GUARD))[..., 0, :]}

    def without(self, classifier: str) -> Variant:
        pairs = {u: [pair for pair in part if classifier not in pair] for u, part in self.pairs.items()}
        return Covariance(pairs, self.sign) if any(pairs.values()) else Independent()


@dataclass(frozen=True)
class _Clustered(Mixture):
    members: Tensor = None

    def sample(self, rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Draws every result as if alone, then redraws each cluster's members in turn, given those before."""
        latent, result = super().sample(rows, rng)
        cells, patterns = 3 ** self.members.shape[1], rows.patterns
        for number, cluster in enumerate(self.members[::-1], 1):
            cell = np.full(len(rows), self.p.shape[2] - number * cells)
            for digit, member in enumerate(cluster[cluster >= 0]):
                before, positive = (
                    self.p[0, rows.group % self.p.shape[1], cell + shift, latent[:, 0]] for shift in (0, 2 * 3**digit)
                )
                drawn = rng.random(len(rows)) * before < positive
                cell += (1 + drawn) * 3**digit
                result[patterns.classifier == member] = drawn[patterns.row[patterns.classifier == member]]
        return latent, result


def _range(xp: Any, p: Tensor, arrays: Arrays) -> Sequence[Tensor]:
    a, b = merged(p)[..., arrays["first"]], merged(p)[..., arrays["second"]]
    return -xp.minimum(a * b, (1 - a) * (1 - b)) * arrays["negative_allowed"], xp.minimum(a * (1 - b), b * (1 - a))


def _unshrunk(xp: Any, values: Arrays, p: Tensor, arrays: Arrays) -> Tensor:
    low, high = _range(xp, p, arrays)
    return low + values["relative_covariance"][..., None, :] * (high - low)


def _pulls(xp: Any, p: Tensor, covariance: Tensor, arrays: Arrays) -> Tensor:
    """cov * z * z by (cluster, cell, pair, class)."""
    z = merged(xp.concatenate([-1 / (1 - p + GUARD), 1 / (p + GUARD), xp.zeros_like(p[..., :1, :])], axis=-2))
    by_slot = gather(xp, covariance, arrays["cell_term"])[..., None, :, :]
    return by_slot * z[..., arrays["cell_first"]] * z[..., arrays["cell_second"]]


def _shrinkage(pulls: Tensor) -> Tensor:
    """Maps the box of each pair's own range onto the jointly feasible set, along rays from independence."""
    return (pulls.min(-2).min(-2) - GUARD) / (pulls.sum(-2).min(-2) - GUARD)
