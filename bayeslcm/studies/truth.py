"""A known truth, and data simulated from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm import limits
from bayeslcm.data.patterns import Patterns
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError, listing, require_whole
from bayeslcm.likelihood.form import IMPOSSIBLE
from bayeslcm.likelihood.rows import Rows, binary_patterns, choose
from bayeslcm.model.description import LINK, Description
from bayeslcm.model.design import Design, without_results
from bayeslcm.model.layout import distinct, locate
from bayeslcm.model.model import Model
from bayeslcm.model.quantities import quantities
from bayeslcm.model.stated import stated_values
from bayeslcm.model.tree import DRAWS
from bayeslcm.seeds import Seed, as_seed
from bayeslcm.theory.latent import Latent
from bayeslcm.theory.link import Link
from bayeslcm.theory.linked import Linked


@dataclass(frozen=True, eq=False)
class Truth:
    """A model with values for its parameters.

    Parameters
    ----------
    model : Model
    parameters : dict
        By the names of `prior_table`; `alpha`, `beta`, `covariance` and `share` are taken too. Each is a number, a
        list, or a dictionary by label. A rate is the one at the covariates' mean.
    classifiers : list of str, optional
        By default the keys of a rate's dictionary, or test1, test2, ... for a list.
    cases : DataFrame, optional
        The population and covariate columns, with a `count` column if a row stands for several cases. By default
        equally large populations, named by the keys of `prevalence`.
    link : Link, optional
        Between the latent and the true class.
    """

    model: Model
    parameters: Mapping[str, Any]
    classifiers: Sequence[str] | None = field(default=None, kw_only=True)
    cases: pd.DataFrame | None = field(default=None, kw_only=True)
    link: Link | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if (
            not isinstance(self.model, Model)
            or not isinstance(self.parameters, Mapping)
            or not isinstance(self.link, Link | None)
        ):
            raise LCMError("A truth is a Model, then a dictionary of parameter values, and optionally link=Link(...).")
        if self.model.gold:
            raise LCMError("Simulate from the model without gold, and give link=Link(...) to get the true class.")
        if self.link and (not self.link.complete or self.link.direct is not None):
            raise LCMError(
                "A truth's link must settle both sides, with numbers or distributions, and name no direct classifier."
            )

    def _labels(self, names: Sequence[str], prefix: str) -> list[Any]:
        for given in (self.parameters[name] for name in names if name in self.parameters):
            if isinstance(given, Mapping):
                return list(given)
            if np.ndim(given):
                return [f"{prefix}{at + 1}" if prefix else at + 1 for at in range(len(given))]
        return []

    @cached_property
    def _frame(self) -> tuple[pd.DataFrame, np.ndarray]:
        if self.cases is None:
            populations = self._labels(["prevalence"], "") if self.model.population else []
            frame = (
                pd.DataFrame(populations, columns=list(self.model.population))
                if populations
                else pd.DataFrame(index=[0])
            )
            return frame, np.ones(len(frame))
        frame = pd.DataFrame(self.cases)
        count = (
            pd.to_numeric(frame["count"], errors="coerce").to_numpy(float) if "count" in frame else np.ones(len(frame))
        )
        if not len(count) or not (count > 0).all():
            raise LCMError("cases needs at least one row, and positive counts.")
        return frame.drop(columns="count", errors="ignore"), count

    @cached_property
    def design(self) -> Design:
        names = self.classifiers or list(getattr(self.model.variant, "waves", None) or ())
        names = names or self._labels(["sensitivity", "specificity", "alpha", "beta"], "test")
        if not names or isinstance(names, str):
            raise LCMError("Name the classifiers: pass classifiers=[...], or give the sensitivity of each.")
        if absent := [name for name in self.model.columns(names) if name not in self._frame[0]]:
            raise LCMError(
                f"The model needs {listing(absent)}. Pass cases=, a DataFrame of the populations and covariates."
            )
        return Design.bind(self.model, without_results([*map(str, names)], *self._frame))

    @cached_property
    def values(self) -> np.ndarray:
        return stated_values(self.design, self.parameters)

    @property
    def quantities(self) -> xr.Dataset:
        """The true value of everything that a fit reports."""
        return quantities(self.design, self.values, ())

    def misplaced(self, rng: np.random.Generator) -> tuple[float, float]:
        """One draw of P(V = 1 | U = 0) and P(V = 0 | U = 1)."""
        if self.link is None:
            return 0, 0
        linked = Linked.of(Latent.of(self.quantities.expand_dims(DRAWS)), self.link, rng)
        missed, spurious = linked.misplaced(linked.low).values()
        if missed.size > 1:
            raise LCMError(f"State a panel's link as {' and '.join(LINK)}.")
        return missed.item(), spurious.item()

    def changed(self, name: str, label: str | None, value: float) -> "Truth":
        """With one parameter, or one element of it, set to `value`."""
        space = self.design.space
        given: Any = value
        if label is not None:
            if name not in space.slices:
                raise LCMError(f"Unknown parameter {name!r}. This model has {listing(space.slices)}.")
            labels = next(block.labels for block in space.blocks if block.name == name)
            given = dict(zip(labels, self.values[space.slices[name]].tolist(), strict=True)) | {label: value}
        frame, count = self._frame
        rest = {key: part for key, part in self.parameters.items() if key != name}
        return replace(
            self,
            parameters=rest | {name: given},
            classifiers=self.design.layout.classifiers,
            cases=frame.assign(count=count),
        )

    def allocate(self, n: int | None) -> np.ndarray:
        """The cases in each row of `cases`: `n` in all, in proportion."""
        count = self._frame[1]
        if n is None and self.cases is None:
            raise LCMError("Give n, the number of cases.")
        require_whole("n", n := round(count.sum()) if n is None else n)
        return np.diff(np.round(count.cumsum() / count.sum() * n), prepend=0).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Population:
    """A truth's whole table of results, with `n` cases: for exact expected counts, and quick replicates."""

    truth: Truth
    n: int

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Distinct cases. They keep columns that only a fitted model reads."""
        design = self.truth.design
        frame = design.groups if design.variant.models_covariates else distinct(self.truth._frame[0])
        cells = len(frame) * 2 ** min(60, len(design.layout.classifiers))
        limits.enforce(
            cells, limits.STUDY_CELLS, "patterns times distinct cases", "Use fewer classifiers or covariate values."
        )
        return frame

    @cached_property
    def _rows(self) -> Rows:
        design = self.truth.design
        if design.variant.models_covariates:
            return Rows.enumerate(np.arange(len(self.frame)), len(design.layout.classifiers))
        group = np.zeros(len(self.frame), np.int64)
        group[locate(self.truth._frame[0], self.frame)] = design.rows.group[design.row_of]
        return Rows.enumerate(group, len(design.layout.classifiers))

    @cached_property
    def _sizes(self) -> np.ndarray:
        if self.truth.design.variant.models_covariates:
            return np.array([self.n])
        return np.bincount(locate(self.truth._frame[0], self.frame), self.truth.allocate(self.n)).astype(np.int64)

    def chances(self, values: np.ndarray) -> np.ndarray:
        """One row for each multinomial."""
        design, rows = self.truth.design, self._rows
        logs = design.evaluate(values[None], rows)[0][0] + design.log_share(values[None])[0, rows.group]
        chances = np.where(logs > IMPOSSIBLE, np.exp(logs), 0).reshape(len(self._sizes), -1)
        return chances / chances.sum(1, keepdims=True)

    def expected(self, values: np.ndarray) -> np.ndarray:
        return (self.chances(values) * self._sizes[:, None]).ravel()

    def draw(self, chances: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.multinomial(self._sizes, chances).ravel()

    def bind(self, model: Description, expected: np.ndarray) -> Design:
        """A model to fit, on the whole table. `with_counts` gives it a replicate's counts."""
        names = self.truth.design.layout.classifiers
        patterns = Patterns.from_dense(binary_patterns(len(names)))
        row, pattern = np.divmod(np.arange(len(expected)), len(patterns))
        return Design.bind(
            model, Ratings(names, patterns, pattern, expected, self.frame.iloc[row].reset_index(drop=True))
        )


