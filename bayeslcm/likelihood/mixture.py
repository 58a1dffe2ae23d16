"""Mixtures of components within which the results are independent.

Independence has a component for each class, and random effects one for each class and quadrature node. The kernels
take the components in `parts` of `width` lanes.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import carray

from bayeslcm.errors import LCMError
from bayeslcm.likelihood.products import Products
from bayeslcm.likelihood.rows import Arrays, Rows, Tensor, choose
from bayeslcm.native.calls import ONE, inline, kernel, stack_space
from bayeslcm.native.lanes import even_and_odd, in_lanes, lane_sum, ratio

TINY = 1e-120  # products are rescaled before they can underflow
BATCH = 16  # rows that share a logarithm
TREE = Products._fields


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
        return Products.of(rows, classifiers, rate_group)._asdict() | {"count": rows.count}

    def observing(self, xp: Any, chance: Tensor) -> "Mixture":
        """With groups split by one more observation, whose `chance` given the class is (outcome, class)."""
        pairs = self.weight.reshape((*self.weight.shape[:-1], -1, 2))
        joint = pairs[..., None, :, :, :] * chance[..., :, None, None, :]
        return Mixture(joint.reshape((*self.weight.shape[:-2], -1, self.weight.shape[-1])), self.p, self.components)

    def total(self, xp: Any, index: Arrays) -> Tensor:
        data = [index[name] for name in (*TREE, "count")]
        return xp.fused(_total, _lanes(self.components), self.weight, self.p, data)

    def evaluate(self, index: Arrays) -> tuple[np.ndarray, np.ndarray]:
        if (found := self.p.shape[-1]) % 2 or self.components not in (0, found):
            raise LCMError(f"A Mixture has {found} components. Give an even number, and state it as `components`.")
        log_probability, positive = np.empty((2, len(self.weight), len(index["order"])))
        evaluate = kernel(_evaluate(sizes := _lanes(self.components)), f"{sizes}")
        evaluate(self.weight, self.p, *(index[name] for name in TREE), log_probability, positive)()
        return log_probability, positive[..., None]

    def sample(self, rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        weight, patterns = self.weight[0], rows.patterns
        component = choose(weight, rows.group, rng)
        chance = self.p[0][rows.group[patterns.row] % self.p.shape[1], patterns.classifier, component[patterns.row]]
        return (component[:, None] % 2).astype(np.int8), (rng.random(len(chance)) < chance).astype(np.int8)


def _lanes(components: int) -> tuple[int, bool]:
    """How many components to handle at once, and whether that is all of them."""
    width = math.gcd(components or 2, 8)
    return width, width == components


@inline
def _fill(table: np.ndarray, p: np.ndarray, parent: np.ndarray, factor: np.ndarray, parts: int) -> None:
    for k in range(parts):
        table[0, k] = 1.0
    for n in range(1, len(parent)):
        above, unit, result = parent[n], factor[n] >> ONE, float(factor[n] & 1)
        for k in range(parts):
            table[n, k] = table[above, k] * (1 - result + (2 * result - 1) * p[unit, k])


@inline
def _dot(front: np.ndarray, table: np.ndarray, node: int, parts: int) -> Any:
    """`front` times a node, summed over the parts but not yet over the lanes."""
    chance = front[0] * table[node, 0]
    for k in range(1, parts):
        chance += front[k] * table[node, k]
    return chance


@inline
def _multiply(product: np.ndarray, table: np.ndarray, head: np.ndarray, first: Any, parts: int) -> tuple[float, Any]:
    """Fills in a head's product. Returns the log of the factor taken out against underflow, and the head's end."""
    for k in range(parts):
        product[k] = 1.0
    stop, taken = first, 0.0
    while head[stop]:
        node = head[stop]
        for k in range(parts):
            product[k] *= table[node, k]
        stop += ONE
    if lane_sum(_dot(product, table, 0, parts)) < TINY:  # rare, and too slow to watch for at every node
        for k in range(parts):
            product[k] = 1.0
        for at in range(first, stop):
            small = lane_sum(_dot(product, table, head[at], parts)) < TINY
            taken += math.log(TINY) * small
            for k in range(parts):
                product[k] *= table[head[at], k] * (1 / TINY if small else 1.0)
    return taken, stop


@inline
def _weighted_logs(cell: np.ndarray, count: np.ndarray) -> float:
    """Neighbouring rows with one count share one logarithm, and are multiplied in batches where possible."""
    total, pending, cases = 0.0, 1.0, 0.0
    for first in range(0, len(count), BATCH):
        product, differing = 0.0, 0.0
        if first + BATCH <= len(count):
            product = 1.0
            for at in range(BATCH):
                product *= cell[np.uint64(first + at)]
                differing += abs(count[np.uint64(first + at)] - count[first])
        whole = differing == 0 and product > TINY
        for row in range(first, first + 1 if whole else min(first + BATCH, len(count))):
            if count[row] != cases or pending < TINY:
                total += cases * np.log(pending)
                pending, cases = 1.0, count[row]
            pending *= product if whole else cell[row]
    return total + cases * np.log(pending)


def _total(sizes: tuple[int, bool]) -> Any:
    width, single = sizes
    scratch = 3 * width

    def mixture_total(
        weight: np.ndarray, p: np.ndarray, d_weight: np.ndarray, d_p: np.ndarray, parent: np.ndarray,
        factor: np.ndarray, group: np.ndarray, head: np.ndarray, run_of: np.ndarray, leaf: np.ndarray,
        order: np.ndarray, count: np.ndarray,
    ) -> float:  # fmt: skip
        components = width if single else p.shape[2]
        parts = components // width
        work = in_lanes(carray(stack_space(scratch), (3, width)) if single else np.empty((3, components)), width)
        product, front, d_front = work[0], work[1], work[2]  # `front` is the run's weight times its head
        weights, d_weights = in_lanes(weight, width), in_lanes(d_weight, width)
        units, d_units = in_lanes(p, width), in_lanes(d_p, width)
        table, cell = in_lanes(np.empty((len(parent), components)), width), np.empty(len(count))
        # The expected cases that pass through each node are share + table * d_leaf.
        share = in_lanes(np.zeros((len(parent), components)), width)
        d_leaf = in_lanes(np.zeros((len(parent), components)), width)
        _fill(table, units, parent, factor, parts)
        total, at, visit = 0.0, np.uint64(0), np.uint64(0)
        for run in range(len(group)):
            g = group[run]
            taken = _multiply(product, table, head, at, parts)[0]
            for k in range(parts):
                front[k], d_front[k] = weights[g, k] * product[k], 0.0
            while run_of[visit] == run:
                node, row = leaf[visit], order[visit]
                visit += ONE
                cases = count[row]
                chance = cell[row] = lane_sum(_dot(front, table, node, parts)) if cases else 1.0
                scale = cases / chance
                for k in range(parts):
                    d_front[k] += scale * table[node, k]
                    d_leaf[node, k] += scale * front[k]
                total += cases * taken
            for k in range(parts):
                d_weights[g, k] += d_front[k] * product[k]
            while head[at]:
                node = head[at]
                for k in range(parts):
                    share[node, k] += d_front[k] * front[k]
                at += ONE
            at += ONE
        for n in range(len(parent) - 1, 0, -1):
            above, unit, shift = parent[n], factor[n] >> ONE, 1.0 - (factor[n] & ONE)
            for k in range(parts):
                passing = share[n, k] + table[n, k] * d_leaf[n, k]
                share[above, k] += passing
                d_units[unit, k] += ratio(passing, units[unit, k] - shift)
        return total + _weighted_logs(cell, count)

    return mixture_total


def _evaluate(sizes: tuple[int, bool]) -> Any:
    width, single = sizes

    def mixture_rows(
        weight: np.ndarray, p: np.ndarray, parent: np.ndarray, factor: np.ndarray, group: np.ndarray, head: np.ndarray,
        run_of: np.ndarray, leaf: np.ndarray, order: np.ndarray, log_probability: np.ndarray, positive: np.ndarray,
    ) -> float:  # fmt: skip
        components = width if single else p.shape[3]
        parts = components // width
        table, front = in_lanes(np.empty((len(parent), components)), width), in_lanes(np.empty(components), width)[0]
        for draw in range(len(weight)):
            weights, at, visit = in_lanes(weight[draw], width), np.uint64(0), np.uint64(0)
            _fill(table, in_lanes(p[draw], width), parent, factor, parts)
            for run in range(len(group)):
                taken, stop = _multiply(front, table, head, at, parts)
                at = stop + ONE
                for k in range(parts):
                    front[k] *= weights[group[run], k]
                while run_of[visit] == run:
                    node, row = leaf[visit], order[visit]
                    visit += ONE
                    zero, one = even_and_odd(_dot(front, table, node, parts))
                    log_probability[draw, row], positive[draw, row] = np.log(zero + one) + taken, one / (zero + one)
        return 0.0

    return mixture_rows
