"""A hidden Markov chain of two classes, summed out by the forward recursion.

A state is the last `order` classes as bits, the newest lowest: in a chain of order 2, state 2 (binary 10) was positive
and is now negative. Before the first step the state is zero.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslcm.likelihood.backend import FLOOR, Backend, Tensor
from bayeslcm.likelihood.batches import Batches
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


@dataclass(frozen=True, eq=False)
class Chain:
    moves: Tensor  # P(U = 1) by (group, step, state before)
    table: Tensor  # (1, line, class)
    index: ChainIndex

    def emissions(self, xp: Backend) -> tuple[Tensor, Tensor]:
        """The chance of each step's results by (row, step, class), and the log of a factor taken out of each row."""
        entries, steps = self.index.lookups.entries, self.index.step_of_wave[-1] + 1
        bucket = entries.row * steps + self.index.step_of_line[entries.classifier]
        logs = self.index.lookups.log_products(xp, self.table, bucket, len(entries) * steps)
        logs = logs.reshape((*logs.shape[:-2], len(entries), steps, 2))
        largest = logs.max(-1)
        return xp.exp(logs - largest[..., None]), largest.sum(-1)

    def log_probability(self, xp: Backend) -> Tensor:
        emission, total = self.emissions(xp)
        moves, states = self.moves[..., self.index.lookups.group, :, :], np.arange(self.index.states)
        chances = 1.0 * (states == 0)
        for step in range(self.index.step_of_wave[-1] + 1):
            chances = advance(xp, chances, moves[..., step, :]) * emission[..., step, :][..., states % 2]
            scale = chances.sum(-1) + FLOOR
            chances, total = chances / scale[..., None], total + xp.log(scale)
        return total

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
    return extended.reshape((*extended.shape[:-2], 2, -1)).sum(-2)  # and the oldest is forgotten
