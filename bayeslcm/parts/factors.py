"""The value in which classes, responses and dependence meet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayeslcm.errors import LCMError
from bayeslcm.likelihood.backend import Backend, Tensor


@dataclass(frozen=True, eq=False)
class Factors:
    """A mixture of components, within each of which the table's lines are independent.

    Classes and responses give one component for each class. A model of dependence then splits them.
    """

    weight: Tensor  # (group, component)
    table: Tensor  # (group or 1, line, component): first each classifier's chance of a positive result
    class_of: np.ndarray  # by component

    def __post_init__(self) -> None:
        sizes = {self.weight.shape[-1], self.table.shape[-1], len(self.class_of)}
        if len({size for size in sizes if isinstance(size, int)}) > 1:  # PyTensor's are not known yet
            raise LCMError(
                f"Factors has {self.weight.shape[-1]} weights, a table of {self.table.shape[-1]} components and "
                f"{len(self.class_of)} in class_of. Give each the same number."
            )

    def split(self, xp: Backend, shares: Sequence[Tensor], tables: Sequence[Tensor]) -> "Factors":
        """Each component as several kinds. The `shares` sum to one, and the `tables` are shaped like this one."""
        weight = xp.concatenate([self.weight * share for share in shares], axis=-1)
        return Factors(weight, xp.concatenate(tables, axis=-1), np.tile(self.class_of, len(shares)))

    def with_lines(self, xp: Backend, lines: Tensor) -> "Factors":
        return replace(self, table=xp.concatenate([self.table, lines], axis=-2))
