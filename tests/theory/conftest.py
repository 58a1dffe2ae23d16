import numpy as np
import pytest

import bayeslcm as lcm


@pytest.fixture(scope="session")
def short_fit():
    """Fits a frame, whose column `gold` is the gold standard, with short chains."""

    def fit(frame, model=None, seed=1, **reading):
        names = [name for name in frame if name.startswith("t")]
        data = lcm.read_ratings(frame, classifiers=names, **({"gold": "gold"} if "gold" in frame else {}), **reading)
        return lcm.fit(model or lcm.Model(), data, chains=2, draws=500, retries=0, random_seed=seed, progressbar=False)

    return fit


@pytest.fixture(scope="session")
def covers():
    """Whether each row of `invalidity` holds its true rate, and then whether the true prevalence is held."""

    def covered(table, rates, prevalence):
        lower = [*table["true_rate_lower"], table["true_prevalence_lower"].iloc[0]]
        upper = [*table["true_rate_upper"], table["true_prevalence_upper"].iloc[0]]
        true = np.append(rates, prevalence)
        return (lower <= true) & (true <= upper)

    return covered
