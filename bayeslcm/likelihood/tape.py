"""The backend that `fit` runs: it records a model's formulas, and one compiled loop replays them with gradients.

Compiling each model's graph instead takes from ten seconds to over a minute. Recording takes a millisecond, and
indexing, reshaping and broadcasting cost nothing on replay, since a tensor is only an array of places in a buffer.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property, partialmethod
from typing import Any

import numpy as np

from bayeslcm.likelihood import replay as op
from bayeslcm.likelihood.normal import CUBICS
from bayeslcm.native.calls import Call, kernel


class Recorded:
    """A tensor on a tape, with the parts of NumPy's interface that the formulas use."""

    __array_ufunc__ = None  # so that NumPy hands mixed arithmetic to this class

    def __init__(self, tape: "Tape", places: Any) -> None:
        self.tape, self.places = tape, np.asarray(places)
        self.shape = self.places.shape

    def __getitem__(self, index: Any) -> "Recorded":
        return Recorded(self.tape, self.places[index])

    def reshape(self, *shape: Any) -> "Recorded":
        return Recorded(self.tape, self.places.reshape(*shape))

    @property
    def mT(self) -> "Recorded":
        return Recorded(self.tape, self.places.mT)

    def _apply(self, operation: int, reflected: bool, other: Any) -> "Recorded":
        return self.tape.elementwise(operation, *((other, self) if reflected else (self, other)))

    __add__ = __radd__ = partialmethod(_apply, op.ADD, False)
    __mul__ = __rmul__ = partialmethod(_apply, op.MULTIPLY, False)
    __sub__, __rsub__ = partialmethod(_apply, op.SUBTRACT, False), partialmethod(_apply, op.SUBTRACT, True)
    __truediv__, __rtruediv__ = partialmethod(_apply, op.DIVIDE, False), partialmethod(_apply, op.DIVIDE, True)

    def __neg__(self) -> "Recorded":
        return self._apply(op.SUBTRACT, True, 0.0)

    def _reduce(self, operation: int, sign: int, axis: int | None = None, keepdims: bool = False) -> "Recorded":
        terms = self.places.ravel() if axis is None else np.moveaxis(self.places, axis, -1)
        ends = np.arange(0, terms.size + 1, terms.shape[-1])
        result = self.tape.record(operation, terms.shape[:-1], terms, ends, extent=sign)
        return result.reshape(self.places.max(axis, keepdims=True).shape) if keepdims else result

    sum = partialmethod(_reduce, op.SUM, 1)
    min, max = partialmethod(_reduce, op.EXTREME, -1), partialmethod(_reduce, op.EXTREME, 1)

    def mean(self, axis: int, keepdims: bool = False) -> "Recorded":
        return self.sum(axis, keepdims) / self.shape[axis]


