"""A model bound to data: everything that inference and the functions of the draws compute with."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayeslcm.data.patterns import MISSING, Patterns
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError, listing
from bayeslcm.interrupt import in_parallel
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.rows import Arrays, Form, Rows, Tensor
from bayeslcm.model.covariates import Regression, regressions
from bayeslcm.model.description import LINK, Description
from bayeslcm.model.layout import arrange, covariate_frame, locate, rearrange
from bayeslcm.model.space import Defaults, Space
from bayeslcm.priors.prior import FLAT
from bayeslcm.variants.base import Block, Layout, Rates, Variant, rates_vary

CHUNK = 1_000_000  # numbers in the largest temporary array
FEW_GROUPS = 100


@dataclass(frozen=True, eq=False)
class Design:
    """With a gold standard in the likelihood, a row's group is `group + groups * (1 + gold)`."""

    model: Description
    data: Ratings  # with only the columns that the model reads
    layout: Layout
    regressions: Sequence[Regression]
    rows: Rows
    row_of: np.ndarray  # each input row's place in `rows`; -1 in a group without cases
    defaults: Defaults | None = None  # those of a saved fit, in place of today's

    @classmethod
    def bind(cls, model: Description, data: Ratings, defaults: Defaults | None = None) -> "Design":
        if not isinstance(model, Description) or not isinstance(data, Ratings):
            raise LCMError("Pass a Model and then the result of read_ratings.")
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
        data = replace(data, columns=covariate_frame(data.columns, names, data.count > 0))
        layout = arrange(
            data.classifiers, data.columns[data.count > 0], model.population, model.variant.models_covariates
        )
        rows, row_of = _collapse(model, data, layout)
        size = np.bincount(rows.group % len(layout.groups), rows.count, len(layout.groups))
        design = cls(model, data, layout, regressions(model, layout, size), rows, row_of, defaults)
        _ = design.space, design.constants  # refuse unknown names now
        return design

    def for_cases(self, data: Ratings) -> "Design":
        """The fitted formulas and populations, applied to other cases with the same classifiers."""
        everything = np.ones(len(data.count), bool)
        data = replace(data, columns=covariate_frame(data.columns, list(self.layout.groups), everything))
        layout = self.layout if self.variant.models_covariates else rearrange(self.layout, data.columns)
        rows, row_of = _collapse(self.model, data, layout)
        if (row_of < 0).any():
            raise LCMError(f"The fit never saw the covariates {data.columns.iloc[row_of.argmin()].to_dict()}.")
        return replace(self, data=data, layout=layout, rows=rows, row_of=row_of)

    def for_frame(self, frame: pd.DataFrame, count: np.ndarray) -> "Design":
        """`for_cases` without any results."""
        return self.for_cases(without_results(self.layout.classifiers, frame, count))

    def with_model(self, model: Description) -> "Design":
        """With other priors."""
        return replace(self, model=model, regressions=regressions(model, self.layout, self.size))

    def with_counts(self, count: np.ndarray) -> "Design":
        """With other counts for the same rows; `data` no longer describes them."""
        design = replace(self, rows=replace(self.rows, count=count.astype(float)))
        design.__dict__.update(space=self.space, constants=self.constants | {"size": design.size})
        design.__dict__.update(index=self.index | {"count": design.rows.count})
        return design

    @property
    def variant(self) -> Variant:
        return self.model.variant

    @property
    def groups(self) -> pd.DataFrame:
        return self.layout.groups

    @cached_property
    def size(self) -> np.ndarray:
        """The cases in each group."""
        return np.bincount(self.rows.group % len(self.groups), self.rows.count, len(self.groups))

    @cached_property
    def verified(self) -> int:
        """Cases whose gold standard can give true rates: none in a panel, or unless both classes occur."""
        cases = [int(self.data.count[self.data.gold == v].sum()) for v in (0, 1)] if self.data.gold is not None else [0]
        return sum(cases) if all(cases) and not self.variant.panel else 0

    @cached_property
    def space(self) -> Space:
        blocks = [*self.variant.blocks(self.layout), *(regression.block() for regression in self.regressions)]
        if self.model.gold == "indicator":
            blocks += [Block(name, "", ("all",), FLAT, (0.05, 0.3)) for name in LINK]
        return Space.resolve(blocks, self.model.priors, self.model.supports, self.defaults or {})

    @cached_property
    def constants(self) -> Arrays:
        arrays = {"population": self.layout.population, "size": self.size} | self.variant.constants(self.layout)
        for regression in self.regressions:
            arrays |= regression.constants(self.groups)
        return arrays

    @property
    def rates_vary(self) -> bool:
        return rates_vary(self.variant, self.constants)

    @cached_property
    def index(self) -> Arrays:
        return self.index_of(self.rows)

    def index_of(self, rows: Rows) -> Arrays:
        return self.variant.index(rows, self.layout, rows.group % (len(self.groups) if self.rates_vary else 1))

    @cached_property
    def result_rows(self) -> Rows:
        """The rows without any gold standard."""
        return replace(self.rows, group=self.rows.group % len(self.groups))

    def form(self, xp: Any, values: Arrays, rates: Rates, arrays: Arrays) -> Form:
        form = self.variant.form(xp, values, rates, arrays)
        if not self.model.gold:
            return form
        zero = xp.zeros_like(rates.prevalence[..., :1].sum(-1))
        wrong = [values[name][..., 0] for name in LINK] if self.model.gold == "indicator" else [zero, zero]
        true = xp.stack([wrong[0], 1 - wrong[1]], axis=-1)
        return form.observing(xp, xp.stack([xp.ones_like(true), 1 - true, true], axis=-2))  # type: ignore[attr-defined]

    def log_likelihood_and_margins(self, xp: Any, values: Arrays, arrays: Arrays) -> tuple[Tensor, Tensor]:
        """On a backend with gradients, over `constants` and `index`. The margins orient the labels."""
        rates = self.variant.rates(xp, values, arrays)
        total = self.form(xp, values, rates, arrays).total(xp, arrays)
        if rates.share is not None:
            total += (arrays["size"] * xp.log(rates.share)).sum()
        return total, self.variant.orientation(xp, values, rates, arrays)

    def rates(self, values: np.ndarray) -> Rates:
        rates = self.variant.rates(numeric, self.space.split(values), self.constants)
        return rates._replace(prevalence=np.ascontiguousarray(rates.prevalence))  # indexing leaves it transposed

    def distribution(self, values: np.ndarray) -> Form:
        return self.form(numeric, self.space.split(values), self.rates(values), self.constants)

    @cached_property
    def _form_size(self) -> int:
        form = self.distribution(self.space.starts(np.random.default_rng(0), 1))
        return int(max(np.size(part) for part in (*vars(form).values(), self.constants.get("cell_first", 0))))

    def chunks(self, values: np.ndarray, per_draw: int = 0) -> Iterator[np.ndarray]:
        """The draws in pieces small enough to hold their rates at once, and `per_draw` more numbers for each."""
        groups, classifiers = len(self.groups), len(self.layout.classifiers)
        cells = 2**classifiers if self.variant.models_covariates else classifiers if self.rates_vary else 1
        step = max(1, CHUNK // (2 * (groups * cells + classifiers) + per_draw))
        return (values[at : at + step] for at in range(0, len(values), step))

    def evaluate(self, values: np.ndarray, rows: Rows | None = None) -> tuple[np.ndarray, np.ndarray]:
        """log P(row | group) by (draw, row), and P(U = 1 | row) by (draw, row, wave)."""
        design = self if rows is None else self._for_rows(rows)
        return design.evaluate_index(values, design.index)

    def _for_rows(self, rows: Rows) -> "Design":
        """Without the groups that the rows leave out, where those are most of the work."""
        layout, known = self.layout, ["space"]
        outcome, group = np.divmod(rows.group, len(self.groups))
        used, place = np.unique(group, return_inverse=True)
        if self.regressions and len(self.groups) > 2 * len(used) + FEW_GROUPS:
            layout = replace(layout, groups=self.groups.iloc[used], population=layout.population[used])
            rows = replace(rows, group=place + len(used) * outcome)
        else:
            known += ["constants", "_form_size"]
        design = replace(self, layout=layout, rows=rows)
        design.__dict__.update({name: getattr(self, name) for name in known})
        return design

    def evaluate_index(self, values: np.ndarray, index: Arrays) -> tuple[np.ndarray, np.ndarray]:
        chunks = list(self.chunks(values, self._form_size))
        parts = in_parallel(lambda chunk: self.distribution(chunk).evaluate(index), chunks)
        logs, positives = zip(*parts, strict=True)
        return parts[0] if len(parts) == 1 else (np.concatenate(logs), np.concatenate(positives))

    def log_share(self, values: np.ndarray) -> np.ndarray:
        """log P(group) by (draw, group) where the variant models it, otherwise zero."""
        if not self.variant.models_covariates:
            return np.broadcast_to(0.0, (len(values), len(self.groups)))
        return np.log(np.concatenate([self.rates(chunk).share for chunk in self.chunks(values)]))

    def log_likelihood(self, values: np.ndarray) -> np.ndarray:
        seen, count = self.rows.count != 0, self.rows.count
        return np.concatenate(
            [
                self.evaluate(chunk)[0][:, seen] @ count[seen] + self.log_share(chunk) @ self.size
                for chunk in self.chunks(values, len(self.rows))
            ]
        )

    def oriented(self, values: np.ndarray) -> np.ndarray:
        """Whether each draw calls the right class positive. A gold standard that is the class needs no rule."""
        if self.model.gold == "latent":
            return np.ones(len(values), bool)
        margins = [
            self.variant.orientation(numeric, self.space.split(chunk), self.rates(chunk), self.constants)
            for chunk in self.chunks(values)
        ]
        return (np.concatenate(margins) > 0).all(-1)


def without_results(classifiers: Sequence[str], frame: pd.DataFrame, count: np.ndarray) -> Ratings:
    """Cases that are yet to be judged."""
    nothing = Patterns.from_dense(np.full((1, 1), MISSING))
    return Ratings(tuple(classifiers), nothing, np.zeros(len(frame), np.int64), count, frame)


def _collapse(model: Description, data: Ratings, layout: Layout) -> tuple[Rows, np.ndarray]:
    """Distinct rows, in order of count so that the kernel can share logarithms."""
    group = locate(data.columns, layout.groups)
    placed = group >= 0
    if model.gold and data.gold is not None:
        group = group + len(layout.groups) * (1 + data.gold.astype(np.int64))
    keys, place = np.unique((group * len(data.patterns) + data.pattern)[placed], return_inverse=True)
    count = np.bincount(place, data.count[placed])
    order = np.argsort(count, kind="stable")
    row_of = np.full(len(group), -1)
    row_of[placed] = np.argsort(order)[place]
    group, pattern = np.divmod(keys[order], len(data.patterns))
    return Rows(data.patterns.take(pattern), group, count[order]), row_of
