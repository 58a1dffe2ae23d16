"""The NumPy backend, which runs a model's formulas for many draws at once."""

from collections.abc import Sequence

import numpy as np
from numpy import concatenate, exp, log, maximum, minimum, ones_like, sqrt, where, zeros_like
from scipy import special
from scipy.special import expit, ndtr

from bayeslcm.likelihood.backend import FAR

__all__ = [
    "concatenate", "dot", "exp", "expit", "least", "log", "logit", "maximum", "minimum", "ndtr", "ndtri",
    "ones_like", "segment_sum", "sqrt", "stack", "where", "zeros_like",
]  # fmt: skip


def dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """With a constant matrix, one product for all draws. NumPy reduces short axes slowly if they are the innermost."""
    if a.ndim == b.ndim == 2 and len(a) > b.shape[1]:
        return (b.T @ a.T).T
    return np.tensordot(b, a, (-2, 1)).mT if a.ndim == 2 < b.ndim else a @ b


def stack(arrays: Sequence[np.ndarray], axis: int) -> np.ndarray:
    """Broadcasts, and keeps each array whole and in its own order in memory: interleaving is several times slower."""
    arrays = np.broadcast_arrays(*arrays)
    order = np.argsort(np.max([array.strides for array in arrays], axis=0), kind="stable")[::-1]
    joined = np.array([array.transpose(order) for array in arrays])
    return np.moveaxis(joined.transpose(0, *1 + np.argsort(order)), 0, axis)


def least(array: np.ndarray, axis: int) -> np.ndarray:
    return array.min(axis)


def ndtri(p: np.ndarray) -> np.ndarray:
    return np.clip(special.ndtri(p), -FAR, FAR)


def logit(p: np.ndarray) -> np.ndarray:
    return np.clip(special.logit(p), -FAR, FAR)


def segment_sum(values: np.ndarray, segment: np.ndarray, segments: int) -> np.ndarray:
    """Sum the last axis by `segment`, which ascends and skips none."""
    return np.add.reduceat(values, np.searchsorted(segment, np.arange(segments)), axis=-1)
