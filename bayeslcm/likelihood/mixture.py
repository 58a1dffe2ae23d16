"""Mixtures of components within which the look-ups are independent.

Independence has a component for each class, and random effects one for each class and quadrature node.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayeslcm.likelihood.backend import FLOOR, Backend, Tensor, log_sum_exp
from bayeslcm.likelihood.buckets import Buckets
from bayeslcm.likelihood.form import Evaluation
from bayeslcm.likelihood.lookups import Lookups
from bayeslcm.likelihood.products import Products


@dataclass(frozen=True, eq=False)
class MixtureIndex:
    """The rows as a mixture reads them."""

    lookups: Lookups

    @cached_property
    def products(self) -> Products:
        return Products.of(self.lookups)

    @cached_property
    def by_row(self) -> Buckets:
        return Buckets(self.lookups.code, self.lookups.entries.row, len(self.lookups.entries))


@dataclass(frozen=True, eq=False)
class Mixture:
    weight: Tensor  # (group, component)
    table: Tensor  # (group or 1, line, component)
    positive: np.ndarray  # by component: whether it belongs to the positive class
    index: MixtureIndex

    def log_joint(self, xp: Backend) -> Tensor:
        """log P(row, component | group), by (row, component)."""
        lookups = self.index.lookups
        given_component = lookups.log_products(xp, self.table, self.index.by_row)
        return xp.log(xp.maximum(self.weight, FLOOR))[..., lookups.group, :] + given_component

    def log_probability(self, xp: Backend) -> Tensor:
        return log_sum_exp(xp, self.log_joint(xp))

    def total(self, xp: Backend, count: np.ndarray) -> Tensor:
        from bayeslcm.likelihood import mixture_kernels as kernels
        from bayeslcm.likelihood.tape import fused

        shape = kernels.LaneShape.of(len(self.positive))
        return fused(kernels.total, shape, self.weight, self.table, [*self.index.products, count])

    def evaluate(self) -> Evaluation:
        from bayeslcm.likelihood import mixture_kernels as kernels
        from bayeslcm.native.calls import kernel

        shape = kernels.LaneShape.of(len(self.positive))
        log_probability, positive = np.empty((2, len(self.weight), len(self.index.lookups.group)))
        bind = kernel(kernels.evaluate(shape), f"{shape}")
        bind(self.weight, self.table, 1.0 * self.positive, *self.index.products, log_probability, positive)()
        return Evaluation(log_probability, positive[..., None])

    def evaluate_in(self, xp: Backend) -> Evaluation:
        log_joint = self.log_joint(xp)
        log_probability = log_sum_exp(xp, log_joint)
        given_row = xp.exp(log_joint - log_probability[..., None])
        return Evaluation(log_probability, xp.minimum((given_row * self.positive).sum(-1, keepdims=True), 1.0))
