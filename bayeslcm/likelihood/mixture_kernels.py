"""A mixture's compiled loops, over a tree of `Products`.

The components are taken in `parts` of `width` lanes: 32 components are 4 parts of 8 lanes, and one instruction
multiplies a part. `nodes[n, k]` is part k of node n's product, and `lines[i, k]` part k of line i of the table.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import carray

from bayeslcm.native.calls import ONE, inline, stack_space
from bayeslcm.native.lanes import in_lanes, lane_sum, ratio

TINY = 1e-120  # products are rescaled before they can underflow
BATCH = 16  # rows that share a logarithm


class LaneShape(NamedTuple):
    width: int  # components handled at once
    single: bool  # whether that is all of them, which compiles tighter loops

    @classmethod
    def of(cls, components: int) -> "LaneShape":
        width = math.gcd(components, 8)
        return cls(width, width == components)


@inline
def _fill(nodes: np.ndarray, table: np.ndarray, parent: np.ndarray, factor: np.ndarray, parts: int) -> None:
    """Each node is its parent times a line of the table, or times that line's complement."""
    for k in range(parts):
        nodes[0, k] = 1.0
    for n in range(1, len(parent)):
        above, line, result = parent[n], factor[n] >> ONE, float(factor[n] & 1)
        for k in range(parts):
            nodes[n, k] = nodes[above, k] * (1 - result + (2 * result - 1) * table[line, k])


@inline
def _dot(front: np.ndarray, nodes: np.ndarray, node: int, parts: int) -> Any:
    """`front` times a node, summed over the parts but not yet over the lanes."""
    chance = front[0] * nodes[node, 0]
    for k in range(1, parts):
        chance += front[k] * nodes[node, k]
    return chance


@inline
def _multiply(product: np.ndarray, nodes: np.ndarray, head: np.ndarray, first: Any, parts: int) -> tuple[float, Any]:
    """Fills in a head's product. Returns the log of the factor taken out against underflow, and the head's end."""
    for k in range(parts):
        product[k] = 1.0
    stop, taken = first, 0.0
    while head[stop]:
        node = head[stop]
        for k in range(parts):
            product[k] *= nodes[node, k]
        stop += ONE
    if lane_sum(_dot(product, nodes, 0, parts)) < TINY:  # rare, and too slow to watch for at every node
        for k in range(parts):
            product[k] = 1.0
        for at in range(first, stop):
            small = lane_sum(_dot(product, nodes, head[at], parts)) < TINY
            taken += math.log(TINY) * small
            for k in range(parts):
                product[k] *= nodes[head[at], k] * (1 / TINY if small else 1.0)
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


def total(shape: LaneShape) -> Callable[..., float]:
    """The kernel that returns `count @ log_probability`, and adds its gradient to `d_weight` and `d_table`."""
    width, single = shape
    scratch = 3 * width

    def mixture_total(
        weight: np.ndarray, table: np.ndarray, d_weight: np.ndarray, d_table: np.ndarray, parent: np.ndarray,
        factor: np.ndarray, group: np.ndarray, head: np.ndarray, run_of: np.ndarray, leaf: np.ndarray,
        order: np.ndarray, count: np.ndarray,
    ) -> float:  # fmt: skip
        components = width if single else table.shape[2]
        parts = components // width
        work = in_lanes(carray(stack_space(scratch), (3, width)) if single else np.empty((3, components)), width)
        product, front, d_front = work[0], work[1], work[2]  # `front` is the run's weight times its head
        weights, d_weights = in_lanes(weight, width), in_lanes(d_weight, width)
        lines, d_lines = in_lanes(table, width), in_lanes(d_table, width)
        nodes, cell = in_lanes(np.empty((len(parent), components)), width), np.empty(len(count))
        # The expected cases that pass through each node are share + nodes * d_leaf.
        share = in_lanes(np.zeros((len(parent), components)), width)
        d_leaf = in_lanes(np.zeros((len(parent), components)), width)
        _fill(nodes, lines, parent, factor, parts)
        total, at, visit = 0.0, np.uint64(0), np.uint64(0)
        for run in range(len(group)):  # forwards for the rows' chances, and at once back to the run's head
            g = group[run]
            taken = _multiply(product, nodes, head, at, parts)[0]
            for k in range(parts):
                front[k], d_front[k] = weights[g, k] * product[k], 0.0
            while run_of[visit] == run:
                node, row = leaf[visit], order[visit]
                visit += ONE
                cases = count[row]
                chance = cell[row] = lane_sum(_dot(front, nodes, node, parts)) if cases else 1.0
                scale = cases / chance
                for k in range(parts):
                    d_front[k] += scale * nodes[node, k]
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
        for n in range(len(parent) - 1, 0, -1):  # back up the tree: a line's gradient is its cases over its value
            above, line, shift = parent[n], factor[n] >> ONE, 1.0 - (factor[n] & ONE)
            for k in range(parts):
                passing = share[n, k] + nodes[n, k] * d_leaf[n, k]
                share[above, k] += passing
                d_lines[line, k] += ratio(passing, lines[line, k] - shift)
        return total + _weighted_logs(cell, count)

    return mixture_total


def evaluate(shape: LaneShape) -> Callable[..., float]:
    """The kernel that fills in each draw's `log_probability`, and the share of it in the `marked` components."""
    width, single = shape

    def mixture_rows(
        weight: np.ndarray, table: np.ndarray, marked: np.ndarray, parent: np.ndarray, factor: np.ndarray,
        group: np.ndarray, head: np.ndarray, run_of: np.ndarray, leaf: np.ndarray, order: np.ndarray,
        log_probability: np.ndarray, share: np.ndarray,
    ) -> float:  # fmt: skip
        components = width if single else table.shape[3]
        parts = components // width
        nodes, work = in_lanes(np.empty((len(parent), components)), width), in_lanes(np.empty((2, components)), width)
        front, marked_front, marks = work[0], work[1], in_lanes(marked, width)[0]
        for draw in range(len(weight)):
            weights, at, visit = in_lanes(weight[draw], width), np.uint64(0), np.uint64(0)
            _fill(nodes, in_lanes(table[draw], width), parent, factor, parts)
            for run in range(len(group)):
                taken, stop = _multiply(front, nodes, head, at, parts)
                at = stop + ONE
                for k in range(parts):
                    front[k] *= weights[group[run], k]
                    marked_front[k] = front[k] * marks[k]
                while run_of[visit] == run:
                    node, row = leaf[visit], order[visit]
                    visit += ONE
                    chance = lane_sum(_dot(front, nodes, node, parts))
                    log_probability[draw, row] = np.log(chance) + taken
                    share[draw, row] = lane_sum(_dot(marked_front, nodes, node, parts)) / chance
        return 0.0

    return mixture_rows
