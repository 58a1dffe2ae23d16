import numpy as np
import pytest

import bayeslcm as lcm


def fit(model, data):
    return lcm.fit_ml(model, data, random_seed=1)


def test_hui_walter_estimates_and_standard_errors():
    found = fit(*lcm.example("hui_walter_1980"))
    estimates, errors = (
        np.concatenate([part[name] for name in ("alpha", "beta", "population_prevalence")])
        for part in (found.estimates, found.standard_errors)
    )
    assert estimates == pytest.approx([0.0067, 0.0159, 0.0339, 0.0312, 0.0268, 0.7168], abs=1e-4)
    assert errors == pytest.approx([0.0038, 0.0056, 0.0069, 0.0062, 0.0071, 0.0128], abs=1e-4)
    assert (found.log_likelihood, found.g2, found.df) == pytest.approx((-1207.6167, 0, 0), abs=1e-3)


@pytest.mark.parametrize(
    ("name", "variant", "expected"),
    [
        ("dentistry", lcm.Independent(), -7465.385),
        ("dentistry", lcm.RandomEffects("shared"), -7422.782),
        ("dentistry", lcm.RandomEffects("by_classifier"), -7408.598),
        ("dentistry", lcm.FiniteMixture(), -7427.003),
        ("carcinoma", lcm.Independent(), -317.257),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_published_log_likelihoods(name, variant, expected, seed):
    assert lcm.fit_ml(lcm.Model(variant), lcm.example(name)[1], random_seed=seed).log_likelihood == pytest.approx(
        expected, abs=0.01
    )


def test_hiv_on_the_boundary():
    data = lcm.example("hiv")[1]
    found = fit(lcm.Model(), data)
    assert (found.g2, found.df) == pytest.approx((16.227, 6), abs=0.01)
    assert list(found.boundary["sensitivity"]) == [True, False, False, True]
    assert np.isnan(found.standard_errors["sensitivity"][0])
    assert found.standard_errors["prevalence"] == pytest.approx(0.0242, abs=1e-4)
    for variant in (lcm.Covariance([("ria_p24", "ria_gp120")]), lcm.LogLinear(["U:ria_p24:ria_gp120"])):
        paired = fit(lcm.Model(variant), data)
        assert (paired.g2, paired.df) == pytest.approx((3.056, 4), abs=0.01)
        assert paired.standard_errors["prevalence"] == pytest.approx(0.024, abs=0.001)


@pytest.mark.parametrize(
    ("name", "alpha", "beta"),
    [
        ("hearing", [0.129, 0.133, 0.312], [0.159, 0.238, 0.102]),
        ("grades", [0.025, 0.012, 0.032], [0.021, 0.451, 0.012]),
    ],
)
def test_spencers_tables(name, alpha, beta):
    found = fit(*lcm.example(name)).estimates
    assert [*found["alpha"], *found["beta"]] == pytest.approx(alpha + beta, abs=5e-4)


def test_cheating_with_a_covariate(reference):
    data = lcm.read_ratings(reference("cheating").dropna(), keep=["gpa"])
    assert fit(lcm.Model(covariates={"prevalence": "gpa"}), data).log_likelihood == pytest.approx(-429.638, abs=0.01)


def test_symptoms_with_missing_results(reference):
    assert fit(lcm.Model(), lcm.read_ratings(reference("caps_symptoms"))).bic == pytest.approx(10123.81, abs=0.01)


def test_psid_panel(reference):
    data = lcm.read_ratings(reference("psid_long"), person="id", wave="wave", classifiers=["fertility", "employment"])
    found = fit(lcm.Model(lcm.Markov(homogeneous=False)), data)
    assert (found.log_likelihood, found.aic) == pytest.approx((-6900.447, 13834.89), abs=0.01)


def test_priors_do_not_identify_a_maximum():
    with pytest.raises(lcm.LCMError, match="not identified"):
        fit(*lcm.example("strongyloides"))
