"""Maps from the sampler's or optimiser's unbounded coordinates to parameter values, each with its inverse.

A coordinate is described by a row of numbers, so no change of prior compiles anything. `forward` is compiled. It
returns the value and its slope, then the log density's term in the coordinate itself and that term's slope.
`inverse` takes arrays, and moves values inside their bounds if need be.
"""

import math

import numpy as np
from scipy.special import logit

from bayeslcm.native.calls import inline

# The columns of a row. A pooled element's NUMBERS are the places of its pool's mean and sd, the share of outliers,
# and the `bend` of a standardised one.
PLACE, MAP, SHAPE, LOWER, UPPER, UNIT, NUMBERS = range(7)
COLUMNS = NUMBERS + 4
NO_SHAPE = -1

CUBIC = 0.05  # logit = x + CUBIC x^3 is nearly a probit: its short tails bend the posterior less near 0 and 1
EDGE = 1e-12  # folded maps stop this short of a bound

type Forward = tuple[float, float, float, float]


@inline
def logistic(z: float) -> tuple[float, float, float]:
    """expit(z), its slope, and expit(|z|)."""
    small = math.exp(-abs(z))
    large = 1 / (1 + small)
    return (large if z > 0 else small * large), small * large * large, large


@inline
def pool_of(row: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The logit of its pool's mean, and the sd."""
    mean = values[int(row[NUMBERS])]
    return math.log(mean / (1 - mean)), values[int(row[NUMBERS + 1])]


@inline
def bent(x: float, bend: float) -> tuple[float, float]:
    """sinh(bend x) / bend, and its slope. An outlier is many sds out, and this brings it within a few units."""
    if bend == 0:
        return x, 1.0
    growth = math.exp(bend * x)
    return (growth - 1 / growth) / (2 * bend), (growth + 1 / growth) / 2


def _share(v: np.ndarray, rows: np.ndarray) -> np.ndarray:
    share = (v - rows[:, LOWER]) / (rows[:, UPPER] - rows[:, LOWER])
    return np.where((share > 0) & (share < 1), share, np.where(share <= 0, 0.02, 0.98))


def _inside(gap: np.ndarray) -> np.ndarray:
    return np.where(gap > 0, gap, 0.1)


class Map:
    @staticmethod
    def forward(z: float, row: np.ndarray, values: np.ndarray) -> Forward:
        raise NotImplementedError

    @staticmethod
    def inverse(v: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Between(Map):
    """Its Jacobian is a Beta(1, 1) term. An untruncated Beta prior only changes the powers, so it is included."""

    @staticmethod
    def forward(z: float, row: np.ndarray, values: np.ndarray) -> Forward:
        score, stretch = z + CUBIC * z * z * z, 1 + 3 * CUBIC * z * z
        share, slope, large = logistic(score)
        a, b = (row[NUMBERS], row[NUMBERS + 1]) if row[SHAPE] == NO_SHAPE else (1.0, 1.0)
        term = (a + b) * math.log(large) - (b * score if score > 0 else -a * score) + math.log(stretch)
        term_slope = (a - (a + b) * share) * stretch + 6 * CUBIC * z / stretch
        width = row[UPPER] - row[LOWER]
        return row[LOWER] + width * share, width * slope * stretch, term, term_slope

    @staticmethod
    def inverse(v: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        root = math.sqrt(3 * CUBIC)
        return 2 / root * np.sinh(np.arcsinh(1.5 * root * logit(_share(v, rows))) / 3)


class Linear(Map):
    @staticmethod
    def forward(z: float, row: np.ndarray, values: np.ndarray) -> Forward:
        return z * row[UNIT], row[UNIT], 0.0, 0.0

    @staticmethod
    def inverse(v: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return v / rows[:, UNIT]


class Above(Map):
    @staticmethod
    def forward(z: float, row: np.ndarray, values: np.ndarray) -> Forward:
        gap = math.exp(z) * row[UNIT]
        return row[LOWER] + gap, gap, z, 1.0

    @staticmethod
    def inverse(v: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.log(_inside((v - rows[:, LOWER]) / rows[:, UNIT]))


class Below(Map):
    @staticmethod
    def forward(z: float, row: np.ndarray, values: np.ndarray) -> Forward:
        gap = math.exp(z) * row[UNIT]
        return row[UPPER] - gap, -gap, z, 1.0

    @staticmethod
    def inverse(v: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.log(_inside((rows[:, UPPER] - v) / rows[:, UNIT]))


class Centred(Map):
    """A pooled probability's logit. It suits one that the data pin down."""

    @staticmethod
    def forward(z: float, row: np.ndarray, values: np.ndarray) -> Forward:
        share, slope, _ = logistic(z)
        return share, slope, 0.0, 0.0

    @staticmethod
    def inverse(v: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return logit(_share(v, rows))


class Standardised(Map):
    """A pooled probability's logit, in sds from its pool's mean. The slope is still that by the logit."""

    @staticmethod
    def forward(z: float, row: np.ndarray, values: np.ndarray) -> Forward:
        centre, sd = pool_of(row, values)
        share, slope, _ = logistic(centre + sd * bent(z, row[NUMBERS + 3])[0])
        return share, slope, 0.0, 0.0

    @staticmethod
    def inverse(v: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        mean, sd = (values[:, rows[:, column].astype(int)] for column in (NUMBERS, NUMBERS + 1))
        z, bend = (logit(_share(v, rows)) - logit(mean)) / sd, rows[:, NUMBERS + 3].clip(1e-9)
        return np.arcsinh(bend * z) / bend


class FoldedBetween(Map):
    """For maximum likelihood: folding makes a maximum on the boundary an ordinary stationary point."""

    @staticmethod
    def forward(z: float, row: np.ndarray, values: np.ndarray) -> Forward:
        width = (row[UPPER] - row[LOWER]) * (1 - 2 * EDGE)
        return row[LOWER] + EDGE + width * math.sin(z) ** 2, width * math.sin(2 * z), 0.0, 0.0

    @staticmethod
    def inverse(v: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.arcsin(np.sqrt(_share(v, rows)))


class FoldedAbove(Map):
    @staticmethod
    def forward(z: float, row: np.ndarray, values: np.ndarray) -> Forward:
        return row[LOWER] + z * z, 2 * z, 0.0, 0.0

    @staticmethod
    def inverse(v: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
        return np.sqrt(_inside(v - rows[:, LOWER]))


MAPS: tuple[type[Map], ...] = (Between, Linear, Above, Below, Centred, Standardised, FoldedBetween, FoldedAbove)
