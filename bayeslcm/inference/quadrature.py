"""Verify a variant's numerical rule against a finer one."""

from dataclasses import replace

import numpy as np

from bayeslcm.model.design import Design

LOG_LIKELIHOOD_ERROR = 0.002
LOG_POSTERIOR_SPREAD = 0.05  # an error that varies by s shifts a posterior mean by at most s standard deviations


def refined(design: Design, values: np.ndarray, spread_only: bool = False) -> Design:
    """The design itself if a finer rule changes nothing at `values`, otherwise the first rule for which that holds.

    A constant error does not move a posterior, so there only its spread counts.
    """
    current = None
    while (variant := design.variant.refined()) is not None:
        finer = replace(design, model=replace(design.model, variant=variant))
        finer.__dict__["index"] = design.index
        current, previous = finer.log_likelihood(values), design.log_likelihood(values) if current is None else current
        error = (current - previous)[np.isfinite(current)]
        if error.std() < LOG_POSTERIOR_SPREAD if spread_only else abs(error).max() < LOG_LIKELIHOOD_ERROR:
            break
        design = finer
    return design
