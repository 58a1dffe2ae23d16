"""Whether a gold-standard column means what it is taken to mean, and whether a fit rests on it alone."""

import numpy as np

from bayeslcm.inference.identifiability import Identification
from bayeslcm.model.design import Design
from bayeslcm.results import Check

NO_LATENT_CLASS = Check(
    "latent_class",
    "warn",
    "One or two classifiers cannot define a latent class, so figures against it only reflect their priors. Use the "
    "true figures of true_accuracy and predict, which come from the verified cases and need no latent class.",
)


def rests_on_gold(identification: Identification) -> bool:
    """Whether the classifiers are too few for a latent class, but verified cases give their true rates anyway."""
    design = identification.design
    few = len(design.layout.classifiers) <= 2
    return bool(few and design.verified and not design.model.gold and identification.uncovered)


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
