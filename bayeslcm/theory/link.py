"""What a user knows of the link between the latent class U and the true class V."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.description import LINK
from bayeslcm.model.layout import label
from bayeslcm.priors.elicit import is_plain_prior, read_prior
from bayeslcm.priors.prior import Pooled, Prior, to_plain, within

Known = float | Prior | tuple[float, float]  # a pair is a range
# A link has two sides. Each is named for the error rate that it moves, and measured by one of these shares.
SHARES = {"alpha": "latent_positive_given_false", "beta": "latent_negative_given_true"}
ACCURACY = {"alpha": "specificity", "beta": "sensitivity"}
MISPLACES = {"alpha": "includes {} of true negatives", "beta": "misses {} of true positives"}
OTHER = {"alpha": "beta", "beta": "alpha"}


class Statement(NamedTuple):
    """What is known of one side: its share itself, or a classifier's true accuracy."""

    side: str
    known: Known
    classifier: str | None = None
    error: str | None = None  # whose complement the accuracy is

    def __str__(self) -> str:
        if self.error is None:
            return f"the latent class {MISPLACES[self.side].format(in_words(self.known))}"
        return f"the true {ACCURACY[self.error]} of {self.classifier!r} is {in_words(self.known)}"


@dataclass(frozen=True, kw_only=True, repr=False)
class Link:
    """What you know of how the latent class relates to the true one. Whatever you leave open stays a range.

    Each share or accuracy is a number, a PreliZ distribution, or a pair `(low, high)`.

    Parameters
    ----------
    latent_negative_given_true
        The share of true positives that the latent class misses. It sets every true sensitivity.
    latent_positive_given_false
        The share of true negatives that the latent class includes. It sets every true specificity.
    true_sensitivity, true_specificity : dict
        A classifier's accuracy against the truth, as `{name: value}`: an anchor. For a validation study that found
        45 of 50, give `pz.Beta(45 + 1, 5 + 1)`.
    direct : str
        The one classifier that responds to the true class itself, while the others respond to the latent class.
    true_given_latent_negative, false_given_latent_positive
        P(V = 1 | U = 0) and P(V = 0 | U = 1). These two come together and alone, as numbers or distributions, and are
        restricted to a sum below one.
    """

    latent_negative_given_true: Any = None
    latent_positive_given_false: Any = None
    true_sensitivity: Mapping[str, Any] | None = None
    true_specificity: Mapping[str, Any] | None = None
    direct: str | None = None
    true_given_latent_negative: Any = None
    false_given_latent_positive: Any = None

    def __post_init__(self) -> None:
        for name, given in self._given.items():
            object.__setattr__(self, name, _read(name, given))
        if self._given.keys() & {*LINK}:
            self._check_by_latent_class()
        for side in SHARES:
            if len(exact := [str(part) for part in self.statements(side) if not isinstance(part.known, tuple)]) > 1:
                raise LCMError(
                    f"These statements settle the same side of the link: {'; '.join(exact)}. Keep one, and give the "
                    "others as ranges (low, high) or leave them out."
                )

    def _check_by_latent_class(self) -> None:
        if self._given.keys() != {*LINK} or any(isinstance(part, tuple) for part in self._given.values()):
            raise LCMError(
                f"Give both {listing(LINK)}, as numbers or distributions and with nothing else. To state one side or "
                f"a range, use {' or '.join(reversed(SHARES.values()))}."
            )
        grid = (np.arange(100) + 0.5) / 100
        first, second = self._quantiles(np.stack([grid, grid]))
        if (first[:, None] + second >= 1).mean() > 0.55:
            raise LCMError(
                "This link reverses the classes: its two probabilities sum to 1 or more. Both are chances that the "
                "latent class is wrong, so they are usually small."
            )

    @property
    def _given(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self) if getattr(self, part.name) is not None}

    def statements(self, side: str) -> list[Statement]:
        """A direct classifier's sensitivity tells of the side that moves the others' specificity, and the reverse."""
        share = getattr(self, SHARES[side])
        found = [] if share is None else [Statement(side, share)]
        for error, accuracy in ACCURACY.items():
            for name, known in (getattr(self, f"true_{accuracy}") or {}).items():
                if side == (OTHER[error] if name == self.direct else error):
                    found.append(Statement(side, known, name, error))
        return found

    @property
    def classifiers(self) -> set[str]:
        """Those that it names."""
        return {*(self.true_sensitivity or ()), *(self.true_specificity or ()), *filter(None, [self.direct])}

    @property
    def by_latent_class(self) -> bool:
        """Whether it is stated as P(V | U)."""
        return self.true_given_latent_negative is not None

    def settles(self, side: str) -> bool:
        """Whether that side is a number or has a distribution, rather than a range."""
        return self.by_latent_class or any(not isinstance(part.known, tuple) for part in self.statements(side))

    @property
    def complete(self) -> bool:
        return all(map(self.settles, SHARES))

    @property
    def fixed(self) -> bool:
        """Whether it is complete, and holds no distribution."""
        known = [*(part.known for side in SHARES for part in self.statements(side)), *self._given.values()]
        return self.complete and not any(isinstance(part, Prior) for part in known)

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        priors = [getattr(self, name) for name in LINK]
        return np.array([p.ppf(q) if isinstance(p, Prior) else p + 0 * q for p, q in zip(priors, levels, strict=True)])

    def draw(self, number: int, rng: np.random.Generator) -> np.ndarray:
        """The two probabilities of a link `by_latent_class`, as rows."""
        drawn = np.ones((2, number))
        while (reversed_ := drawn.sum(0) >= 1).any():
            drawn[:, reversed_] = self._quantiles(rng.random((2, reversed_.sum())))
        return drawn

    @property
    def clauses(self) -> list[str]:
        """What it says, in words."""
        if self.by_latent_class:
            missed, spurious = (in_words(getattr(self, name)) for name in LINK)
            return [
                f"{missed} of the negative latent class is truly positive",
                f"{spurious} of the positive latent class is truly negative",
            ]
        direct = [] if self.direct is None else [f"{self.direct!r} responds to the true class itself"]
        return [*direct, *(str(part) for side in ("beta", "alpha") for part in self.statements(side))]

    def to_dict(self) -> dict[str, Any]:
        """Plain data, as a specification's [link] table holds it. `Link(**plain)` reads it back."""
        return {name: _plain(given) for name, given in self._given.items()}

    def __repr__(self) -> str:
        return f"Link({', '.join(f'{name}={given!r}' for name, given in self._given.items())})"

    def __hash__(self) -> int:
        return hash(tuple(self._given))


