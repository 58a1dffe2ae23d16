"""A sample of the rows that a design can produce, where there are too many to list."""

from dataclasses import replace

import numpy as np

from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.strata import Strata

LENGTH = 12  # results in a sampled row


def probe_rows(strata: Strata, populations: np.ndarray, each: int, rng: np.random.Generator) -> Rows:
    """Rows from those `populations` that reach every indicator, population and covariate about `each` times."""
    design = strata.design
    rows = strata.seen.take(np.flatnonzero(np.isin(design.layout.population[strata.seen.group], populations)))
    patterns, lengths = rows.patterns, rows.patterns.lengths

    for_indicators = _members(patterns.classifier.astype(np.int64), lengths[patterns.row], each, rng)
    for_populations = _members(design.layout.population[rows.group], lengths, 4 * each, rng)
    others = [for_populations, rng.integers(len(rows), size=20 * each)]
    for terms in design.terms.values():
        columns = terms.matrix(design.groups)[rows.group]
        others.append(np.repeat([columns.argmin(0), columns.argmax(0)], each * len(design.layout.classifiers)))
    chosen = rows.take(np.concatenate([patterns.row[for_indicators], *others]))

    # Long rows are cut short, but keep the indicator that they were chosen for.
    wanted = np.full(len(chosen), -1)
    wanted[: len(for_indicators)] = patterns.classifier[for_indicators]
    full = chosen.patterns
    by_lot = rng.random(len(full.row)) * full.lengths[full.row] < LENGTH
    kept = full.keep(by_lot | (full.classifier == wanted[full.row]))
    if not strata.selected:  # otherwise only the results that were seen are known to be possible
        kept = replace(kept, result=rng.integers(2, size=len(kept.result), dtype=np.int8))
    return replace(chosen, patterns=kept)


def _members(owner: np.ndarray, length: np.ndarray, number: int, rng: np.random.Generator) -> np.ndarray:
    """That many places for each owner: half at random, and half among its longest rows, which say most."""
    order = np.lexsort((length, owner))
    sizes = np.bincount(owner)
    ends, sizes = np.cumsum(sizes)[sizes > 0, None], sizes[sizes > 0, None]
    reach = np.where(np.arange(number) % 2, sizes, np.minimum(sizes, number))
    return order[ends - 1 - rng.integers(reach)].ravel()
