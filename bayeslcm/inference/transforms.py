"""Compiled maps from the sampler's or optimiser's unbounded coordinates to parameter values, with the log prior.

Priors are rows of a table, so no change of prior compiles anything.
"""

import math

import numpy as np

from bayeslcm.native.calls import call, jit, kernel

# A row: the element's place, its map and its density, then the map's three numbers and the density's four.
PLACE, MAP, DENSITY, LOWER, UPPER, UNIT, NUMBERS = range(7)
LINEAR, ABOVE, BELOW, BETWEEN, POOLED, POOLED_STANDARD, FOLDED_ABOVE, FOLDED_BETWEEN = range(8)
DENSITIES = ("none", "whole_beta", "beta", "triangular", "normal", "logit_normal", "log_normal", "student", "gamma")
CUBIC = 0.05  # logit = x + CUBIC x^3 is nearly a probit: its short tails bend the posterior less near 0 and 1
EDGE = 1e-12  # folded maps stop this short of a bound


@jit
def _constrain(x: np.ndarray, table: np.ndarray, values: np.ndarray, slope: np.ndarray, own: np.ndarray) -> float:
    """Fills `values` and their `slope`. Returns the log density's terms in x itself, with their gradient in `own`."""
    total = 0.0
    for i in range(len(x)):
        row, z = table[i], x[i]
        kind, lower, width = int(row[MAP]), row[LOWER], row[UPPER] - row[LOWER]
        own[i] = 0.0
        if kind == LINEAR:
            value, slope[i] = z * row[UNIT], row[UNIT]
        elif kind in (ABOVE, BELOW):
            slope[i] = math.exp(z) * (row[UNIT] if kind == ABOVE else -row[UNIT])
            value, own[i] = slope[i] + (lower if kind == ABOVE else row[UPPER]), 1.0
            total += z
        elif kind == FOLDED_ABOVE:  # folding makes a maximum on the boundary an ordinary stationary point
            value, slope[i] = lower + z * z, 2 * z
        elif kind == FOLDED_BETWEEN:
            width *= 1 - 2 * EDGE
            value, slope[i] = lower + EDGE + width * math.sin(z) ** 2, width * math.sin(2 * z)
        else:
            if kind == POOLED_STANDARD:
                mean, sd = values[int(row[NUMBERS])], values[int(row[NUMBERS]) + 1]
                total -= z * z / 2
                own[i], z = -z, math.log(mean / (1 - mean)) + sd * z
            stretch = 1.0
            if kind == BETWEEN:
                stretch, z = 1 + 3 * CUBIC * z * z, z + CUBIC * z * z * z
            small = math.exp(-abs(z))
            large = 1 / (1 + small)
            share = large if z > 0 else small * large
            value, slope[i] = lower + width * share, width * small * large * large * stretch
            if kind == BETWEEN:  # the Jacobian is a Beta(1, 1) term, and a whole Beta just changes its powers
                a, b = (row[NUMBERS], row[NUMBERS + 1]) if row[DENSITY] == 1 else (1.0, 1.0)
                total += (a + b) * math.log(large) - (b * z if z > 0 else -a * z) + math.log(stretch)
                own[i] = (a - (a + b) * share) * stretch + 6 * CUBIC * x[i] / stretch
        values[int(row[PLACE])] = value
    return total


@jit
def _density(kind: int, v: float, a: float, b: float, c: float, d: float) -> tuple[float, float]:
    """An unnormalised log density from DENSITIES[2:], and its slope."""
    if kind == 2:
        return (a - 1) * np.log(v - c) + (b - 1) * np.log(d - v), (a - 1) / (v - c) - (b - 1) / (d - v)
    if kind == 3:
        end = a if v < b else c
        return np.log((v - end) / (b - end)), 1 / (v - end)
    if kind == 8:
        return (a - 1) * np.log(v) - b * v, (a - 1) / v - b
    if kind == 5:
        z, spread = (np.log(v / (1 - v)) - a) / b, v * (1 - v)
        return -z * z / 2 - np.log(spread), (2 * v - 1 - z / b) / spread
    z = ((np.log(v) if kind == 6 else v) - a) / b
    if kind == 6:
        return -z * z / 2 - np.log(v), (-z / b - 1) / v
    if kind == 7:
        return -(c + 1) / 2 * np.log(1 + z * z / c), -(c + 1) * z / (c + z * z) / b
    return -z * z / 2, -z / b


@kernel
def log_density(
    x: np.ndarray, gradient: np.ndarray, table: np.ndarray, values: np.ndarray,
    d_values: np.ndarray, slope: np.ndarray, likelihood: np.ndarray,
) -> float:  # fmt: skip
    """`likelihood` is the handle of a call that reads `values` and writes `d_values`."""
    total = _constrain(x, table, values, slope, gradient)
    total += call(likelihood[0], likelihood[1])
    for i in range(len(x) - 1, -1, -1):  # members of a pool come after its mean and sd
        row = table[i]
        at, kind = int(row[PLACE]), int(row[MAP])
        if row[DENSITY] > 1:
            term, pull = _density(
                int(row[DENSITY]), values[at], row[NUMBERS], row[NUMBERS + 1], row[NUMBERS + 2], row[NUMBERS + 3]
            )
            total += term
            d_values[at] += pull
        pull = d_values[at] * slope[i]
        if kind in (POOLED, POOLED_STANDARD):
            pool = int(row[NUMBERS])
            mean, sd = values[pool], values[pool + 1]
            if kind == POOLED:
                z = (x[i] - math.log(mean / (1 - mean))) / sd
                total -= z * z / 2 + math.log(sd)
                by_centre, by_sd, pull = z / sd, (z * z - 1) / sd, pull - z / sd
            else:
                by_centre, by_sd, pull = pull, pull * x[i], pull * sd
            d_values[pool] += by_centre / (mean * (1 - mean))
            d_values[pool + 1] += by_sd
        gradient[i] += pull
    return total


@kernel
def constrain(x: np.ndarray, table: np.ndarray, values: np.ndarray) -> float:
    slope, own = np.empty(x.shape[1]), np.empty(x.shape[1])
    for draw in range(len(x)):
        _constrain(x[draw], table, values[draw], slope, own)
    return 0.0
