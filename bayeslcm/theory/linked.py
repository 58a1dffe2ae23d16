"""A link applied to draws: the least and the most that each of its two shares can be."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.description import LINK
from bayeslcm.model.tree import DRAWS
from bayeslcm.priors.prior import Prior
from bayeslcm.theory.latent import ROUNDING, Latent, side
from bayeslcm.theory.link import ACCURACY, SHARES, Known, Link, Statement, by_error

LEAST_FEASIBLE = 0.01  # the probability that the data must leave to a statement
QUANTILES = (1 - np.cos(np.linspace(0, np.pi, 1001))) / 2  # at which a prior is tabulated; denser in its tails
Range = tuple[xr.DataArray, xr.DataArray]


@dataclass(frozen=True, eq=False)
class Linked:
    """Every true quantity is monotone in each share, so its extremes lie at the corners of their rectangle."""

    latent: Latent
    link: Link
    low: xr.DataArray
    high: xr.DataArray
    stated: dict[str, xr.DataArray] = field(default_factory=dict)  # P(V | U) and the true prevalence, if given so
    anchored: bool = True  # whether the link's accuracies describe these cases, and not a part of them

    @classmethod
    def of(cls, latent: Latent, link: Link, rng: np.random.Generator, strict: bool = True) -> "Linked":
        """Unless `strict`, a statement that contradicts the draws is moved to the nearest value that does not."""
        if link.by_latent_class:
            drawn = link.draw(int(np.prod(latent.draws)), rng).reshape(2, *latent.draws)
            return cls.misplacing(latent, link, *(xr.DataArray(part, dims=DRAWS) for part in drawn))
        _check_names(latent, link)
        most = latent.limit if link.direct is None else _direct_limit(latent.only(link.direct), link.direct, strict)
        ends = []
        for name in SHARES:
            bounds = xr.zeros_like(side(most, name)), side(most, name)
            for statement in sorted(link.statements(name), key=lambda part: not isinstance(part.known, tuple)):
                bounds = _narrowed(bounds, statement, latent, link, rng, strict)
            ends.append(bounds)
        low, high = (by_error(*pair) for pair in zip(*ends, strict=True))
        return cls(latent, link, low, high)

    @classmethod
    def misplacing(cls, latent: Latent, link: Link, missed: xr.DataArray, spurious: xr.DataArray) -> "Linked":
        """From draws of P(V = 1 | U = 0) and P(V = 0 | U = 1)."""
        shares, true = latent.shares_if_misplaced(missed, spurious)
        return cls(latent, link, shares, shares, {LINK[0]: missed, LINK[1]: spurious, "true_prevalence": true})

    def within(self, part: Latent) -> "Linked":
        """The same link in populations or levels of a covariate."""
        if self.stated:
            return Linked.misplacing(part, self.link, *(self.stated[name] for name in LINK))
        low, high = (self.latent.shares_within(part, end) for end in (self.low, self.high))
        return replace(self, latent=part, low=low, high=high, anchored=False)

    def is_open(self, name: str) -> bool:
        return name in self._open

    @cached_property
    def _open(self) -> set[str]:
        width = self.high - self.low
        return {name for name in SHARES if (side(width, name) > ROUNDING).any()}

    def shares(self, steps: int = 2) -> Iterator[xr.DataArray]:
        """The rectangle's corners, or a grid over it."""
        for point in product(*(np.linspace(0, 1, steps if self.is_open(name) else 1) for name in SHARES)):
            along = xr.DataArray(list(point), {"error": list(SHARES)})
            yield (1 - along) * self.low + along * self.high

    def misplaced(self, shares: xr.DataArray) -> dict[str, xr.DataArray]:
        return {name: self.stated[name] for name in LINK} if self.stated else self.latent.misplaced(shares)

    @cached_property
    def claimed(self) -> xr.DataArray:
        """By classifier and error: rates fixed at 0, a claim about the truth unless the link says otherwise."""
        claimed = self.latent.faultless.copy()
        for name in SHARES:
            if side(self.low, name).any() or not self.is_open(name):
                claimed.loc[{"error": name}] = False
        if self.link.direct is not None:
            claimed[{"classifier": self.latent.names.index(self.link.direct)}] = False
        for statement in self._anchors:
            claimed[self._place(statement)] = False
        return claimed

    @property
    def _anchors(self) -> list[Statement]:
        return [part for name in SHARES for part in self.link.statements(name) if part.classifier is not None]

    def _place(self, anchor: Statement) -> dict[str, int]:
        return {
            "classifier": self.latent.names.index(str(anchor.classifier)),
            "error": [*SHARES].index(str(anchor.error)),
        }

    def truth(self, shares: xr.DataArray) -> xr.Dataset:
        """`true_rate` and `true_prevalence` at one point of the rectangle."""
        latent = self.latent
        rate = latent.true_rate(shares)
        if self.link.direct is not None:
            rate[{"classifier": latent.names.index(self.link.direct)}] = latent.only(self.link.direct).direct_rate(
                shares
            )
        for anchor in self._anchors if self.anchored else ():
            least, most = _support(anchor.known)
            rate[self._place(anchor)] = rate[self._place(anchor)].clip(1 - most, 1 - least)

        prevalence = self.stated["true_prevalence"] if self.stated else latent.true_prevalence(shares)
        if (claimed := self.claimed).any():
            rate = rate.where(~claimed, 0.0)
            certain = latent.true_rate(latent.limit).where(claimed, 0.0)  # the results that cannot be wrong
            certain = certain if latent.is_panel else certain.max("classifier")
            prevalence = prevalence.clip(side(certain, "alpha"), 1 - side(certain, "beta"))
        return xr.Dataset({"true_rate": rate, "true_prevalence": prevalence})


