"""A declared missing code is no value of a population or covariate."""

from pathlib import Path

import pandas as pd
import pytest

import bayeslcm as lcm

FIELD = Path(__file__).parent / "inputs" / "field"
TESTS = ["t1", "t2", "t3", "t4"]
BY_AGE = lcm.Model(covariates={"prevalence": "age"})
QUICK = {"draws": 50, "chains": 2, "retries": 0, "random_seed": 1, "progressbar": False}


@pytest.mark.parametrize("model", [BY_AGE, lcm.Model(population="age")])
def test_refused_where_the_model_uses_the_column(model):
    with pytest.raises(lcm.LCMError, match=r"'age' holds the missing code -99.*missing_results="):
        lcm.fit_ml(model, lcm.read_ratings(FIELD / "age99.csv", classifiers=TESTS, missing=-99))


@pytest.mark.parametrize(("model", "option"), [(lcm.Model(), "missing"), (BY_AGE, "missing_results")])
def test_accepted_where_unused_or_a_real_value(model, option):
    data = lcm.read_ratings(FIELD / "age99.csv", classifiers=TESTS, **{option: -99})
    assert data.columns["age"].min() == -99
    assert lcm.fit_ml(model, data).log_likelihood < 0


def test_refused_in_new_cases():
    idata = lcm.fit(BY_AGE, lcm.read_ratings(FIELD / "age99_twin.csv", classifiers=TESTS, missing=-99), **QUICK)
    with pytest.raises(lcm.LCMError, match="missing code -99"):
        lcm.predict(idata, pd.DataFrame({"t1": [1, 0], "age": [40, -99]}))
