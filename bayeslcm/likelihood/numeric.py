"""The NumPy backend, which runs a variant's formulas for many draws at once."""

import numpy as np
from numpy import concatenate, exp, log, maximum, minimum, ones_like, sqrt, stack, where, zeros_like
from scipy import special
from scipy.special import expit

from bayeslcm.likelihood.normal import FAR
from bayeslcm.likelihood.normal import cdf as ndtr

__all__ = [
    "concatenate", "dot", "exp", "expit", "log", "logit", "maximum", "minimum", "ndtr", "ndtri", "ones_like",
    "segment_sum", "sqrt", "stack", "where", "zeros_like",
]  # fmt: skip

dot = np.matmul


def ndtri(p: np.ndarray) -> np.ndarray:
    return np.clip(special.ndtri(p), -FAR, FAR)


def logit(p: np.ndarray) -> np.ndarray:
    return np.clip(special.logit(p), -FAR, FAR)


def segment_sum(values: np.ndarray, segment: np.ndarray, segments: int) -> np.ndarray:
    """Sum the last axis by `segment`, which ascends and skips none."""
    return np.add.reduceat(values, np.searchsorted(segment, np.arange(segments)), axis=-1)
