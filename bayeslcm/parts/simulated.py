"""Cases in the course of being simulated."""

from dataclasses import dataclass

import numpy as np

from bayeslcm.data.patterns import Patterns


@dataclass(frozen=True, eq=False)
class SimulatedCases:
    """One case for each row of `patterns`. Each entry has a component already, and `result` is being filled in."""

    patterns: Patterns
    table: np.ndarray  # (group or 1, line, component)
    table_group: np.ndarray  # by entry
    component: np.ndarray  # by entry
    result: np.ndarray  # by entry
    rng: np.random.Generator

    def chance(self, entries: np.ndarray | slice, line: np.ndarray) -> np.ndarray:
        """What each of the `entries` finds at a `line` of the table."""
        _, lines, components = self.table.shape
        return self.table.ravel()[(self.table_group[entries] * lines + line) * components + self.component[entries]]

    def draw(self, entries: np.ndarray | slice, chance: np.ndarray) -> None:
        self.result[entries] = self.rng.random(len(chance)) < chance
