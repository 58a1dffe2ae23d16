"""Verified cases that were chosen by their true class, as in a test set that is half pass and half fail.

They show how each true class's results are distributed, but nothing of the classes' sizes.
"""

import numpy as np
from scipy.special import expit, logit

from bayeslcm.theory.cells import Cells

EDGE = 1e-4  # keeps a share's logit finite


def share_of_unverified(cells: Cells, score: np.ndarray, draws: int, rng: np.random.Generator) -> np.ndarray:
    """Draws of the true prevalence among the unverified cases.

    Their mean score lies between the two true classes' means in that proportion: Rogan and Gladen's correction, for
    any score. Each mean takes a Bayesian bootstrap, with half a case at either extreme so that none is certain.
    """
    if not cells.unverified.any():
        return np.full(draws, 0.5)
    scores, place = np.unique(score.round(3), return_inverse=True)
    means = []
    for cases in (cells.negative, cells.positive, cells.unverified):
        counts = np.bincount(place, cases) + 0.0
        counts[[0, -1]] += 0.5
        means.append(rng.dirichlet(counts[counts > 0], draws) @ scores[counts > 0])
    negative, positive, mixed = means
    if len(scores) == 1:
        return rng.random(draws)
    return ((mixed - negative) / (positive - negative)).clip(EDGE, 1 - EDGE)


def share_of_all(cells: Cells, among_unverified: np.ndarray) -> np.ndarray:
    return (cells.positive.sum() + cells.unverified.sum() * among_unverified) / cells.cases.sum()


def offset(cells: Cells, prevalence: float) -> float:
    """What moves a log odds of V = 1 from the verified cases to cases of this prevalence."""
    return float(logit(prevalence) - logit(cells.positive.sum() / cells.verified.sum()))


def latent_among_verified(cells: Cells, latent: np.ndarray) -> np.ndarray:
    """P(U = 1 | results) by (draw, cell), moved by EM to the latent prevalence of the verified cases."""
    log_odds = logit(latent.clip(1e-12, 1 - 1e-12))
    overall = logit(np.average(latent, 1, cells.cases))
    moved = latent
    for _ in range(50):
        moved = expit(log_odds + (logit(np.average(moved, 1, cells.verified)) - overall)[:, None])
    return moved
