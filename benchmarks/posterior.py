"""What a run's draws are reduced to, and whether two tools found the same posterior."""

import numpy as np
from arviz_stats.base import array_stats

RATES = ("prevalence", "sensitivity", "specificity")
MONTE_CARLO_ERRORS = 4
SHARE_OF_SD = 0.1


def summarise(draws: dict[str, np.ndarray]) -> dict:
    """The smallest bulk ESS, and each rate's mean, sd and Monte Carlo error, from (chain, draw, element) arrays."""
    axes = {"chain_axis": 0, "draw_axis": 1}
    summary = {"ess": min(float(array_stats.ess(draws[name], **axes).min()) for name in RATES)}
    for name in RATES:
        moments = draws[name].mean(axis=(0, 1)), draws[name].std(axis=(0, 1)), array_stats.mcse(draws[name], **axes)
        summary[name] = np.array(moments).tolist()
    return summary


def pooled(runs: list[dict], name: str):
    mean, sd, error = np.array([run[name] for run in runs]).swapaxes(0, 1)
    return mean.mean(axis=0), sd.mean(axis=0), np.linalg.norm(error, axis=0) / len(runs)


def discrepancy(first: list[dict], second: list[dict]) -> float:
    """The largest difference in posterior means, as a multiple of its tolerance. Up to 1 is agreement."""
    gaps = []
    for name in RATES:
        (mean, sd, error), (other_mean, _, other_error) = pooled(first, name), pooled(second, name)
        tolerance = np.maximum(MONTE_CARLO_ERRORS * np.hypot(error, other_error), SHARE_OF_SD * sd)
        gaps.extend(abs(mean - other_mean) / tolerance)
    return float(np.max(gaps))
