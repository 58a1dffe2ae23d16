"""What the true rates rest on: a link, verified cases, or only the bounds."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import xarray as xr

from bayeslcm.checks.gold_standard import NO_LATENT_CLASS
from bayeslcm.errors import LCMError, listing
from bayeslcm.model.description import LINK
from bayeslcm.model.tree import DRAWS, is_fit, seed_of, verdict_of, verdicts
from bayeslcm.summary.draws import LEVEL, By, posterior_of, rate_draws
from bayeslcm.theory.gold import Verification, verification_of
from bayeslcm.theory.latent import Latent
from bayeslcm.theory.link import ACCURACY, SHARES, Link
from bayeslcm.theory.linked import Linked, Range

Draws = xr.DataTree | xr.Dataset  # a fit, or draws of alpha, beta and prevalence from elsewhere
THROUGH_CLASS = "results and covariates depend on the truth only through the latent class"
UNDERSTATED = (
    "A classifier that is nearer the truth than the latent class breaks that assumption and is understated: its true "
    "accuracy can be above these figures."
)
SPARED = "The true figures use the latent class model only for smoothing, so a failed check of it hardly bears on them."
IDENTICAL = Link(true_given_latent_negative=0, false_given_latent_positive=0)


def has_latent_class(idata: Draws) -> bool:
    """False where the classifiers are too few to define one, and only the verified cases say anything."""
    return all(check.name != NO_LATENT_CLASS.name for check in verdicts(idata))


@dataclass(frozen=True, eq=False)
class Basis:
    """`source` is "bounds", "link", "gold", or the model's own use of the gold standard: "indicator" or "latent"."""

    idata: Draws
    rates: xr.Dataset
    source: str
    linked: Linked  # with "gold", the bounds
    verification: Verification | None
    seed: int

    @classmethod
    def of(
        cls, idata: Draws, link: Link | None = None, by: By = None, random_seed: int | None = None, strict: bool = True
    ) -> "Basis":
        if not isinstance(link, Link | None):
            raise LCMError(f"link must be a Link, such as Link(latent_negative_given_true=(0, 0.1)), not {link!r}.")
        rates, posterior = rate_draws(idata, by), posterior_of(idata)
        latent, seed = Latent.of(rates), seed_of(idata) if random_seed is None else random_seed
        rng = np.random.default_rng([seed, 1])

        if link is not None:
            overall = Latent.of(rate_draws(idata)) if by else latent
            if not by or {*overall.rate.dims} - {*latent.rate.dims}:  # draws from elsewhere may have no overall rates
                return cls(idata, rates, "link", Linked.of(latent, link, rng, strict), None, seed)
            return cls(idata, rates, "link", Linked.of(overall, link, rng, strict).within(latent), None, seed)
        if is_fit(idata) and json.loads(idata.attrs["model"]).get("gold") == "latent":
            return cls(idata, rates, "latent", Linked.of(latent, IDENTICAL, rng), None, seed)
        if set(LINK) <= posterior.keys():
            estimated = Linked.misplacing(latent, Link(), *(posterior[name] for name in LINK))
            return cls(idata, rates, "indicator", estimated, None, seed)
        verification = verification_of(idata, by)
        return cls(
            idata, rates, "gold" if verification else "bounds", Linked.of(latent, Link(), rng), verification, seed
        )

    @property
    def latent(self) -> Latent:
        return self.linked.latent

    @property
    def has_link(self) -> bool:
        return self.source not in ("bounds", "gold")

    @cached_property
    def open_sides(self) -> list[str]:
        return [] if self.verification else [name for name in SHARES if self.linked.is_open(name)]

    def truths(self) -> Iterator[xr.Dataset]:
        """Draws of `true_rate` and `true_prevalence`, at each corner of what is left open."""
        if self.verification is None:
            return map(self.linked.truth, self.linked.shares())
        return iter([self._verified])

    @cached_property
    def _verified(self) -> xr.Dataset:
        assert self.verification is not None
        rates, prevalence = self.verification.draws(np.random.default_rng([self.seed, 1]))
        found = xr.Dataset(coords=self.latent.rate.coords)
        found["true_rate"] = (*DRAWS, LEVEL, "classifier", "error"), rates.reshape(*self.latent.draws, *rates.shape[1:])
        found["true_prevalence"] = (*DRAWS, LEVEL), prevalence.reshape(*self.latent.draws, -1)
        return found if "levels" in self.rates.attrs else found.isel({LEVEL: 0})

    def span(self, quantity: Callable[[xr.Dataset], xr.DataArray]) -> Range:
        """The least and the most that a function of the truth can be, in each draw."""
        values = map(quantity, self.truths())
        low = high = next(values)
        for value in values:
            low, high = xr.ufuncs.fmin(low, value), xr.ufuncs.fmax(high, value)  # a ratio may be 0 / 0 at a corner
        return low, high

    @property
    def assumption(self) -> str:
        """To follow the name of a true figure in a title."""
        if self.verification is not None:
            verified = self.verification.cells.verified.sum()
            return f"from {verified:,} verified cases, assuming that {self.verification.assumption}"
        if self.source == "latent":
            return "assuming that the latent class is the true class"
        if self.source == "indicator":
            return f"by the link estimated from the verified cases, assuming that {THROUGH_CLASS}"
        link = self.linked.link
        clauses = [*link.clauses, THROUGH_CLASS if link.direct is None else f"the other {THROUGH_CLASS}"]
        if self.open_sides and link.direct is None:
            clauses.append("the two classes are positively associated")
        *first, last = clauses
        return f"assuming that {', that '.join(first)}{', and that ' * bool(first)}{last}"

    @property
    def advice(self) -> str | None:
        """How to narrow the result, if any of it is a range."""
        if not self.open_sides:
            return None
        which = " and ".join(ACCURACY[name] for name in reversed(self.open_sides))
        if self.latent.is_panel:
            return f"To narrow the true {which}, state in a Link a limit on how often the latent class is wrong."
        return (
            f"To narrow the true {which}, verify some cases (gold=...), or state what you know in a Link: one "
            "classifier's true accuracy, or a limit on how often the latent class is wrong."
        )

    def notes(self) -> list[str]:
        """The assumptions behind every true figure."""
        if self.verification is not None:
            tested = [self.verification.condition_5().message] if has_latent_class(self.idata) else []
            spared = verdict_of(self.idata).failed and self.verification.cells.complete
            return [*self.verification.notes(), *[SPARED] * bool(spared), *tested]
        return [f"True figures are given {self.assumption}.", *self.caveats()]

    def caveats(self) -> list[str]:
        """What a reader of the assumption could still miss."""
        if self.verification is not None or self.source == "latent":
            return []
        remedy = "" if self.latent.is_panel else " Name it with Link(direct=...)."
        notes = [UNDERSTATED + remedy] if self.linked.link.direct is None else []
        for error, accuracy in ACCURACY.items():
            claimed, fixed = (
                np.array(self.latent.names, object)[flags.sel(error=error).to_numpy()]
                for flags in (self.linked.claimed, self.latent.faultless)
            )
            if len(claimed):
                notes.append(
                    f"The {accuracy} of {listing(claimed)} is fixed at 1, which is taken as a claim about the truth. "
                    f"That narrows no other rate until you say why it holds: Link(true_{accuracy}={{{claimed[0]!r}: "
                    f"1}}) if it shares the others' mechanism, or Link(direct={claimed[0]!r}) if it sees the condition "
                    "itself."
                )
            elif (overruled := {*fixed} - {self.linked.link.direct}) and self.linked.low.sel(error=error).any():
                notes.append(
                    f"By this link, the {accuracy} of {listing(sorted(overruled))} is 1 only against the latent class."
                )
        return notes
