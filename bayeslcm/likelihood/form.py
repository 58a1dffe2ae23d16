"""A form is a distribution of results with the latent variables summed out."""

from typing import NamedTuple, Protocol

import numpy as np

from bayeslcm.likelihood.backend import Backend, Tensor

IMPOSSIBLE = -100.0  # guards against log(0) leave an impossible row below this log probability
LONGEST_ORDINARY = 20  # results in a row; a longer one can be that improbable and yet possible


class Evaluation(NamedTuple):
    log_probability: Tensor  # of the row given its group, by (draw, row)
    positive: Tensor  # P(U = 1 | row), by (draw, row, wave)


class Form(Protocol):
    """Parameter values, together with the rows that they are asked about."""

    def log_probability(self, xp: Backend) -> Tensor:
        """Of each row given its group: an ordinary differentiable value on any backend."""

    def total(self, xp: Backend, count: np.ndarray) -> Tensor:
        """`count @ log_probability`, on a tape. A compiled kernel makes this special case much faster."""

    def evaluate(self) -> Evaluation:
        """For many draws in NumPy, by a compiled kernel."""

    def evaluate_in(self, xp: Backend) -> Evaluation:
        """The same in plain operations, on NumPy arrays or PyTensor variables."""


def possible(log_probability: np.ndarray, results: np.ndarray) -> np.ndarray:
    """Whether rows with these numbers of `results` can occur."""
    return log_probability > np.where(results < LONGEST_ORDINARY, IMPOSSIBLE, -np.inf)
