"""The parts of a model: checked, frozen, and convertible to plain data."""

import html
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from types import MappingProxyType
from typing import Any, Literal, Self

from bayeslcm.errors import LCMError, listing
from bayeslcm.model import formulas
from bayeslcm.model.layout import label
from bayeslcm.parts.classes import PREVALENCE
from bayeslcm.parts.gold import LINK, Gold
from bayeslcm.parts.parameters import REAL, Interval, Parameter
from bayeslcm.parts.part import Part, Variant, find
from bayeslcm.parts.repeats import CORRELATION
from bayeslcm.parts.responses import Binary, Response
from bayeslcm.parts.structure import Joint
from bayeslcm.priors.elicit import is_plain_prior, read_prior
from bayeslcm.priors.prior import Belief, to_plain, within
from bayeslcm.variants import Independent, Markov

__all__ = ["LINK", "Description"]

UNSTATED = Independent()  # told from a stated Independent() by its identity


@dataclass(frozen=True)
class Description:
    """A model's parts, checked. `bayeslcm.Model` adds the methods that need data."""

    variant: Variant = field(default_factory=lambda: UNSTATED)
    population: Any = field(default=(), kw_only=True)
    covariates: Any = field(default=None, kw_only=True)
    priors: Any = field(default=None, kw_only=True)
    gold: Literal["indicator", "latent"] | None = field(default=None, kw_only=True)
    repeats: Literal["correlated", "independent"] = field(default="correlated", kw_only=True)
    responses: Response | Mapping[str, Response] | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.variant, Variant):
            raise LCMError(f"The variant must be an instance such as Independent(), one of {listing(Variant.known)}.")
        if self.gold not in (None, "indicator", "latent"):
            raise LCMError(
                f"gold must be None, 'indicator' or 'latent', not {self.gold!r}. Name the column in read_ratings."
            )
        if self.gold and self.variant.panel:
            raise LCMError("A panel's class changes between waves, so one gold column has no meaning. Leave gold out.")
        if self.repeats not in ("correlated", "independent"):
            raise LCMError(f"repeats must be 'correlated' or 'independent', not {self.repeats!r}.")
        self._check_responses()
        names = self.population if isinstance(self.population, list | tuple) else [self.population]
        object.__setattr__(self, "population", tuple(dict.fromkeys(str(name) for name in names if name is not None)))
        if self.covariates and not self.variant.takes_formulas:
            remedy = "Name covariates in its terms." if self.variant.models_covariates else "Use population instead."
            raise LCMError(f"{type(self.variant).__name__} takes no covariate formulas. {remedy}")
        movable = [parameter.name for parameter in self.parameters if parameter.scale]
        object.__setattr__(self, "covariates", _by_name("covariates", self.covariates, movable, _formula))
        object.__setattr__(self, "priors", _by_name("priors", self.priors, list(self.supports), self._prior))
        if isinstance(self.covariates.get("prevalence"), Mapping):
            raise LCMError("Prevalence takes one formula, not a dictionary.")

    def for_panel(self) -> Self:
        """People can change class between waves, unless the user has chosen a variant in which they cannot."""
        if self.variant is not UNSTATED:
            return self
        try:
            return replace(self, variant=Markov())
        except LCMError as error:
            raise LCMError(
                f"These data are a panel, so the variant is Markov(). {error} If nobody's class changes between the "
                "waves, say so with Model(Independent())."
            ) from error

    def _check_responses(self) -> None:
        if self.responses is None:
            return
        if isinstance(self.variant, Joint):
            raise LCMError(f"{type(self.variant).__name__} models the results itself. Leave responses out.")
        if not all(isinstance(response, Response) for response in self._kinds_of_response):
            raise LCMError("responses takes a Response, or a dictionary of them by classifier.")
        if isinstance(self.responses, Mapping):
            object.__setattr__(self, "responses", MappingProxyType({label(k): v for k, v in self.responses.items()}))
        for parameter in (own for response in self._kinds_of_response for own in response.parameters()):
            if parameter.dim != "classifier" and (parameter.dim or parameter.scale):
                raise LCMError(f"{parameter.name!r} must have the dim 'classifier', or be one number without a scale.")
        names = [parameter.name for parameter in self.parameters]
        if shared := {name for name in names if names.count(name) > 1}:
            raise LCMError(f"Two parts of the model have a parameter {listing(sorted(shared))}. Rename one.")

    @property
    def _kinds_of_response(self) -> list[Response]:
        given = [*self.responses.values(), Binary()] if isinstance(self.responses, Mapping) else [self.response_of("")]
        return [response for at, response in enumerate(given) if response not in given[:at]]

    def response_of(self, classifier: str) -> Response:
        if isinstance(self.responses, Mapping):
            return self.responses.get(classifier, Binary())
        return self.responses or Binary()

    @property
    def gold_part(self) -> Gold | None:
        return Gold(self.gold) if self.gold else None

    @property
    def parameters(self) -> list[Parameter]:
        """All that the parts declare. Some have no elements in given data."""
        own = [*self.variant.parameters(), *(self.gold_part.parameters() if self.gold_part else [])]
        if isinstance(self.variant, Joint):
            return own
        of_responses = [parameter for response in self._kinds_of_response for parameter in response.parameters()]
        return [PREVALENCE, *of_responses, *own, *([CORRELATION] if self.repeats == "correlated" else [])]

    @property
    def supports(self) -> dict[str, Interval]:
        """The range of every parameter that takes a prior."""
        slopes = {f"{name}_slope": REAL for name in self.covariates}
        return {parameter.name: parameter.constraint for parameter in self.parameters} | slopes

    @property
    def assumptions(self) -> list[str]:
        """The variant's, and those of any responses of the user's own."""
        responses = [response for response in self._kinds_of_response if response != Binary()]
        return [part.assumption for part in (self.variant, *responses)]

    def _prior(self, name: str, prior: object) -> Belief:
        return within(read_prior(prior), *self.supports[name], name)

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
        settings = {
            "population": list(self.population),
            "gold": self.gold,
            "repeats": self.repeats,
            "responses": _plain_responses(self.responses),
            "covariates": _mapped(self.covariates, str),
            "priors": _mapped(self.priors, to_plain),
        }
        given = {name: value for name, value in settings.items() if value}
        return {"variant": type(self.variant).__name__, **self.variant.options(), **given}

    @classmethod
    def from_dict(cls, plain: Mapping[str, Any]) -> Self:
        """The inverse of `to_dict`. The variant's name may be in any letter case, with or without hyphens."""
        kind = find(Variant.known, plain.get("variant", "Independent"), "variant")
        own, options = [part.name for part in fields(cls)], [part.name for part in fields(kind)]
        if unknown := plain.keys() - {*own, *options}:
            raise LCMError(f"A {kind.__name__} model has no {listing(unknown)}. It takes {listing(own + options)}.")
        variant = _made(kind, {key: plain[key] for key in options if key in plain}) if "variant" in plain else UNSTATED
        settings = {key: plain[key] for key in own[1:] if key in plain}
        return cls(variant, **settings | {"responses": _read_responses(plain.get("responses"))})

    def __getstate__(self) -> dict[str, Any]:
        """Read-only dictionaries do not pickle. The parts go as objects, so that a user's own reach a worker."""
        return _mapped({name: part for name, part in vars(self).items() if part is not UNSTATED}, lambda value: value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"variant": UNSTATED} | state)
        self.__post_init__()

    def __hash__(self) -> int:
        return hash((type(self.variant), self.population, self.gold))

    def _parts(self) -> dict[str, str]:
        parts = _mapped(vars(self), lambda value: value) | {"population": list(self.population), "variant": None}
        if self.repeats == "correlated":
            del parts["repeats"]
        return {"variant": repr(self.variant)} | {name: repr(value) for name, value in parts.items() if value}

    def __repr__(self) -> str:
        arguments = [text if name == "variant" else f"{name}={text}" for name, text in self._parts().items()]
        return f"Model({', '.join(arguments)})"

    def _repr_html_(self) -> str:
        parts = self._parts() | {"assumes": " ".join(self.assumptions)}
        cell = '<td style="text-align:left">'
        rows = "".join(f"<tr><th>{name}</th>{cell}{html.escape(text)}</td></tr>" for name, text in parts.items())
        return f"<table><caption>Latent class model</caption>{rows}</table>"


