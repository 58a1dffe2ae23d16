"""A chain's compiled loops: the forward recursion, and the backward one for gradients and each wave's class.

Each step waits for the one before, so a batch of rows from one group goes through side by side, one in each lane.
For a batch whose first row reads 1 at step 0 and nothing at step 1, with a line that holds (0.1, 0.8):

    emission[2 * step + class]    lane 0    lanes 1 to 7
    step 0, class 0               0.1       the other rows
    step 0, class 1               0.8
    step 1, class 0               1
    step 1, class 1               1

`forward[t, state]` is then the chance of the results before step t and of being in that state, in every lane.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayeslcm.likelihood.batches import BATCH
from bayeslcm.native.calls import ONE, inline, kernel
from bayeslcm.native.lanes import below, in_lanes, lane_sum

TINY = 1e-120  # chances are rescaled before they can underflow


@inline
def _emit(
    emission: np.ndarray, table: np.ndarray, step_of: np.ndarray, start: np.ndarray, line: np.ndarray,
    result: np.ndarray, batch: np.ndarray,
) -> None:  # fmt: skip
    """The chance of each step's results, by (2 * step + class, row of the batch)."""
    lanes = in_lanes(emission, BATCH)
    for at in range(len(lanes)):
        lanes[at, 0] = 1.0
    for lane in range(BATCH):
        for at in range(start[batch[lane]], start[batch[lane] + ONE]):
            j, y = line[at], float(result[at])
            for u in range(2):
                emission[np.uint64(2 * step_of[j] + u), lane] *= 1 - y + (2 * y - 1) * table[j, u]


@inline
def _forward(moves: np.ndarray, emission: np.ndarray, forward: np.ndarray, states: int) -> tuple[Any, Any]:
    """Returns the rows' scaled chances, and the log of the factor taken out. It goes into `emission`."""
    for s in range(states):
        forward[0, s] = 1.0 * (s == 0)
    chance, taken = forward[0, 0], forward[0, 1]
    for t in range(len(moves)):
        small = below(chance, TINY)
        taken += small * math.log(TINY)
        for u in range(2):
            emission[2 * t + u, 0] *= 1.0 + small * (1 / TINY)
        chance = forward[0, 1]
        for s in range(states // 2):  # states s and s + states / 2 forget their oldest class and merge
            other = s + states // 2
            one = forward[t, s] * moves[t, s] + forward[t, other] * moves[t, other]
            zero = forward[t, s] * (1 - moves[t, s]) + forward[t, other] * (1 - moves[t, other])
            forward[t + 1, 2 * s], forward[t + 1, 2 * s + 1] = zero * emission[2 * t, 0], one * emission[2 * t + 1, 0]
            chance += forward[t + 1, 2 * s] + forward[t + 1, 2 * s + 1]
    return chance, taken


@inline
def _backward(
    moves: np.ndarray, d_moves: np.ndarray, emission: np.ndarray, forward: np.ndarray, backward: np.ndarray,
    scale: Any, states: int,
) -> None:  # fmt: skip
    """With a `scale` of cases over chance, adds to `d_moves` and turns `emission` into each class's expected cases."""
    for s in range(states):
        backward[len(moves), s] = scale
    for t in range(len(moves) - 1, -1, -1):
        for s in range(states):
            following = 2 * s & (states - 1)
            zero = emission[2 * t, 0] * backward[t + 1, following]
            rise = emission[2 * t + 1, 0] * backward[t + 1, following + 1] - zero
            backward[t, s] = zero + moves[t, s] * rise
            d_moves[t, s] += lane_sum(forward[t, s] * rise)
        for u in range(2):
            cases = forward[t + 1, u] * backward[t + 1, u]
            for s in range(2 + u, states, 2):
                cases += forward[t + 1, s] * backward[t + 1, s]
            emission[2 * t + u, 0] = cases


def total(states: int) -> Callable[..., float]:
    """The kernel that returns `count @ log_probability`, and adds its gradient to `d_moves` and `d_table`."""

    def chain_total(
        moves: np.ndarray, table: np.ndarray, d_moves: np.ndarray, d_table: np.ndarray, step_of: np.ndarray,
        start: np.ndarray, line: np.ndarray, result: np.ndarray, group: np.ndarray, batches: np.ndarray,
        count: np.ndarray,
    ) -> float:  # fmt: skip
        steps = moves.shape[1]
        by_class, ends, seen = np.empty((2 * steps, BATCH)), np.empty((2, BATCH)), np.zeros((len(table), 2, 2))
        forward = in_lanes(np.empty((steps + 1, states * BATCH)), BATCH)
        backward = in_lanes(np.empty((steps + 1, states * BATCH)), BATCH)
        emission, both, total = in_lanes(by_class, BATCH), in_lanes(ends, BATCH), 0.0
        for number in range(len(batches)):
            batch, g = batches[number], group[number]
            _emit(by_class, table, step_of, start, line, result, batch)
            both[0, 0], both[1, 0] = _forward(moves[g], emission, forward, states)
            for lane in range(BATCH):
                cases = count[batch[lane]] if batch[lane] < len(count) else 0.0
                chance = ends[0, lane] if cases else 1.0
                total += cases * (np.log(chance) + ends[1, lane])
                ends[0, lane] = cases / chance
            _backward(moves[g], d_moves[g], emission, forward, backward, both[0, 0], states)
            for lane in range(BATCH):
                for at in range(start[batch[lane]], start[batch[lane] + ONE]):
                    j = line[at]
                    for u in range(2):
                        seen[j, result[at], u] += by_class[np.uint64(2 * step_of[j] + u), lane]
        for j in range(len(table)):
            for u in range(2):
                d_table[j, u] += seen[j, 1, u] / max(table[j, u], 1e-300) - seen[j, 0, u] / max(1 - table[j, u], 1e-300)
        return total

    return chain_total


@kernel
def evaluate(
    moves: np.ndarray, table: np.ndarray, step_of: np.ndarray, start: np.ndarray, line: np.ndarray,
    result: np.ndarray, group: np.ndarray, batches: np.ndarray, shown: np.ndarray, log_probability: np.ndarray,
    positive: np.ndarray,
) -> float:  # fmt: skip
    """Fills in each draw's `log_probability`, and the chance of the positive class at the `shown` steps."""
    steps, states = moves.shape[2], moves.shape[3]
    by_class, ends, unused = np.empty((2 * steps, BATCH)), np.empty((2, BATCH)), np.zeros((steps, states))
    forward = in_lanes(np.empty((steps + 1, states * BATCH)), BATCH)
    backward = in_lanes(np.empty((steps + 1, states * BATCH)), BATCH)
    emission, both = in_lanes(by_class, BATCH), in_lanes(ends, BATCH)
    for draw in range(len(moves)):
        for number in range(len(batches)):
            batch, own_moves = batches[number], moves[draw, group[number]]
            _emit(by_class, table[draw], step_of, start, line, result, batch)
            both[0, 0], both[1, 0] = _forward(own_moves, emission, forward, states)
            _backward(own_moves, unused, emission, forward, backward, 1.0 / both[0, 0], states)
            for lane in range(BATCH):
                if batch[lane] < positive.shape[1]:
                    log_probability[draw, batch[lane]] = np.log(ends[0, lane]) + ends[1, lane]
                    for wave in range(len(shown)):
                        positive[draw, batch[lane], wave] = by_class[2 * shown[wave] + 1, lane]
    return 0.0
