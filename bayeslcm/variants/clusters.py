"""Classifiers joined by covarying pairs, and the index arrays that `Covariance` computes with.

The pairs (a, b) and (b, c) make one cluster of three members. Its 27 cells count in base 3, the first member lowest,
and each digit is that member's result: 0 missing, 1 negative, 2 positive. So cell 5 = 2 + 1 * 3 is a positive,
b negative and c missing. An "outcome" is a place in [every 1 - p, every p, one for a missing result].
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from bayeslcm import limits
from bayeslcm.parts.layout import CLASSES


class Term(NamedTuple):
    """One covariance."""

    first: int
    second: int
    latent: int


@dataclass(frozen=True, eq=False)
class Clusters:
    """A cluster's terms in one class sit in slots. Arrays marked * index a table whose last axis of class is merged."""

    members: list[np.ndarray]
    outcomes: np.ndarray  # by (cluster, cell, member)
    term: np.ndarray  # by (cluster, slot, class): counted from one, or zero for an empty slot
    first_outcome: np.ndarray  # * by (cluster, cell, slot, class): of the term's first classifier
    second_outcome: np.ndarray  # *
    first: np.ndarray  # * by term: its first classifier
    second: np.ndarray  # *
    home: np.ndarray  # * by term: its cluster
    overlapping: bool  # whether two terms of one class share a classifier

    @property
    def cells(self) -> int:
        return self.outcomes.shape[1]

    @property
    def width(self) -> int:
        return self.outcomes.shape[2]


@lru_cache(16)
def clusters_of(terms: tuple[Term, ...], classifiers: int) -> Clusters:
    members = _connected(terms)
    outcomes = _outcomes(members, classifiers)
    first, second, latent = np.array(terms).T
    home = np.array([next(at for at, cluster in enumerate(members) if a in cluster) for a in first])
    slot = np.array([np.count_nonzero((home[:t] == home[t]) & (latent[:t] == latent[t])) for t in range(len(terms))])

    def with_class(place: np.ndarray, u: np.ndarray) -> np.ndarray:
        return len(CLASSES) * place + u

    term = np.zeros((len(members), slot.max() + 1, len(CLASSES)), np.int64)
    term[home, slot, latent] = 1 + np.arange(len(terms))
    ends = np.zeros((2, *outcomes.shape[:2], *term.shape[1:]), np.int64)
    for t, pair in enumerate(zip(first, second, strict=True)):
        of_pair = outcomes[home[t]].T[np.searchsorted(members[home[t]], pair)]
        ends[:, home[t], :, slot[t], latent[t]] = with_class(of_pair, latent[t])
    first, second, home = (with_class(place, latent) for place in (first, second, home))
    overlapping = len({*first, *second}) < 2 * len(terms)
    return Clusters(members, outcomes, term, ends[0], ends[1], first, second, home, overlapping)


def _connected(terms: tuple[Term, ...]) -> list[np.ndarray]:
    clusters: list[set[int]] = []
    for a, b, _ in terms:
        touched = [cluster for cluster in clusters if cluster & {a, b}]
        clusters = [cluster for cluster in clusters if cluster not in touched] + [{a, b}.union(*touched)]
    largest = max(map(len, clusters))
    limits.enforce(largest, limits.LINKED_CLASSIFIERS, "classifiers linked by pairs", "Use RandomEffects.")
    return [np.array(sorted(cluster)) for cluster in clusters]


def _outcomes(members: list[np.ndarray], classifiers: int) -> np.ndarray:
    """Smaller clusters are filled up with members that are always missing."""
    width = max(map(len, members))
    padded = np.array([np.pad(cluster, (0, width - len(cluster)), constant_values=-1) for cluster in members])[:, None]
    digit = np.arange(3**width)[:, None] // 3 ** np.arange(width) % 3
    return np.where((digit > 0) & (padded >= 0), (digit - 1) * classifiers + padded, 2 * classifiers)
