"""Classes × responses × dependence.

The predictor gives each parameter's value in each group. From those, the classes' shares and the responses make
`Factors`; dependence splits its components; a gold standard and repeats add lines; and the classes sum it all out.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.backend import Backend, Tensor, Values
from bayeslcm.likelihood.form import Form
from bayeslcm.likelihood.lookups import Lookups
from bayeslcm.likelihood.rows import Rows
from bayeslcm.parts.classes import PREVALENCE, Classes, Waves
from bayeslcm.parts.dependence import Dependence
from bayeslcm.parts.factors import Factors
from bayeslcm.parts.gold import Gold
from bayeslcm.parts.layout import CLASSES, Layout
from bayeslcm.parts.parameters import Block
from bayeslcm.parts.part import Quantity
from bayeslcm.parts.predictor import Slopes, predict
from bayeslcm.parts.repeats import Histories, Repeats
from bayeslcm.parts.responses import Response
from bayeslcm.parts.simulated import SimulatedCases
from bayeslcm.parts.structure import Rates, Simulated


class Members(NamedTuple):
    """The classifiers that share a kind of response."""

    response: Response
    classifiers: np.ndarray


class Index[ClassIndex](NamedTuple):
    of_classes: ClassIndex
    histories: Histories | None


@dataclass(frozen=True, eq=False)
class Composition[ClassIndex]:
    """The usual `Structure`."""

    layout: Layout
    classes: Classes[ClassIndex]
    responses: list[Members]
    dependence: Dependence
    slopes: Mapping[str, Slopes]  # by the parameter that they move
    gold: Gold | None
    repeats: Repeats | None

    @cached_property
    def _tied(self) -> dict[str, tuple[Block, np.ndarray]]:
        """Each parameter of the responses, with the element that serves each of its classifiers."""
        tied = {}
        for response, classifiers in self.responses:
            layout = self.layout.with_classifiers(classifiers)
            for parameter in response.parameters():
                block, element = self.classes.tie(parameter, layout)
                if len(self.responses) > 1:  # "classifier" names the axis of them all
                    block = replace(block, dim=f"{parameter.name}_{block.dim}")
                tied[parameter.name] = block, element
        return tied

    @cached_property
    def blocks(self) -> list[Block]:
        return [
            PREVALENCE.block(self.layout),
            *(block for block, _ in self._tied.values()),
            *self.classes.blocks(self.layout),
            *self.dependence.blocks(self.layout),
            *(slopes.block for slopes in self.slopes.values()),
            *(self.gold.blocks(self.layout) if self.gold else []),
            *(self.repeats.blocks() if self.repeats else []),
        ]

    @property
    def rates_vary(self) -> bool:
        return any(name != PREVALENCE.name for name in self.slopes)

    @property
    def waves(self) -> Waves:
        return self.classes.timing(self.layout)

    @property
    def derived(self) -> Mapping[str, str]:
        return self.dependence.derived

    @property
    def numbers(self) -> int:
        groups, classifiers = len(self.layout.groups), len(self.layout.classifiers)
        return len(CLASSES) * (groups * (classifiers if self.rates_vary else 1) + classifiers)

    def rates(self, xp: Backend, values: Values) -> Rates:
        name, population = PREVALENCE.name, self.layout.population[:, None]
        prevalence = predict(xp, values, name, population, self.slopes.get(name))[..., 0]
        return Rates(prevalence, self._positive(xp, values, self.slopes))

    def _positive(self, xp: Backend, values: Values, slopes: Mapping[str, Slopes]) -> Tensor:
        """P(Y = 1) by (group or 1, classifier, class). Without `slopes`, at the covariates' mean."""
        predicted = {
            name: predict(xp, values, name, element[None], slopes.get(name))
            for name, (_, element) in self._tied.items()
        }
        tables = [xp.stack(response.positive(xp, predicted), axis=-1) for response, _ in self.responses]
        if len(tables) == 1:
            return tables[0]
        groups = np.zeros((len(self.layout.groups) if slopes and self.rates_vary else 1, 1, 1))
        order = np.argsort(np.concatenate([classifiers for _, classifiers in self.responses]))
        return xp.concatenate([table + groups for table in tables], axis=-2)[..., order, :]

    def _factors(self, xp: Backend, values: Values, rates: Rates) -> Factors:
        shares = xp.stack([1 - rates.prevalence, rates.prevalence], axis=-1)
        by_class = Factors(shares, rates.p, class_of=np.arange(len(CLASSES)))
        factors = self.dependence.expand(xp, values, by_class, self.layout)
        if self.gold is None:
            return factors
        table, classifiers = factors.table, len(self.layout.classifiers)
        gold = xp.zeros_like(table[..., :1, :]) + self.gold.positive(xp, values)[..., None, None, factors.class_of]
        lines = [table[..., :classifiers, :], gold, table[..., classifiers:, :]]
        return replace(factors, table=xp.concatenate(lines, axis=-2))

    def _table_group(self, rows: Rows) -> np.ndarray:
        return rows.group if self.rates_vary else np.zeros_like(rows.group)

    def index(self, rows: Rows) -> Index[ClassIndex]:
        indicators = np.arange(len(self.layout.classifiers) + (self.gold is not None))
        lookups = Lookups(rows.patterns, rows.group, self._table_group(rows), indicators)
        lookups, histories = self.dependence.recode(lookups, self.layout), None
        if self.repeats:
            lookups, histories = self.repeats.recode(lookups)
        return Index(self.classes.index(lookups, self.layout), histories)

    def form(self, xp: Backend, values: Values, rates: Rates, index: Index[ClassIndex]) -> Form:
        factors = self._factors(xp, values, rates)
        if self.repeats and index.histories:
            factors = factors.with_lines(xp, self.repeats.lines(values, factors, index.histories))
        return self.classes.form(xp, values, factors, index.of_classes, self.layout)

    def form_numbers(self, values: Values) -> int:
        factors = self._factors(numeric, values, self.rates(numeric, values))
        chain = len(self.layout.groups) * 4 * int(self.waves.steps[-1])
        return max(factors.weight.size, factors.table.size * self.dependence.workspace(self.layout), chain)

    def orientation(self, xp: Backend, rates: Rates, size: np.ndarray) -> Tensor:
        return self.classes.orientation(xp, rates.youden(xp, size, self.rates_vary), self.layout)

    def simulate(self, xp: Backend, values: Values, rows: Rows, rng: np.random.Generator) -> Simulated:
        factors, patterns = self._factors(xp, values, self.rates(xp, values)), rows.patterns
        latent, component = self.classes.draw(values, factors, rows, rng, self.layout)
        table, table_group = (
            np.ascontiguousarray(factors.table[0]),
            np.repeat(self._table_group(rows), patterns.lengths),
        )
        cases = SimulatedCases(patterns, table, table_group, component, np.empty_like(patterns.result), rng)
        cases.draw(slice(None), cases.chance(slice(None), patterns.classifier))
        self.dependence.redraw(cases, self.layout)
        if self.repeats and self.layout.repeated.any():
            self.repeats.redraw(cases, values, factors.class_of)
        return Simulated(latent.astype(np.int8), cases.result)

    def report(self, xp: Backend, values: Values, size: np.ndarray) -> dict[str, Quantity]:
        of_dependence = self.dependence.report(xp, values, self._positive(xp, values, {}), self.layout)
        return self.classes.report(xp, values, size, self.layout) | of_dependence

    def from_derived(self, stated: np.ndarray, values: Values) -> np.ndarray:
        return self.dependence.from_derived(stated, self._positive(numeric, values, {}), self.layout)

    def for_groups(self, groups: np.ndarray) -> Self | None:
        if not self.slopes:
            return None
        slopes = {name: part.for_groups(groups) for name, part in self.slopes.items()}
        return replace(self, layout=self.layout.with_groups(groups), slopes=slopes)
