"""Markov latent class models for panels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.backend import Backend, Tensor, Values
from bayeslcm.likelihood.chain import Chain, ChainIndex, advance
from bayeslcm.likelihood.lookups import Lookups
from bayeslcm.likelihood.rows import Rows
from bayeslcm.parts.classes import Classes, Membership, Waves
from bayeslcm.parts.factors import Factors
from bayeslcm.parts.layout import CLASSES, Layout
from bayeslcm.parts.parameters import POOL_POPULATIONS_FROM, Block, Parameter
from bayeslcm.parts.part import Quantity
from bayeslcm.parts.responses import RATES
from bayeslcm.variants.spacing import steps_of, times_of

TRANSITION = Parameter("transition", "history")
ONE_INDICATOR = "report"


class Schedule(NamedTuple):
    """Which classifier reports when. The chain has a step for each wave, and more where waves are far apart."""

    waves: list[str]  # in order
    step_of_wave: np.ndarray
    wave_of: np.ndarray  # by classifier
    transitions: list[str]  # one population's
    transition_of: np.ndarray  # by (step after the first, state)


@dataclass(frozen=True)
class Markov(Classes[ChainIndex]):
    """The class changes between waves as a Markov chain, and each column reports one wave's class with error.

    Parameters
    ----------
    order : {1, 2}
        How many earlier waves the class depends on.
    homogeneous : bool
        Whether the transition probabilities are the same at every step.
    stationary_errors : bool or {"sensitivity", "specificity"}
        Whether an indicator's error rates are the same at every wave, or the one rate that is.
    waves : dict, optional
        Each column's wave, or its (wave, indicator). By default the columns are the waves, or are named
        "indicator@wave" as `read_ratings` names those of a long panel.
    spacing : {"labels", "even"}
        Waves labelled by numbers or dates keep their order and distances, and a transition is the longest step that
        divides every gap. Other waves, and all with "even", are one step apart in order of first mention.

    Notes
    -----
    The prior for "prevalence" is on the first wave. Each population has its own chain; the error rates are shared.
    """

    order: int = 1
    homogeneous: bool = True
    stationary_errors: bool | str = True
    waves: Any = None
    spacing: str = "labels"

    assumption = "The latent class follows a Markov chain, and reports err independently given their wave's class."
    takes_formulas = False
    panel = True

    def __post_init__(self) -> None:
        if self.order not in (1, 2) or self.homogeneous not in (True, False):
            raise LCMError("Markov takes order 1 or 2, and True or False for homogeneous.")
        if self.stationary_errors not in (True, False, *RATES):
            raise LCMError(f"stationary_errors must be True, False, or one of {listing(RATES)}.")
        if self.spacing not in ("labels", "even"):
            raise LCMError(f"spacing must be 'labels' or 'even', not {self.spacing!r}.")
        if self.waves is None:
            return
        if not isinstance(self.waves, Mapping) or any(np.shape(part) not in ((), (2,)) for part in self.waves.values()):
            raise LCMError('waves maps each column to its wave or its (wave, indicator), as in {"a1": (1, "a")}.')
        pairs = {str(column): part if np.ndim(part) else (part, ONE_INDICATOR) for column, part in self.waves.items()}
        if all(isinstance(part[0], int | float | np.number) for part in pairs.values()):
            pairs = dict(sorted(pairs.items(), key=lambda item: item[1][0]))  # numbered waves run in numeric order
        object.__setattr__(self, "waves", {column: [*map(str, part)] for column, part in pairs.items()})

    def _places(self, classifiers: tuple[str, ...]) -> dict[str, list[str]]:
        """Each classifier's wave and indicator."""
        if self.waves is not None:
            return self.waves
        if all("@" in name for name in classifiers):
            return {name: name.rsplit("@", 1)[::-1] for name in classifiers}
        return {name: [name, ONE_INDICATOR] for name in classifiers}

    def schedule(self, layout: Layout) -> Schedule:
        places = self._places(layout.classifiers)
        if odd := places.keys() ^ {*layout.classifiers}:
            raise LCMError(f"waves must name exactly the classifiers; check {listing(sorted(odd))}.")
        if len({tuple(place) for place in places.values()}) < len(places):
            raise LCMError("Two columns have the same wave and indicator. Give each as (wave, indicator) in waves.")
        mentioned = tuple(dict.fromkeys(wave for wave, _ in places.values()))
        wave_of = tuple(places[name][0] for name in layout.classifiers)
        return _schedule(mentioned, wave_of, self.order, self.homogeneous, self.spacing == "labels")

    def timing(self, layout: Layout) -> Waves:
        schedule = self.schedule(layout)
        return Waves(schedule.waves, schedule.wave_of, schedule.step_of_wave)

    def parameters(self) -> list[Parameter]:
        return [TRANSITION]

    def blocks(self, layout: Layout) -> list[Block]:
        names, populations = self.schedule(layout).transitions, layout.populations
        labels = [f"{population}: {name}" for population in populations for name in names]
        pooled = len(populations) >= POOL_POPULATIONS_FROM
        block = TRANSITION.labelled(labels if len(populations) > 1 else names, pooled)
        shared_names = names * len(populations)
        return [replace(block, aliases=shared_names, pools=shared_names, by_population=True)]

    def tie(self, parameter: Parameter, layout: Layout) -> tuple[Block, np.ndarray]:
        """A stationary rate has one element for each indicator."""
        if parameter.dim != "classifier":
            return super().tie(parameter, layout)
        places = self._places(layout.classifiers)
        if odd := {*layout.classifiers} - places.keys():
            raise LCMError(f"waves must name exactly the classifiers; check {listing(sorted(odd))}.")
        indicators = [places[name][1] for name in layout.classifiers]
        if self.stationary_errors not in (True, parameter.name):
            return replace(parameter.block(layout), aliases=indicators), np.arange(len(indicators))
        element, labels = pd.factorize(pd.Index(indicators))
        return replace(parameter.labelled(list(labels)), dim="indicator"), element

    def index(self, lookups: Lookups, layout: Layout) -> ChainIndex:
        schedule = self.schedule(layout)
        step_of_line = schedule.step_of_wave[schedule.wave_of[lookups.owner]]
        return ChainIndex(lookups, step_of_line, schedule.step_of_wave, 2**self.order)

    def _moves(self, xp: Backend, values: Values, layout: Layout) -> Tensor:
        """P(U = 1) by (group, step, state before). At the first step it is the prevalence."""
        schedule, population = self.schedule(layout), layout.population[:, None, None]
        later = len(layout.populations) + population * len(schedule.transitions) + schedule.transition_of
        first = np.broadcast_to(population, (len(later), 1, 2**self.order))
        chances = xp.concatenate([values["prevalence"], values[TRANSITION.name]], axis=-1)
        return chances[..., np.concatenate([first, later], axis=1)]

    def form(self, xp: Backend, values: Values, factors: Factors, index: ChainIndex, layout: Layout) -> Chain:
        return Chain(self._moves(xp, values, layout), factors.table, index)

    def orientation(self, xp: Backend, youden: Tensor, layout: Layout) -> Tensor:
        """One margin for each wave."""
        schedule = self.schedule(layout)
        by_wave = np.argsort(schedule.wave_of, kind="stable")
        return xp.segment_sum(youden[..., by_wave], schedule.wave_of[by_wave], len(schedule.waves))

    def draw(
        self, values: Values, factors: Factors, rows: Rows, rng: np.random.Generator, layout: Layout
    ) -> Membership:
        schedule, moves = self.schedule(layout), self._moves(numeric, values, layout)[0]
        path, state = np.empty((moves.shape[1], len(rows)), np.int8), np.zeros(len(rows), np.int64)
        for step in range(len(path)):
            path[step] = rng.random(len(rows)) < moves[rows.group, step, state]
            state = (2 * state + path[step]) % 2**self.order
        latent = path[schedule.step_of_wave].T
        return Membership(latent, latent[rows.patterns.row, schedule.wave_of[rows.patterns.classifier]])

    def _flows(self, xp: Backend, moves: Tensor, step_of_wave: np.ndarray) -> Tensor:
        """The share in each class at one wave and at the next, by (group, later wave, class before, class)."""
        states = np.arange(2**self.order)
        is_class = 1.0 * (states % 2 == np.arange(len(CLASSES))[:, None])  # (class, state)
        chances, flows = advance(xp, 1.0 * (states == 0), moves[..., 0, :]), []
        for earlier, later in pairwise(step_of_wave):
            joint = chances[..., None, :] * is_class  # (class at the earlier wave, state)
            for step in range(earlier + 1, later + 1):
                joint = advance(xp, joint, moves[..., step, None, :])
            chances = joint[..., 0, :] + joint[..., 1, :]
            flows.append(xp.dot(joint, is_class.T))
        return xp.stack(flows, axis=-3)

    def report(self, xp: Backend, values: Values, size: np.ndarray, layout: Layout) -> dict[str, Quantity]:
        schedule, moves = self.schedule(layout), self._moves(xp, values, layout)
        flow = self._flows(xp, moves, schedule.step_of_wave)
        prevalence = xp.concatenate([moves[..., :1, 0], flow[..., 1].sum(-1)], axis=-1)
        by_wave = {"wave": schedule.waves}
        by_move = {"to_wave": schedule.waves[1:], "from_class": CLASSES, "to_class": CLASSES}
        weight = size / size.sum()
        found = {
            "prevalence": Quantity(by_wave, (prevalence * weight[:, None]).sum(-2)),
            "flow": Quantity(by_move, (flow * weight[:, None, None, None]).sum(-4)),
        }
        if layout.population_columns:
            found["population_prevalence"] = Quantity({"population": layout.populations, **by_wave}, prevalence)
            found["population_flow"] = Quantity({"population": layout.populations, **by_move}, flow)
        return found


@lru_cache(16)
def _schedule(
    mentioned: tuple[str, ...], wave_of: tuple[str, ...], order: int, homogeneous: bool, timed: bool
) -> Schedule:
    if len(mentioned) <= order:
        raise LCMError(f"A chain of order {order} needs at least {order + 1} waves; the data have {len(mentioned)}.")
    waves = list(mentioned)
    if timed and (times := times_of(waves)):
        waves = [waves[at] for at in np.argsort(times.values, kind="stable")]
    # Transitions that are free at each wave absorb its distance.
    step_of_wave = steps_of(waves) if timed and homogeneous else np.arange(len(waves))
    names = []
    for step in range(1, step_of_wave[-1] + 1):
        histories = ["".join(history) for history in product("01", repeat=min(step, order))]
        for history in histories * (2**order // len(histories)):  # before the first wave there is nothing to remember
            names.append(f"after {history}" if homogeneous else f"{waves[step]} after {history}")
    transition_of, transitions = pd.factorize(pd.Index(names))
    place = pd.Index(waves).get_indexer(pd.Index(wave_of))
    return Schedule(waves, step_of_wave, place, list(transitions), transition_of.reshape(-1, 2**order))