def _formula(name: str, formula: object) -> str:
    if not isinstance(formula, str):
        raise LCMError(f"The covariates of {name} must be a formula such as 'age + C(site)', not {formula!r}.")
    formulas.parse(formula)
    return formula


def _made[P: Part](kind: type[P], options: Mapping[str, Any]) -> P:
    try:
        return kind(**options)
    except TypeError as error:
        takes = listing(part.name for part in fields(kind)) or "no options"
        raise LCMError(f"{kind.__name__} takes {takes}. State what it needs in a TOML specification.") from error


def _plain_responses(responses: Response | Mapping[str, Response] | None) -> dict[str, Any]:
    if isinstance(responses, Response):
        return {"response": type(responses).__name__, **responses.options()}
    return {name: _plain_responses(response) for name, response in (responses or {}).items()}


def _read_responses(plain: Any) -> Any:
    if not isinstance(plain, Mapping):
        return plain
    if not isinstance(plain.get("response"), str):
        return {name: _read_responses(part) for name, part in plain.items()}
    options = {key: value for key, value in plain.items() if key != "response"}
    return _made(find(Response.known, plain["response"], "response"), options)


def _mapped(parts: Mapping[str, Any], convert: Callable[[Any], object]) -> dict[str, Any]:
    return {
        name: _mapped(part, convert) if isinstance(part, Mapping) else convert(part) for name, part in parts.items()
    }


def _by_name(what: str, given: Any, known: Sequence[str], convert: Callable[[str, Any], object]) -> Mapping[str, Any]:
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
