"""Whether each classifier's results say more about the true class than the latent class does."""

import numpy as np
from scipy import sparse

LEAST_CHANCE = 0.01  # of either true class, so that no verified case is taken to be certain
TILTS = np.geomspace(0.03, 2, 30)  # the saddlepoint is sought at these multiples of a normal score's


def residual_z(signs: sparse.csr_array, size: np.ndarray, positive: np.ndarray, latents: np.ndarray) -> np.ndarray:
    """Scores each result against the residuals of a straight line from P(U = 1 | results) to the share with V = 1.

    `signs` are the results as ±1 by (cell, classifier). A cell has `size` verified cases, `positive` of them with
    V = 1, and `latents` holds its P(U = 1 | results) in each draw.
    """

    def fitted(latent: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The line's features and heights, and each result's regression on those features."""
        line = np.column_stack([np.ones(len(size)), latent])
        solve = np.linalg.pinv(line.T * size @ line)
        return line, line @ solve @ (positive @ line), (signs.T @ (line * size[:, None])) @ solve

    def moments(line: np.ndarray, height: np.ndarray, lean: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chance = height.clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
        spread = size * chance * (1 - chance)
        variance = spread @ signs.power(2) - 2 * (lean * (signs.T @ (line * spread[:, None]))).sum(1)
        return (positive - size * height) @ signs, variance + (lean @ (line.T * spread @ line) * lean).sum(1)

    scores, variances = np.array([moments(*fitted(latent)) for latent in latents]).swapaxes(0, 1)
    (line, height, lean), entries = fitted(latents.mean(0)), signs.tocoo()
    cell, classifier = entries.coords
    weight = entries.data - (line[cell] * lean[classifier]).sum(1)
    chance = height[cell].clip(LEAST_CHANCE, 1 - LEAST_CHANCE)
    return signed_root(scores.mean(0), variances.mean(0) + scores.var(0), classifier, weight, size[cell], chance)


def signed_root(
    score: np.ndarray, variance: np.ndarray, owner: np.ndarray, weight: np.ndarray, size: np.ndarray, chance: np.ndarray
) -> np.ndarray:
    """A z for each score: a sum of the weighted, centred binomials that it owns, and of normal noise up to `variance`.

    This is the saddlepoint's signed root. Dividing by the sd would overstate a few surprises among few cases.
    """

    def summed(terms: np.ndarray) -> np.ndarray:
        return np.bincount(owner, size * terms, len(score))

    binomial = summed(chance * (1 - chance) * weight**2)
    noise, best = np.maximum(variance - binomial, 1e-9), np.zeros(len(score))
    for tilt in np.outer(TILTS, score / (binomial + noise)):
        push = tilt[owner] * weight
        cumulant = summed(np.logaddexp(np.log1p(-chance), np.log(chance) + push) - chance * push)
        best = np.maximum(best, tilt * score - cumulant - noise * tilt**2 / 2)
    return np.sign(score) * np.sqrt(2 * best)
