"""The restriction to one labelling of the classes."""

import numpy as np

from bayeslcm.errors import LCMError
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.backend import Backend, Tensor
from bayeslcm.model.design import Design

STIFFNESS = 40.0  # of the wall that turns chains back from the mirror image of the labels
UNORIENTED = (
    "The priors and fixed values leave the classifiers worse than chance on average. Check which result is coded as "
    "positive, and that no prior describes an error rate instead of an accuracy."
)


def wall(xp: Backend, margins: Tensor, stiffness: float) -> Tensor:
    """A log density that is zero while all margins are positive, and then falls smoothly: a cliff would diverge."""
    beyond = xp.minimum(margins, 0.0) * stiffness
    return -(beyond * beyond).sum()


def oriented_prior(design: Design, rng: np.random.Generator, number: int) -> np.ndarray:
    """Draws from the prior, with the labels as in a fit."""
    kept = []
    for _ in range(200):
        values = design.space.draw(rng, max(number, 50))
        kept += list(values[design.oriented(values)])
        if len(kept) >= number:
            return design.space.canonical(numeric, np.array(kept[:number]))
    raise LCMError("These priors make the classifiers worse than chance on average. State them as accuracies.")
