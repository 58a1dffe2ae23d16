"""From parameter values to what is reported: marginal rates, Spencer's A and B, and each variant's own."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bayeslcm.interrupt import in_parallel
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.backend import Tensor, Values
from bayeslcm.model.design import Design
from bayeslcm.model.space import Element
from bayeslcm.parts.parameters import Block
from bayeslcm.parts.part import Quantity
from bayeslcm.parts.structure import Rates

BY_CLASSIFIER = ("alpha", "beta", "sensitivity", "specificity", "A", "B", "least_youden")


def margins(xp: Any, rates: Rates, weight: Tensor, vary: bool) -> Values:
    """Averages over groups of the given weights. `least_youden` is the smallest 1 - alpha(x) - beta(x)."""
    prevalence = (weight * rates.prevalence).sum(-1) / weight.sum(-1)
    p = rates.p[..., 0, :, :]
    shift = xp.zeros_like(p)
    if vary:
        means = rates.averaged(xp, weight)
        in_zero, in_one = means[..., 0, :, :], means[..., 1, :, :]
        p, shift = xp.stack([in_zero[..., 0], in_one[..., 1]], axis=-1), in_one - in_zero
        shift = xp.where(abs(shift) < 1e-12, 0, shift)  # rounding, where the model makes it zero
    least = (rates.p[..., 1] - rates.p[..., 0]).min(-2)
    parts = (p[..., 0], 1 - p[..., 1], p[..., 1], 1 - p[..., 0], shift[..., 0], shift[..., 1], least)
    return {"prevalence": prevalence, **dict(zip(BY_CLASSIFIER, parts, strict=True))}


def over_draws[T](
    design: Design, values: np.ndarray, seed: int | None, compute: Callable[[np.ndarray, Rates, np.ndarray], T]
) -> list[T]:
    """`compute(chunk, its rates, its weights for the groups)` for each chunk of the draws.

    With a seed, a Bayesian bootstrap inside each population carries the uncertainty about the covariates.
    """
    population, size = design.layout.population, design.size
    totals, chunks = np.bincount(population, size), list(design.evaluator.chunks(values))
    cases = size if np.ptp(size) else size[0]  # one number draws twice as fast

    def run(number: int) -> T:
        rates, weight = design.evaluator.rates(chunks[number]), size[None]
        if rates.share is not None:
            weight = rates.share
        elif seed is not None and len(size) > len(totals):
            weight = np.random.default_rng([seed, 2, number]).standard_gamma(cases, (len(chunks[number]), len(size)))
            weight *= (totals / numeric.segment_sum(weight, population, len(totals)))[:, population]
        return compute(chunks[number], rates, weight)

    return in_parallel(run, range(len(chunks)))


def margins_by(design: Design, values: np.ndarray, level: np.ndarray, seed: int | None) -> Values:
    """`margins` within each level of the groups, by (draw, level, ...)."""
    members, vary = np.split(np.argsort(level, kind="stable"), np.cumsum(np.bincount(level))[:-1]), design.rates_vary

    def by_level(_: np.ndarray, rates: Rates, weight: np.ndarray) -> Values:
        parts = [
            margins(numeric, Rates(rates.prevalence[:, m], rates.p[:, m] if vary else rates.p), weight[:, m], vary)
            for m in members
        ]
        return {name: np.stack([part[name] for part in parts], axis=1) for name in parts[0]}

    pieces = over_draws(design, values, seed, by_level)
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def derived(xp: Any, design: Design, by_block: Values, rates: Rates, weight: Tensor) -> dict[str, Quantity]:
    """What a posterior holds besides the parameters. A and B are left out where no error rate varies: they are 0."""
    layout = design.layout
    found = {
        name: Quantity({"classifier": layout.classifiers} if name in BY_CLASSIFIER else {}, value)
        for name, value in margins(xp, rates, weight, design.rates_vary).items()
        if design.rates_vary or name not in ("A", "B")
    }
    if layout.population_columns:
        total = xp.segment_sum(weight, layout.population, len(layout.populations))
        positive = xp.segment_sum(weight * rates.prevalence, layout.population, len(layout.populations))
        found["population_prevalence"] = Quantity({"population": layout.populations}, positive / total)
    return found | design.structure.report(xp, by_block, design.size)


def reported(xp: Any, design: Design, values: Tensor, rates: Rates, weight: Tensor) -> dict[str, Quantity]:
    """Everything that a posterior holds."""
    space, by_block = design.space, design.space.split(values)
    found = derived(xp, design, by_block, rates, weight)
    for block in space.blocks:
        if block.name not in found:  # the names of the prevalence and the rates hold their marginal values
            value = by_block[block.name]
            found[block.name] = Quantity(coords_of(block), value[..., 0] if block.single else value)
    for at in range(space.size, len(space.elements)):
        found[pool_name(space.elements[at])] = Quantity({}, values[..., at])
    return found


def coords_of(block: Block) -> dict[str, Sequence[str]]:
    return {} if block.single else {block.dim: block.labels}


def pool_name(element: Element) -> str:
    """Of a pool's mean or sd. A tree's names cannot hold a slash."""
    return element.name.replace("/", " ")


def coordinates(design: Design) -> dict[str, tuple[str, list[str]]]:
    """A panel's classifiers each belong to a wave."""
    waves = design.structure.waves
    return {"classifier_wave": ("classifier", [waves.labels[at] for at in waves.of_classifier])} if waves.labels else {}


def quantities(design: Design, values: np.ndarray, dims: tuple[str, ...], seed: int | None = None) -> xr.Dataset:
    """`reported` for an array of values whose leading axes are `dims`."""
    pieces = over_draws(design, values.reshape(-1, values.shape[-1]), seed, partial(reported, numeric, design))
    variables, coords = {}, {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=False)}
    for name, (own, first) in pieces[0].items():
        joined = np.concatenate([piece[name][1] for piece in pieces])
        variables[name] = ((*dims, *own), joined.reshape((*values.shape[:-1], *first.shape[1:])))
        coords |= {dim: np.array(labels) for dim, labels in own.items()}
    return xr.Dataset(variables, coords | coordinates(design))


class Name(NamedTuple):
    """Of one number in a posterior."""

    variable: str
    labels: dict[str, str]  # by dimension

    def __str__(self) -> str:
        return f"{self.variable}[{', '.join(self.labels.values())}]" if self.labels else self.variable


def names_of(dataset: xr.Dataset, leading: tuple[str, ...] = ()) -> list[Name]:
    """In the order of `flattened`."""
    names = []
    for name, variable in dataset.data_vars.items():
        dims = [str(dim) for dim in variable.dims if dim not in leading]
        combinations = product(*(dataset[dim].to_numpy().astype(str).tolist() for dim in dims))
        names += [Name(str(name), dict(zip(dims, labels, strict=True))) for labels in combinations]
    return names


def flattened(dataset: xr.Dataset, leading: tuple[str, ...] = ()) -> xr.DataArray:
    """All elements along one dimension, `quantity`, with labels such as "sensitivity[pcr]"."""
    shape = [dataset.sizes[dim] for dim in leading]
    columns = [part.variable.transpose(*leading, ...).to_numpy().reshape(*shape, -1) for part in dataset.values()]
    labels = [str(name) for name in names_of(dataset, leading)]
    return xr.DataArray(np.concatenate(columns, axis=-1), {"quantity": labels}, (*leading, "quantity"))
