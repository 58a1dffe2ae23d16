"""Replay a `Tape` forwards for its value and backwards for its gradient.

All numbers live in one buffer, `value`, and their adjoints in its twin. For log(x * y) with two inputs:

    place    0    1    2      3         4                 step        output    operands
    value    x    y    x*y    log(xy)   1/(xy)            MULTIPLY    2         [0], [1]
                                                          LOG         3         [2]
"""

import math

import numpy as np

from bayeslcm.likelihood import normal
from bayeslcm.likelihood.backend import FAR
from bayeslcm.likelihood.normal import cdf_and_density, quantile_and_slope
from bayeslcm.native.calls import call, inline, kernel, onwards

ADD, SUBTRACT, MULTIPLY, DIVIDE, MINIMUM, SUM, EXTREME, DOT, MATRIX, CALL = range(10)
NDTR, NDTRI, EXP, LOG, SQRT, EXPIT, LOGIT = range(10, 17)


@inline
def _extreme(value: np.ndarray, places: np.ndarray, first: int, stop: int, sign: int) -> int:
    """The place of a segment's largest value, or with a negative sign its smallest."""
    best, height = places[first], -np.inf
    for at in range(first, stop):
        if sign * value[places[at]] > height:
            best, height = places[at], sign * value[places[at]]
    return best


def _replay(
    steps: np.ndarray, operands: np.ndarray, value: np.ndarray, adjoint: np.ndarray,
    handles: np.ndarray, cubics: np.ndarray, result: np.ndarray,
) -> float:  # fmt: skip
    """A step is (operation, first output, outputs, where its two operand lists begin, and an extent).

    The extent is a product's inner length, an EXTREME's sign, or in arithmetic a bit for each operand that varies.
    A reduction's second list holds its segments' ends, and a MATRIX's holds the constant's first place and columns.
    A function of one operand stores its derivatives right after its outputs, and so does a CALL. Its first list holds
    its number, and its second the first place and the size of each of its two inputs.
    """
    adjoint[:] = 0.0
    for s in range(len(steps)):
        operation, size, extent = steps[s, 0], steps[s, 2], steps[s, 5]
        out, a, b = onwards(value, steps[s, 1]), onwards(operands, steps[s, 3]), onwards(operands, steps[s, 4])
        if operation == ADD:
            for i in range(size):
                out[i] = value[a[i]] + value[b[i]]
        elif operation == MULTIPLY:
            for i in range(size):
                out[i] = value[a[i]] * value[b[i]]
        elif operation <= MINIMUM:
            for i in range(size):
                x, y = value[a[i]], value[b[i]]
                out[i] = x - y if operation == SUBTRACT else x / y if operation == DIVIDE else min(x, y)
        elif operation == SUM:
            for i in range(size):
                total = 0.0
                for at in range(b[i], b[i + 1]):
                    total += value[a[at]]
                out[i] = total
        elif operation == EXTREME:
            for i in range(size):
                out[i] = value[_extreme(value, a, b[i], b[i + 1], extent)]
        elif operation == DOT:
            for i in range(size):
                total = 0.0
                for at in range(np.uint32(i * extent), np.uint32((i + 1) * extent)):
                    total += value[a[at]] * value[b[at]]
                out[i] = total
        elif operation == MATRIX:
            columns = b[1]
            for row in range(size // columns):
                sums = onwards(out, row * columns)
                for i in range(columns):
                    sums[i] = 0.0
                for k in range(extent):
                    x, line = value[a[row * extent + k]], onwards(value, b[0] + k * columns)
                    for i in range(columns):
                        sums[i] += x * line[i]
        elif operation == CALL:
            for i in range(1, 1 + b[1] + b[3]):
                out[i] = 0.0
            out[0] = call(handles[a[0], 0], handles[a[0], 1])
        elif operation == NDTR:
            for i in range(size):
                out[i], out[size + i] = cdf_and_density(value[a[i]], cubics)
        else:
            for i in range(size):
                x = value[a[i]]
                if operation == NDTRI:
                    y, slope = quantile_and_slope(x, cubics)
                elif operation == EXP:
                    y = slope = math.exp(x)
                elif operation == LOG:
                    y, slope = np.log(x), 1 / x
                elif operation == SQRT:
                    y = np.sqrt(x)
                    slope = 0.5 / y
                elif operation == EXPIT:
                    y = 1 / (1 + math.exp(-x))
                    slope = y * (1 - y)
                else:
                    y, slope = (np.log(x / (1 - x)), 1 / (x * (1 - x))) if 0 < x < 1 else (FAR * (2 * x - 1), 0.0)
                out[i], out[size + i] = y, slope
    adjoint[result[0]] = 1.0
    for s in range(len(steps) - 1, -1, -1):
        operation, size, extent = steps[s, 0], steps[s, 2], steps[s, 5]
        out, pull = onwards(value, steps[s, 1]), onwards(adjoint, steps[s, 1])
        a, b = onwards(operands, steps[s, 3]), onwards(operands, steps[s, 4])
        first, second = size * (extent & 1), size * (extent >> 1)  # constants need no adjoint
        if operation <= SUBTRACT:
            sign = 1.0 if operation == ADD else -1.0
            for i in range(first):
                adjoint[a[i]] += pull[i]
            for i in range(second):
                adjoint[b[i]] += sign * pull[i]
        elif operation == MULTIPLY:
            for i in range(first):
                adjoint[a[i]] += pull[i] * value[b[i]]
            for i in range(second):
                adjoint[b[i]] += pull[i] * value[a[i]]
        elif operation == DIVIDE:
            for i in range(size):
                ratio = pull[i] / value[b[i]]
                adjoint[a[i]] += ratio
                adjoint[b[i]] -= ratio * out[i]
        elif operation == MINIMUM:
            for i in range(size):
                adjoint[a[i] if value[a[i]] <= value[b[i]] else b[i]] += pull[i]
        elif operation == SUM:
            for i in range(size):
                weight = pull[i]
                for at in range(b[i], b[i + 1] if weight else b[i]):
                    adjoint[a[at]] += weight
        elif operation == EXTREME:
            for i in range(size):
                adjoint[_extreme(value, a, b[i], b[i + 1], extent)] += pull[i]
        elif operation == DOT:
            for i in range(size):
                weight = pull[i]
                if weight:
                    for at in range(np.uint32(i * extent), np.uint32((i + 1) * extent)):
                        adjoint[a[at]] += weight * value[b[at]]
                        adjoint[b[at]] += weight * value[a[at]]
        elif operation == MATRIX:
            columns = b[1]
            for row in range(size // columns):
                pulls = onwards(pull, row * columns)
                for k in range(extent):
                    total, line = 0.0, onwards(value, b[0] + k * columns)
                    for i in range(columns):
                        total += pulls[i] * line[i]
                    adjoint[a[row * extent + k]] += total
        elif operation == CALL:
            slopes, weight = onwards(out, 1), pull[0]
            for argument in range(2):
                pulls, length = onwards(adjoint, b[2 * argument]), b[2 * argument + 1]
                for i in range(length):
                    pulls[i] += weight * slopes[i]
                slopes = onwards(slopes, length)
        else:
            for i in range(size):
                adjoint[a[i]] += pull[i] * out[size + i]
    return value[result[0]]


replay = kernel(_replay, uses=[normal.__file__])
