"""A classifier's repeated results on one case, which agree more than independent ones would.

They are beta-binomial within a class, with a correlation r from 0 (independent) to 1 (copies). After k positives in n
earlier results, the next is positive with probability (p (1 - r) + k r) / (1 - r + n r). Each such history that occurs
is one more line of the table. So the results 0, 1, 1 read the complement of the classifier's own line, then the lines
of the histories (n = 1, k = 0) and (n = 2, k = 1).
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayeslcm.data.patterns import Patterns
from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.backend import Tensor, Values
from bayeslcm.likelihood.lookups import Lookups
from bayeslcm.parts.factors import Factors
from bayeslcm.parts.layout import CLASSES, Layout
from bayeslcm.parts.parameters import POOL_CLASSIFIERS_FROM, Block, Parameter
from bayeslcm.parts.simulated import SimulatedCases

CORRELATION = Parameter("repeat_correlation", "repeated")


class Histories(NamedTuple):
    classifier: np.ndarray
    earlier: np.ndarray  # results on this case
    positives: np.ndarray  # among them


@dataclass(frozen=True, eq=False)
class Repeats:
    layout: Layout

    def blocks(self) -> list[Block]:
        names = [name for name, repeated in zip(self.layout.classifiers, self.layout.repeated, strict=True) if repeated]
        labels = [f"{name}: {latent}" for name in names for latent in CLASSES]
        block = CORRELATION.labelled(labels, pooled=len(names) >= POOL_CLASSIFIERS_FROM)
        return [replace(block, aliases=[name for name in names for _ in CLASSES])] if names else []

    def recode(self, lookups: Lookups) -> tuple[Lookups, Histories | None]:
        entries = lookups.entries
        later = np.flatnonzero(entries.repeated)
        if not len(later):
            return lookups, None
        self._refuse_unknown(entries.classifier[later])
        first = _first_of_run(entries)[later]
        positives_before = np.cumsum(entries.result, dtype=np.int64) - entries.result
        history = entries.classifier[later], later - first, positives_before[later] - positives_before[first]
        distinct, which = np.unique(history, axis=1, return_inverse=True)
        line = entries.classifier.copy()
        line[later] = lookups.lines + which
        return lookups.with_lines(distinct[0], replace(entries, classifier=line)), Histories(*distinct)

    def lines(self, values: Values, factors: Factors, histories: Histories) -> Tensor:
        element = self._element(histories.classifier[:, None], factors.class_of)
        correlation = values[CORRELATION.name][..., None, element]
        p = factors.table[..., histories.classifier, :]
        return _next_positive(p, correlation, histories.earlier[:, None], histories.positives[:, None])

    def redraw(self, cases: SimulatedCases, values: Values, class_of: np.ndarray) -> None:
        """Every second result given the first, then every third, and so on."""
        patterns = cases.patterns
        entries, earlier = np.flatnonzero(patterns.repeated & ~np.roll(patterns.repeated, 1)), 1
        positives, continues = np.zeros(len(entries)), np.append(patterns.repeated[1:], False)
        while len(entries):
            classifier, positives = patterns.classifier[entries], positives + cases.result[entries - 1]
            correlation = values[CORRELATION.name][0, self._element(classifier, class_of[cases.component[entries]])]
            cases.draw(entries, _next_positive(cases.chance(entries, classifier), correlation, earlier, positives))
            going = continues[entries]
            entries, positives, earlier = entries[going] + 1, positives[going], earlier + 1

    def _element(self, classifier: np.ndarray, latent: np.ndarray) -> np.ndarray:
        return len(CLASSES) * (np.cumsum(self.layout.repeated) - 1)[classifier] + latent

    def _refuse_unknown(self, classifiers: np.ndarray) -> None:
        if len(unknown := np.unique(classifiers[~self.layout.repeated[classifiers]])):
            raise LCMError(
                f"{listing(self.layout.classifiers[j] for j in unknown)} never judged a case twice in the fit, so it "
                "is not known how much a repeat adds. Keep one result for each case, or fit these cases too."
            )


def _next_positive(p: Tensor, correlation: Tensor, earlier: np.ndarray | int, positives: np.ndarray) -> Tensor:
    return (p * (1 - correlation) + correlation * positives) / (1 + correlation * (earlier - 1))


def _first_of_run(entries: Patterns) -> np.ndarray:
    """For each entry, the first by the same classifier in its row."""
    return np.maximum.accumulate(np.where(entries.repeated, 0, np.arange(len(entries.result))))


def refuse_repeats(layout: Layout, repeating: np.ndarray, variant: str) -> None:
    """For variants that take one result from each classifier."""
    if len(repeating):
        raise LCMError(
            f"{layout.classifiers[repeating[0]]!r} rated a case more than once, and {variant} takes one result from "
            "each. Keep one rating, give the repeats their own name, or use RandomEffects."
        )
