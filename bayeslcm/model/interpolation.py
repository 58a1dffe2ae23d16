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
from bayeslcm.model.formulas import categories_of
from bayeslcm.model.layout import distinct, locate

WORTHWHILE = 3  # times fewer groups


def interpolated(design: Design, points: int) -> Design | None:
    """None where there is nothing to gain."""
    groups, rows = design.groups, design.rows
    if len(groups) < WORTHWHILE * points or not (smooth := _smooth_columns(design, points)):
        return None
    others = distinct(groups.drop(columns=smooth))
    patterns, pattern = rows.patterns.distinct()
    kinds, kind = np.unique(locate(groups, others)[rows.group] * len(patterns) + pattern, return_inverse=True)
    grid = points ** len(smooth)
    if WORTHWHILE * grid * len(others) > len(groups) or grid * len(kinds) > WORTHWHILE * len(rows):
        return None

    nodes, weights = zip(*(_chebyshev(groups[name].to_numpy(float), points) for name in smooth), strict=True)
    by_row = [weight[:, rows.group] for weight in weights]
    count = np.concatenate([np.bincount(kind, math.prod(at_node, start=rows.count)) for at_node in product(*by_row)])
    other, pattern = np.divmod(np.tile(kinds, grid), len(patterns))
    covariates = np.repeat(list(product(*nodes)), len(kinds), axis=0)
    frame = others.iloc[other].reset_index(drop=True).assign(**dict(zip(smooth, covariates.T, strict=True)))
    try:
        return design.for_cases(Ratings(design.layout.classifiers, patterns, pattern, count, frame))
    except LCMError:  # the formula has no value between the column's values
        return None


def _smooth_columns(design: Design, points: int) -> list[str]:
    """Those with many values that every formula reads as numbers."""
    if design.variant.models_covariates:
        return []
    categorical = {*design.layout.population_columns, *(name for text in design.terms for name in categories_of(text))}
    numbers = design.groups.select_dtypes("number")
    return [name for name in numbers if name not in categorical and numbers[name].nunique() > points]


def _chebyshev(column: np.ndarray, points: int) -> tuple[np.ndarray, np.ndarray]:
    """The nodes over the column's range, and the weight of each in each of its values, by (node, value)."""
    standard = chebyshev.chebpts1(points)
    middle, half = (column.max() + column.min()) / 2, np.ptp(column) / 2
    at_values = chebyshev.chebvander((column - middle) / half, points - 1)
    return middle + half * standard, (at_values @ np.linalg.inv(chebyshev.chebvander(standard, points - 1))).T
