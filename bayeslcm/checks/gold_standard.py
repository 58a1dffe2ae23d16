"""Signs that a gold-standard column does not mean what it is taken to mean."""

import numpy as np

from bayeslcm.model.design import Design
from bayeslcm.results import Check


def gold_standard(design: Design) -> list[Check]:
    """One check, or none for data without a gold column."""
    data, trouble = design.data, ""
    if data.gold is None:
        return []
    if design.variant.panel:
        trouble = "The gold column is not used: a panel's class changes between waves."
    elif not design.verified:
        trouble = (
            "The verified cases do not include both positives and negatives, so they give no true rates. Record the "
            "gold standard of every case that was verified, whatever it showed."
        )
    else:
        patterns = data.patterns
        positives = np.bincount(patterns.row, patterns.result, len(patterns))[data.pattern]
        weights = [data.count * (data.gold == v) for v in (0, 1)]
        false, true = (w @ positives / max(1, w @ patterns.lengths[data.pattern]) for w in weights)
        if true < false:
            trouble = "The classifiers are positive more often where the gold standard is negative. Is it reversed?"
    return [
        Check("gold_standard", "warn" if trouble else "pass", trouble or f"{design.verified:,} cases are verified.")
    ]
