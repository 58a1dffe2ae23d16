"""The PyTensor backend, for `to_pymc`, with the Op that wraps a fused kernel."""

import hashlib
import inspect
from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key
from pytensor.tensor import concatenate, exp, expit, log, maximum, minimum, ones_like, sqrt, where, zeros_like

from bayeslcm.likelihood.normal import FAR
from bayeslcm.likelihood.rows import Tensor
from bayeslcm.native.cache import platform, source_digest
from bayeslcm.native.calls import jit

__all__ = [
    "concatenate", "dot", "exp", "expit", "fused", "log", "logit", "maximum", "minimum", "ndtr", "ndtri", "ones_like",
    "segment_sum", "sqrt", "stack", "where", "zeros_like",
]  # fmt: skip

dot = pt.matmul


class Fused(Op):
    """A log-likelihood kernel. Its gradients by the first two inputs come out as by-products."""

    __props__ = ("make", "size")

    def __init__(self, make: Callable[[Any], Any], size: Hashable) -> None:
        self.make, self.size = make, size

    def make_node(self, *inputs: Any) -> Any:
        tensors = [pt.as_tensor(x) for x in inputs]
        return Apply(self, tensors, [pt.dscalar(), tensors[0].type(), tensors[1].type()])

    def perform(self, node: Any, inputs: Sequence[np.ndarray], outputs: Sequence[list[Any]]) -> None:
        for cell, value in zip(outputs, _allocating(self.make, self.size)(*inputs), strict=True):
            cell[0] = value

    def pullback(self, inputs: Sequence[Any], outputs: Sequence[Any], cotangents: Sequence[Any]) -> list[Any]:
        if any(not isinstance(part.type, DisconnectedType) for part in cotangents[1:]):
            raise NotImplementedError("The fused likelihood has no second derivative.")
        return [cotangents[0] * slope for slope in outputs[1:]] + [DisconnectedType()() for _ in inputs[2:]]

    def connection_pattern(self, node: Any) -> list[list[bool]]:
        return [[place < 2] * 3 for place in range(len(node.inputs))]


@cache
def _allocating(make: Callable[[Any], Any], size: Hashable) -> Any:
    function = jit(make(size))

    @numba.njit
    def with_outputs(first: np.ndarray, second: np.ndarray, *data: np.ndarray) -> tuple[np.ndarray, ...]:
        d_first, d_second = np.zeros(first.shape), np.zeros(second.shape)
        total = function(np.ascontiguousarray(first), np.ascontiguousarray(second), d_first, d_second, *data)
        return np.array(total), d_first, d_second

    return with_outputs


@register_funcify_and_cache_key(Fused)
def _funcify(op: Fused, **_: Any) -> tuple[Any, str]:
    key = f"{op.size}{source_digest(__file__, inspect.getfile(op.make))}{platform()}"
    return _allocating(op.make, op.size), f"fused_{hashlib.sha256(key.encode()).hexdigest()}"


def fused(make: Callable[[Any], Any], size: Hashable, first: Tensor, second: Tensor, data: Sequence[Tensor]) -> Tensor:
    return Fused(make, size)(first, second, *data)[0]


def stack(tensors: Sequence[Tensor], axis: int) -> Tensor:
    return pt.stack(pt.broadcast_arrays(*tensors), axis)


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


def segment_sum(values: Tensor, segment: Tensor, segments: Tensor) -> Tensor:
    return pt.zeros((segments,))[segment].inc(values)
