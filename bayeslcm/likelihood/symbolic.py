"""The PyTensor backend, for PyMC."""

from collections.abc import Callable, Sequence

import numpy as np
import pytensor.tensor as pt
from pytensor.tensor import concatenate, exp, expit, log, maximum, minimum, ones_like, sqrt, where, zeros_like

from bayeslcm.likelihood.backend import FAR, Tensor

__all__ = [
    "concatenate", "dot", "exp", "expit", "least", "log", "logit", "maximum", "minimum", "ndtr", "ndtri",
    "ones_like", "segment_sum", "sqrt", "stack", "where", "zeros_like",
]  # fmt: skip

dot = pt.matmul


def stack(tensors: Sequence[Tensor], axis: int) -> Tensor:
    return pt.stack(pt.broadcast_arrays(*tensors), axis)


def least(tensor: Tensor, axis: int) -> Tensor:
    is_least = pt.eq(tensor, tensor.min(axis, keepdims=True))
    return where(is_least, tensor, 0).sum(axis) / is_least.sum(axis)


def ndtr(x: Tensor) -> Tensor:
    return pt.erfc(-x / np.sqrt(2)) / 2


def _inverse(function: Callable[[Tensor], Tensor], p: Tensor) -> Tensor:
    """Keeps 0 and 1, and their gradients, finite."""
    inside = (p > 0) & (p < 1)
    return pt.where(inside, function(pt.where(inside, p, 0.5)), FAR * (2 * p - 1))


def ndtri(p: Tensor) -> Tensor:
    return _inverse(lambda q: -np.sqrt(2) * pt.erfcinv(2 * q), p)


def logit(p: Tensor) -> Tensor:
    return _inverse(lambda q: pt.log(q) - pt.log1p(-q), p)


def segment_sum(values: Tensor, segment: np.ndarray, segments: int) -> Tensor:
    return pt.zeros((segments,))[segment].inc(values)
