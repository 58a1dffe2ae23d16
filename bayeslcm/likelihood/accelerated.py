"""The NumPy backend with a compiled normal distribution function, which is about four times as fast as SciPy's."""

import numpy as np

from bayeslcm.likelihood.numeric import *  # noqa: F403


def ndtr(x: np.ndarray) -> np.ndarray:  # type: ignore[no-redef]
    from bayeslcm.likelihood.normal import cdf

    return cdf(x)
