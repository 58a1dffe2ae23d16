"""Turn a model's formulas into slopes and design matrices."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.rows import Arrays
from bayeslcm.model.description import Description
from bayeslcm.model.formulas import Terms
from bayeslcm.priors.prior import Prior
from bayeslcm.variants.base import Block, Layout


@dataclass(frozen=True, eq=False)
class Regression:
    """The formulas on one quantity, by the classifier that they apply to ("" for prevalence)."""

    name: str
    terms: dict[str, Terms]
    classifiers: tuple[str, ...]

    def block(self) -> Block:
        """Slopes are in the user's units, with a default prior that is standard normal on the scaled term."""
        slopes = [(owner, column) for owner, terms in self.terms.items() for column in terms.names]
        labels = [f"{owner}: {column}" if owner else column for owner, column in slopes]
        unit = 1 / np.concatenate([terms.scale for terms in self.terms.values()])
        priors = [Prior("Normal", (0, float(size))) for size in unit]
        aliases = [owner or column for owner, column in slopes]
        start = (-0.3 * unit, 0.3 * unit)
        return Block(f"{self.name}_slope", f"{self.name}_term", labels, [*priors], start, aliases, unit=unit)

    def constants(self, groups: pd.DataFrame) -> Arrays:
        shared = list(dict.fromkeys(self.terms.values()))
        design = np.hstack([terms.matrix(groups) for terms in shared])
        if self.name == "prevalence":
            return {"prevalence_design": design}
        first = dict(zip(shared, np.cumsum([0, *(len(terms.names) for terms in shared)]), strict=False))
        index, slope = np.zeros((design.shape[1], len(self.classifiers)), np.int64), 1
        for owner, terms in self.terms.items():
            columns = np.arange(len(terms.names))
            index[first[terms] + columns, self.classifiers.index(owner)] = slope + columns
            slope += len(columns)
        return {f"{self.name}_design": design, f"{self.name}_index": index}


def regressions(model: Description, layout: Layout, size: np.ndarray) -> list[Regression]:
    found = []
    for name, given in model.covariates.items():
        owners = ("",) if name == "prevalence" else layout.classifiers
        texts = given if isinstance(given, Mapping) else dict.fromkeys(owners, given)
        if unknown := texts.keys() - {*owners}:
            raise LCMError(f"The covariates of {name} name {listing(unknown)}; the classifiers are {listing(owners)}.")
        prior = model.priors.get(name)
        # No slope can move a probability that is fixed at 0 or 1.
        moving = [
            o for o in owners if o in texts and (prior.get(o) if isinstance(prior, Mapping) else prior) not in (0, 1)
        ]
        fitted = {text: Terms.fit(text, layout.groups, size) for text in {texts[owner] for owner in moving}}
        if moving:
            found.append(Regression(name, {owner: fitted[texts[owner]] for owner in moving}, layout.classifiers))
    return sorted(found, key=lambda regression: regression.name)
