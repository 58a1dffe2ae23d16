"""Which members of a pool sample better as their own logits, and which as distances from the pool's mean."""

import numpy as np

from bayeslcm.model.design import Design

CENTRED_FROM = 60  # cases behind a pooled element; with fewer, it samples better as a standard normal
WIDE_POOL = 0.4  # the sd from which that holds; the cases needed grow with the precision of a narrower pool
BEND = 1.0  # of the coordinates in a pool that has outliers


def centred(design: Design, typical: np.ndarray | None = None) -> np.ndarray:
    """By element of the blocks: whether the data pin it down. `typical` values from a run show the pools' widths."""
    layout, space = design.layout, design.space
    by_dim = {"population": np.bincount(layout.population, design.size), "classifier": layout.results / 3}
    evenly = [np.full(len(block.labels), design.size.sum() / len(block.labels)) for block in space.blocks]
    cases = np.concatenate([by_dim.get(block.dim, even) for block, even in zip(space.blocks, evenly, strict=True)])
    if typical is None:
        return cases >= CENTRED_FROM
    sd = np.array([typical[element.pool.sd] if element.pool else WIDE_POOL for element in space.elements[: space.size]])
    return cases * np.minimum(1, sd / WIDE_POOL) ** 2 >= CENTRED_FROM
