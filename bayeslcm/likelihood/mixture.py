"""Mixtures of components within which the results are independent.

Independence has a component for each class, and random effects one for each class and quadrature node. Rows share a
tree of partial products, so a complete pattern costs a few look-ups however many classifiers it has.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import carray

from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood.rows import Arrays, Rows, Tensor, choose
from bayeslcm.native.calls import inline, kernel, pointer, stack_space

BLOCK = 8  # classifiers in one branch of the tree
TINY = 1e-120  # products are rescaled before they can underflow
ONE = np.uint64(1)  # unsigned indices skip the check for negative ones
TREE = ("parent", "factor", "runs", "head", "leaf", "order")
ROWS, HEAD, GROUP = range(3)  # a run: where its rows and its head begin, and its group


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
        """A node of the tree is its parent's product times one factor, and a row is a product of nodes.

        A row's last node is its leaf and the others are its head. Rows are visited in runs of one group and head.
        """
        patterns = rows.patterns
        factor = 2 * (rate_group[patterns.row] * classifiers + patterns.classifier) + patterns.result
        width = math.ceil(classifiers / max(2, math.ceil(classifiers / BLOCK)))
        tree = _grow(patterns.row, factor, patterns.classifier // width)
        if len(tree[0]) + len(tree[2]) > 0.8 * len(factor) > 100:  # too little is shared to pay for the branches
            tree = _grow(patterns.row, factor, np.arange(len(factor)))
        parent, node_factor, node, node_row = tree
        last = np.diff(node_row, append=len(rows)) != 0
        leaf, heads = np.zeros(len(rows), np.int64), np.bincount(node_row[~last], minlength=len(rows))
        leaf[node_row[last]] = node[last]
        head = np.where(heads > 1, len(parent) + np.arange(len(rows)), np.bincount(node_row, node * ~last, len(rows)))
        key = rows.group * (len(parent) + len(rows)) + head.astype(np.int64)
        order = np.argsort(key, kind="stable")
        begins = np.flatnonzero(np.diff(key[order], prepend=-1))
        shared = Patterns.from_lengths(heads, node[~last], last[~last]).take(order[begins])
        runs = np.column_stack([np.append(begins, len(rows)), shared.start, np.append(rows.group[order[begins]], 0)])
        parts = zip(TREE, (parent, node_factor, runs, shared.classifier, leaf[order], order), strict=True)
        return {name: part.astype(np.uint32) for name, part in parts} | {"count": rows.count}

    def observing(self, xp: Any, chance: Tensor) -> "Mixture":
        """With groups split by one more observation, whose `chance` given the class is (outcome, class)."""
        pairs = self.weight.reshape((*self.weight.shape[:-1], -1, 2))
        joint = pairs[..., None, :, :, :] * chance[..., :, None, None, :]
        return Mixture(joint.reshape((*self.weight.shape[:-2], -1, self.weight.shape[-1])), self.p, self.components)

    def total(self, xp: Any, index: Arrays) -> Tensor:
        return xp.fused(_total, self.components, self.weight, self.p, [index[name] for name in (*TREE, "count")])

    def evaluate(self, index: Arrays) -> tuple[np.ndarray, np.ndarray]:
        log_probability, positive = np.empty((2, len(self.weight), len(index["order"])))
        _evaluate(self.weight, self.p, *(index[name] for name in TREE), log_probability, positive)()
        return log_probability, positive[..., None]

    def sample(self, rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        weight, patterns = self.weight[0], rows.patterns
        component = choose(weight, rows.group, rng)
        chance = self.p[0][rows.group[patterns.row] % self.p.shape[1], patterns.classifier, component[patterns.row]]
        return (component[:, None] % 2).astype(np.int8), (rng.random(len(chance)) < chance).astype(np.int8)


def _grow(row: np.ndarray, factor: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each node's parent and factor; and for each stretch of entries in one row and block, its node and its row."""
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
        above, unit, result = parent[n], factor[n] >> ONE, float(factor[n] & 1)
        for k in range(components):
            table[n, k] = table[above, k] * (1 - result + (2 * result - 1) * p[unit, k])


@inline
def _multiply(
    product: np.ndarray, table: np.ndarray, head: np.ndarray, first: int, stop: int, components: int
) -> float:
    """A head's product in each component; returns the log of the factor taken out to keep it from underflowing."""
    taken = 0.0
    for k in range(components):
        product[k] = 1.0
    for at in range(first, stop):
        size, node = 0.0, head[at]
        for k in range(components):
            product[k] *= table[node, k]
            size += product[k]
        if size < TINY:
            taken += math.log(TINY)
            for k in range(components):
                product[k] /= TINY
    return taken


