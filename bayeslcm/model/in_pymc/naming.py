"""What the parameters are called in PyMC. A name that a fit's posterior has means the same here.

So where `sensitivity` is an average over covariates, the parameter behind it is `baseline_sensitivity`.
"""

import json
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.likelihood import numeric
from bayeslcm.model.design import Design
from bayeslcm.model.quantities import coords_of, pool_name, reported

OTHER_MODEL = "These draws are not from this model's to_pymc on these data: {}. Pass the same model and data."
DIGEST = "model_digest"  # a constant of the PyMC model, which travels with its draws


class Variable(NamedTuple):
    """A block of parameters, or a pool's mean or sd."""

    name: str
    coords: Mapping[str, Sequence[str]]  # of its one axis, or empty if it is one number
    places: np.ndarray  # of its elements in the space


def block_variables(design: Design) -> dict[str, Variable]:
    """By block. Whether a reported quantity is the parameter itself shows at any generic point."""
    space = design.space
    point = space.starts(np.random.default_rng(0), 1)
    posterior = reported(numeric, design, point, design.evaluator.rates(point), design.size[None])
    variables = {}
    for block in space.blocks:
        places = np.arange(space.size)[space.slices[block.name]]
        variables[block.name] = Variable(f"baseline_{block.name}", coords_of(block), places)
        for name in (block.name, f"population_{block.name}"):
            if name in posterior and _same(posterior[name].value, point[:, places]):
                variables[block.name] = Variable(name, posterior[name].coords, places)
                break
    return variables


def _same(quantity: np.ndarray, parameter: np.ndarray) -> bool:
    return quantity.size == parameter.size and np.allclose(quantity.ravel(), parameter.ravel(), rtol=1e-11, atol=0)


def variables(design: Design) -> list[Variable]:
    """All of them, with the pools before their members."""
    space = design.space
    of_pools = [
        Variable(pool_name(space.elements[at]), {}, np.array([at])) for at in range(space.size, len(space.elements))
    ]
    return [*of_pools, *block_variables(design).values()]


def digest(design: Design) -> int:
    """A number that differs between models and priors whose parameters have the same names."""
    described = design.model.to_dict() | {"priors": list(design.space.table()["prior"])}
    return zlib.crc32(json.dumps(described, sort_keys=True, default=str).encode()) // 2  # fits PyMC's int32


def read_values(design: Design, posterior: xr.Dataset) -> np.ndarray:
    """The draws from PyMC, by (chain, draw, element)."""
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    values = np.empty((*shape, len(design.space.elements)))
    for name, coords, places in variables(design):
        if name not in posterior:
            message = OTHER_MODEL.format(f"they lack {name!r}")
            raise LCMError(f"{message} To fix a value, use Model(priors=...) and not pm.do.")
        draws = posterior[name].transpose("chain", "draw", ...)
        if {dim: list(draws[dim].to_numpy()) for dim in draws.dims[2:]} != {d: list(at) for d, at in coords.items()}:
            raise LCMError(OTHER_MODEL.format(f"{name!r} has other labels"))
        values[..., places] = draws.to_numpy().reshape(*shape, -1)
    return values
