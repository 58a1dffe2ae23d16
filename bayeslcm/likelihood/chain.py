"""A hidden Markov chain of classes, summed out by the forward recursion.

A state is the last `order` classes as bits, the newest lowest. Before the first wave it is zero.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayeslcm.likelihood.rows import Arrays, Rows, Tensor
from bayeslcm.native.calls import inline, kernel

ENTRIES = ("start", "classifier", "result", "group")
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
        patterns = rows.patterns
        parts = zip(ENTRIES, (patterns.start, patterns.classifier, patterns.result, rows.group), strict=True)
        return {name: part.astype(np.uint32) for name, part in parts} | {"count": rows.count}

    def total(self, xp: Any, index: Arrays) -> Tensor:
        data = [self.wave, *(index[name] for name in (*ENTRIES, "count"))]
        return xp.fused(_total, self.states, self.step, self.p, data)

    def evaluate(self, index: Arrays) -> tuple[np.ndarray, np.ndarray]:
        shape = len(self.step), len(index["group"])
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
    emission: np.ndarray, p: np.ndarray, wave: np.ndarray, classifier: np.ndarray, result: np.ndarray,
    first: int, stop: int,
) -> None:  # fmt: skip
    for t in range(len(emission)):
        emission[t, 0] = emission[t, 1] = 1.0
    for at in range(first, stop):
        j, y = classifier[at], float(result[at])
        for u in range(2):
            emission[wave[j], u] *= 1 - y + (2 * y - 1) * p[j, u]


@inline
def _smooth(
    step: np.ndarray, g: int, emission: np.ndarray, forward: np.ndarray, backward: np.ndarray, states: int
) -> float:
    """Returns the row's log probability. Afterwards forward[t + 1] * backward[t + 1] is P(state at t | row).

    Where the forward pass would underflow, it and that wave's `emission` are scaled up.
    """
    waves, taken, chance = len(emission), 0.0, 1.0
    for s in range(states):
        forward[0, s] = s == 0
    for t in range(waves):
        chance = 0.0
        for s in range(states // 2):  # states s and s + states / 2 forget their oldest class and merge
            other = s + states // 2
            one = forward[t, s] * step[g, t, s] + forward[t, other] * step[g, t, other]
            zero = forward[t, s] * (1 - step[g, t, s]) + forward[t, other] * (1 - step[g, t, other])
            forward[t + 1, 2 * s], forward[t + 1, 2 * s + 1] = zero * emission[t, 0], one * emission[t, 1]
            chance += zero * emission[t, 0] + one * emission[t, 1]
        if chance < TINY:
            taken, chance = taken + math.log(TINY), chance / TINY
            for s in range(states):
                forward[t + 1, s] /= TINY
            for u in range(2):
                emission[t, u] /= TINY
    for s in range(states):
        backward[waves, s] = 1 / chance
    for t in range(waves - 1, 0, -1):
        for s in range(states):
            zero, one = _ahead(emission, backward, t, s, states)
            backward[t, s] = zero + step[g, t, s] * (one - zero)
    return taken + np.log(chance)


@inline
def _ahead(emission: np.ndarray, backward: np.ndarray, t: int, s: int, states: int) -> tuple[float, float]:
    """The scaled chance of all results from wave `t` on, after state `s`, for each class at `t`."""
    following = 2 * s & (states - 1)
    return emission[t, 0] * backward[t + 1, following], emission[t, 1] * backward[t + 1, following + 1]


@inline
def _class_chance(forward: np.ndarray, backward: np.ndarray, t: int, u: int, states: int) -> float:
    chance = 0.0
    for s in range(states // 2):
        chance += forward[t + 1, 2 * s + u] * backward[t + 1, 2 * s + u]
    return chance


def _total(states: int) -> Any:
    def chain_total(
        step: np.ndarray, p: np.ndarray, d_step: np.ndarray, d_p: np.ndarray, wave: np.ndarray, start: np.ndarray,
        classifier: np.ndarray, result: np.ndarray, group: np.ndarray, count: np.ndarray,
    ) -> float:  # fmt: skip
        waves = step.shape[1]
        emission, forward, backward = np.empty((waves, 2)), np.empty((waves + 1, states)), np.empty((waves + 1, states))
        seen, total = np.zeros((len(p), 2, 2)), 0.0
        for row in range(len(count)):
            if count[row] == 0:
                continue
            g = group[row]
            _emit(emission, p, wave, classifier, result, start[row], start[row + 1])
            total += count[row] * _smooth(step, g, emission, forward, backward, states)
            for t in range(waves):
                for s in range(states):
                    zero, one = _ahead(emission, backward, t, s, states)
                    d_step[g, t, s] += count[row] * forward[t, s] * (one - zero)
            for at in range(start[row], start[row + 1]):
                j = classifier[at]
                for u in range(2):
                    seen[j, result[at], u] += count[row] * _class_chance(forward, backward, wave[j], u, states)
        for j in range(len(p)):
            for u in range(2):
                d_p[j, u] += seen[j, 1, u] / max(p[j, u], 1e-300) - seen[j, 0, u] / max(1 - p[j, u], 1e-300)
        return total

    return chain_total


@kernel
def _evaluate(
    step: np.ndarray, p: np.ndarray, wave: np.ndarray, start: np.ndarray, classifier: np.ndarray,
    result: np.ndarray, group: np.ndarray, log_probability: np.ndarray, positive: np.ndarray,
) -> float:  # fmt: skip
    waves, states = step.shape[2], step.shape[3]
    emission, forward, backward = np.empty((waves, 2)), np.empty((waves + 1, states)), np.empty((waves + 1, states))
    for draw in range(len(step)):
        steps, chances = step[draw], p[draw]
        for row in range(len(group)):
            _emit(emission, chances, wave, classifier, result, start[row], start[row + 1])
            log_probability[draw, row] = _smooth(steps, group[row], emission, forward, backward, states)
            for t in range(waves):
                positive[draw, row, t] = _class_chance(forward, backward, t, 1, states)
    return 0.0
