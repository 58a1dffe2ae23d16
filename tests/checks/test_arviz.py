"""A fit in ArviZ's own functions."""

import warnings

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pytest

import bayeslcm as lcm


def test_the_summary_of_a_plain_fit_is_clean(example_fit):
    idata = example_fit("hui_walter_1980")
    with warnings.catch_warnings(action="error"):
        summary = az.summary(idata, round_to="none")
    assert np.isfinite(summary.to_numpy(float)).all() and "sensitivity[tine]" in summary.index


def test_a_panel_has_a_summary():
    chain = {"prevalence": 0.4, "sensitivity": 0.8, "specificity": 0.9, "transition": {"after 0": 0.2, "after 1": 0.8}}
    model = lcm.Model(lcm.Markov())
    data = lcm.read_ratings(lcm.simulate(model, chain, n=2000, classifiers=["w1", "w2", "w3", "w4"], random_seed=1))
    assert "prevalence[w4]" in az.summary(lcm.fit(model, data, draws=100, random_seed=1)).index


@pytest.fixture(scope="module")
def predictive(example_fit):
    return lcm.with_predictive(example_fit("hearing"), draws=100)


def test_the_predictive_groups_follow_the_model(predictive, example_fit):
    observed, simulated = predictive.observed_data, predictive.posterior_predictive
    assert simulated["positives"].shape == (4, 25, lcm.example("hearing")[1].cases)
    assert (simulated["positives"].sum("case") == simulated["result"].sum("rating")).all()
    shares = [group["result"].groupby("rating_classifier").mean(...) for group in (observed, simulated)]
    np.testing.assert_allclose(*shares, atol=0.015)
    spreads = [group["result"].mean("rating").std() for group in (predictive.prior_predictive, simulated)]
    assert spreads[0] > 3 * spreads[1]
    assert ((1 - predictive.prior["alpha"] - predictive.prior["beta"]).mean("classifier") > 0).all()
    assert "prior" not in example_fit("hearing").children


@pytest.mark.parametrize(
    ("plot", "name"),
    [
        ("plot_prior_posterior", "sensitivity"),
        ("plot_ppc_dist", "positives"),
        ("plot_ppc_rootogram", "positives"),
        ("plot_ppc_tstat", "positives"),
        ("plot_ppc_pava", "result"),
    ],
)
def test_arviz_plots_it(plot, name, predictive):
    figure = getattr(az, plot)(predictive, var_names=[name], backend="matplotlib").viz["figure"].item()
    assert any(axes.lines or axes.collections for axes in figure.axes)
    plt.close(figure)