class Tape:
    """The first places of its buffer are the `inputs`."""

    def __init__(self, inputs: int) -> None:
        self.inputs, self._size = Recorded(self, np.arange(inputs)), inputs
        self._steps: list[tuple[int, ...]] = []
        self._operands: list[np.ndarray] = []
        self._operand_count = 0
        self._constants: list[tuple[np.ndarray, np.ndarray]] = []
        self._kernels: list[tuple[Callable[..., Call], list[np.ndarray], Sequence[np.ndarray]]] = []

    def _reserve(self, shape: tuple[int, ...]) -> np.ndarray:
        first, self._size = self._size, self._size + math.prod(shape)
        return np.arange(first, self._size, dtype=np.uint32).reshape(shape)

    def places(self, tensor: Any) -> np.ndarray:
        if isinstance(tensor, Recorded):
            return tensor.places
        self._constants.append((self._reserve(np.shape(tensor)), tensor))
        return self._constants[-1][0]

    def record(self, operation: int, shape: tuple[int, ...], *operands: np.ndarray, extent: int = 0) -> Recorded:
        begins = [0, 0]
        for at, operand in enumerate(operands):
            begins[at], self._operand_count = self._operand_count, self._operand_count + operand.size
            self._operands.append(operand.astype(np.uint32).ravel())
        self._steps.append((operation, self._size, math.prod(shape), *begins, extent))
        return Recorded(self, self._reserve(shape))

    def elementwise(self, operation: int, *tensors: Any) -> Recorded:
        operands = np.broadcast_arrays(*map(self.places, tensors))
        varying = sum(isinstance(tensor, Recorded) << at for at, tensor in enumerate(tensors))
        result = self.record(operation, operands[0].shape, *operands, extent=varying)
        if len(tensors) == 1:
            self._reserve(result.shape)  # for the derivatives
        return result

    ndtr, ndtri = partialmethod(elementwise, op.NDTR), partialmethod(elementwise, op.NDTRI)
    expit, logit = partialmethod(elementwise, op.EXPIT), partialmethod(elementwise, op.LOGIT)
    exp, log = partialmethod(elementwise, op.EXP), partialmethod(elementwise, op.LOG)
    sqrt, minimum = partialmethod(elementwise, op.SQRT), partialmethod(elementwise, op.MINIMUM)

    def maximum(self, a: Any, b: Any) -> Recorded:
        return -self.minimum(-a, -b)

    def least(self, tensor: Recorded, axis: int) -> Recorded:
        return tensor.min(axis)

    def dot(self, a: Any, b: Any) -> Recorded:
        if not isinstance(b, Recorded) and b.ndim == 2:
            matrix = np.array([self.places(b)[0, 0], b.shape[1]])
            return self.record(op.MATRIX, (*a.shape[:-1], b.shape[1]), a.places, matrix, extent=len(b))
        if not isinstance(a, Recorded) and a.ndim == 2:
            return self.dot(b.mT, a.T).mT
        left, right = self.places(a), self.places(b).mT
        left, right = np.broadcast_arrays(left[..., None, :], right[..., None, :, :] if left.ndim > 1 else right)
        return self.record(op.DOT, left.shape[:-1], left, right, extent=left.shape[-1])

    def segment_sum(self, values: Recorded, segment: np.ndarray, segments: int) -> Recorded:
        return self.record(op.SUM, (segments,), values.places, np.searchsorted(segment, np.arange(segments + 1)))

    def stack(self, tensors: Sequence[Any], axis: int) -> Recorded:
        return Recorded(self, np.stack(np.broadcast_arrays(*map(self.places, tensors)), axis))

    def concatenate(self, tensors: Sequence[Any], axis: int) -> Recorded:
        return Recorded(self, np.concatenate([self.places(tensor) for tensor in tensors], axis))

    def zeros_like(self, tensor: Any) -> Recorded:
        return Recorded(self, np.broadcast_to(self.places(0.0), tensor.shape))

    def ones_like(self, tensor: Any) -> Recorded:
        return Recorded(self, np.broadcast_to(self.places(1.0), tensor.shape))

    def call(self, bind: Callable[..., Call], inputs: Sequence[Recorded], data: Sequence[np.ndarray]) -> Recorded:
        """The number that a kernel returns. It takes two inputs, room for their gradients, and its `data`."""
        places = [(x if _adjacent(x.places) else x + 0.0).places for x in inputs]
        spans = np.array([(part.flat[0], part.size) for part in places])
        result = self.record(op.CALL, (), np.array([len(self._kernels)]), spans)
        gradients = [self._reserve(part.shape) for part in places]
        self._kernels.append((bind, [*places, *gradients], data))
        return result

    @cached_property
    def _program(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        value = np.zeros(self._size)
        for places, constant in self._constants:
            value[places] = constant
        self._operands = [np.concatenate(self._operands)]
        return np.array(self._steps, np.int64), self._operands[0], value

    def bind(self, result: Recorded) -> tuple[Call, np.ndarray, np.ndarray]:
        """A call that returns `result`, with fresh buffers for the inputs that it reads and the gradient it writes."""
        steps, operands, initial = self._program
        value, adjoint = initial.copy(), np.zeros(len(initial))
        calls = [
            bind(*(value[part.flat[0] :][: part.size].reshape(part.shape) for part in places), *data)
            for bind, places, data in self._kernels
        ]
        handles = np.array([call.handle for call in calls], np.int64).reshape(-1, 2)
        bound = op.replay(steps, operands, value, adjoint, handles, CUBICS, result.places.reshape(1).astype(np.int64))
        bound.arrays += [*calls]  # keeps them alive
        return bound, value[: self.inputs.shape[0]], adjoint[: self.inputs.shape[0]]


def _adjacent(places: np.ndarray) -> bool:
    return bool((np.diff(places.ravel()) == 1).all())


def fused[S: Hashable](
    make: Callable[[S], Callable[..., float]], shape: S, first: Recorded, second: Recorded, data: Sequence[np.ndarray]
) -> Recorded:
    """Record a log-likelihood kernel, which `make` specialises to a `shape`."""
    return first.tape.call(kernel(make(shape), f"{shape}"), [first, second], data)