def _read(name: str, given: object) -> Known | str | dict[str, Known]:
    if name == "direct":
        if not isinstance(given, str | int):
            raise LCMError(
                f"direct takes the name of one classifier, not {given!r}. Two direct classifiers would be dependent "
                "given the latent class."
            )
        return label(given)
    if name not in ("true_sensitivity", "true_specificity"):
        return _known(name, given)
    if not isinstance(given, Mapping) or is_plain_prior(given):
        raise LCMError(f"{name} takes a classifier's name and what is known of it, such as {{'pcr': (0.8, 0.9)}}.")
    return {label(classifier): _known(name, known) for classifier, known in given.items()}


def _known(name: str, given: object) -> Known:
    if isinstance(given, list | tuple):
        ends = [end for end in map(read_prior, given) if isinstance(end, float)]
        if len(ends) != 2 or len(given) != 2 or not 0 <= ends[0] <= ends[1] <= 1:
            raise LCMError(
                f"A range for {name} is (low, high) with 0 <= low <= high <= 1, not {given!r}. For a validation "
                "study's counts, give pz.Beta(right + 1, wrong + 1)."
            )
        return (ends[0], ends[1]) if ends[0] < ends[1] else ends[0]
    prior = within(read_prior(given), 0, 1, name)
    if isinstance(prior, Pooled):
        raise LCMError(f"{name} takes a number, a distribution or a range; one link serves all populations.")
    return prior


def _plain(given: Known | str | dict[str, Known]) -> object:
    if isinstance(given, dict):
        return {name: _plain(known) for name, known in given.items()}
    if isinstance(given, tuple):
        return list(given)
    return given if isinstance(given, str) else to_plain(given)


def in_words(known: Known) -> str:
    if isinstance(known, tuple):
        return f"{in_words(known[0])} to {in_words(known[1])}"
    if isinstance(known, Prior):
        return f"about {100 * float(known.ppf(np.array(0.5))):.3g}% (prior {known})"
    return f"{100 * known:.4g}%"


def by_error(alpha: xr.DataArray, beta: xr.DataArray) -> xr.DataArray:
    """Side by side along `error`."""
    return xr.Dataset({"alpha": alpha, "beta": beta}).to_dataarray("error").transpose(..., "error")
