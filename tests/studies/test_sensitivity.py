import numpy as np
import pandas as pd
import preliz as pz
import pytest

import bayeslcm as lcm


def test_strongyloides_rests_on_its_priors(example_fit):
    found = lcm.prior_sensitivity(example_fit("strongyloides"))
    assert {"prevalence", "specificity[serology]"} <= set(found.moved)
    assert found.dataset["moved"].sel(scenario="low prevalence", quantity="prevalence")  # its own prior is flat
    assert found.table.loc["specificity[serology]", "contraction"] < 0.3


def test_hui_walter_does_not(example_fit):
    found = lcm.prior_sensitivity(example_fit("hui_walter_1980"))
    assert (
        found.moved == []
        and found.table["contraction"].min() > 0.95
        and found.table["power_scaling_prior"].max() < 0.05
    )


def test_a_flat_prior_on_an_unidentified_parameter_is_sensitive_although_power_scaling_is_blind():
    model = lcm.Model(priors=dict.fromkeys(["sensitivity", "specificity"], pz.Beta(1, 1)))
    row = lcm.prior_sensitivity(
        lcm.fit(model, lcm.example("strongyloides")[1], allow_unidentified=True, random_seed=1)
    ).table.loc["prevalence"]
    assert row["moved"] and row["power_scaling_prior"] == 0


def test_reweighting_agrees_with_refits_and_is_used_only_where_safe(example_fit):
    scenarios = {"mild": {"sensitivity": {"test1": pz.Beta(60, 18)}}, "far": {"prevalence": pz.Beta(300, 700)}}
    reused, refitted = (
        lcm.prior_sensitivity(example_fit("hearing"), scenarios, reweight=flag).dataset for flag in (True, False)
    )
    assert list(reused["method"]) == ["fit", "reweighted", "refit"]
    assert reused["shift"].sel(scenario="mild", quantity="sensitivity[test1]") < -0.008
    error = refitted["sd"] * np.sqrt(np.pi / 1500)  # of the difference of two medians, each from 1,500 effective draws
    assert (abs(reused["median"] - refitted["median"]) < 4 * error).all()


def test_a_grid_over_priors_and_links(example_fit):
    links = [lcm.Link(true_given_latent_negative=x, false_given_latent_positive=x) for x in (0.02, 0.2)]
    found = lcm.prior_sensitivity(
        example_fit("hearing"), grid={"specificity[test1]": [pz.Beta(2, 1), pz.Beta(3, 1)], "link": links}
    )
    assert found.dataset.sizes["scenario"] == 5
    assert len(found.moved) == 6 and all(name.startswith("invalidity[") for name in found.moved)


@pytest.mark.parametrize("scenario", [{"loading": 1}, {"sensitivity": {"heaf": 0.9}}, {"link": 0.1}])
def test_an_unknown_parameter_is_refused_before_sampling(scenario, example_fit, monkeypatch):
    idata = example_fit("hearing")
    monkeypatch.setattr("bayeslcm.inference.sampling.sample", None)
    with pytest.raises(lcm.LCMError):
        lcm.prior_sensitivity(idata, {"fine": {"prevalence": 0.5}, "bad": scenario})


def test_leaving_out_finds_the_population_with_other_rates():
    rates = {"sensitivity": [0.9] * 3, "specificity": 0.9}
    parts = [
        lcm.simulate(lcm.Model(), rates | {"prevalence": 0.2 * (k + 1)}, 3000, random_seed=k).assign(site=k)
        for k in range(3)
    ]
    parts[2]["test1"] *= np.random.default_rng(0).random(3000) < 0.7
    idata = lcm.fit(lcm.Model(population="site"), lcm.read_ratings(pd.concat(parts)), random_seed=1)
    row = lcm.leave_out(idata, "population").table.loc["sensitivity[test1]"]
    assert (
        row["moved"] and row["moved_most_by"] == "without 2" and row["largest_median"] == pytest.approx(0.9, abs=0.02)
    )


def test_leaving_out_a_classifier_equals_fitting_without_it(example_fit):
    found = lcm.leave_out(example_fit("hiv")).dataset["median"].sel(scenario="without ria_p24")
    direct = lcm.fit(lcm.Model(), lcm.example("hiv")[1].select(["ria_ag121", "ria_gp120", "elisa"]), random_seed=1)
    assert found.sel(quantity="specificity[elisa]") == pytest.approx(
        direct.posterior["specificity"][..., 2].median().item(), abs=0.003
    )
    assert found.sel(quantity="specificity[ria_p24]").isnull()


def test_prior_draws_are_oriented():
    model, data = (
        lcm.Model(priors=dict.fromkeys(["sensitivity", "specificity"], pz.Beta(1, 1))),
        lcm.example("hearing")[1],
    )
    tree = lcm.prior_predictive(model, data, random_seed=1)
    assert ((tree.prior["alpha"] + tree.prior["beta"]).mean("classifier") < 1).all()
    assert list(tree.observed_data["positives"]) == [340, 313, 417]
    assert tree.prior_predictive["positives"].mean() == pytest.approx(333, abs=12)


def test_independence_is_calibrated():
    assert lcm.calibrate(
        {"right": lcm.Truth(lcm.Model(), {}, classifiers=list("abcd"))}, replicates=60, random_seed=1
    ).passed


@pytest.mark.slow
def test_a_wrong_likelihood_fails_calibration():
    dependent = lcm.Truth(lcm.Model(lcm.RandomEffects()), {}, classifiers=list("abcd"))
    found = lcm.calibrate({"wrong": dependent}, fitted=lcm.Model(), random_seed=1)
    print(found.message)
    assert not found.passed


@pytest.mark.slow
def test_every_variant_is_calibrated():
    found = lcm.calibrate(random_seed=1)
    assert found.passed, found.message


def test_refits_that_are_not_identified_test_nothing(example_fit):
    assert "Nothing was tested: no refit is identified." in lcm.leave_out(example_fit("hearing")).table.notes
