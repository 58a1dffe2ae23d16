"""What all parts share, and the variant: the part that a user names first in a `Model`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, NamedTuple, Self

from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.backend import Tensor
from bayeslcm.parts.layout import Layout
from bayeslcm.parts.parameters import Block, Parameter


class Quantity(NamedTuple):
    """Something that a posterior holds."""

    coords: Mapping[str, Sequence[str]]  # the labels along each of its axes
    value: Tensor


@dataclass(frozen=True)
class Part:
    """A frozen dataclass whose fields are plain data, so that it can be saved."""

    assumption: ClassVar[str]  # one sentence for the report

    def parameters(self) -> list[Parameter]:
        return []

    def blocks(self, layout: Layout) -> list[Block]:
        """Overridden where a parameter has labels of the part's own."""
        return [parameter.block(layout) for parameter in self.parameters()]

    def options(self) -> dict[str, Any]:
        """Its fields, as a specification holds them."""
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in given.items() if value is not None}


def find[P: Part](known: Mapping[str, type[P]], name: object, what: str) -> type[P]:
    """By its name in any letter case, with or without hyphens."""
    spelling = str(name).lower().replace("-", "").replace("_", "")
    for candidate, kind in known.items():
        if candidate.lower().replace("_", "") == spelling:
            return kind
    raise LCMError(f"There is no {what} {name!r}. Choose from {listing(known)}, or first define or import your own.")


@dataclass(frozen=True)
class Variant(Part):
    """A model of `Dependence`, of `Classes`, or a `Joint` one. Stating its `assumption` makes its name known."""

    known: ClassVar[dict[str, type["Variant"]]] = {}
    takes_formulas: ClassVar[bool] = True
    models_covariates: ClassVar[bool] = False  # whether the likelihood includes the covariates' distribution
    panel: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if hasattr(cls, "assumption"):
            Variant.known[cls.__name__] = cls

    def columns(self, classifiers: Sequence[str]) -> list[str]:
        """Covariates that the variant itself names."""
        return []

    def refined(self) -> Self | None:
        """The same model with a finer numerical rule, if it has one."""
        return None

    def without(self, classifier: str) -> "Variant":
        return self
