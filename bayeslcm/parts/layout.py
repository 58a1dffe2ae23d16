"""What the parts of a model may know of the data."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

CLASSES = ("negative", "positive")


@dataclass(frozen=True, eq=False)
class Layout:
    """A group is a distinct combination of population and covariates."""

    classifiers: tuple[str, ...]
    population_columns: tuple[str, ...]
    populations: tuple[str, ...]
    groups: pd.DataFrame
    population: np.ndarray  # by group
    outcomes: np.ndarray  # by classifier: how many negative results it gave, and how many positive
    repeated: np.ndarray  # by classifier: whether it judged some case more than once

    @property
    def results(self) -> np.ndarray:
        return self.outcomes.sum(1)

    def with_groups(self, groups: np.ndarray) -> "Layout":
        return replace(self, groups=self.groups.iloc[groups], population=self.population[groups])

    def with_classifiers(self, classifiers: np.ndarray) -> "Layout":
        names = tuple(self.classifiers[j] for j in classifiers)
        return replace(
            self, classifiers=names, outcomes=self.outcomes[classifiers], repeated=self.repeated[classifiers]
        )
