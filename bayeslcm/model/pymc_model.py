"""A bound model as a `pm.Model`."""

from collections import defaultdict
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayeslcm.likelihood import symbolic
from bayeslcm.model.design import Design
from bayeslcm.model.quantities import reported
from bayeslcm.model.space import Element
from bayeslcm.priors.prior import Pooled, Prior


def build(design: Design) -> Any:
    """The likelihood is the graph that `fit` compiles. The flat vector of values is exposed as `parameters`."""
    space = design.space
    start = space.central()
    alike: dict[tuple[Any, ...], list[int]] = defaultdict(list)
    for at in space.free[::-1]:  # a pool's mean and sd come before its members
        alike[_kind(space.elements[at])].insert(0, at)
    with pm.Model(coords={"parameter": space.names}) as model:
        values = pt.as_tensor(np.nan_to_num(space.fixed))
        for (block, *_), places in alike.items():
            taken = sum(name.startswith(f"{block}_prior") for name in model.named_vars)
            name = f"{block}_prior{taken + 1 if taken else ''}"
            values = values[np.array(places)].set(
                _variable(name, [space.elements[at] for at in places], start[places], values)
            )
        values = pm.Deterministic("parameters", space.canonical(symbolic, values), dims="parameter")
        blocks = space.split(values)
        structure = design.structure
        rates = structure.rates(symbolic, blocks)
        logs = structure.form(symbolic, blocks, rates, design.evaluator.index).log_probability(symbolic)
        total = (design.rows.count * logs).sum()
        if rates.share is not None:
            total += (design.size * pt.log(rates.share)).sum()
        margins = structure.orientation(symbolic, rates, design.size)
        pm.Potential("likelihood", total)
        if design.model.gold != "latent":
            pm.Potential("orientation", pt.where((margins > 0).all(), 0.0, -np.inf))
        weight = pt.as_tensor(design.size) if rates.share is None else rates.share
        for name, (coords, value) in reported(symbolic, design, values, rates, weight).items():
            model.add_coords({dim: list(labels) for dim, labels in coords.items()})
            pm.Deterministic(name, value, dims=tuple(coords) or None)
        if design.variant.panel:
            pm.Deterministic("wave_of_classifier", pt.as_tensor(structure.waves.of_classifier), dims="classifier")
    return model


def _kind(element: Element) -> tuple[Any, ...]:
    """Elements of one kind share a random variable."""
    if isinstance(element.prior, Prior):
        return element.block, type(element.prior.shape), *element.prior.ends
    return element.block, element.pool


def _variable(name: str, elements: list[Element], start: np.ndarray, values: Any) -> Any:
    priors: list[Any] = [element.prior for element in elements]
    first = priors[0]
    if isinstance(first, Pooled):
        mean, sd = (values[at] for at in elements[0].pool or ())
        return pt.expit(symbolic.logit(mean) + sd * pm.Normal(name, shape=len(elements)))
    lower, upper = first.ends
    forms = [prior.shape.in_pymc() for prior in priors]
    numbers = {key: np.array([form.arguments[key] for form in forms], float) for key in forms[0].arguments}
    family, shift, scale = getattr(pm, forms[0].distribution), forms[0].shift, forms[0].scale
    median = np.array([prior.ppf(0.5) for prior in priors])
    oriented = (lower < start) & (start < upper) & [not element.given for element in elements]
    oriented |= (
        (lower < start) & (start < upper) & (median <= 0.5) & (elements[0].block in ("sensitivity", "specificity"))
    )
    options: dict[str, Any] = {"shape": len(elements), "initval": (np.where(oriented, start, median) - shift) / scale}
    low, high = (lower - shift) / scale, (upper - shift) / scale
    if not any(prior.truncated for prior in priors):
        return shift + scale * family(name, **numbers, **options)
    options |= {key: end for key, end in (("lower", low), ("upper", high)) if np.isfinite(end).all()}
    return shift + scale * pm.Truncated(name, family.dist(**numbers), **options)
