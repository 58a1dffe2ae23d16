"""Judge whether chains have converged."""

import numpy as np
import pandas as pd

from bayeslcm.inference.diagnostics import diagnose
from bayeslcm.model.space import Space
from bayeslcm.results import Check

R_HAT = 1.01
NOISE = 25  # R-hat exceeds 1 by up to this over the number of draws by chance alone, however long the run
EFFECTIVE_SIZE = 400
FEWEST_DRAWS = 250  # in all chains; fewer cannot show convergence
DIVERGENT_SHARE = 0.002


def convergence(space: Space, values: np.ndarray, diverging: np.ndarray) -> Check:
    """Of the free elements of (chain, draw, element) values."""
    found, names = diagnose(values[..., space.free]), [space.names[at] for at in space.free]
    sizes = np.nan_to_num(np.fmin(found["ess_bulk"], found["ess_tail"]))
    r_hat = np.nan_to_num(found["r_hat"], nan=np.inf)
    details = {
        "mixed": bool(
            r_hat.max() <= max(R_HAT, 1 + NOISE / diverging.size)
            and sizes.min() >= min(EFFECTIVE_SIZE, diverging.size / 5)
        ),
        "smooth": bool(diverging.mean() <= DIVERGENT_SHARE),
    }
    message = (
        f"Largest R-hat {r_hat.max():.3f} ({names[r_hat.argmax()]}), smallest effective sample size "
        f"{sizes.min():.0f} ({names[sizes.argmin()]}), {diverging.sum()} divergent draws."
    )
    passed = all(details.values()) and diverging.size >= FEWEST_DRAWS
    if not passed:
        message = f"The chains did not converge. {message} Give informative priors, simplify the model, or raise draws."
    frame = pd.DataFrame(found, index=pd.Index(names, name="parameter"))
    return Check("convergence", "pass" if passed else "fail", message, frame, details)
