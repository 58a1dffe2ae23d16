"""Replace a continuous covariate's many values by a few Chebyshev points.

A pattern's log probability is smooth in the covariate, so it is a weighted sum of its values at those points. Summing
the weights over the cases gives a small table, with fractional and even negative counts, of the same log-likelihood.
"""

import math
from itertools import product

import numpy as np
from numpy.polynomial import chebyshev

from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError
from bayeslcm.model.design import Design
from bayeslcm.model.layout import distinct, locate

WORTHWHILE = 3  # times fewer groups


def interpolated(design: Design, points: int) -> Design | None:
    """None where there is nothing to gain."""
    groups, rows = design.groups, design.rows
    if len(groups) < WORTHWHILE * points or design.variant.models_covariates:
        return None
    numeric = groups.drop(columns=list(design.layout.population_columns)).select_dtypes("number")
    smooth = [name for name in numeric if numeric[name].nunique() > points]
    others = distinct(groups.drop(columns=smooth))
    outcome, group = np.divmod(rows.group, len(groups))
    patterns, pattern = rows.patterns.distinct()
    keys, stratum = np.unique(
        (locate(groups, others)[group] * 3 + outcome) * len(patterns) + pattern, return_inverse=True
    )
    grid = points ** len(smooth)
    if not smooth or WORTHWHILE * grid * len(others) > len(groups) or grid * len(keys) > WORTHWHILE * len(rows):
        return None
    nodes, places, bases = chebyshev.chebpts1(points), [], []
    for column in (groups[name].to_numpy(float) for name in smooth):
        middle, half = (column.max() + column.min()) / 2, np.ptp(column) / 2
        places.append(middle + half * nodes)
        lagrange = chebyshev.chebvander((column - middle) / half, points - 1) @ np.linalg.inv(
            chebyshev.chebvander(nodes, points - 1)
        )
        bases.append(lagrange.T[:, group])
    count = np.concatenate([np.bincount(stratum, math.prod(parts, start=rows.count)) for parts in product(*bases)])
    other, outcome, pattern = np.unravel_index(np.tile(keys, grid), (len(others), 3, len(patterns)))
    values = np.repeat(list(product(*places)), len(keys), axis=0)
    frame = others.iloc[other].reset_index(drop=True).assign(**dict(zip(smooth, values.T, strict=True)))
    try:
        return design.for_cases(Ratings(design.layout.classifiers, patterns, pattern, count, frame, outcome - 1))
    except LCMError:  # the formula treats the column as categorical, or has no value between its values
        return None
