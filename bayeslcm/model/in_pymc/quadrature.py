"""A PyMC model cannot refine its quadrature while it runs, so the rule is chosen before and verified after."""

from dataclasses import replace

import numpy as np

from bayeslcm.model.design import Design

TOLERANCE = 0.05  # an error in the log density that varies by s moves no mean by more than s standard deviations
POINTS = 20


def fine_enough(design: Design, values: np.ndarray) -> Design:
    """Itself if a finer rule changes nothing at the draws `values`, and otherwise the first for which that holds."""
    draws = values.reshape(-1, values.shape[-1])
    points = draws[:: max(1, len(draws) // POINTS)]
    while (variant := design.variant.refined()) is not None:
        finer = design.with_model(replace(design.model, variant=variant))
        if np.std(design.log_likelihood(points) - finer.log_likelihood(points)) < TOLERANCE:
            break
        design = finer
    return design


def for_pymc(design: Design) -> Design:
    """Free of compiled code, and with a rule that holds wherever a search might start."""
    return fine_enough(design.uncompiled(), design.space.starts(np.random.default_rng(0), POINTS))
