"""Markov latent class models for panels."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.chain import Chain
from bayeslcm.likelihood.rows import Arrays, Rows, Tensor
from bayeslcm.priors.prior import ACCURACY, FLAT, Pooled
from bayeslcm.variants.base import (
    ACCURATE,
    CLASSES,
    POOL_FROM,
    RATES,
    UNIT,
    Block,
    Layout,
    Rates,
    Reported,
    Variant,
    central_p,
    prevalence_block,
)  # fmt: skip

ONE_INDICATOR = "report"


@dataclass(frozen=True)
class Markov(Variant):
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
        Each column's wave, or its (wave, indicator); waves run in order of first mention. By default the columns
        are the waves in order, or are named "indicator@wave" as `read_ratings` names those of a long panel.

    Notes
    -----
    The prior for "prevalence" is on the first wave. Each population has its own chain; the error rates are shared.
    """

    order: int = 1
    homogeneous: bool = True
    stationary_errors: bool | str = True
    waves: Any = None

    assumption = "The latent class follows a Markov chain, and reports err independently given their wave's class."
    takes_formulas = False
    panel = True

    def __post_init__(self) -> None:
        if self.order not in (1, 2) or self.homogeneous not in (True, False):
            raise LCMError("Markov takes order 1 or 2, and True or False for homogeneous.")
        if self.stationary_errors not in (True, False, *RATES):
            raise LCMError(f"stationary_errors must be True, False, or one of {listing(RATES)}.")
        if self.waves is None:
            return
        if not isinstance(self.waves, Mapping) or any(np.shape(part) not in ((), (2,)) for part in self.waves.values()):
            raise LCMError('waves maps each column to its wave or its (wave, indicator), as in {"a1": (1, "a")}.')
        pairs = {str(column): part if np.ndim(part) else (part, ONE_INDICATOR) for column, part in self.waves.items()}
        if all(isinstance(part[0], int | float | np.number) for part in pairs.values()):
            pairs = dict(sorted(pairs.items(), key=lambda item: item[1][0]))  # numbered waves run in numeric order
        object.__setattr__(self, "waves", {column: [*map(str, part)] for column, part in pairs.items()})

    @property
    def supports(self) -> dict[str, tuple[float, float]]:
        return super().supports | {"transition": UNIT}

    def schedule(self, classifiers: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
        """The waves in order, and each classifier's wave and indicator."""
        if self.waves is not None:
            if odd := self.waves.keys() ^ {*classifiers}:
                raise LCMError(f"waves must name exactly the classifiers; check {listing(sorted(odd))}.")
            places = self.waves
        elif all("@" in name for name in classifiers):
            places = {name: name.rsplit("@", 1)[::-1] for name in classifiers}
        else:
            places = {name: [name, ONE_INDICATOR] for name in classifiers}
        waves = list(dict.fromkeys(wave for wave, _ in places.values()))
        if len({tuple(place) for place in places.values()}) < len(places):
            raise LCMError("Two columns have the same wave and indicator. Give each as (wave, indicator) in waves.")
        if len(waves) <= self.order:
            raise LCMError(
                f"A chain of order {self.order} needs at least {self.order + 1} waves; the data have {len(waves)}."
            )
        return waves, [places[name][0] for name in classifiers], [places[name][1] for name in classifiers]

    def _transitions(self, waves: list[str]) -> list[list[str]]:
        """The name of P(U = 1) after each state, for each wave after the first."""
        steps = []
        for t, wave in enumerate(waves[1:], 1):
            histories = ["".join(history) for history in product("01", repeat=min(t, self.order))]
            names = [f"after {history}" if self.homogeneous else f"{wave} after {history}" for history in histories]
            steps.append(names * (2**self.order // len(names)))
        return steps

    def blocks(self, layout: Layout) -> list[Block]:
        waves, _, indicators = self.schedule(layout.classifiers)
        names = list(dict.fromkeys(name for step in self._transitions(waves) for name in step))
        many = len(layout.populations)
        labels = [f"{population}: {name}" for population in layout.populations for name in names] if many > 1 else names
        prior = Pooled(FLAT) if many >= POOL_FROM else FLAT
        transition = Block("transition", "history", labels, prior, (0.1, 0.9), aliases=names * many, pools=names * many)
        rates = [
            Block(name, "indicator", list(dict.fromkeys(indicators)), ACCURACY, ACCURATE)
            if self.stationary_errors in (True, name)
            else Block(name, "classifier", layout.classifiers, ACCURACY, ACCURATE, indicators)
            for name in RATES
        ]
        return [prevalence_block(layout), *rates, transition]

    def constants(self, layout: Layout) -> Arrays:
        waves, wave_of, indicators = self.schedule(layout.classifiers)
        steps, many = self._transitions(waves), len(layout.populations)
        place = {name: at for at, name in enumerate(dict.fromkeys(name for step in steps for name in step))}
        population = layout.population[:, None, None]
        later = many + population * len(place) + np.array([[place[name] for name in step] for step in steps])
        first = np.broadcast_to(population, (len(later), 1, 2**self.order))
        wave = pd.Index(waves).get_indexer(pd.Index(wave_of)).astype(np.uint32)
        indicator = pd.factorize(pd.Index(indicators))[0]
        return {
            "step_index": np.concatenate([first, later], axis=1),
            "wave": wave,
            "by_wave": np.argsort(wave, kind="stable"),
            **{
                f"{name}_of": indicator if self.stationary_errors in (True, name) else np.arange(len(wave))
                for name in RATES
            },
        }

    def index(self, rows: Rows, layout: Layout, rate_group: np.ndarray) -> Arrays:
        return Chain.index(rows)

    def rates(self, xp: Any, values: Arrays, arrays: Arrays) -> Rates:
        by_classifier = {name: values[name][..., arrays[f"{name}_of"]] for name in RATES}
        return Rates(values["prevalence"][..., arrays["population"]], central_p(xp, by_classifier))

    def form(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Chain:
        return Chain(_steps(xp, values, arrays), rates.p[..., 0, :, :], arrays["wave"], 2**self.order)

    def orientation(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Tensor:
        p, order = rates.p[..., 0, :, :], arrays["by_wave"]
        return xp.segment_sum((p[..., 1] - p[..., 0])[..., order], arrays["wave"][order], arrays["step_index"].shape[1])

    def report(self, xp: Any, values: Arrays, arrays: Arrays, layout: Layout) -> Reported:
        waves = self.schedule(layout.classifiers)[0]
        step = _steps(xp, values, arrays)
        last = xp.stack([1 - step[..., 0, 0], step[..., 0, 0]], axis=-1)[..., None, :]  # (group, class before, class)
        prevalence, flows = [step[..., 0, 0]], []
        for t in range(1, len(waves)):
            chance = step[..., t, np.arange(4).reshape(2, 2) % 2**self.order]
            before = last if t > 1 else last * np.array([[1.0], [0.0]])
            last = xp.stack([(before * (1 - chance)).sum(-2), (before * chance).sum(-2)], axis=-1)
            prevalence.append(last[..., 1].sum(-1))
            flows.append(last)
        by_group, weight = xp.stack(prevalence, axis=-1), arrays["size"] / arrays["size"].sum()
        moves = {"to_wave": waves[1:], "from_class": CLASSES, "to_class": CLASSES}
        reported: Reported = {
            "prevalence": ({"wave": waves}, (by_group * weight[:, None]).sum(-2)),
            "flow": (moves, (xp.stack(flows, axis=-3) * weight[:, None, None, None]).sum(-4)),
        }
        if layout.population_columns:
            reported["population_prevalence"] = ({"population": layout.populations, "wave": waves}, by_group)
            reported["population_flow"] = ({"population": layout.populations, **moves}, xp.stack(flows, axis=-3))
        return reported


def _steps(xp: Any, values: Arrays, arrays: Arrays) -> Tensor:
    return xp.concatenate([values["prevalence"], values["transition"]], axis=-1)[..., arrays["step_index"]]
