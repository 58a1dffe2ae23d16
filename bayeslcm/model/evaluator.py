"""A structure's formulas for many draws at once, in pieces that bound the memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayeslcm.interrupt import in_parallel
from bayeslcm.likelihood import accelerated, numeric
from bayeslcm.likelihood.backend import Backend
from bayeslcm.likelihood.form import Evaluation
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.space import Space
from bayeslcm.parts.structure import Rates, Simulated, Structure

CHUNK = 1_000_000  # numbers in the largest temporary array
FEW_GROUPS = 100  # leaving out fewer saves nothing


@dataclass(frozen=True, eq=False)
class Evaluator:
    """Its methods take `values` by (draw, element). It does not read the rows' counts."""

    structure: Structure
    space: Space
    rows: Rows
    groups: int
    compiled: bool  # or else it uses only NumPy and SciPy, which is slower but works anywhere

    @property
    def _xp(self) -> Backend:
        return accelerated if self.compiled else numeric

    @cached_property
    def index(self) -> object:
        return self.structure.index(self.rows)

    @cached_property
    def _form_numbers(self) -> int:
        """Roughly how many numbers it takes to evaluate one draw."""
        in_form = self.structure.form_numbers(self.space.split(self.space.starts(np.random.default_rng(0), 1)))
        if self.compiled:
            return in_form
        components = max(2, 2 * in_form // self.structure.numbers)
        steps = 1 + int(self.structure.waves.steps[-1])
        return in_form + components * (len(self.rows.patterns.result) + len(self.rows) * steps)

    def on(self, rows: Rows) -> "Evaluator":
        """For other rows, and without the groups that they leave out where those are most of the work."""
        used, place = np.unique(rows.group, return_inverse=True)
        if self.groups > 2 * len(used) + FEW_GROUPS and (narrowed := self.structure.for_groups(used)):
            return Evaluator(narrowed, self.space, replace(rows, group=place), len(used), self.compiled)
        return replace(self, rows=rows)

    def chunks(self, values: np.ndarray, per_draw: int = 0) -> Iterator[np.ndarray]:
        """The draws in pieces small enough to hold their rates at once, and `per_draw` more numbers for each."""
        step = max(1, CHUNK // (self.structure.numbers + per_draw))
        return (values[at : at + step] for at in range(0, len(values), step))

    def rates(self, values: np.ndarray) -> Rates:
        rates = self.structure.rates(self._xp, self.space.split(values))
        return rates._replace(prevalence=np.ascontiguousarray(rates.prevalence))  # indexing leaves it transposed

    def evaluate(self, values: np.ndarray) -> Evaluation:
        index = self.index

        def evaluate_chunk(chunk: np.ndarray) -> Evaluation:
            form = self.structure.form(self._xp, self.space.split(chunk), self.rates(chunk), index)
            return form.evaluate() if self.compiled else form.evaluate_in(numeric)

        chunks = list(self.chunks(values, self._form_numbers)) if len(values) > 1 else [values]
        pieces = in_parallel(evaluate_chunk, chunks)
        return pieces[0] if len(pieces) == 1 else Evaluation(*map(np.concatenate, zip(*pieces, strict=True)))

    def log_share(self, values: np.ndarray) -> np.ndarray:
        """log P(group) by (draw, group), for a variant that models it."""
        return np.log(np.concatenate([self.rates(chunk).share for chunk in self.chunks(values)]))

    def margins(self, values: np.ndarray, size: np.ndarray) -> np.ndarray:
        """The structure's `orientation`, by (draw, margin)."""
        pieces = [self.structure.orientation(numeric, self.rates(chunk), size) for chunk in self.chunks(values)]
        return np.concatenate(pieces)

    def simulate(self, draw: np.ndarray, rng: np.random.Generator) -> Simulated:
        """One case for each row, from one vector of values."""
        return self.structure.simulate(self._xp, self.space.split(draw[None]), self.rows, rng)
