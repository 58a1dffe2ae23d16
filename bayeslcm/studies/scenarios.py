"""Alternative priors to try."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.design import Design
from bayeslcm.model.space import Element, by_element
from bayeslcm.parts.responses import RATES
from bayeslcm.priors.elicit import read_prior
from bayeslcm.priors.prior import FLAT, Belief, Pooled, Prior

Scenario = Mapping[str, Any]  # as a model's priors, and "link"
SCEPTICAL, ENTHUSIASTIC = Prior("Beta", (2, 2)), Prior("Beta", (6, 1))
LOW, HIGH = Prior("Beta", (2, 6)), Prior("Beta", (6, 2))
WEAKER = 4  # a weakened prior has this much less information
ONE_BY_ONE = 20  # informative priors; more are weakened together


def applied(design: Design, scenario: Scenario) -> Design:
    """The design with the scenario's priors. What it does not mention stays as it is."""
    if not isinstance(scenario, Mapping):
        raise LCMError('A scenario is a dictionary like a model\'s priors, such as {"prevalence": pz.Beta(1, 9)}.')
    changes = replace(design.model, priors={name: prior for name, prior in scenario.items() if name != "link"}).priors
    priors = dict(design.model.priors)
    for block in (block for block in design.space.blocks if block.name in changes):
        pairs = zip(
            block.labels, by_element(block, changes[block.name]), by_element(block, priors.get(block.name)), strict=True
        )
        priors[block.name] = {
            label: old if new is None else new for label, new, old in pairs if (new, old) != (None, None)
        }
    return design.with_model(replace(design.model, priors=priors))


def from_grid(grid: Mapping[str, Sequence[Any]]) -> dict[str, Scenario]:
    """Every combination. A key is a parameter, an element such as "specificity[pcr]", or "link"."""
    if not all(isinstance(options, list | tuple) and options for options in grid.values()):
        raise LCMError(f"Give each of {listing(grid)} in the grid a list of priors.")
    scenarios: dict[str, Scenario] = {}
    for point in product(*grid.values()):
        scenario: dict[str, Any] = {}
        for key, prior in sorted(zip(grid, point, strict=True), key=lambda pair: pair[0]):
            name, _, label = key.removesuffix("]").partition("[")
            if label and not isinstance(scenario.setdefault(name, {}), dict):
                raise LCMError(f"The grid varies both {name} and {key}. Vary the whole parameter or its elements.")
            scenario[name] = scenario[name] | {label: prior} if label else prior
        texts = [
            f"{key}={prior if key == 'link' else read_prior(prior)}" for key, prior in zip(grid, point, strict=True)
        ]
        scenarios["; ".join(texts)] = scenario
    return scenarios


def _beta(prior: Prior, shift: float = 0, dilution: float = 1) -> Prior:
    """A Beta like `prior`, with its mean moved by `shift` sds and its information beyond a flat prior's diluted."""
    mean = float(prior.ppf((np.arange(2000) + 0.5) / 2000).mean())
    size = max(mean * (1 - mean) / prior.sd**2 - 1, 0.1)
    mean = float(np.clip(mean + shift * prior.sd, mean / 2, (1 + mean) / 2))
    return Prior("Beta", (1 + (mean * size - 1) / dilution, 1 + ((1 - mean) * size - 1) / dilution))


def _weakened(element: Element) -> Belief:
    prior: Any = element.prior
    if isinstance(prior, Pooled):
        return replace(prior, sd=Prior("HalfNormal", (4,)))
    if element.support == (0, 1):
        return _beta(prior, dilution=WEAKER)
    centre, (lower, upper) = float(prior.ppf(np.array(0.5))), element.support
    centre = 0 if prior.shape.even() else centre
    spread = prior.parameters[-1] if prior.family in ("Normal", "HalfNormal") else prior.sd
    return Prior("TruncatedNormal", (centre, spread * WEAKER**0.5, lower, upper))


def standard(design: Design, open_parameters: Sequence[str]) -> dict[str, Scenario]:
    """Flat, sceptical and enthusiastic priors, each informative prior weakened, and each open vague one tilted."""
    elements = [design.space.elements[at] for at in design.space.estimated]
    single = [e for e in elements if isinstance(e.prior, Prior)]
    rates = [e for e in single if e.block in RATES]
    changes: dict[str, list[tuple[Element, Any]]] = {
        "flat": [(e, FLAT) for e in single if e.support == (0, 1) and e.prior != FLAT],
        "sceptical": [(e, _beta(e.prior, -1) if e.informed else SCEPTICAL) for e in rates],  # type: ignore[arg-type]
        "enthusiastic": [(e, _beta(e.prior, 1) if e.informed else ENTHUSIASTIC) for e in rates],  # type: ignore[arg-type]
    }
    informed = [e for e in single if e.informed]
    vague = [e for e in single if not e.informed and e.support == (0, 1) and e.name in open_parameters]
    for e in elements:
        if e in informed or e.support != (0, 1) or isinstance(e.prior, Pooled):
            alone = e in informed and len(informed) <= ONE_BY_ONE
            changes.setdefault(f"weaker {e.name if alone else e.block}", []).append((e, _weakened(e)))
    for e, (word, prior) in product(vague, (("low", LOW), ("high", HIGH))):
        changes.setdefault(f"{word} {e.name if len(vague) <= ONE_BY_ONE else e.block}", []).append((e, prior))
    return {
        name: {
            block: {e.label: prior for e, prior in pairs if e.block == block}
            for block in dict.fromkeys(e.block for e, _ in pairs)
        }
        for name, pairs in changes.items()
        if pairs
    }
