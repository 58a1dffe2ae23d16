"""The results that are missing, so that a classifier's true rates describe all cases and not just those it judged.

For a result Y that is missing at random, P(Y | V, the others) is proportional to P(Y | the others) P(V | all results).
The latent class model gives the first factor, and the verified cases the second.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import softmax

from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood.rows import Rows
from bayeslcm.theory.cells import evaluate
from bayeslcm.theory.regression import Regression, chances

MOST_GAPS, FEWEST_BANDS = 8000, 8  # beyond that many gaps, cells of a like latent probability are banded


@dataclass(frozen=True, eq=False)
class Unseen:
    """A gap is a classifier's missing result in a band of cells. One cell of the band stands for the rest."""

    regression: Regression
    band: np.ndarray  # of each gap
    completed: Rows  # each gap's cell with a negative result in the gap, then each with a positive one
    completed_cell: np.ndarray  # the cell that has those results, or -1
    features: sparse.csr_array  # of `completed`
    in_band: sparse.csr_array  # cells by bands
    judged: sparse.csr_array  # cells by gaps: in the gap's band, but with the result
    destination: sparse.csr_array  # gaps by (level, classifier)

    @classmethod
    def of(cls, regression: Regression) -> "Unseen":
        cells, width = regression.cells, len(regression.cells.classifiers)
        order = np.lexsort((regression.latent.mean(0), cells.level))
        band_of = _bands(cells.level, cells.cases, order, width)
        has_result = cells.by_classifier(np.ones(len(cells.rows.patterns.result))).tocsc()

        stand_ins = []
        for judged_cells in np.split(has_result.indices, has_result.indptr[1:-1]):
            lacking = order[~np.isin(order, judged_cells, kind="table")]
            _, first, size = np.unique(band_of[lacking], return_index=True, return_counts=True)
            stand_ins.append(lacking[first + size // 2])
        cell = np.concatenate(stand_ins)
        band, classifier = band_of[cell], np.repeat(np.arange(width), [len(part) for part in stand_ins])

        gap_of = np.full((band_of.max() + 1, width), -1)
        gap_of[band, classifier] = np.arange(len(cell))
        judged_cell, judge = has_result.nonzero()
        gap = gap_of[band_of[judged_cell], judge]
        judged = _ones(judged_cell[gap >= 0], gap[gap >= 0], len(cells), len(cell))

        in_band = _ones(np.arange(len(cells)), band_of, len(cells), len(gap_of))
        place = cells.level[cell] * width + classifier
        destination = _ones(np.arange(len(cell)), place, len(cell), cells.levels * width)
        completed = _with_result(
            cells.rows.take(np.tile(cell, 2)), np.tile(classifier, 2), np.repeat([0, 1], len(cell))
        )
        features = regression.features_of(regression.fitted.design, completed)
        completed_cell = cells.find(completed.patterns, completed.group)
        return cls(regression, band, completed, completed_cell, features, in_band, judged, destination)

    def tables(
        self, mass: np.ndarray, values: np.ndarray, slopes: np.ndarray, offset: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Shares `mass` (V, draw, cell) between the missing results' outcomes: (level, V, Y, draw, classifier).

        What that leaves over of each class's known mass is shared by the regression. A cell's own chance is noisy, so
        it enters linearly and the noise averages out; an entry can therefore be slightly negative.
        """
        draws, cells = len(values), self.regression.cells
        missing = np.array([(own @ self.in_band)[:, self.band] - own @ self.judged for own in mass])[:, :, None]
        regressed = chances(self.features, slopes)
        in_cell = np.where(
            self.completed_cell < 0, regressed, rng.beta(*cells.smoothed(self.completed_cell, regressed))
        )
        smooth, noisy = (np.reshape([1 - chance, chance], (2, draws, 2, -1)) for chance in (regressed, in_cell))

        log_results = evaluate(self.regression.fitted.design, values, self.completed)[0].reshape(draws, 2, -1)
        selection = np.log(smooth[0] + smooth[1] * np.exp(offset))  # zero unless cases were verified by class
        given_others = softmax(np.nan_to_num(log_results, nan=-1e3, neginf=-1e3) - selection, axis=1)

        expected = missing.sum(0) * given_others * noisy  # (V, draw, Y, gap)
        left_over = missing - expected.sum(2, keepdims=True)
        shared = expected + left_over * given_others * smooth / (given_others * smooth).sum(2, keepdims=True)
        found = shared.reshape(4 * draws, -1) @ self.destination
        return found.reshape(2, draws, 2, cells.levels, -1).transpose(3, 0, 2, 1, 4)


def _bands(level: np.ndarray, cases: np.ndarray, order: np.ndarray, classifiers: int) -> np.ndarray:
    """Each cell's band: a run of cells in `order`, within one level. Few cells each get their own."""
    if len(order) * classifiers <= MOST_GAPS:
        return np.argsort(order)
    per_level = max(FEWEST_BANDS, MOST_GAPS // classifiers // (level.max() + 1))
    totals = np.bincount(level, cases)
    share_before = (cases[order].cumsum() - cases[order] - (totals.cumsum() - totals)[level[order]]) / totals[
        level[order]
    ]
    band = np.unique(level[order] * per_level + (share_before * per_level).astype(int), return_inverse=True)[1]
    return band[np.argsort(order)]


def _ones(row: np.ndarray, column: np.ndarray, rows: int, columns: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(row)), (row, column)), (rows, columns))


def _with_result(rows: Rows, classifier: np.ndarray, result: np.ndarray) -> Rows:
    """With one more result in each row."""
    old = rows.patterns
    entries = np.r_[old.row, np.arange(len(rows))], np.r_[old.classifier, classifier], np.r_[old.result, result]
    return Rows(Patterns.from_entries(len(rows), *entries), rows.group, np.ones(len(rows)))