def _check_names(latent: Latent, link: Link) -> None:
    if link.classifiers and latent.is_panel:
        raise LCMError(
            "An anchor or a direct classifier is not defined for a panel, whose class changes between waves. State "
            f"{' or '.join(reversed(SHARES.values()))}, which then hold at every wave."
        )
    if unknown := link.classifiers - {*latent.names}:
        raise LCMError(f"The link names {listing(sorted(unknown))}; the classifiers are {listing(latent.names)}.")


def _direct_limit(direct: Latent, name: str, strict: bool) -> xr.DataArray:
    """The shares at which the direct classifier is faultless."""
    if strict and (direct.youden > 0).mean() < 0.5:
        raise LCMError(f"{name!r} is no better than chance, so it cannot be direct. Is its coding reversed?")
    return direct.direct_shares_for(xr.zeros_like(direct.rate))


def _narrowed(
    bounds: Range, statement: Statement, latent: Latent, link: Link, rng: np.random.Generator, strict: bool
) -> Range:
    """One side's range after a statement, which is restricted in each draw to what the range allows."""
    direct = statement.classifier is not None and statement.classifier == link.direct
    own = latent if statement.classifier is None else latent.only(statement.classifier)

    def stated_scale(share: xr.DataArray) -> xr.DataArray:
        if statement.error is None:
            return share
        return 1 - side((own.direct_rate if direct else own.true_rate)(by_error(share, share)), statement.error)

    def share_scale(value: xr.DataArray) -> xr.DataArray:
        if statement.error is None:
            return value
        return side(
            (own.direct_shares_for if direct else own.shares_for)(by_error(1 - value, 1 - value)), statement.side
        )

    allowed = _ordered(*map(stated_scale, bounds))
    restricted, feasible = _restricted(statement.known, allowed, rng)
    if strict and feasible.mean(DRAWS).min() < LEAST_FEASIBLE:
        raise LCMError(_contradiction(statement, allowed, link))
    return _ordered(*(share_scale(value).clip(*bounds) for value in restricted))


def _ordered(first: xr.DataArray, second: xr.DataArray) -> Range:
    return first.clip(max=second), first.clip(min=second)


def _support(known: Known) -> tuple[float, float]:
    if isinstance(known, Prior):
        return known.ends
    return known if isinstance(known, tuple) else (known, known)


def _restricted(known: Known, allowed: Range, rng: np.random.Generator) -> tuple[Range, xr.DataArray]:
    """The part of a range that is allowed, or a draw from that part of a prior; and how much of it that is."""
    low, high = allowed
    if not isinstance(known, Prior):
        least, most = _support(known)
        ends = xr.full_like(low, least).clip(low, high), xr.full_like(low, most).clip(low, high)
        return ends, (least <= high + ROUNDING) & (most >= low - ROUNDING)
    values = known.ppf(QUANTILES)
    below, up_to = (end.copy(data=np.interp(end, values, QUANTILES)) for end in allowed)
    position = xr.DataArray(rng.random([low.sizes[dim] for dim in DRAWS]), dims=DRAWS)
    level = below + position * (up_to - below)
    drawn = level.copy(data=np.interp(level, QUANTILES, values)).clip(low, high)
    return (drawn, drawn), up_to - below


def _contradiction(statement: Statement, allowed: Range, link: Link) -> str:
    low, high = (float(end.median()) for end in allowed)
    others = len(link.statements(statement.side)) > 1 or link.direct not in (None, statement.classifier)
    opening = (
        f"The link says that {statement}, but the data{' and the rest of the link' * others} allow only about "
        f"{low:.1%} to {high:.1%}."
    )
    known = statement.known
    too_high = (float(known.ppf(np.array(0.5))) if isinstance(known, Prior) else _support(known)[0]) > high
    if others:
        return f"{opening} Widen one of the statements, or leave it out."
    if statement.error is None:
        return f"{opening} Beyond that, the latent class would be no better than chance. State a smaller share."
    name, accuracy = statement.classifier, ACCURACY[statement.error]
    if name == link.direct:
        return (
            f"{opening} A direct classifier is at least as accurate against the truth as against the latent class. "
            "If this one shares the others' errors, leave out direct."
        )
    if too_high:
        return (
            f"{opening} A classifier that depends on the truth only through the latent class cannot beat its latent "
            f"{accuracy}. If it responds to the condition itself, add direct={name!r}; otherwise give what you know "
            "as a prior of the model."
        )
    return f"{opening} Below that, {name!r} would be worse than chance. Was it validated in a like population?"
