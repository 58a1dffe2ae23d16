"""A hidden Markov chain of classes, summed out by the forward recursion.

A state is the last `order` classes as bits, the newest lowest. Before the first wave it is zero. Each wave waits for
the one before, so a batch of rows from one group goes through the recursion side by side.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslcm.likelihood.rows import Arrays, Rows, Tensor
from bayeslcm.native.calls import ONE, inline, kernel
from bayeslcm.native.lanes import below, in_lanes, lane_sum

ENTRIES = ("start", "classifier", "result", "group", "batches")
BATCH = 8
TINY = 1e-120


@dataclass(frozen=True)
class Chain:
    """`step` is P(U = 1) by (group, wave, state), `p` P(Y = 1) by (classifier, class), and `wave` each classifier's."""

    step: Tensor
    p: Tensor
    wave: Tensor
    states: int

    @staticmethod
    def index(rows: Rows) -> Arrays:
        """A group's last batch is filled up with a row past the end, which has no results."""
        patterns, order, sizes = rows.patterns, np.argsort(rows.group, kind="stable"), np.bincount(rows.group)
        batches = np.insert(order, np.repeat(sizes.cumsum(), -sizes % BATCH), len(rows)).reshape(-1, BATCH)
        entries = np.append(patterns.start, patterns.start[-1]), patterns.classifier, patterns.result
        parts = zip(ENTRIES, (*entries, rows.group[batches[:, 0]], batches), strict=True)
        return {name: part.astype(np.uint32) for name, part in parts} | {"count": rows.count}

    def total(self, xp: Any, index: Arrays) -> Tensor:
        data = [self.wave, *(index[name] for name in (*ENTRIES, "count"))]
        return xp.fused(_total, self.states, self.step, self.p, data)

    def evaluate(self, index: Arrays) -> tuple[np.ndarray, np.ndarray]:
        shape = len(self.step), len(index["count"])
        log_probability, positive = np.empty(shape), np.empty((*shape, self.step.shape[2]))
        _evaluate(self.step, self.p, self.wave, *(index[name] for name in ENTRIES), log_probability, positive)()
        return log_probability, positive

    def sample(self, rows: Rows, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        latent, state = np.empty((len(rows), self.step.shape[2]), np.int8), np.zeros(len(rows), np.int64)
        for wave in range(latent.shape[1]):
            latent[:, wave] = rng.random(len(rows)) < self.step[0, rows.group, wave, state]
            state = (2 * state + latent[:, wave]) % self.states
        classifier = rows.patterns.classifier
        chance = self.p[0, classifier, latent[rows.patterns.row, self.wave[classifier]]]
        return latent, (rng.random(len(chance)) < chance).astype(np.int8)


@inline
def _emit(
    emission: np.ndarray, p: np.ndarray, wave: np.ndarray, start: np.ndarray, classifier: np.ndarray,
    result: np.ndarray, batch: np.ndarray,
) -> None:  # fmt: skip
    """The chance of each wave's results, by (2 * wave + class, row of the batch)."""
    lanes = in_lanes(emission, BATCH)
    for at in range(len(lanes)):
        lanes[at, 0] = 1.0
    for lane in range(BATCH):
        for at in range(start[batch[lane]], start[batch[lane] + ONE]):
            j, y = classifier[at], float(result[at])
            for u in range(2):
                emission[np.uint64(2 * wave[j] + u), lane] *= 1 - y + (2 * y - 1) * p[j, u]


@inline
def _forward(step: np.ndarray, emission: np.ndarray, forward: np.ndarray, states: int) -> tuple[Any, Any]:
    """Returns the rows' scaled chances, and the log of the factor taken out. It goes into `emission`."""
    for s in range(states):
        forward[0, s] = 1.0 * (s == 0)
    chance, taken = forward[0, 0], forward[0, 1]
    for t in range(len(step)):
        small = below(chance, TINY)
        taken += small * math.log(TINY)
        for u in range(2):
            emission[2 * t + u, 0] *= 1.0 + small * (1 / TINY)
        chance = forward[0, 1]
        for s in range(states // 2):  # states s and s + states / 2 forget their oldest class and merge
            other = s + states // 2
            one = forward[t, s] * step[t, s] + forward[t, other] * step[t, other]
            zero = forward[t, s] * (1 - step[t, s]) + forward[t, other] * (1 - step[t, other])
            forward[t + 1, 2 * s], forward[t + 1, 2 * s + 1] = zero * emission[2 * t, 0], one * emission[2 * t + 1, 0]
            chance += forward[t + 1, 2 * s] + forward[t + 1, 2 * s + 1]
    return chance, taken


@inline
def _backward(
    step: np.ndarray, d_step: np.ndarray, emission: np.ndarray, forward: np.ndarray, backward: np.ndarray,
    scale: Any, states: int,
) -> None:  # fmt: skip
    """With a `scale` of cases over chance, adds to `d_step` and turns `emission` into each class's expected cases."""
    for s in range(states):
        backward[len(step), s] = scale
    for t in range(len(step) - 1, -1, -1):
        for s in range(states):
            following = 2 * s & (states - 1)
            zero = emission[2 * t, 0] * backward[t + 1, following]
            rise = emission[2 * t + 1, 0] * backward[t + 1, following + 1] - zero
            backward[t, s] = zero + step[t, s] * rise
            d_step[t, s] += lane_sum(forward[t, s] * rise)
        for u in range(2):
            cases = forward[t + 1, u] * backward[t + 1, u]
            for s in range(2 + u, states, 2):
                cases += forward[t + 1, s] * backward[t + 1, s]
            emission[2 * t + u, 0] = cases


def _total(states: int) -> Any:
    def chain_total(
        step: np.ndarray, p: np.ndarray, d_step: np.ndarray, d_p: np.ndarray, wave: np.ndarray, start: np.ndarray,
        classifier: np.ndarray, result: np.ndarray, group: np.ndarray, batches: np.ndarray, count: np.ndarray,
    ) -> float:  # fmt: skip
        waves = step.shape[1]
        by_class, ends, seen = np.empty((2 * waves, BATCH)), np.empty((2, BATCH)), np.zeros((len(p), 2, 2))
        forward = in_lanes(np.empty((waves + 1, states * BATCH)), BATCH)
        backward = in_lanes(np.empty((waves + 1, states * BATCH)), BATCH)
        emission, both, total = in_lanes(by_class, BATCH), in_lanes(ends, BATCH), 0.0
        for number in range(len(batches)):
            batch, g = batches[number], group[number]
            _emit(by_class, p, wave, start, classifier, result, batch)
            both[0, 0], both[1, 0] = _forward(step[g], emission, forward, states)
            for lane in range(BATCH):
                cases = count[batch[lane]] if batch[lane] < len(count) else 0.0
                chance = ends[0, lane] if cases else 1.0
                total += cases * (np.log(chance) + ends[1, lane])
                ends[0, lane] = cases / chance
            _backward(step[g], d_step[g], emission, forward, backward, both[0, 0], states)
            for lane in range(BATCH):
                for at in range(start[batch[lane]], start[batch[lane] + ONE]):
                    j = classifier[at]
                    for u in range(2):
                        seen[j, result[at], u] += by_class[np.uint64(2 * wave[j] + u), lane]
        for j in range(len(p)):
            for u in range(2):
                d_p[j, u] += seen[j, 1, u] / max(p[j, u], 1e-300) - seen[j, 0, u] / max(1 - p[j, u], 1e-300)
        return total

    return chain_total


@kernel
def _evaluate(
    step: np.ndarray, p: np.ndarray, wave: np.ndarray, start: np.ndarray, classifier: np.ndarray, result: np.ndarray,
    group: np.ndarray, batches: np.ndarray, log_probability: np.ndarray, positive: np.ndarray,
) -> float:  # fmt: skip
    waves, states = step.shape[2], step.shape[3]
    by_class, ends, unused = np.empty((2 * waves, BATCH)), np.empty((2, BATCH)), np.zeros((waves, states))
    forward = in_lanes(np.empty((waves + 1, states * BATCH)), BATCH)
    backward = in_lanes(np.empty((waves + 1, states * BATCH)), BATCH)
    emission, both = in_lanes(by_class, BATCH), in_lanes(ends, BATCH)
    for draw in range(len(step)):
        for number in range(len(batches)):
            batch, steps = batches[number], step[draw, group[number]]
            _emit(by_class, p[draw], wave, start, classifier, result, batch)
            both[0, 0], both[1, 0] = _forward(steps, emission, forward, states)
            _backward(steps, unused, emission, forward, backward, 1.0 / both[0, 0], states)
            for lane in range(BATCH):
                if batch[lane] < positive.shape[1]:
                    log_probability[draw, batch[lane]] = np.log(ends[0, lane]) + ends[1, lane]
                    for t in range(waves):
                        positive[draw, batch[lane], t] = by_class[2 * t + 1, lane]
    return 0.0
