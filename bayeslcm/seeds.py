"""Seeds."""

import numpy as np

from bayeslcm.errors import require_whole

type Seed = int | np.random.Generator | None


def as_seed(random_seed: Seed) -> int:
    """A whole number that can be recorded, from a whole number, a NumPy generator, or None for a fresh one."""
    if random_seed is None or isinstance(random_seed, np.random.Generator):
        return int(np.random.default_rng(random_seed).integers(2**31))
    require_whole("random_seed", random_seed, 0)
    return int(random_seed)
