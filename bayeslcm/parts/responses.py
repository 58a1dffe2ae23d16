"""Responses: what a classifier reports in each class."""

from dataclasses import dataclass
from typing import ClassVar

from bayeslcm.likelihood.backend import Backend, Tensor, Values
from bayeslcm.parts.parameters import PROBIT, Parameter
from bayeslcm.parts.part import Part
from bayeslcm.priors.prior import ACCURACY

RATES = ("sensitivity", "specificity")
ACCURATE = (0.55, 0.97)  # where searches start a rate


@dataclass(frozen=True)
class Response(Part):
    """Its parameters have the dim "classifier", or are one number. Defining a subclass makes its name known."""

    known: ClassVar[dict[str, type["Response"]]] = {}

    def __init_subclass__(cls) -> None:
        Response.known[cls.__name__] = cls

    def positive(self, xp: Backend, values: Values) -> tuple[Tensor, Tensor]:
        """The chance of a positive result in the negative class, and in the positive class.

        Each of `values` is by (group or 1, classifier), with any covariates already applied.
        """
        raise NotImplementedError


@dataclass(frozen=True)
class Binary(Response):
    """The default: each classifier has a sensitivity and a specificity."""

    assumption = "Each classifier has its own sensitivity and specificity."

    def parameters(self) -> list[Parameter]:
        return [Parameter(name, "classifier", prior=ACCURACY, start=ACCURATE, scale=PROBIT) for name in RATES]

    def positive(self, xp: Backend, values: Values) -> tuple[Tensor, Tensor]:
        return 1 - values["specificity"], values["sensitivity"]
