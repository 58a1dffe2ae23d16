"""What a formula may use. It is written once, against a backend `xp`, and runs on all three.

| Backend    | Serves                               | A tensor is                                  |
|------------|--------------------------------------|----------------------------------------------|
| `tape`     | Gradients, for `fit` and `fit_ml`    | A recording of one set of values             |
| `numeric`  | Summaries, checks and simulation     | A NumPy array with a leading axis of draws   |
| `symbolic` | PyMC                                 | A PyTensor variable                          |

So a formula indexes from the last axis, and never branches on a value. Besides the functions below, tensors have
`+ - * /`, indexing, `reshape`, `sum`, `mean`, `min` and `max`.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

type Tensor = Any  # the three kinds share no base class
type Values = dict[str, Tensor]  # by parameter, each with its elements along the last axis
type Unary = Callable[[Tensor], Tensor]
type Binary = Callable[[Tensor, Tensor], Tensor]

FAR = 1e3  # the probit or logit of 1: far enough out to stay certain under any sane shift
FLOOR = 1e-300  # keeps the logarithm of an impossible outcome finite


class Backend(Protocol):
    """NumPy's functions of these names, and SciPy's `expit`, `logit`, `ndtr` and `ndtri`."""

    @property
    def exp(self) -> Unary: ...
    @property
    def log(self) -> Unary: ...
    @property
    def sqrt(self) -> Unary: ...
    @property
    def expit(self) -> Unary: ...
    @property
    def logit(self) -> Unary: ...
    @property
    def ndtr(self) -> Unary: ...
    @property
    def ndtri(self) -> Unary: ...
    @property
    def zeros_like(self) -> Unary: ...
    @property
    def ones_like(self) -> Unary: ...
    @property
    def minimum(self) -> Binary: ...
    @property
    def maximum(self) -> Binary: ...
    @property
    def dot(self) -> Binary: ...

    def concatenate(self, tensors: Sequence[Tensor], /, axis: int) -> Tensor: ...

    def stack(self, tensors: Sequence[Tensor], /, axis: int) -> Tensor:
        """After broadcasting them."""

    def least(self, tensor: Tensor, axis: int, /) -> Tensor:
        """`min`, for use where elements can tie: PyTensor's own would count the gradient once for each."""

    def segment_sum(self, values: Tensor, segment: np.ndarray, segments: int, /) -> Tensor:
        """Sum the last axis by `segment`, which ascends and skips none."""


def merged(tensor: Tensor) -> Tensor:
    """With its last two axes as one."""
    return tensor.reshape((*tensor.shape[:-2], -1))


def gather(xp: Backend, vector: Tensor, position: np.ndarray) -> Tensor:
    """Elements by position counted from one; position zero gives zero."""
    return xp.concatenate([xp.zeros_like(vector[..., :1]), vector], axis=-1)[..., position]


def log_sum_exp(xp: Backend, logs: Tensor) -> Tensor:
    """Over the last axis."""
    largest = logs.max(-1)
    return largest + xp.log(xp.exp(logs - largest[..., None]).sum(-1))
