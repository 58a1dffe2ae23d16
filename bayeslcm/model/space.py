"""All parameters as one vector, with the prior of each element."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.backend import Tensor, Values
from bayeslcm.parts.parameters import POSITIVE, PROBABILITY, SINGLE, Block, Interval
from bayeslcm.parts.responses import RATES
from bayeslcm.priors.prior import ACCURACY, Belief, Pooled, Prior

Defaults = Mapping[str, Belief | dict[str, Belief]]  # by parameter: for all its elements, or by label


POOL_SD_START = 0.7


class Pool(NamedTuple):
    """The places of a pool's two elements."""

    mean: int
    sd: int


@dataclass(frozen=True)
class Element:
    block: str
    label: str
    prior: Belief
    given: bool
    support: Interval
    start: tuple[float, float]
    unit: float = 1.0
    pool: Pool | None = None

    @property
    def name(self) -> str:
        return self.block if (self.label,) == SINGLE else f"{self.block}[{self.label}]"

    @property
    def informed(self) -> bool:
        """Whether the user says something about it. A prior as vague as the defaults says nothing."""
        if not self.given:
            return False
        return not (
            isinstance(self.prior, Prior) and self.support == PROBABILITY and self.prior.sd > ACCURACY.sd - 1e-9
        )


@dataclass(frozen=True, eq=False)
class Space:
    """The blocks' elements in order, fixed ones included, then the mean and sd of each pool."""

    blocks: Sequence[Block]
    elements: Sequence[Element]

    @classmethod
    def resolve(cls, blocks: Sequence[Block], priors: Mapping[str, Any], defaults: Defaults) -> "Space":
        """Each element gets the user's prior, or else the one in `defaults`, or else its block's."""
        blocks = [_with_default(block, defaults.get(block.name)) for block in blocks]
        pools = _Pools(first_place=sum(len(block.labels) for block in blocks))
        elements = []
        for block in blocks:
            size = len(block.labels)
            lows, highs, units = (np.broadcast_to(part, size).tolist() for part in (*block.start, block.unit))
            for at, given in enumerate(by_element(block, priors.get(block.name))):
                default = block.prior[at] if isinstance(block.prior, list) else block.prior
                prior = default if given is None else given
                start = lows[at], highs[at]
                element = Element(
                    block.name, block.labels[at], prior, given is not None, block.constraint, start, units[at]
                )
                if isinstance(prior, Pooled):
                    element = pools.join(element, prior, block.pools[at] if block.pools else SINGLE[0], default)
                elements.append(element)
        return cls(blocks, [*elements, *pools.elements])

    @cached_property
    def pools(self) -> list[Pool]:
        return list(dict.fromkeys(element.pool for element in self.elements if element.pool))

    @cached_property
    def names(self) -> list[str]:
        return [element.name for element in self.elements]

    @cached_property
    def slices(self) -> dict[str, slice]:
        ends = np.cumsum([len(block.labels) for block in self.blocks])
        return {block.name: slice(end - len(block.labels), end) for block, end in zip(self.blocks, ends, strict=True)}

    @property
    def size(self) -> int:
        """The elements that the likelihood reads."""
        return sum(len(block.labels) for block in self.blocks)

    @cached_property
    def fixed(self) -> np.ndarray:
        """Each element's fixed value, or NaN."""
        return np.array([e.prior if isinstance(e.prior, float) else np.nan for e in self.elements])

    @cached_property
    def ranges(self) -> np.ndarray:
        """Each element's lower bound, upper bound and unit, as three rows."""
        return np.array([(*element.support, element.unit) for element in self.elements]).T

    @cached_property
    def free(self) -> np.ndarray:
        return np.flatnonzero(np.isnan(self.fixed))

    @cached_property
    def estimated(self) -> np.ndarray:
        """The free elements that the likelihood reads."""
        return self.free[self.free < self.size]

    def room(self, values: np.ndarray) -> np.ndarray:
        """How far each estimated element is from its nearer bound."""
        (lower, upper, _), estimates = self.ranges[:, self.estimated], values[..., self.estimated]
        return np.minimum(estimates - lower, upper - estimates)

    def split(self, values: Tensor) -> Values:
        return {name: values[..., part] for name, part in self.slices.items()}

    def starts(self, rng: np.random.Generator, number: int) -> np.ndarray:
        """Random values that are plausible and far from any special case."""
        low, high = np.array([element.start for element in self.elements]).T
        return np.where(np.isnan(self.fixed), rng.uniform(low, high, (number, len(low))), self.fixed)

    def central(self) -> np.ndarray:
        return np.where(np.isnan(self.fixed), [sum(element.start) / 2 for element in self.elements], self.fixed)

    def most_accurate(self) -> np.ndarray:
        """Central values, with every rate as high as its prior allows."""
        values = self.central()
        for at, element in enumerate(self.elements):
            if element.block in RATES and isinstance(element.prior, Prior):
                values[at] = element.prior.ends[1]
        return values

    def draw(self, rng: np.random.Generator, number: int) -> np.ndarray:
        """Values from the prior, before any orientation."""
        values = np.tile(self.fixed, (number, 1))
        for at in self.free[::-1]:
            element = self.elements[at]
            if isinstance(element.prior, Prior):
                values[:, at] = element.prior.ppf(rng.random(number))
            elif isinstance(element.prior, Pooled) and element.pool:
                values[:, at] = element.prior.draw(values[:, element.pool.mean], values[:, element.pool.sd], rng)
        return values

    @cached_property
    def mirrors(self) -> list[np.ndarray]:
        """Sets of elements whose common sign neither the likelihood nor the prior can tell."""
        sets = [self.slices[block.name].start + part for block in self.blocks for part in block.mirrors]
        priors = [[self.elements[at].prior for at in part] for part in sets]
        even = [all(prior == 0 or getattr(prior, "symmetric", False) for prior in part) for part in priors]
        return [part for part, is_even in zip(sets, even, strict=True) if is_even]

    def canonical(self, xp: Any, values: Any) -> Any:
        """With each mirror's sum made positive."""
        for part in self.mirrors:
            member = np.isin(np.arange(len(self.elements)), part)
            values = xp.where(member & (values[..., part].sum(-1, keepdims=True) < 0), -values, values)
        return values

    def table(self) -> pd.DataFrame:
        def describe(element: Element) -> str:
            if isinstance(element.prior, Pooled) and element.pool:
                outliers = f", with {element.prior.outliers:.0%} outliers" if element.prior.outliers else ""
                return f"logit-normal({self.names[element.pool.mean]}, {self.names[element.pool.sd]}){outliers}"
            return f"fixed at {element.prior:g}" if isinstance(element.prior, float) else repr(element.prior)

        rows = [(e.block, e.label, describe(e), "given" if e.given else "default") for e in self.elements]
        return pd.DataFrame(rows, columns=["parameter", "label", "prior", "source"]).set_index(["parameter", "label"])


