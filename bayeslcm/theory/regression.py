"""A logistic regression of the true class, which smooths the cells that have few verified cases or none."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, logit

from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design
from bayeslcm.model.tree import Fitted
from bayeslcm.theory.cells import SMOOTHING, Cells, by_classifier, evaluate

LATENT_DRAWS = 50  # averaged for P(U = 1 | results)
KNOTS = (0.01, 0.2, 0.4, 0.6, 0.8, 0.99)  # quantiles between which a numeric covariate's effect is a straight line
# Every coefficient has a standard normal prior, so a feature's scale is the prior sd of its effect on the logit.
LEADING_SCALE, POPULATION_SCALE, COVARIATE_SCALE, INTERACTION_SCALE, LOGIT_SCALE = 2.5, 0.5, 1.5, 0.5, 1.0
SURPRISE_SCALE = 4.0  # shared among the classifiers, since a direct one's surprises say much about the truth


@dataclass(frozen=True, eq=False)
class Regression:
    """V on the latent class's probability, each result, the population and the covariates, in the verified cases.

    A cell's share varies about the regression as a Beta. If `overdispersed`, the cell therefore counts for the
    regression as a beta-binomial does, for at most `SMOOTHING + 1` cases; without that, intervals are too narrow.
    """

    fitted: Fitted
    cells: Cells
    overdispersed: bool

    def latent_draws(self, design: Design, rows: Rows) -> np.ndarray:
        """P(U = 1 | results) by (draw, row). `design` is the fit's, or the fit's for other cases."""
        return evaluate(design, self.fitted.thinned(LATENT_DRAWS), rows)[1]

    @cached_property
    def latent(self) -> np.ndarray:
        """`latent_draws` of the cells."""
        return self.latent_draws(self.fitted.design, self.cells.rows)

    @cached_property
    def features(self) -> sparse.csr_array:
        """Of the cells."""
        return self._features(self.fitted.design, self.cells.rows, self.latent.mean(0))

    def features_of(self, design: Design, rows: Rows) -> sparse.csr_array:
        return self._features(design, rows, self.latent_draws(design, rows).mean(0))

    def _features(self, design: Design, rows: Rows, latent: np.ndarray) -> sparse.csr_array:
        leading = LEADING_SCALE * np.column_stack([np.ones(len(rows)), 2 * latent - 1])
        population = _indicators(design.layout.population[rows.group], len(design.layout.populations))
        parts = [sparse.csr_array(leading), self._results(design, rows, latent), POPULATION_SCALE * population]

        fitted = self.fitted.design
        names = [name for name in fitted.groups if name not in fitted.layout.population_columns]
        for name in names:
            shape = _basis(fitted.groups[name], fitted.size, design.groups[name])[rows.group]
            parts += [COVARIATE_SCALE * shape, INTERACTION_SCALE * shape * (2 * latent[:, None] - 1)]
        if names or not self.cells.complete:
            parts.append(sparse.csr_array(LOGIT_SCALE * logit(self._under_condition_5(latent))[:, None]))
        return sparse.hstack(parts, "csr")

    def _under_condition_5(self, latent: np.ndarray) -> np.ndarray:
        """P(V = 1 | results) if it is a straight line in P(U = 1 | results), which a logistic curve cannot follow."""
        cells, line = self.cells, np.column_stack([np.ones(len(self.cells)), self.latent.mean(0)])
        intercept, slope = np.linalg.lstsq(line.T * cells.verified @ line, cells.positive @ line)[0]
        least = 1 / (cells.verified.sum() + 2)
        at_zero, at_one = np.clip([intercept, intercept + slope], least, 1 - least)
        return at_zero + latent * (at_one - at_zero)

    def _results(self, design: Design, rows: Rows, latent: np.ndarray) -> sparse.csr_array:
        """Results as ±1. Where some are missing, less what the class foretells, so that 0 is a missing one's mean."""
        patterns, signs = rows.patterns, 2.0 * rows.patterns.result - 1
        if not self.cells.complete:
            p = design.evaluator.rates(np.median(self.fitted.flat, axis=0)[None]).p[
                0
            ]  # (group or 1, classifier, class)
            in_zero, in_one = p[rows.group[patterns.row] % len(p), patterns.classifier].T
            signs -= 2 * (in_zero + latent[patterns.row] * (in_one - in_zero)) - 1
            signs *= max(1, SURPRISE_SCALE / np.sqrt(len(self.cells.classifiers)))
        shrinkage = np.sqrt(max(1, self.cells.rows.patterns.lengths.mean() / 4))
        return by_classifier(patterns, signs, len(self.cells.classifiers)) / shrinkage

    @cached_property
    def _posterior(self) -> tuple[np.ndarray, np.ndarray]:
        """The coefficients' mode by Newton's method, and a square root of their covariance."""
        seen = np.flatnonzero(self.cells.verified)
        features, verified, positive = self.features[seen], self.cells.verified[seen], self.cells.positive[seen]
        if self.overdispersed:
            worth = (SMOOTHING + 1) / (SMOOTHING + verified)
            verified, positive = worth * verified, worth * positive
        slopes = np.zeros(features.shape[1])
        for _ in range(100):
            chance = expit(features @ slopes)
            information = features.T @ (features * (verified * chance * (1 - chance))[:, None])
            precision = information.toarray() + np.eye(len(slopes))
            step = np.linalg.solve(precision, features.T @ (positive - verified * chance) - slopes)
            slopes += step / max(1, abs(step).max())
            if abs(step).max() < 1e-6:
                break
        return slopes, np.linalg.inv(np.linalg.cholesky(precision))

    def slopes(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        """By (draw, feature), from the normal approximation to their posterior."""
        mode, root = self._posterior
        return mode + rng.standard_normal((draws, len(mode))) @ root


def chances(features: sparse.csr_array, slopes: np.ndarray) -> np.ndarray:
    """P(V = 1) by (draw, row)."""
    return expit(features @ slopes.T).T.clip(1e-9, 1 - 1e-9)


def _indicators(codes: np.ndarray, levels: int) -> sparse.csr_array:
    """A code of -1 is in no level."""
    known = np.flatnonzero(codes >= 0)
    return sparse.csr_array((np.ones(len(known)), (known, codes[known])), (len(codes), levels))


def _basis(fitted: pd.Series, size: np.ndarray, values: pd.Series) -> sparse.csr_array:
    """Indicators of a covariate's categories; or for numbers, a ramp from each knot to the next, and their trend."""
    if not pd.api.types.is_numeric_dtype(fitted):
        levels = pd.Index(fitted.astype(str).unique())
        return _indicators(levels.get_indexer(pd.Index(values.astype(str))), len(levels))
    knots = np.unique(np.quantile(fitted, KNOTS, weights=size, method="inverted_cdf"))
    if len(knots) < 2:
        knots = np.unique([fitted.min(), fitted.max()])
    ramps = ((values.to_numpy(float)[:, None] - knots[:-1]) / np.diff(knots)).clip(0, 1) - 0.5
    return sparse.csr_array(np.column_stack([ramps, ramps.sum(1) / 2]))
