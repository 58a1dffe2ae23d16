"""Rank-normalised split R-hat and effective sample sizes (Vehtari et al. 2021), for all parameters at once.

ArviZ gives the same numbers, but importing it and looping over parameters takes longer than a small fit.
"""

from functools import lru_cache

import numpy as np
from scipy.special import ndtri


@lru_cache(4)
def _scores(size: int) -> np.ndarray:
    return ndtri((np.arange(1, size + 1) - 3 / 8) / (size + 1 / 4))


def _normalised(draws: np.ndarray) -> np.ndarray:
    flat = draws.reshape(len(draws), -1)
    scores = np.empty(flat.shape)
    np.put_along_axis(scores, flat.argsort(-1), _scores(flat.shape[1]), -1)
    return scores.reshape(draws.shape)


def _variances(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Within chains, and overall."""
    within = draws.var(-1, ddof=1).mean(-1)
    return within, within * (1 - 1 / draws.shape[-1]) + draws.mean(-1).var(-1, ddof=1)


def _effective_size(draws: np.ndarray) -> np.ndarray:
    length, total = draws.shape[-1], draws[0].size
    within, overall = _variances(draws)
    spectrum = np.fft.rfft(draws - draws.mean(-1, keepdims=True), 2 * length)
    covariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(1))[:, : length // 2 * 2] / length
    correlation = 1 - (within[:, None] - covariance) / overall[:, None]
    correlation[:, 0] = 1
    pairs = np.minimum.accumulate(np.maximum(correlation[:, ::2] + correlation[:, 1::2], 0), -1)  # Geyer's rule
    following = np.take_along_axis(correlation[:, ::2], (pairs <= 0).argmax(-1)[:, None], -1)[:, 0]
    time = 2 * pairs.sum(-1) - 1 + np.maximum(following, 0) * (pairs[:, -1] <= 0)
    return total / np.maximum(time, 1 / np.log10(total))


def diagnose(values: np.ndarray) -> dict[str, np.ndarray]:
    """For each parameter of (chain, draw, parameter) values."""
    half, parts = values.shape[1] // 2, []
    for at in range(0, values.shape[2], 64):
        draws = values[..., at : at + 64].transpose(2, 0, 1)
        split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
        low, median, high = np.quantile(split.reshape(len(split), -1), [0.05, 0.5, 0.95], axis=1)[..., None, None]
        bulk = _normalised(split)
        with np.errstate(all="ignore"):
            ratios = [np.divide(*_variances(part)[::-1]) for part in (bulk, _normalised(abs(split - median)))]
            tails = [_effective_size((split <= cut) * 1.0) for cut in (low, high)]
            parts.append([np.sqrt(np.maximum(*ratios)), _effective_size(bulk), np.fmin(*tails)])
    return dict(zip(("r_hat", "ess_bulk", "ess_tail"), np.concatenate(parts, axis=1), strict=True))