@inline
def _weighted_logs(cell: np.ndarray, count: np.ndarray) -> float:
    """Neighbouring rows with one count share one logarithm."""
    total, pending, cases = 0.0, 1.0, 0.0
    for row in range(len(count)):
        if count[row] != cases or pending < TINY:
            total += cases * np.log(pending)
            pending, cases = 1.0, count[row]
        pending *= cell[row]
    return total + cases * np.log(pending)


def _total(known: int) -> Any:
    scratch = 3 * max(known, 1)

    def mixture_total(
        weight: np.ndarray, p: np.ndarray, d_weight: np.ndarray, d_p: np.ndarray, parent: np.ndarray,
        factor: np.ndarray, runs: np.ndarray, head: np.ndarray, leaf: np.ndarray, order: np.ndarray, count: np.ndarray,
    ) -> float:  # fmt: skip
        components = known if known > 0 else p.shape[2]
        work = carray(stack_space(scratch), (3, components)) if known > 0 else np.empty((3, components))
        product, front, d_front = work[0], work[1], work[2]  # `front` is the run's weight times its head
        units, d_units = _by_unit(p, components), _by_unit(d_p, components)
        table, cell = np.empty((len(parent), components)), np.empty(len(count))
        # The expected cases that pass through each node are share + table * d_leaf.
        share, d_leaf = np.zeros((len(parent), components)), np.zeros((len(parent), components))
        _fill(table, units, parent, factor, components)
        total = 0.0
        for run in range(len(runs) - 1):
            g = runs[run, GROUP]
            taken = _multiply(product, table, head, runs[run, HEAD], runs[run + 1, HEAD], components)
            for k in range(components):
                front[k], d_front[k] = weight[g, k] * product[k], 0.0
            for at in range(runs[run, ROWS], runs[run + 1, ROWS]):
                row, node, chance = order[at], leaf[at], 0.0
                if count[row] == 0:
                    cell[row] = 1.0
                    continue
                for k in range(components):
                    chance += front[k] * table[node, k]
                scale = count[row] / chance
                for k in range(components):
                    d_front[k] += scale * table[node, k]
                for k in range(components):
                    d_leaf[node, k] += scale * front[k]
                cell[row] = chance
                total += count[row] * taken
            for k in range(components):
                d_weight[g, k] += d_front[k] * product[k]
            for at in range(runs[run, HEAD], runs[run + 1, HEAD]):
                node = head[at]
                for k in range(components):
                    share[node, k] += d_front[k] * front[k]
        for n in range(len(parent) - 1, 0, -1):
            above, unit, shift = parent[n], factor[n] >> ONE, 1.0 - (factor[n] & ONE)
            for k in range(components):
                product[k] = share[n, k] + table[n, k] * d_leaf[n, k]
            for k in range(components):
                share[above, k] += product[k]
            for k in range(components):
                front[k] = product[k] / (units[unit, k] - shift if product[k] else 1.0)
            for k in range(components):
                d_units[unit, k] += front[k]
        return total + _weighted_logs(cell, count)

    return mixture_total


@kernel
def _evaluate(
    weight: np.ndarray, p: np.ndarray, parent: np.ndarray, factor: np.ndarray, runs: np.ndarray, head: np.ndarray,
    leaf: np.ndarray, order: np.ndarray, log_probability: np.ndarray, positive: np.ndarray,
) -> float:  # fmt: skip
    components = p.shape[3]
    table, product = np.empty((len(parent), components)), np.empty(components)
    for draw in range(len(weight)):
        _fill(table, _by_unit(p[draw], components), parent, factor, components)
        for run in range(len(runs) - 1):
            taken = _multiply(product, table, head, runs[run, HEAD], runs[run + 1, HEAD], components)
            for k in range(components):
                product[k] *= weight[draw, runs[run, GROUP], k]
            for at in range(runs[run, ROWS], runs[run + 1, ROWS]):
                zero, one = 0.0, 0.0
                for k in range(0, components, 2):
                    zero += product[k] * table[leaf[at], k]
                    one += product[k + 1] * table[leaf[at], k + 1]
                log_probability[draw, order[at]] = np.log(zero + one) + taken
                positive[draw, order[at]] = one / (zero + one)
    return 0.0
