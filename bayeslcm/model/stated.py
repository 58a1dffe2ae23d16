"""Parameter values that a user states, as the truth of a simulation."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood import numeric
from bayeslcm.model.design import Design
from bayeslcm.model.layout import label
from bayeslcm.model.space import by_element
from bayeslcm.parts.parameters import Block

COMPLEMENTS = {"alpha": "specificity", "beta": "sensitivity"}


def _vector(block: Block, given: Any) -> np.ndarray:
    """NaN where nothing is said."""
    if isinstance(given, Mapping):
        given = by_element(block, {label(key): value for key, value in given.items()})
    with suppress(ValueError, TypeError):
        return np.broadcast_to(np.array(given, float), len(block.labels))
    raise LCMError(f"Give {block.name} one number, or one for each of {listing(block.labels, 40)}.")


def stated_values(design: Design, parameters: Mapping[str, Any]) -> np.ndarray:
    """The vector of values. Each entry is a number, a list or a dictionary by label; fixed values need no entry."""
    space, blocks = design.space, {block.name: block for block in design.space.blocks}
    derived = {name: blocks[parameter] for name, parameter in design.structure.derived.items()}
    known = blocks | derived | {error: blocks[rate] for error, rate in COMPLEMENTS.items() if rate in blocks}
    if unknown := parameters.keys() - known.keys():
        raise LCMError(f"Unknown parameter {listing(sorted(unknown))}. This model has {listing(known)}.")
    given = {name: _vector(replace(known[name], name=name), value) for name, value in parameters.items()}
    values = space.fixed.copy()
    for name, vector in sorted(given.items(), key=lambda item: item[0] in derived):
        part = values[space.slices[known[name].name]]
        if name in derived:
            vector = design.structure.from_derived(vector[None], space.split(values[None]))[0].round(12)
        part[:] = np.where(np.isnan(vector), part, 1 - vector if name in COMPLEMENTS else vector)
    lower, upper, _ = space.ranges
    if len(absent := np.flatnonzero(np.isnan(values[: space.size]))):
        raise LCMError(f"No value was given for {listing(space.names[at] for at in absent)}. State every parameter.")
    if len(outside := np.flatnonzero((values < lower) | (values > upper))):
        stated_as = {block.name: name for name, block in derived.items() if name in given}
        elements = [space.elements[at] for at in outside.tolist()]
        names = listing(replace(e, block=stated_as.get(e.block, e.block)).name for e in elements)
        raise LCMError(f"The value of {names} is outside its feasible range. Change it, or the rates that limit it.")
    return space.canonical(numeric, values)
