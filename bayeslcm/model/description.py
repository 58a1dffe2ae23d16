"""The parts of a model: checked, frozen, and convertible to plain data."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from types import MappingProxyType
from typing import Any

from bayeslcm.errors import LCMError, listing
from bayeslcm.model import formulas
from bayeslcm.model.layout import label
from bayeslcm.priors.elicit import is_plain_prior, read_prior
from bayeslcm.priors.prior import to_plain, within
from bayeslcm.variants import Independent
from bayeslcm.variants.base import RATES, REAL, UNIT, Variant

LINK = ("true_given_latent_negative", "false_given_latent_positive")


@dataclass(frozen=True)
class Description:
    """A model's parts, checked. `bayeslcm.Model` adds the methods that need data."""

    variant: Variant = field(default_factory=Independent)
    population: Any = field(default=(), kw_only=True)
    covariates: Any = field(default=None, kw_only=True)
    priors: Any = field(default=None, kw_only=True)
    gold: str | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.variant, Variant):
            raise LCMError(f"The variant must be an instance such as Independent(), one of {listing(Variant.known)}.")
        if self.gold not in (None, "indicator", "latent"):
            raise LCMError(
                f"gold must be None, 'indicator' or 'latent', not {self.gold!r}. Name the column in read_ratings."
            )
        if self.gold and self.variant.panel:
            raise LCMError("A panel's class changes between waves, so one gold column has no meaning. Leave gold out.")
        names = self.population if isinstance(self.population, list | tuple) else [self.population]
        object.__setattr__(self, "population", tuple(dict.fromkeys(str(name) for name in names if name is not None)))
        object.__setattr__(
            self, "covariates", _by_name("covariates", self.covariates, ("prevalence", *RATES), self._formula)
        )
        object.__setattr__(self, "priors", _by_name("priors", self.priors, list(self.supports), self._prior))
        if isinstance(self.covariates.get("prevalence"), Mapping):
            raise LCMError("Prevalence takes one formula, not a dictionary.")

    def _formula(self, name: str, formula: Any) -> str:
        if not self.variant.takes_formulas:
            remedy = "Name covariates in its terms." if self.variant.models_covariates else "Use population instead."
            raise LCMError(f"{type(self.variant).__name__} takes no covariate formulas. {remedy}")
        if not isinstance(formula, str):
            raise LCMError(f"The covariates of {name} must be a formula such as 'age + C(site)', not {formula!r}.")
        formulas.parse(formula)
        return formula

    def _prior(self, name: str, prior: Any) -> Any:
        return within(read_prior(prior), *self.supports[name], name)

    @property
    def supports(self) -> dict[str, tuple[float, float]]:
        """The range of every parameter that takes a prior."""
        slopes = {f"{name}_slope": REAL for name in self.covariates}
        return self.variant.supports | slopes | dict.fromkeys(LINK if self.gold == "indicator" else (), UNIT)

    def columns(self, classifiers: Sequence[str]) -> list[str]:
        """The data columns that the model reads besides the results."""
        texts = [
            text
            for part in self.covariates.values()
            for text in (part.values() if isinstance(part, Mapping) else [part])
        ]
        named = [name for text in texts for name in formulas.columns_of(text)]
        return list(dict.fromkeys([*self.population, *self.variant.columns(classifiers), *named]))

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as a TOML specification's [model] table holds it."""
        options = {part.name: getattr(self.variant, part.name) for part in fields(self.variant)}
        plain = {
            "variant": type(self.variant).__name__,
            **{name: value for name, value in options.items() if value is not None},
            "population": list(self.population),
            "gold": self.gold,
            "covariates": _mapped(self.covariates, str),
            "priors": _mapped(self.priors, to_plain),
        }
        return {name: value for name, value in plain.items() if name in options or value}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Any:
        """The inverse of `to_dict`. The variant's name may be in any letter case, with or without hyphens."""
        known = {name.lower(): variant for name, variant in Variant.known.items()}
        name = plain.get("variant", "Independent")
        if (variant := known.get(str(name).lower().replace("-", "").replace("_", ""))) is None:
            raise LCMError(f"There is no variant {name!r}. Choose from {listing(Variant.known)}.")
        own, options = [part.name for part in fields(cls)], [part.name for part in fields(variant)]
        if unknown := plain.keys() - {*own, *options}:
            raise LCMError(f"A {variant.__name__} model has no {listing(unknown)}. It takes {listing(own + options)}.")
        try:
            chosen = variant(**{key: plain[key] for key in options if key in plain})
        except TypeError as error:
            raise LCMError(f"{variant.__name__} needs {options[0]!r}. State it in a TOML specification.") from error
        return cls(chosen, **{key: plain[key] for key in own[1:] if key in plain})

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_dict, (self.to_dict(),)

    def __hash__(self) -> int:
        return hash((type(self.variant), self.population, self.gold))

    def _parts(self) -> dict[str, str]:
        parts = {"population": list(self.population), "covariates": _mapped(self.covariates, str)}
        parts |= {"priors": _mapped(self.priors, lambda prior: prior), "gold": self.gold}  # type: ignore[dict-item]
        return {"variant": repr(self.variant)} | {name: repr(value) for name, value in parts.items() if value}

    def __repr__(self) -> str:
        arguments = [text if name == "variant" else f"{name}={text}" for name, text in self._parts().items()]
        return f"Model({', '.join(arguments)})"

    def _repr_html_(self) -> str:
        parts = self._parts() | {"assumes": self.variant.assumption}
        cell = '<td style="text-align:left">'
        rows = "".join(f"<tr><th>{name}</th>{cell}{html.escape(text)}</td></tr>" for name, text in parts.items())
        return f"<table><caption>Latent class model</caption>{rows}</table>"


def _mapped(parts: Mapping[str, Any], convert: Any) -> dict[str, Any]:
    return {
        name: _mapped(part, convert) if isinstance(part, Mapping) else convert(part) for name, part in parts.items()
    }


def _by_name(what: str, given: Any, known: Sequence[str], convert: Any) -> Mapping[str, Any]:
    """A read-only copy of a dictionary whose values apply to all elements, or are dictionaries by element."""
    if not isinstance(given, Mapping | None):
        raise LCMError(f"{what} must be a dictionary keyed by {listing(known)}.")
    if unknown := [name for name in given or {} if name not in known]:
        raise LCMError(f"Unknown name {listing(unknown)} in {what}. This model takes {listing(known)}.")
    return MappingProxyType(
        {
            name: MappingProxyType({label(key): convert(name, value) for key, value in part.items()})
            if isinstance(part, Mapping) and not is_plain_prior(part)
            else convert(name, part)
            for name, part in (given or {}).items()
        }
    )
