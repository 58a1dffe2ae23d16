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
    arrays = {name: pt.as_tensor(array, name) for name, array in (design.constants | design.index).items()}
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
        total, margins = design.log_likelihood_and_margins(symbolic, blocks, arrays)
        pm.Potential("likelihood", total)
        if design.model.gold != "latent":
            pm.Potential("orientation", pt.where((margins > 0).all(), 0.0, -np.inf))
        rates = design.variant.rates(symbolic, blocks, arrays)
        weight = arrays["size"] if rates.share is None else rates.share
        for name, (coords, value) in reported(symbolic, design, arrays, values, rates, weight).items():
            model.add_coords({dim: list(labels) for dim, labels in coords.items()})
            pm.Deterministic(name, value, dims=tuple(coords) or None)
        if design.variant.panel:
            pm.Deterministic("wave_of_classifier", arrays["wave"].astype("int64"), dims="classifier")
    return model


def _kind(element: Element) -> tuple[Any, ...]:
    """Elements of one kind share a random variable."""
    if isinstance(element.prior, Prior):
        return element.block, element.prior.density[0], *element.prior.density[2:]
    return element.block, element.pool


def _variable(name: str, elements: list[Element], start: np.ndarray, values: Any) -> Any:
    priors: list[Any] = [element.prior for element in elements]
    first = priors[0]
    if isinstance(first, Pooled):
        mean, sd = values[elements[0].pool], values[elements[0].pool + 1]
        return pt.expit(symbolic.logit(mean) + sd * pm.Normal(name, shape=len(elements)))
    shape, _, lower, upper = first.density
    n = np.array([prior.density[1] for prior in priors], float).T
    shift, scale = (n[2], n[3] - n[2]) if shape == "beta" else (0.0, 1.0)
    family, numbers, ends = {
        "beta": (pm.Beta, {"alpha": n[0], "beta": n[1]}, (0, 1)),
        "triangular": (pm.Triangular, {"lower": n[0], "c": n[1], "upper": n[-1]}, (n[0], n[-1])),
        "normal": (pm.Normal, {"mu": n[0], "sigma": n[1]}, (-np.inf, np.inf)),
        "logit_normal": (pm.LogitNormal, {"mu": n[0], "sigma": n[1]}, (0, 1)),
        "log_normal": (pm.LogNormal, {"mu": n[0], "sigma": n[1]}, (0, np.inf)),
        "student": (pm.StudentT, {"mu": n[0], "sigma": n[1], "nu": n[-1]}, (-np.inf, np.inf)),
        "gamma": (pm.Gamma, {"alpha": n[0], "beta": n[1]}, (0, np.inf)),
    }[shape]
    median = np.array([prior.ppf(0.5) for prior in priors])
    oriented = (lower < start) & (start < upper) & [not element.given for element in elements]
    oriented |= (
        (lower < start) & (start < upper) & (median <= 0.5) & (elements[0].block in ("sensitivity", "specificity"))
    )
    options: dict[str, Any] = {"shape": len(elements), "initval": (np.where(oriented, start, median) - shift) / scale}
    low, high = (lower - shift) / scale, (upper - shift) / scale
    if np.all(low <= ends[0]) and np.all(high >= ends[1]):
        return shift + scale * family(name, **numbers, **options)
    options |= {key: end for key, end in (("lower", low), ("upper", high)) if np.isfinite(end).all()}
    return shift + scale * pm.Truncated(name, family.dist(**numbers), **options)
