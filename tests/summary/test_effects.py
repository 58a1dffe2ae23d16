"""Odds ratios, contrasts, highest-density intervals and entropy, against their definitions."""

import numpy as np
import pandas as pd
import pytest

import bayeslcm as lcm


@pytest.fixture(scope="module")
def by_age(inputs):
    frame = pd.read_csv(inputs / "field" / "age99_twin.csv")
    data = lcm.read_ratings(frame, keep=["age"])
    return lcm.fit(lcm.Model(covariates={"prevalence": "age"}), data, draws=400, random_seed=1, progressbar=False)


def test_odds_ratios(by_age, example_fit):
    assert np.log(lcm.odds_ratios(by_age).loc["age", "median"]) == pytest.approx(0.065, abs=0.003)
    with pytest.raises(lcm.LCMError, match="contrast_levels"):
        lcm.odds_ratios(example_fit("hearing"))


def test_contrasts_at_covariate_values(by_age):
    found = lcm.contrast_levels(by_age, at={"age": [40, 50]})
    assert list(found.index) == [(50, "all", "prevalence")]
    assert found["odds_ratio"].item() == pytest.approx(lcm.odds_ratios(by_age)["median"].item() ** 10, rel=0.01)


def test_contrasts_between_populations(example_fit):
    idata = example_fit("hui_walter_1980")
    found = lcm.contrast_levels(idata, "population", reference=2)
    assert found["difference"].item() == pytest.approx(lcm.contrast(idata, "prevalence", 1, 2)["median"].item())
    with pytest.raises(lcm.LCMError, match="The levels are '1', '2'"):
        lcm.contrast_levels(idata, "population", reference=3)


def test_highest_density_intervals(example_fit):
    idata = example_fit("hui_walter_1980")
    equal, dense = (lcm.error_rates(idata, ci_kind=kind).loc["mantoux", "alpha"] for kind in ("eti", "hdi"))
    draws = idata["posterior"]["alpha"].sel(classifier="mantoux")
    assert ((draws >= dense["lower"]) & (draws <= dense["upper"])).mean() == pytest.approx(0.95, abs=0.001)
    assert dense["upper"] - dense["lower"] < equal["upper"] - equal["lower"]
    assert dense["interval"] == "95% highest-density"


def test_predictions_at_the_maximum_likelihood_estimates():
    model, data = lcm.example("hearing")
    best = lcm.fit_ml(model, data, starts=10, random_seed=1)
    found, prevalence = best.estimates, best.estimates["prevalence"].item()
    positive, negative = prevalence * found["sensitivity"].prod(), (1 - prevalence) * found["alpha"].prod()
    all_positive = best.predict(pd.DataFrame(1, [0], data.classifiers))["probability"].item()
    assert all_positive == pytest.approx((positive / (positive + negative)).item(), abs=1e-6)
    chance = best.predict()["probability"]
    assert np.average(chance, weights=data.count) == pytest.approx(prevalence, abs=1e-4)
    assert best.entropy().loc["share assigned positive", "value"] == data.count[chance > 0.5].sum() / data.cases


def test_a_grid_of_new_cases_is_no_pattern_table(by_age):
    grid = pd.DataFrame({"t1": [0, 0, 1, 1], "t2": [0, 1, 0, 1], "age": [30, 45, 52, 61]})
    assert lcm.predict(by_age, grid)["probability"].is_monotonic_increasing


def test_entropy(by_age):
    chance = lcm.predict(by_age)["probability"]
    expected = 1 + (chance * np.log2(chance) + (1 - chance) * np.log2(1 - chance)).mean()
    found = lcm.entropy(by_age)["value"]
    assert found["entropy"] == pytest.approx(expected, abs=0.003)
    assert found["probability if assigned positive"] == pytest.approx(chance[chance > 0.5].mean(), abs=0.003)
