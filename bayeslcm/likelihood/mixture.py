"""Mixtures of components within which the results are independent.

Independence has a component for each class, and random effects one for each class and quadrature node. Rows share a
tree of partial products, so a complete pattern costs a few look-ups however many classifiers it has.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import carray

from bayeslcm.likelihood.rows import Arrays, Rows, Tensor, choose
from bayeslcm.native.calls import inline, kernel, pointer

BLOCK = 8  # classifiers in one branch of the tree
TINY = 1e-120  # products are rescaled before they can underflow
TREE = ("parent", "factor", "start", "node", "group")


@dataclass(frozen=True)
class Mixture:
    """`weight` is (group, component) and `p`, the chance of a positive result, (group or 1, classifier, component).

    Even components belong to class 0 and odd ones to class 1. A known number of `components` compiles tighter loops.
    """

    weight: Tensor
    p: Tensor
    components: int = 0

    @staticmethod
    def index(rows: Rows, classifiers: int, rate_group: np.ndarray) -> Arrays:
        """The tree: a node is its parent's product times one factor, and a row the product of at least two nodes."""
        patterns = rows.patterns
        factor = 2 * (rate_group[patterns.row] * classifiers + patterns.classifier) + patterns.result
        width = math.ceil(classifiers / max(2, math.ceil(classifiers / BLOCK)))
        tree = _grow(patterns.row, factor, patterns.classifier // width)
        if len(tree[0]) + len(tree[2]) > 0.8 * len(factor) > 100:  # too little is shared to pay for the branches
            tree = _grow(patterns.row, factor, np.arange(len(factor)))
        parent, node_factor, leaf, leaf_row = tree
        lengths = np.bincount(leaf_row, minlength=len(rows))
        start = np.concatenate([[0], np.cumsum(np.maximum(lengths, 2))])
        node = np.zeros(start[-1], np.int64)
        node[np.arange(len(leaf)) + (start[:-1] - np.cumsum(lengths) + lengths)[leaf_row]] = leaf
        parts = zip(TREE, (parent, node_factor, start, node, rows.group), strict=True)
        return {name: part.astype(np.uint32) for name, part in parts} | {"count": rows.count}

    def observing(self, xp: Any, chance: Tensor) -> "Mixture":
        """With groups split by one more observation, whose `chance` given the class is (outcome, class)."""
        pairs = self.weight.reshape((*self.weight.shape[:-1], -1, 2))
        joint = pairs[..., None, :, :, :] * chance[..., :, None, None, :]
        return Mixture(joint.reshape((*self.weight.shape[:-2], -1, self.weight.shape[-1])), self.p, self.components)

    def total(self, xp: Any, index: Arrays) -> Tensor:
        return xp.fused(_total, self.components, self.weight, self.p, [index[name] for name in (*TREE, "count")])

    def evaluate(self, index: Arrays) -> tuple[np.ndarray, np.ndarray]:
        log_probability, positive = np.empty((2, len(self.weight), len(index["group"])))
        _evaluate(self.weight, self.p, *(index[name] for name in TREE), log_probability, positive)()
        return log_probability, positive[..., None]

    def sample(self, rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        weight, patterns = self.weight[0], rows.patterns
        component = choose(weight, rows.group, rng)
        chance = self.p[0][rows.group[patterns.row] % self.p.shape[1], patterns.classifier, component[patterns.row]]
        return (component[:, None] % 2).astype(np.int8), (rng.random(len(chance)) < chance).astype(np.int8)


def _grow(row: np.ndarray, factor: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each node's parent and factor; and for each run of entries in one row and block, its leaf and its row."""
    place = np.arange(len(row))
    first = (np.diff(row, prepend=-1) != 0) | (np.diff(block, prepend=-1) != 0)
    depth = (place - np.maximum.accumulate(np.where(first, place, 0))) % BLOCK
    run = np.cumsum(depth == 0) - 1
    leaf = np.zeros(np.count_nonzero(depth == 0), np.int64)
    span, nodes, size = factor.max(initial=0) + 1, [np.zeros(1, np.int64)], 1
    for level in range(depth.max(initial=0) + 1):
        entries = np.flatnonzero(depth == level)
        keys, which = np.unique(leaf[run[entries]] * span + factor[entries], return_inverse=True)
        leaf[run[entries]] = size + which
        nodes.append(keys)
        size += len(keys)
    return *np.divmod(np.concatenate(nodes), span), leaf, row[depth == 0]


@inline
def _by_unit(p: np.ndarray, components: int) -> np.ndarray:
    """A view with groups and classifiers on one axis. Numba takes much longer to compile `reshape`."""
    return carray(pointer(p.ctypes.data), (p.shape[0] * p.shape[1], components), np.float64)


@inline
def _fill(table: np.ndarray, p: np.ndarray, parent: np.ndarray, factor: np.ndarray, components: int) -> None:
    for k in range(components):
        table[0, k] = 1.0
    for n in range(1, len(parent)):
        above, unit, result = parent[n], factor[n] >> np.uint32(1), float(factor[n] & 1)
        for k in range(components):
            table[n, k] = table[above, k] * (1 - result + (2 * result - 1) * p[unit, k])


@inline
def _multiply(product: np.ndarray, table: np.ndarray, node: np.ndarray, first: int, stop: int, components: int) -> int:
    """A row's product in each component; returns how often it was divided by TINY."""
    left, right, rescaled = node[first], node[first + np.uint32(1)], 0
    for k in range(components):
        product[k] = table[left, k] * table[right, k]
    for at in range(first + np.uint32(2), stop):
        size = 0.0
        for k in range(components):
            product[k] *= table[node[at], k]
            size += product[k]
        if size < TINY:
            rescaled += 1
            for k in range(components):
                product[k] /= TINY
    return rescaled


def _total(known: int) -> Any:
    def mixture_total(
        weight: np.ndarray, p: np.ndarray, d_weight: np.ndarray, d_p: np.ndarray, parent: np.ndarray,
        factor: np.ndarray, start: np.ndarray, node: np.ndarray, group: np.ndarray, count: np.ndarray,
    ) -> float:  # fmt: skip
        components = known or p.shape[2]
        units, d_units = _by_unit(p, components), _by_unit(d_p, components)
        table, product = np.empty((len(parent), components)), np.empty(components)
        _fill(table, units, parent, factor, components)
        share = np.zeros((len(parent), components))  # the expected cases that pass through each node
        total, pending, pending_count = 0.0, 1.0, 0.0
        for row in range(len(count)):
            if count[row] == 0:
                continue
            first, stop, g = start[row], start[row + 1], group[row]
            total += count[row] * _multiply(product, table, node, first, stop, components) * math.log(TINY)
            cell = 0.0
            for k in range(components):
                cell += weight[g, k] * product[k]
            if count[row] != pending_count or pending < TINY:  # rows with one count share one logarithm
                total += pending_count * np.log(pending)
                pending, pending_count = 1.0, count[row]
            pending *= max(cell, 0.0)
            scale, left, right = count[row] / cell, node[first], node[first + np.uint32(1)]
            for k in range(components):
                d_weight[g, k] += scale * product[k]
                product[k] *= scale * weight[g, k]
            for k in range(components):
                share[left, k] += product[k]
            for k in range(components):
                share[right, k] += product[k]
            for at in range(first + np.uint32(2), stop):
                for k in range(components):
                    share[node[at], k] += product[k]
        for n in range(len(parent) - 1, 0, -1):
            above, unit, shift = parent[n], factor[n] >> np.uint32(1), 1.0 - (factor[n] & 1)
            for k in range(components):
                product[k] = share[n, k]
            for k in range(components):
                share[above, k] += product[k]
            for k in range(components):
                d_units[unit, k] += product[k] / (units[unit, k] - shift if product[k] else 1.0)
        return total + pending_count * np.log(pending)

    return mixture_total


@kernel
def _evaluate(
    weight: np.ndarray, p: np.ndarray, parent: np.ndarray, factor: np.ndarray, start: np.ndarray,
    node: np.ndarray, group: np.ndarray, log_probability: np.ndarray, positive: np.ndarray,
) -> float:  # fmt: skip
    components = p.shape[3]
    table, product = np.empty((len(parent), components)), np.empty(components)
    for draw in range(len(weight)):
        _fill(table, _by_unit(p[draw], components), parent, factor, components)
        for row in range(len(group)):
            rescaled = _multiply(product, table, node, start[row], start[row + 1], components)
            zero, one = 0.0, 0.0
            for k in range(0, components, 2):
                zero += weight[draw, group[row], k] * product[k]
                one += weight[draw, group[row], k + 1] * product[k + 1]
            log_probability[draw, row] = np.log(zero + one) + rescaled * math.log(TINY)
            positive[draw, row] = one / (zero + one)
    return 0.0
