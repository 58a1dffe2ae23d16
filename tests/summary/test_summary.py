import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

import bayeslcm as lcm
from bayeslcm.model.tree import as_tree

RATES = {"prevalence": 0.2, "sensitivity": {"a": 0.9, "b": 0.7}, "specificity": {"a": 0.8, "b": 0.95}}


def certain(model, parameters, **options):
    """A fit whose one draw is the given values."""
    truth = lcm.Truth(model, parameters, **options)
    return as_tree(truth.design, truth.values[None, None], 0, {})


def test_decisions_match_bayes_rule():
    idata = certain(lcm.Model(), RATES)
    assert lcm.predictive_values(idata).loc[("a", "ppv"), "median"] == pytest.approx(0.18 / 0.34)
    assert lcm.predictive_values(idata, 0.5).loc[(0.5, "b", "npv"), "median"] == pytest.approx(0.95 / 1.25)
    assert list(lcm.likelihood_ratios(idata).loc["a", "median"]) == pytest.approx([4.5, 0.125])
    new = pd.DataFrame({"b": [0, np.nan, np.nan], "a": ["pos", "pos", None]}, index=["x", "y", "z"])
    found = lcm.predict(idata, new)["probability"]
    assert found.to_dict() == pytest.approx({"x": 0.054 / (0.054 + 0.152), "y": 0.18 / 0.34, "z": 0.2})


def test_combinations_use_the_fitted_dependence():
    idata = certain(lcm.Model(lcm.Covariance([("a", "b")])), RATES | {"covariance": [0.02, 0.05]})
    assert list(lcm.combine(idata, ["b", "a"])["median"]) == pytest.approx(
        [0.63 + 0.05, 1 - 0.03, 1 - 0.08, 0.76 + 0.02]
    )


def test_rates_at_covariate_values():
    model, cases = lcm.Model(covariates={"sensitivity": {"a": "age"}}), pd.DataFrame({"age": [20, 40, 60]})
    table = lcm.error_rates(certain(model, RATES | {"sensitivity_slope": 0.02}, cases=cases), at={"age": [40, 15.5]})
    assert list(table["median"][:, "a", "sensitivity"]) == pytest.approx([0.9, ndtr(ndtri(0.9) - 0.49)])


def test_new_cases_with_unknown_levels_are_refused(example_fit):
    idata = example_fit("covid_antibody")
    with pytest.raises(lcm.LCMError, match="no population"):
        lcm.predict(idata, pd.DataFrame({"study": ["Elsewhere"], "week": [1], "pcr": [1]}))
    with pytest.raises(lcm.LCMError, match="no population 'Garcia, 9'"):
        lcm.error_rates(idata, at={"week": 9})


def test_the_bootstrap_carries_the_covariates_uncertainty():
    cases = pd.DataFrame({"x": [0, 1], "count": [30, 10]})
    truth = lcm.Truth(lcm.Model(covariates={"prevalence": "x"}), RATES | {"prevalence_slope": 2}, cases=cases)
    drawn = as_tree(truth.design, np.tile(truth.values, (1, 4000, 1)), 0, {})
    low, high = lcm.error_rates(drawn, by="x")["median"][:, "all", "prevalence"]
    assert drawn.posterior["prevalence"].std() == pytest.approx((high - low) * np.sqrt(0.75 * 0.25 / 41), rel=0.05)


def test_contrasts(example_fit):
    idata = example_fit("hui_walter_1980")
    assert list(lcm.contrast(idata, "prevalence", 2, 1).iloc[0][["median", "p_positive"]]) == pytest.approx(
        [0.69, 1], abs=0.01
    )
    alpha = idata.posterior["alpha"].to_numpy()
    assert (
        lcm.contrast(idata, "alpha", "mantoux", "tine")["p_positive"].item() == (alpha[..., 0] > alpha[..., 1]).mean()
    )
    with pytest.raises(lcm.LCMError, match="'mantoux'"):
        lcm.contrast(idata, "alpha", "tine", "heaf")


