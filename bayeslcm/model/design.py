"""A model bound to data: what inference and the functions of the draws compute with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayeslcm.data.patterns import MISSING, Patterns
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.form import Evaluation
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.assembly import assemble
from bayeslcm.model.cases import Cases
from bayeslcm.model.covariates import fit_slopes
from bayeslcm.model.description import Description
from bayeslcm.model.evaluator import Evaluator
from bayeslcm.model.formulas import Terms
from bayeslcm.model.layout import arrange, covariate_frame, rearrange
from bayeslcm.model.space import Defaults, Space
from bayeslcm.parts.layout import Layout
from bayeslcm.parts.part import Variant
from bayeslcm.parts.structure import Structure


@dataclass(frozen=True, eq=False)
class Design:
    """Holds together the `cases`, the `structure` (the mathematics), the `space` (the priors) and the `evaluator`."""

    model: Description
    data: Ratings  # with only the columns that the model reads
    cases: Cases
    evaluator: Evaluator
    terms: Mapping[str, Terms]  # by formula, centred on the fitted cases
    defaults: Defaults  # the default priors of a saved fit, in place of today's

    @classmethod
    def bind(cls, model: Description, data: Ratings, defaults: Defaults | None = None) -> "Design":
        if not isinstance(model, Description) or not isinstance(data, Ratings):
            raise LCMError("Pass a Model and then the result of read_ratings.")
        model = model.for_panel() if data.panel else model
        names = _columns_needed(model, data)
        data = replace(data, columns=covariate_frame(data.columns, names, data.count > 0))
        layout = arrange(data, model.population, crossed=model.variant.models_covariates)
        cases = Cases.collapse(data, layout, bool(model.gold))
        return cls._assembled(model, data, cases, {}, defaults or {}, compiled=True)

    @classmethod
    def _assembled(
        cls,
        model: Description,
        data: Ratings,
        cases: Cases,
        terms: Mapping[str, Terms],
        defaults: Defaults,
        compiled: bool,
    ) -> "Design":
        slopes, terms = fit_slopes(model, cases.layout, cases.size, terms)
        structure = assemble(model, cases.layout, slopes)
        space = Space.resolve(structure.blocks, model.priors, defaults)
        evaluator = Evaluator(structure, space, cases.rows, len(cases.layout.groups), compiled)
        return cls(model, data, cases, evaluator, terms, defaults)

    def with_model(self, model: Description) -> "Design":
        """With other priors, or a finer numerical rule."""
        return self._assembled(model, self.data, self.cases, self.terms, self.defaults, self.evaluator.compiled)

    def uncompiled(self) -> "Design":
        """Evaluated by NumPy and SciPy alone."""
        return replace(self, evaluator=replace(self.evaluator, compiled=False))

    def with_counts(self, count: np.ndarray) -> "Design":
        """With another count for each input row."""
        return replace(self, data=replace(self.data, count=count), cases=self.cases.recounted(count))

    def for_cases(self, data: Ratings) -> "Design":
        """The fitted formulas and populations, applied to other cases with the same classifiers."""
        everything = np.ones(len(data.count), bool)
        data = replace(data, columns=covariate_frame(data.columns, list(self.groups), everything))
        layout = self.layout if self.variant.models_covariates else rearrange(self.layout, data.columns)
        cases = Cases.collapse(data, layout, bool(self.model.gold))
        if (cases.row_of < 0).any():
            raise LCMError(f"The fit never saw the covariates {data.columns.iloc[cases.row_of.argmin()].to_dict()}.")
        return self._assembled(self.model, data, cases, self.terms, self.defaults, self.evaluator.compiled)

    def for_frame(self, frame: pd.DataFrame, count: np.ndarray) -> "Design":
        """`for_cases` without any results."""
        return self.for_cases(without_results(self.layout.classifiers, frame, count))

    @property
    def variant(self) -> Variant:
        return self.model.variant

    @property
    def structure(self) -> Structure:
        return self.evaluator.structure

    @property
    def space(self) -> Space:
        return self.evaluator.space

    @property
    def rates_vary(self) -> bool:
        return self.structure.rates_vary

    @property
    def layout(self) -> Layout:
        return self.cases.layout

    @property
    def groups(self) -> pd.DataFrame:
        return self.layout.groups

    @property
    def rows(self) -> Rows:
        return self.cases.rows

    @property
    def result_rows(self) -> Rows:
        return self.cases.result_rows

    @property
    def row_of(self) -> np.ndarray:
        return self.cases.row_of

    @property
    def size(self) -> np.ndarray:
        return self.cases.size

    @property
    def indicators(self) -> tuple[str, ...]:
        """What the entries of `rows` come from."""
        return (*self.layout.classifiers, "gold") if self.model.gold else self.layout.classifiers

    @cached_property
    def verified(self) -> int:
        """Cases whose gold standard can give true rates: none in a panel, or unless both classes occur."""
        cases = [int(self.data.count[self.data.gold == v].sum()) for v in (0, 1)] if self.data.gold is not None else [0]
        return sum(cases) if all(cases) and not self.variant.panel else 0

    def evaluate(self, values: np.ndarray, rows: Rows | None = None) -> Evaluation:
        """Of its own rows, or of others."""
        return (self.evaluator if rows is None else self.evaluator.on(rows)).evaluate(values)

    def log_share(self, values: np.ndarray) -> np.ndarray:
        """log P(group) by (draw, group) where the variant models it, otherwise zero."""
        if self.variant.models_covariates:
            return self.evaluator.log_share(values)
        return np.broadcast_to(0.0, (len(values), len(self.groups)))

    def log_likelihood(self, values: np.ndarray) -> np.ndarray:
        seen = self.rows.count != 0
        totals = [
            self.evaluate(chunk).log_probability[:, seen] @ self.rows.count[seen] + self.log_share(chunk) @ self.size
            for chunk in self.evaluator.chunks(values, len(self.rows))
        ]
        return np.concatenate(totals)

    @property
    def needs_orientation(self) -> bool:
        """A gold standard that is the class itself says which class is the positive one."""
        return self.model.gold != "latent"

    def oriented(self, values: np.ndarray) -> np.ndarray:
        """Whether each draw calls the right class positive."""
        if not self.needs_orientation:
            return np.ones(len(values), bool)
        return (self.evaluator.margins(values, self.size) > 0).all(-1)


def _columns_needed(model: Description, data: Ratings) -> list[str]:
    """Besides the results. Refuses data that do not suit the model."""
    names = model.columns(data.classifiers)
    if both := [name for name in names if name in data.classifiers]:
        rest = [name for name in data.classifiers if name not in both]
        raise LCMError(f"{listing(both)} cannot be a classifier and a covariate too. Read with classifiers={rest}.")
    if model.gold and (data.gold is None or not data.count[data.gold >= 0].any()):
        raise LCMError(f"gold={model.gold!r} needs verified cases. Name their column with read_ratings(gold=...).")
    if model.gold and data.gold_sampling == "by_class":
        raise LCMError(
            f"gold={model.gold!r} is not defined for cases that were verified by their class, which would bias it. "
            "Leave gold out of the model: true_accuracy uses the verified cases."
        )
    data.refuse_doubtful(names)
    return names


def without_results(classifiers: Sequence[str], frame: pd.DataFrame, count: np.ndarray) -> Ratings:
    """Cases that are yet to be judged."""
    nothing = Patterns.from_dense(np.full((1, 1), MISSING))
    return Ratings(tuple(classifiers), nothing, np.zeros(len(frame), np.int64), count, frame)