class _Pools:
    """Gives each pool its mean and sd as its first member joins."""

    def __init__(self, first_place: int) -> None:
        self.elements: list[Element] = []
        self._first_place = first_place
        self._known: dict[tuple[str, str, Pooled], Pool] = {}

    def join(self, member: Element, prior: Pooled, name: str, default: Belief) -> Element:
        if (key := (member.block, name, prior)) not in self._known:
            namesakes = sum(other[:2] == key[:2] for other in self._known)
            label = f"{name} {namesakes + 1}" if namesakes else name
            usual = default.mean if isinstance(default, Pooled) else default
            place = self._first_place + len(self.elements)
            self._known[key] = Pool(mean=place, sd=place + 1)
            self.elements += [
                Element(f"{member.block}_mean", label, prior.mean or usual, member.given, PROBABILITY, member.start),
                Element(f"{member.block}_sd", label, prior.sd, member.given, POSITIVE, (POOL_SD_START, POOL_SD_START)),
            ]
        return replace(member, pool=self._known[key])


def _with_default(block: Block, default: Belief | dict[str, Belief] | None) -> Block:
    if default is None:
        return block
    if not isinstance(default, dict):
        return replace(block, prior=default)
    own = block.prior if isinstance(block.prior, list) else [block.prior] * len(block.labels)
    return replace(block, prior=[default.get(label, prior) for label, prior in zip(block.labels, own, strict=True)])


def by_element(block: Block, given: Any) -> list[Any]:
    """What the user says of each element, or None."""
    if not isinstance(given, Mapping):
        return [given] * len(block.labels)
    aliases = block.aliases or block.labels
    if unknown := given.keys() - {*block.labels, *aliases}:
        known = dict.fromkeys([*block.labels, *aliases])
        raise LCMError(f"Unknown name {listing(sorted(unknown))} under {block.name!r}. It takes {listing(known, 40)}.")
    return [given.get(label, given.get(alias)) for label, alias in zip(block.labels, aliases, strict=True)]
