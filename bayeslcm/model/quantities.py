"""From parameter values to what is reported: marginal rates, Spencer's A and B, and each variant's own."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.rows import Arrays, Tensor
from bayeslcm.model.design import Design
from bayeslcm.variants.base import RATES, Rates, Reported

BY_CLASSIFIER = ("alpha", "beta", "sensitivity", "specificity", "A", "B", "least_youden")


def margins(xp: Any, rates: Rates, weight: Tensor, vary: bool) -> Arrays:
    """Averages over groups of the given weights. `least_youden` is the smallest 1 - alpha(x) - beta(x)."""
    prevalence = (weight * rates.prevalence).sum(-1) / weight.sum(-1)
    p = rates.p[..., 0, :, :]
    shift = xp.zeros_like(p)
    if vary:
        given = rates.given_class(xp, weight)
        cells = rates.p.reshape((*rates.p.shape[:-2], -1))
        in_zero, in_one = (xp.dot(given[..., None, :, u], cells)[..., 0, :].reshape(p.shape) for u in (0, 1))
        p, shift = xp.stack([in_zero[..., 0], in_one[..., 1]], axis=-1), in_one - in_zero
        shift = xp.where(abs(shift) < 1e-12, 0, shift)  # rounding, where the model makes it zero
    least = (rates.p[..., 1] - rates.p[..., 0]).min(-2)
    parts = (p[..., 0], 1 - p[..., 1], p[..., 1], 1 - p[..., 0], shift[..., 0], shift[..., 1], least)
    return {"prevalence": prevalence, **dict(zip(BY_CLASSIFIER, parts, strict=True))}


def weighted_rates(design: Design, values: np.ndarray, seed: int | None) -> Iterator[tuple[Rates, np.ndarray]]:
    """Chunks of draws: their rates, and their weights for the groups.

    With a seed, a Bayesian bootstrap inside each population carries the uncertainty about the covariates.
    """
    rng, population, size = np.random.default_rng(seed), design.layout.population, design.size
    totals = np.bincount(population, size)
    for chunk in design.chunks(values):
        rates, weight = design.rates(chunk), size[None]
        if rates.share is not None:
            weight = rates.share
        elif seed is not None and len(size) > len(totals):
            weight = rng.standard_gamma(size, (len(chunk), len(size)))
            weight *= (totals / numeric.segment_sum(weight, population, len(totals)))[:, population]
        yield rates, weight


def margins_by(design: Design, values: np.ndarray, level: np.ndarray, seed: int | None) -> Arrays:
    """`margins` within each level of the groups, by (draw, level, ...)."""
    members = np.split(np.argsort(level, kind="stable"), np.cumsum(np.bincount(level))[:-1])
    pieces = []
    for rates, weight in weighted_rates(design, values, seed):
        vary = design.rates_vary
        parts = [
            margins(numeric, Rates(rates.prevalence[:, m], rates.p[:, m] if vary else rates.p), weight[:, m], vary)
            for m in members
        ]
        pieces.append({name: np.stack([part[name] for part in parts], axis=1) for name in parts[0]})
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def reported(xp: Any, design: Design, values: Tensor, rates: Rates, weight: Tensor, arrays: Arrays) -> Reported:
    """Everything that a posterior holds, with its coordinates."""
    layout, space, blocks = design.layout, design.space, design.space.split(values)
    found: Reported = {
        name: ({} if name == "prevalence" else {"classifier": layout.classifiers}, value)
        for name, value in margins(xp, rates, weight, design.rates_vary).items()
    }
    if layout.population_columns:
        total, positive = (
            xp.segment_sum(part, arrays["population"], len(layout.populations))
            for part in (weight, weight * rates.prevalence)
        )
        found["population_prevalence"] = ({"population": layout.populations}, positive / total)
    for block in space.blocks:
        if block.name not in ("prevalence", *RATES):
            single = tuple(block.labels) == ("all",)
            found[block.name] = (
                ({}, blocks[block.name][..., 0]) if single else ({block.dim: block.labels}, blocks[block.name])
            )
    for at in range(space.size, len(space.elements)):
        found[space.names[at].replace("/", " ")] = ({}, values[..., at])
    return found | design.variant.report(xp, blocks, arrays, layout)


def coordinates(design: Design) -> dict[str, Any]:
    """A panel's classifiers each belong to a wave."""
    if not design.variant.panel:
        return {}
    return {"classifier_wave": ("classifier", design.variant.schedule(design.layout.classifiers)[1])}  # type: ignore[attr-defined]


def quantities(design: Design, values: np.ndarray, dims: tuple[str, ...], seed: int | None = None) -> xr.Dataset:
    """`reported` for an array of values whose leading axes are `dims`."""
    flat, pieces, at = values.reshape(-1, values.shape[-1]), [], 0
    for rates, weight in weighted_rates(design, flat, seed):
        pieces.append(reported(numeric, design, flat[at : at + len(rates.p)], rates, weight, design.constants))
        at += len(rates.p)
    variables, coords = {}, {dim: np.arange(size) for dim, size in zip(dims, values.shape, strict=False)}
    for name, (own, first) in pieces[0].items():
        joined = np.concatenate([piece[name][1] for piece in pieces])
        variables[name] = ((*dims, *own), joined.reshape((*values.shape[:-1], *first.shape[1:])))
        coords |= {dim: np.array(labels) for dim, labels in own.items()}
    return xr.Dataset(variables, coords | coordinates(design))


def flattened(dataset: xr.Dataset, leading: tuple[str, ...] = ()) -> xr.DataArray:
    """All elements along one dimension, `quantity`, with labels such as "sensitivity[pcr]"."""
    names, columns = [], []
    for name, variable in dataset.data_vars.items():
        own = [dim for dim in variable.dims if dim not in leading]
        labels = product(*(dataset[dim].to_numpy().astype(str) for dim in own))
        names += [f"{name}[{', '.join(label)}]" if own else name for label in labels]
        columns.append(
            variable.variable.transpose(*leading, *own).to_numpy().reshape(*(dataset.sizes[d] for d in leading), -1)
        )
    return xr.DataArray(np.concatenate(columns, axis=-1), {"quantity": names}, (*leading, "quantity"))
