"""A hidden Markov chain of two classes, summed out by the forward recursion.

A state is the last `order` classes as bits, the newest lowest: in a chain of order 2, state 2 (binary 10) was positive
and is now negative. Before the first step the state is zero.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayeslcm.likelihood.backend import FLOOR, Backend, Tensor
from bayeslcm.likelihood.batches import Batches
from bayeslcm.likelihood.buckets import Buckets
from bayeslcm.likelihood.form import Evaluation
from bayeslcm.likelihood.lookups import Lookups


@dataclass(frozen=True, eq=False)
class ChainIndex:
    """The rows as a chain reads them. Steps between the waves have no results."""

    lookups: Lookups
    step_of_line: np.ndarray
    step_of_wave: np.ndarray
    states: int

    @cached_property
    def batches(self) -> Batches:
        return Batches.of(self.lookups)

    @property
    def steps(self) -> int:
        return int(self.step_of_wave[-1]) + 1

    @cached_property
    def by_row_and_step(self) -> Buckets:
        entries = self.lookups.entries
        bucket = entries.row * self.steps + self.step_of_line[entries.classifier]
        return Buckets(self.lookups.code, bucket, len(entries) * self.steps)


class Step(NamedTuple):
    positive: Tensor  # P(U = 1) by (row, state before)
    emission: Tensor  # the chance of the step's results, by (row, state after)


@dataclass(frozen=True, eq=False)
class Chain:
    moves: Tensor  # P(U = 1) by (group, step, state before)
    table: Tensor  # (1, line, class)
    index: ChainIndex

    def _steps(self, xp: Backend) -> tuple[list[Step], Tensor]:
        """What each step does to each row, and the log of a factor taken out of the row's emissions."""
        index, lookups = self.index, self.index.lookups
        logs = lookups.log_products(xp, self.table, index.by_row_and_step)
        logs = logs.reshape((*logs.shape[:-2], len(lookups.entries), index.steps, 2))
        largest = logs.max(-1)
        emission = xp.exp(logs - largest[..., None])[..., np.arange(index.states) % 2]
        moves = self.moves[..., lookups.group, :, :]
        return [Step(moves[..., at, :], emission[..., at, :]) for at in range(index.steps)], largest.sum(-1)

    def _forward(self, xp: Backend, steps: list[Step]) -> tuple[list[Tensor], Tensor]:
        """The states' chances at each step given the results so far, and the log of the emissions' total chance."""
        chances, filtered, total = 1.0 * (np.arange(self.index.states) == 0), [], 0.0
        for step in steps:
            chances = advance(xp, chances, step.positive) * step.emission
            scale = chances.sum(-1) + FLOOR
            chances, total = chances / scale[..., None], total + xp.log(scale)
            filtered.append(chances)
        return filtered, total

    def log_probability(self, xp: Backend) -> Tensor:
        steps, taken_out = self._steps(xp)
        return taken_out + self._forward(xp, steps)[1]

    def evaluate_in(self, xp: Backend) -> Evaluation:
        steps, taken_out = self._steps(xp)
        filtered, total = self._forward(xp, steps)
        states = np.arange(self.index.states)
        if_negative = 2 * states % len(states)  # the state that follows each
        positive: list[Tensor] = []
        later = np.ones(len(states))  # the relative chance of the later results, by state
        for step, chances in zip(steps[::-1], filtered[::-1], strict=True):
            smoothed = chances * later
            positive.insert(0, smoothed[..., 1::2].sum(-1) / (smoothed.sum(-1) + FLOOR))
            onwards = later * step.emission
            later = (1 - step.positive) * onwards[..., if_negative] + step.positive * onwards[..., if_negative + 1]
            later = later / (later.sum(-1, keepdims=True) + FLOOR)
        return Evaluation(taken_out + total, xp.stack([positive[at] for at in self.index.step_of_wave], axis=-1))

    def total(self, xp: Backend, count: np.ndarray) -> Tensor:
        from bayeslcm.likelihood import chain_kernels as kernels
        from bayeslcm.likelihood.tape import fused

        data = [self.index.step_of_line.astype(np.uint32), *self.index.batches, count]
        return fused(kernels.total, self.index.states, self.moves, self.table[0], data)

    def evaluate(self) -> Evaluation:
        from bayeslcm.likelihood import chain_kernels as kernels

        index, shape = self.index, (len(self.moves), len(self.index.lookups.group))
        found = Evaluation(np.empty(shape), np.empty((*shape, len(index.step_of_wave))))
        step_of_line = index.step_of_line.astype(np.uint32)
        kernels.evaluate(self.moves, self.table[:, 0], step_of_line, *index.batches, index.step_of_wave, *found)()
        return found


def advance(xp: Backend, chances: Tensor, positive: Tensor) -> Tensor:
    """The states' chances one step later, given P(U = 1) after each state."""
    extended = xp.stack([chances * (1 - positive), chances * positive], axis=-1)  # the new class is the lowest bit
    by_oldest = extended.reshape((*extended.shape[:-2], 2, -1))
    return by_oldest[..., 0, :] + by_oldest[..., 1, :]  # which is forgotten
