"""Fixed values that the data rule out."""

import numpy as np

from bayeslcm.errors import LCMError
from bayeslcm.likelihood.form import possible
from bayeslcm.model.design import Design

SHOWN = 20  # results of a row


def refuse_contradiction(design: Design) -> None:
    """Refuse fixed values under which some observed row cannot occur."""
    space, rows = design.space, design.rows
    certain = {name: value for name, value in zip(space.names, space.fixed, strict=True) if value in (0, 1)}
    if not certain:
        return
    log_probability = design.evaluate(space.starts(np.random.default_rng(0), 1)).log_probability[0]
    impossible = ~possible(log_probability, rows.patterns.lengths) & (rows.count > 0)
    if impossible.any():
        example = rows.patterns.take(np.flatnonzero(impossible)[:1])
        entries = zip(example.classifier[:SHOWN], example.result[:SHOWN], strict=True)
        results = ", ".join(f"{design.indicators[j]}={y}" for j, y in entries)
        fixed = ", ".join(f"{name}={value:g}" for name, value in certain.items())
        raise LCMError(
            f"The data contradict the fixed values ({fixed}): {rows.count[impossible].sum():g} case(s) cannot "
            f"occur, such as {results}. Give a tight prior instead of a fixed value, or correct the data."
        )