def simulate(
    model: Model | Truth, parameters: Mapping[str, Any] | None = None, n: int | None = None, *,
    classifiers: Sequence[str] | None = None, cases: pd.DataFrame | None = None, link: Link | None = None,
    random_seed: Seed = None,
) -> pd.DataFrame:  # fmt: skip
    """Simulate `n` cases from a `Truth`, or from the arguments that make one.

    Returns
    -------
    DataFrame
        A row for each case: covariates, results, the latent class `U` and the true class `V` (equal to U without a
        link); a panel has `U@wave` and `V@wave`. `read_ratings` knows which columns are its classifiers.
    """
    truth = (
        model
        if isinstance(model, Truth)
        else Truth(model, parameters or {}, classifiers=classifiers, cases=cases, link=link)
    )
    design, values, rng = truth.design, truth.values[None], np.random.default_rng(as_seed(random_seed))
    names, sizes = design.layout.classifiers, truth.allocate(n)
    limits.enforce(sizes.sum(), limits.ROWS, "simulated cases", "Use simulation_study, which needs only counts.")
    if design.variant.models_covariates:
        group = choose(np.exp(design.log_share(values)), np.zeros(sizes.sum(), np.int64), rng)
        frame = design.groups.iloc[group]
    else:
        row = np.repeat(np.arange(len(sizes)), sizes)
        frame, group = truth._frame[0].iloc[row], design.rows.group[design.row_of[row]]
    blank = Patterns.from_dense(np.zeros((len(group), len(names)), np.int8))
    latent, results = design.evaluator.on(Rows(blank, group, np.ones(len(group)))).simulate(values[0], rng)
    missed, spurious = truth.misplaced(rng)
    true = (rng.random(latent.shape) < np.where(latent, 1 - spurious, missed)).astype(np.int8)
    suffixes = [f"@{wave}" for wave in truth.quantities["wave"].to_numpy()] if design.variant.panel else [""]
    columns = [*names, *(f"{name}{suffix}" for name in "UV" for suffix in suffixes)]
    if taken := {name for name in columns if name in frame or columns.count(name) > 1}:
        raise LCMError(f"The name {listing(sorted(taken))} is used twice; U and V hold the classes. Rename it.")
    drawn = pd.DataFrame(np.hstack([results.reshape(len(group), -1), latent, true]), columns=columns)
    simulated = pd.concat([frame.reset_index(drop=True), drawn], axis=1)
    simulated.attrs["classifiers"] = list(names)
    return simulated
