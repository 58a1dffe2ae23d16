"""The compiled log posterior: coordinates to values, then the likelihood, then the priors and the chain rule."""

import math
from functools import partial

import numpy as np

from bayeslcm.inference import maps
from bayeslcm.inference.maps import MAP, MAPS, NO_SHAPE, NUMBERS, PLACE, SHAPE, bent, pool_of
from bayeslcm.native.calls import call, inline, jit, kernel, switch
from bayeslcm.priors import shapes

CENTRED, STANDARDISED = MAPS.index(maps.Centred), MAPS.index(maps.Standardised)

_forward = switch([kind.forward for kind in MAPS])
_shape_density = switch([shape.log_density for shape in shapes.SHAPES])
_kernel = partial(kernel, uses=[maps.__file__, shapes.__file__])


@jit
def _constrain(x: np.ndarray, rows: np.ndarray, values: np.ndarray, slope: np.ndarray, gradient: np.ndarray) -> float:
    """Fills `values` and their `slope`. Returns the log density's terms in x itself, and fills in their `gradient`."""
    total = 0.0
    for i in range(len(x)):
        row = rows[i]
        values[int(row[PLACE])], slope[i], term, gradient[i] = _forward(int(row[MAP]), x[i], row, values)
        total += term
    return total


@inline
def _pool_density(
    x: float, flat: float, pull: float, row: np.ndarray, values: np.ndarray, d_values: np.ndarray
) -> tuple[float, float]:
    """A member's log density given its pool, and the whole slope by its coordinate. Adds to the pool's `d_values`.

    The member's logit is normal, or for an outlier has the density `flat`, which is flat on the probability. `pull`
    is the slope of all other terms by that logit.
    """
    standardised, outliers, bend = row[MAP] == STANDARDISED, row[NUMBERS + 2], row[NUMBERS + 3]
    sd = values[int(row[NUMBERS + 1])]
    z, stretch = bent(x, bend) if standardised else ((x - pool_of(row, values)[0]) / sd, 1 / sd)  # and dz / dx
    if outliers > 0:
        normal = (1 - outliers) / math.sqrt(2 * math.pi) * math.exp(-z * z / 2)
        either = normal + outliers * flat * sd
        height, ordinary = math.log(either * stretch), normal / either
        pull += (1 - ordinary) * (1 - 2 * values[int(row[PLACE])])
    else:
        height, ordinary = math.log(stretch) - z * z / 2, 1.0
    by_centre, by_sd = ordinary * z / sd, ordinary * (z * z - 1) / sd
    pull -= by_centre
    if standardised:
        by_centre, by_sd = by_centre + pull, by_sd + pull * z + 1 / sd
        pull = pull * sd * stretch + bend * bend * z / stretch
    mean = values[int(row[NUMBERS])]
    d_values[int(row[NUMBERS])] += by_centre / (mean * (1 - mean))
    d_values[int(row[NUMBERS + 1])] += by_sd
    return height, pull


@_kernel
def log_density(
    x: np.ndarray, gradient: np.ndarray, rows: np.ndarray, values: np.ndarray,
    d_values: np.ndarray, slope: np.ndarray, likelihood: np.ndarray,
) -> float:  # fmt: skip
    """`likelihood` is the handle of a call that reads `values` and writes `d_values`."""
    total = _constrain(x, rows, values, slope, gradient)
    total += call(likelihood[0], likelihood[1])
    for i in range(len(x) - 1, -1, -1):  # members of a pool come after its mean and sd
        row = rows[i]
        at = int(row[PLACE])
        if row[SHAPE] != NO_SHAPE:
            a, b, c, d = row[NUMBERS], row[NUMBERS + 1], row[NUMBERS + 2], row[NUMBERS + 3]
            term, pull = _shape_density(int(row[SHAPE]), values[at], a, b, c, d)
            total += term
            d_values[at] += pull
        pull = d_values[at] * slope[i]
        if row[MAP] == CENTRED or row[MAP] == STANDARDISED:
            term, pull = _pool_density(x[i], slope[i], pull, row, values, d_values)
            total += term
        gradient[i] += pull
    return total


@_kernel
def constrain(x: np.ndarray, rows: np.ndarray, values: np.ndarray) -> float:
    slope, gradient = np.empty(x.shape[1]), np.empty(x.shape[1])
    for draw in range(len(x)):
        _constrain(x[draw], rows, values[draw], slope, gradient)
    return 0.0
