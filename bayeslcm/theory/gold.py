"""True rates from gold-standard cases, without assuming that the results are independent of V given U."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse
from scipy.special import expit, ndtr

from bayeslcm.errors import listing
from bayeslcm.model.design import Design
from bayeslcm.model.layout import locate
from bayeslcm.model.tree import Fitted, is_fit
from bayeslcm.results import Check
from bayeslcm.summary.draws import By, levels
from bayeslcm.theory import by_class
from bayeslcm.theory.cells import Cells
from bayeslcm.theory.regression import Regression, chances
from bayeslcm.theory.residuals import residual_z
from bayeslcm.theory.unseen import Unseen

MOST_CELL_DRAWS, FEWEST_DRAWS = 3_000_000, 400  # with over 750 cells, fewer distinct draws are made and reused
CELL_DRAWS_AT_ONCE = 1_000_000
PSEUDO_COUNT = 0.5  # Jeffreys' prior in each cell of a classifier's table against V, so an empty one is not certain
UNLIKE_Z = 3.0  # from which the verified cases' results differ from the others'


@dataclass(frozen=True, eq=False)
class Verification:
    """Within a cell, verification is taken to be at random; or within a true class, if it was `by_class`."""

    fitted: Fitted
    cells: Cells
    first_format: int  # in which the fit was saved

    @property
    def by_class(self) -> bool:
        return self.fitted.design.data.gold_sampling == "by_class"

    @cached_property
    def regression(self) -> Regression:
        """A fit of format 1 keeps the true rates that it had, unless they described only some of its cases."""
        as_saved = self.first_format == 1 and self.cells.complete and not self._has_covariates
        return Regression(self.fitted, self.cells, overdispersed=not as_saved)

    @property
    def _has_covariates(self) -> bool:
        design = self.fitted.design
        return len(design.groups.columns) > len(design.layout.population_columns)

    def draws(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The true (alpha, beta) by (draw, level, classifier, error), and the true prevalence by (draw, level).

        Each draw imputes V in the unverified cases, takes a Bayesian bootstrap of all cases, and shares out the
        results that are missing. Cases that were verified by class are bootstrapped alone.
        """
        cells, wanted = self.cells, len(self.fitted.flat)
        unseen = None if cells.complete else Unseen.of(self.regression)
        work = len(cells) + (0 if unseen is None else len(unseen.completed))
        total = min(wanted, max(FEWEST_DRAWS, MOST_CELL_DRAWS // work))
        offset = self._offset(unverified_only=False)

        rates, masses = [], []
        for values in np.array_split(self.fitted.thinned(total), min(total, 1 + total * work // CELL_DRAWS_AT_ONCE)):
            slopes = self.regression.slopes(len(values), rng)
            mass = rng.standard_gamma(self._classified(slopes, rng))  # (V, draw, cell)
            joint = self._tables(mass)
            if unseen is not None:
                joint = (joint + unseen.tables(mass, values, slopes, offset, rng)).clip(0)
            joint += rng.standard_gamma(PSEUDO_COUNT, joint.shape)
            rates.append(np.stack([joint[:, v, 1 - v] / joint[:, v].sum(1) for v in (0, 1)], axis=-1).swapaxes(0, 1))
            classes = np.array([mass[..., members].sum(-1) for members in self._members])
            masses.append(classes + rng.standard_gamma(PSEUDO_COUNT, classes.shape))

        classes = np.concatenate(masses, axis=-1)  # (level, V, draw)
        if self.by_class:
            prevalence = by_class.share_of_all(cells, self._share_of_unverified(total, rng))
            classes *= np.stack([1 - prevalence, prevalence]) / classes.sum(0)
        repeated = np.arange(wanted) % total
        return np.concatenate(rates)[repeated], (classes[:, 1] / classes.sum(1)).T[repeated]

    def _classified(self, slopes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The cases by (V, draw, cell): the verified ones, and the others as imputed."""
        cells = self.cells
        cases = np.tile(1.0 * np.stack([cells.negative, cells.positive])[:, None], (1, len(slopes), 1))
        if not self.by_class:
            at = np.flatnonzero(cells.unverified)
            smooth = chances(self.regression.features[at], slopes)
            share = rng.beta(*cells.smoothed(at, smooth))
            imputed = rng.binomial(cells.unverified[at], share)
            cases[:, :, at] += [cells.unverified[at] - imputed, imputed]
        return cases

    @cached_property
    def _members(self) -> list[np.ndarray]:
        """The cells of each level."""
        level = self.cells.level
        return np.split(np.argsort(level, kind="stable"), np.cumsum(np.bincount(level))[:-1])

    @cached_property
    def _results(self) -> list[list[np.ndarray | sparse.csr_array]]:
        """For each level, its cells by classifiers: the negative results, and the positive."""
        cells, patterns = self.cells, self.cells.rows.patterns
        rating = np.cumsum(~patterns.repeated) - 1
        weight = 1 if cells.complete else 1 / np.bincount(rating)[rating]  # a judged case weighs as an unjudged one
        tables = [cells.by_classifier(weight * (patterns.result == y)) for y in (0, 1)]
        full = patterns.lengths.mean() > len(cells.classifiers) / 4  # dense products are then much faster
        return [[table[at].toarray() if full else table[at] for table in tables] for at in self._members]

    def _tables(self, mass: np.ndarray) -> np.ndarray:
        """The mass of the results that were seen, by (level, V, Y, draw, classifier)."""
        pairs = zip(self._members, self._results, strict=True)
        return np.array([[[own[:, at] @ table for table in tables] for own in mass] for at, tables in pairs])

    def _share_of_unverified(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        return by_class.share_of_unverified(self.cells, self.regression.latent.mean(0), draws, rng)

    def _offset(self, unverified_only: bool) -> float:
        """From the log odds of V = 1 in a cell's verified cases to those in all of its cases, or in the unverified."""
        if not self.by_class:
            return 0.0
        share = np.median(self._share_of_unverified(1000, np.random.default_rng(self.fitted.seed)))
        return by_class.offset(
            self.cells, float(share if unverified_only else by_class.share_of_all(self.cells, share))
        )

    def probability(self, new: Design | None = None) -> np.ndarray:
        """P(V = 1) for each row of `new.data`, or else for each fitted row, as if it had not been verified itself."""
        cells, design = self.cells, new or self.fitted.design
        rows = design.result_rows
        features = self.regression.features_of(design, rows)
        slopes = self.regression.slopes(400, np.random.default_rng(self.fitted.seed))
        smooth = np.mean([chances(features, part).mean(0) for part in np.split(slopes, 40)], axis=0)

        cell = cells.find(rows.patterns, locate(design.groups, self.fitted.design.groups)[rows.group])
        positive, negative = cells.smoothed(cell, smooth)
        moved = expit(np.log(positive / negative) + self._offset(unverified_only=new is None))
        return np.append(moved, np.nan)[design.row_of]

    @property
    def assumption(self) -> str:
        if self.by_class:
            return "the verified cases are a random sample of each true class"
        if self._has_covariates:
            return "verification depends on nothing but the results, the population and the model's covariates"
        return "verification depends on nothing but the results and the population"

    def notes(self) -> list[str]:
        cells = self.cells
        source = f"True rates come from {cells.verified.sum():,} verified cases of {cells.cases.sum():,}"
        notes = [f"{source}, assuming only that {self.assumption}."]
        if self.by_class:
            by_design = "Every case was chosen by its class, so the true prevalence is that of the design."
            return notes + [by_design] * (not cells.unverified.any())
        return [*notes, *self._never_verified(), *self._unlike_the_others()]

    def _never_verified(self) -> list[str]:
        cells, population = self.cells, self.fitted.design.layout.population[self.cells.rows.group]
        pattern = cells.rows.patterns.distinct()[1]
        _, first, pool = np.unique(population * len(cells) + pattern, return_index=True, return_inverse=True)
        cases, never = np.bincount(pool, cells.cases), np.flatnonzero(np.bincount(pool, cells.verified) == 0)
        if not len(never):
            return []
        commonest = first[never[np.argsort(-cases[never], kind="stable")][:8]]
        return [
            f"{len(never):,} pattern(s), with {int(cases[never].sum()):,} cases, were never verified and rest on "
            f"smoothing; the commonest: {listing(dict.fromkeys(map(cells.text, commonest)))}."
        ]

    def _unlike_the_others(self) -> list[str]:
        """Compares the verified cases' mean latent probability with that of a random sample."""
        cells, score = self.cells, self.regression.latent.mean(0)
        centred = score - np.average(score, weights=cells.cases)
        variance = np.average(centred**2, weights=cells.cases) * cells.verified.sum()
        variance *= cells.unverified.sum() / cells.cases.sum()
        if abs(cells.verified @ centred) <= UNLIKE_Z * np.sqrt(variance) + 1e-6:
            return []
        return [
            "The verified cases' results differ from the others'. That is allowed for if they were chosen by their "
            "results. If they were chosen by their true class, as in a half-pass, half-fail test set, these figures "
            "are biased: read the data with gold_sampling='by_class'."
        ]

    def condition_5(self) -> Check:
        """Under (5), P(V = 1 | results) is a straight line in P(U = 1 | results); this tests each result's residual."""
        cells, names, latent = self.cells, np.array(self.cells.classifiers, object), self.regression.latent
        if self.by_class:
            latent = by_class.latent_among_verified(cells, latent)
        seen = np.flatnonzero(cells.verified)
        signs = cells.by_classifier(2 * cells.rows.patterns.result - 1)[seen]
        z = residual_z(signs, cells.verified[seen], cells.positive[seen], latent[:, seen])

        adjusted = np.minimum(1, 2 * ndtr(-abs(z)) * len(z))
        frame = pd.DataFrame({"z": z, "adjusted_p": adjusted}, index=pd.Index(names, name="classifier"))
        message = f"The verified cases neither contradict condition (5) (p = {adjusted.min():.2f}) nor prove it."
        if (failed := adjusted < 0.05).any():
            message = (
                f"The verified cases contradict condition (5) (p = {adjusted.min():.2g}): given the latent class, "
                f"{listing(names[failed])} still relate(s) to the truth. Bounds that assume (5) may not hold."
            )
        status = "fail" if failed.any() else "pass"
        return Check("condition_5", status, message, frame, {"p_value": float(adjusted.min())})  # type: ignore[arg-type]


def verification_of(idata: xr.DataTree | xr.Dataset, by: By = None) -> Verification | None:
    """None unless this is a fit with verified cases of both classes."""
    if not is_fit(idata) or "gold" not in idata["constant_data"]:
        return None
    fitted = Fitted.of(idata)
    if not fitted.design.verified:
        return None
    cells = Cells.of(fitted.design, levels(fitted.design, by)[0])
    return Verification(fitted, cells, idata.attrs.get("first_format", idata.attrs["bayeslcm_format"]))
