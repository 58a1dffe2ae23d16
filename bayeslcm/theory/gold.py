"""True rates from gold-standard cases, without assuming that the results are independent of V given U."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, ndtr

from bayeslcm.errors import listing
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import CHUNK
from bayeslcm.model.tree import Fitted
from bayeslcm.results import Check
from bayeslcm.theory.residuals import residual_z

MOST_CELL_DRAWS, FEWEST_DRAWS = 3_000_000, 400  # with over 750 cells, fewer distinct draws are made and reused
SMOOTHING = 2.0  # the regression's weight in a cell, in verified cases
PSEUDO_COUNT = (
    0.5  # Jeffreys' prior in each cell of a classifier's table against V, so that an empty one is not certain
)


@dataclass(frozen=True, eq=False)
class Verification:
    """Cases in cells of equal results, population and level. Within a cell, verification is taken to be at random."""

    fitted: Fitted
    level: np.ndarray  # of each group

    @cached_property
    def _cells(self) -> tuple[Rows, np.ndarray]:
        """A row of each cell, and its cases by (unverified, V = 0, V = 1)."""
        design, data = self.fitted.design, self.fitted.design.data
        used = data.count > 0
        row = design.row_of[used]
        group = design.result_rows.group[row]
        key = (self.level[group] * len(design.layout.populations) + design.layout.population[group]) * len(
            data.patterns
        )
        _, first, cell = np.unique(key + data.pattern[used], return_index=True, return_inverse=True)
        outcome = 1 + data.gold[used].astype(np.int64)  # type: ignore[index]
        cases = np.bincount(3 * cell + outcome, data.count[used], 3 * len(first)).reshape(-1, 3)
        return design.result_rows.take(row[first]), cases.astype(np.int64)

    @cached_property
    def _results(self) -> list[sparse.csr_array]:
        """Cells by classifiers: the negative results, and the positive."""
        patterns, width = self._cells[0].patterns, len(self.fitted.design.layout.classifiers)
        parts = patterns.row, patterns.classifier
        return [sparse.csr_array((1.0 * (patterns.result == y), parts), (len(patterns), width)) for y in (0, 1)]

    @cached_property
    def _latent(self) -> np.ndarray:
        """P(U = 1 | results) by (draw, cell)."""
        return self.fitted.design.evaluate(self.fitted.thinned(50), self._cells[0])[1][..., 0]

    def _regression(self) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
        """Logistic regression of V on the latent class's probability, each result and the population.

        Returns the features, the coefficients, and a square root of their covariance.
        """
        rows, cases = self._cells
        population = self.fitted.design.layout.population[rows.group]
        signs = (self._results[1] - self._results[0]) / np.sqrt(max(1, rows.patterns.lengths.mean() / 4))
        leading = 2.5 * np.column_stack([np.ones(len(rows)), 2 * self._latent.mean(0) - 1])
        shifts = sparse.csr_array((np.full(len(rows), 0.5), (np.arange(len(rows)), population)))
        features = sparse.hstack([sparse.csr_array(leading), signs, shifts], "csr")  # scaled for standard normal priors
        verified, slopes = cases[:, 1:].sum(1), np.zeros(features.shape[1])
        for _ in range(100):
            chance = expit(features @ slopes)
            precision = (features.T @ (features * (verified * chance * (1 - chance))[:, None])).toarray() + np.eye(
                len(slopes)
            )
            step = np.linalg.solve(precision, features.T @ (cases[:, 2] - verified * chance) - slopes)
            slopes += step / max(1, abs(step).max())
            if abs(step).max() < 1e-6:
                break
        return features, slopes, np.linalg.inv(np.linalg.cholesky(precision))

    def draws(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The true (alpha, beta) by (draw, level, classifier, error), and the true prevalence by (draw, level).

        Each draw imputes V in the unverified cases, then takes a Bayesian bootstrap of all cases.
        """
        (rows, cases), wanted = self._cells, len(self.fitted.flat)
        total = min(wanted, max(FEWEST_DRAWS, MOST_CELL_DRAWS // len(rows)))
        open_cells = np.flatnonzero(cases[:, 0])
        features, slopes, root = self._regression()
        features, (unverified, negative, positive) = features[open_cells], cases[open_cells].T
        members = [np.flatnonzero(self.level[rows.group] == level) for level in range(self.level.max() + 1)]
        full = rows.patterns.lengths.mean() > self._results[0].shape[1] / 4  # dense products are then much faster
        tables = [[part[cells].toarray() if full else part[cells] for part in self._results] for cells in members]
        rates, prevalences = [], []
        for size in map(len, np.array_split(range(total), min(total, 1 + total * len(rows) // CHUNK))):
            smooth = np.clip(
                expit(features @ (slopes + rng.standard_normal((size, len(slopes))) @ root).T).T, 1e-9, 1 - 1e-9
            )
            imputed = rng.binomial(
                unverified, rng.beta(positive + SMOOTHING * smooth, negative + SMOOTHING * (1 - smooth))
            )
            complete = np.tile(1.0 * cases.T[1:, None], (1, size, 1))
            complete[:, :, open_cells] += [unverified - imputed, imputed]
            mass = rng.standard_gamma(complete)
            joint = np.array(
                [
                    [[mass[v][:, cells] @ part for part in table] for v in (0, 1)]
                    for cells, table in zip(members, tables, strict=True)
                ]
            )
            joint += rng.standard_gamma(PSEUDO_COUNT, joint.shape)  # (level, V, Y, draw, classifier)
            rates.append(np.stack([joint[:, v, 1 - v] / joint[:, v].sum(1) for v in (0, 1)], axis=-1).swapaxes(0, 1))
            classes = np.array([mass[..., cells].sum(-1) for cells in members])
            classes += rng.standard_gamma(PSEUDO_COUNT, classes.shape)
            prevalences.append((classes[:, 1] / classes.sum(1)).T)
        repeated = np.arange(wanted) % total
        return np.concatenate(rates)[repeated], np.concatenate(prevalences)[repeated]

    def notes(self) -> list[str]:
        (rows, cases), names = self._cells, self.fitted.design.layout.classifiers
        notes = [
            f"True rates come from {cases[:, 1:].sum():,} verified cases of {cases.sum():,}, assuming only that "
            "verification depends on nothing but the results and the population."
        ]
        never = np.flatnonzero(cases[:, 1:].sum(1) == 0)
        if len(never):
            shown = rows.patterns.take(never[np.argsort(-cases[never, 0], kind="stable")][:8])
            ends = shown.start[1:-1]
            parts = zip(np.split(shown.classifier, ends), np.split(shown.result, ends), strict=True)
            texts = [
                " ".join(f"{names[j]}={y}" for j, y in zip(js[:10], ys, strict=False)) + " ..." * (len(js) > 10)
                for js, ys in parts
            ]
            notes.append(
                f"{len(never):,} pattern(s), with {cases[never, 0].sum():,} cases, were never verified and rest on "
                f"smoothing; the commonest: {listing(dict.fromkeys(texts))}."
            )
        if (rows.patterns.lengths < len(names)).any():
            notes.append("A classifier's true rates describe the cases that it judged.")
        return notes

    def condition_5(self) -> Check:
        """Under (5), P(V = 1 | results) is a straight line in P(U = 1 | results); this tests each result's residual."""
        cases, names = self._cells[1], np.array(self.fitted.design.layout.classifiers, object)
        seen = np.flatnonzero(cases[:, 1:].sum(1))
        signs = (self._results[1] - self._results[0])[seen]
        z = residual_z(signs, cases[seen, 1:].sum(1), cases[seen, 2], self._latent[:, seen])
        adjusted = np.minimum(1, 2 * ndtr(-abs(z)) * len(z))
        frame = pd.DataFrame({"z": z, "adjusted_p": adjusted}, index=pd.Index(names, name="classifier"))
        message = f"The verified cases neither contradict condition (5) (p = {adjusted.min():.2f}) nor prove it."
        if (failed := adjusted < 0.05).any():
            message = (
                f"The verified cases contradict condition (5) (p = {adjusted.min():.2g}): given the latent class, "
                f"{listing(names[failed])} still relate(s) to the truth. Bounds that assume (5) may not hold."
            )
        return Check(
            "condition_5", "fail" if failed.any() else "pass", message, frame, {"p_value": float(adjusted.min())}
        )