def test_a_panel_is_predicted_wave_by_wave():
    model = lcm.Model(lcm.Markov(), population="site")
    parameters = {"prevalence": [0.2, 0.6], "sensitivity": 0.9, "specificity": 0.9, "transition": [0.1, 0.9] * 2}
    frame = lcm.simulate(model, parameters, 2000, classifiers=list("abcd"), random_seed=1)
    idata = lcm.fit(model, lcm.read_ratings(frame), random_seed=1)
    predicted = lcm.predict(idata)["probability"].unstack("wave")
    assert ((predicted > 0.5).to_numpy() == frame.filter(like="U@").to_numpy()).mean() > 0.92
    assert lcm.error_rates(idata, by="site").loc[(2, "a", "prevalence"), "median"] == pytest.approx(0.6, abs=0.06)
    assert lcm.check(idata).passed


@pytest.mark.parametrize(("name", "least"), [("crowd_bluebirds", 0.88), ("crowd_rte", 0.92)])
@pytest.mark.parametrize(
    "priors", [None, {"sensitivity": lcm.Pooled(), "specificity": lcm.Pooled()}], ids=["default", "pooled"]
)
def test_accuracy_against_gold_with_many_raters(name, least, priors, reference):
    frame = reference(name)
    idata = lcm.fit(
        lcm.Model(priors=priors),
        lcm.read_ratings(frame.drop(columns="gold"), item="item", rater="rater", label="label"),
        random_seed=1,
    )
    predicted = lcm.predict(idata)["probability"] > 0.5
    accuracy = (predicted == frame.groupby("item")["gold"].first()[predicted.index]).mean()
    print(name, accuracy)
    assert accuracy >= least
    assert lcm.check(idata)["convergence"].passed


@pytest.mark.parametrize(
    ("codes", "positive"), [({0: 1, 1: 2}, 2), ({0: 1, 1: 0}, 0), ({0: "clear", 1: "lesion"}, "lesion")]
)
def test_new_cases_are_read_with_the_fitted_coding(codes, positive, tmp_path):
    frame = lcm.simulate(lcm.Model(), {"prevalence": 0.4, "alpha": [0.1] * 3, "beta": 0.1}, 300, random_seed=1)
    frame = frame.filter(like="test").map(codes.get)
    lcm.save(lcm.fit(lcm.Model(), lcm.read_ratings(frame, positive=positive), random_seed=1), tmp_path / "fit.nc")
    idata = lcm.load(tmp_path / "fit.nc")
    negatives = frame[(frame == codes[0]).all(axis=1)]
    np.testing.assert_allclose(
        lcm.predict(idata, negatives)["probability"], lcm.predict(idata)["probability"][negatives.index]
    )
    with pytest.raises(lcm.LCMError, match="'Test1' the classifier 'test1'"):
        lcm.predict(idata, frame.rename(columns={"test1": "Test1"}))


def test_levels_keep_their_stated_or_natural_order():
    cases = pd.DataFrame(
        {"dose": pd.Categorical(["low", "high"] * 3, ["low", "high"]), "days": ["15-30", "0-7", "8-14"] * 2}
    )
    model = lcm.Model(population="days", covariates={"sensitivity": {"a": "dose"}})
    idata = certain(model, RATES | {"sensitivity_slope": 0.3}, cases=cases)
    assert list(lcm.error_rates(idata, by="days").index.unique(0)) == ["0-7", "8-14", "15-30"]
    assert list(lcm.error_rates(idata, by="dose").index.unique(0)) == ["low", "high"]
    assert lcm.error_rates(idata, at={"dose": "high"}).loc[("high", "a", "sensitivity"), "median"] == pytest.approx(
        ndtr(ndtri(0.9) + 0.15)
    )
    with pytest.raises(lcm.LCMError, match="knows 'low', 'high'"):
        lcm.error_rates(idata, at={"dose": "Low"})
