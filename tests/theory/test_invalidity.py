import numpy as np
import pandas as pd
import preliz as pz
import pytest
import xarray as xr
from scipy.optimize import linprog
from scipy.special import logit, ndtr, ndtri

import bayeslcm as lcm
from bayeslcm.likelihood import numeric
from bayeslcm.model.quantities import margins
from bayeslcm.model.tree import as_tree
from bayeslcm.parts.structure import Rates
from bayeslcm.theory.tipping import covariance_bound

LINK = lcm.Link(true_given_latent_negative=0.05, false_given_latent_positive=0.1)
DRAWS = ("chain", "draw")


def one_draw(joint, alpha, beta):
    """From P(x, U) and the rates given x."""
    rates = Rates((joint[:, 1] / joint.sum(1))[None], np.column_stack([alpha, 1 - np.array(beta)])[None, :, None])
    found = margins(numeric, rates, joint.sum(1)[None], True)
    return xr.Dataset({name: ((*DRAWS, "classifier")[: part.ndim + 1], part[None]) for name, part in found.items()})


@pytest.fixture(scope="module")
def t1():
    """As a fit of one draw."""
    joint = np.column_stack([0.6 * np.array([0.5, 0.3, 0.2]), 0.4 * np.array([0.1, 0.3, 0.6])])
    weight, parameters = joint.sum(1), {}
    links = {
        "prevalence": logit(joint[:, 1] / weight),
        "specificity": -ndtri([0.3, 0.2, 0.05]),
        "sensitivity": -ndtri([0.05, 0.1, 0.2]),
    }
    for name, index in links.items():
        centre = weight @ index
        parameters |= {
            name: 1 / (1 + np.exp(-centre)) if name == "prevalence" else ndtr(centre),
            f"{name}_slope": index[1:] - index[0],
        }
    cases = pd.DataFrame({"x": list("pqr"), "count": weight * 1e14})  # so many that the bootstrap is exact
    truth = lcm.Truth(lcm.Model(covariates=dict.fromkeys(links, "x")), parameters, classifiers=["y"], cases=cases)
    return as_tree(truth.design, truth.values[None, None], 0, {})


def test_t1(t1):
    found = lcm.invalidity_draws(t1, LINK).squeeze()
    assert [found[name] for name in ("youden", "A", "B", "true_prevalence")] == pytest.approx(
        [0.625, -0.1, -0.06, 0.39], abs=1e-6
    )
    assert [found["latent_positive_given_false"], found["latent_negative_given_true"]] == pytest.approx(
        [0.065574, 0.076923], abs=1e-6
    )
    expected = {
        "latent_rate": [0.22, 0.155],
        "proposition2": [0.1, 0.06],
        "lower": [-0.25, -0.375],
        "upper": [0, 0],
        "true_rate": [0.260984, 0.203077],
    }
    for name, pair in expected.items():
        assert list(found[name]) == pytest.approx(pair, abs=1e-6)
    extents = lcm.extents(t1, LINK)
    assert list(extents["true"]) == pytest.approx([0.1592, 0.0792, 0.497487], abs=1e-6)
    assert list(extents["latent"]) == pytest.approx([0.132, 0.062, 0.469697], abs=1e-6)


def test_t2_simpson():
    draws = one_draw(np.array([[0.05, 0.45], [0.45, 0.05]]), [0.1, 0.8], [0.8, 0.1])
    found = lcm.invalidity_draws(
        draws, lcm.Link(true_given_latent_negative=0.1, false_given_latent_positive=0.1)
    ).squeeze()
    assert [found[name] for name in ("youden", "A", "B", "condition9")] == pytest.approx([-0.46, -0.56, -0.56, 1])
    assert [*found["latent_rate"], *found["true_rate"], *found["upper"]] == pytest.approx(
        [0.73] * 2 + [0.684] * 2 + [0.23] * 2
    )
    assert list(lcm.invalidity(draws).iloc[0][["p_condition4", "p_condition9", "p_optimism"]]) == [0, 1, 0]


@pytest.mark.parametrize(
    ("relax", "gamma", "alpha", "beta"),
    [
        ("covariates", 2, [0.257669, 0.265648], [0.197893, 0.210373]),
        ("covariates", 5, [0.255560, 0.271525], [0.194593, 0.219564]),
        ("covariates", np.inf, [0.254098, 0.276230], [0.192308, 0.226923]),
        ("results", 1, [0.260984] * 2, [0.203077] * 2),
        ("results", 2, [0.242878, 0.271069], [0.174759, 0.218852]),
        ("results", 5, [0.204479, 0.277504], [0.114698, 0.228916]),
        ("results", np.inf, [0.167213, 0.281967], [0.056410, 0.235897]),
    ],
)
def test_t3(t1, relax, gamma, alpha, beta):
    table = lcm.tipping_point(t1, LINK, gamma=gamma, relax=relax)
    np.testing.assert_allclose(table[["true_rate_lower", "true_rate_upper"]], [alpha, beta], atol=1e-6)
    assert list(table["tipping_point"]) == pytest.approx(
        [3.489059, 2.787517] if relax == "results" else [np.inf] * 2, abs=1e-5
    )


@pytest.mark.parametrize(
    ("r", "alpha", "beta", "bound"), [(0.6, 0.968254, 0.054054, -0.022308), (0.3, 0.939394, 0.029851, 0.030755)]
)
def test_t6_the_bound_fails_without_condition_8(r, alpha, beta, bound):
    joint = np.full((2, 2, 2), 0.01)  # (X, U, V)
    joint[1, :, 1] = r, 0.94 - r
    found = lcm.invalidity_draws(one_draw(joint.sum(2), [0, 1], [1, 0])).squeeze()
    assert [*found["latent_rate"], found["A"], found["B"], found["condition9"]] == pytest.approx(
        [alpha, beta, bound, bound, 1], abs=1e-6
    )
    true_beta = joint[0, :, 1].sum() / joint[..., 1].sum()
    assert true_beta == pytest.approx(0.020833, abs=1e-6)
    assert beta - true_beta > found["proposition2"].sel(error="beta")


def test_the_bounds_hold_on_random_joint_distributions():
    rng, applied = np.random.default_rng(0), 0
    for _ in range(300):
        joint, p = rng.dirichlet(np.ones(6)).reshape(3, 2), rng.random((3, 2))
        p = np.sort(p) if rng.random() < 0.7 else p
        missed, spurious, _ = rng.dirichlet(np.ones(3))
        full = joint[..., None] * np.array([[1 - missed, missed], [spurious, 1 - spurious]])  # (X, U, V)
        positive = (full * p[..., None]).sum((0, 1)) / full.sum((0, 1))
        link = lcm.Link(true_given_latent_negative=missed, false_given_latent_positive=spurious)
        found = lcm.invalidity_draws(one_draw(joint, p[:, 0], 1 - p[:, 1]), link).squeeze()
        actual = found["latent_rate"] - [positive[0], 1 - positive[1]]
        np.testing.assert_allclose(found["invalidity"], actual, atol=1e-12)
        assert ((found["lower"] <= actual) & (actual <= found["upper"])).all()
        assert found["proposition2"].isnull().all() == (p[:, 1] < p[:, 0]).any()
        assert not (actual > found["proposition2"]).any()
        applied += found["proposition2"].notnull().all()
    assert applied > 150


def test_the_covariance_bound_is_a_linear_programs():
    rng = np.random.default_rng(1)
    for _ in range(50):
        score, weight, v, gamma = (
            -np.sort(-rng.random(5)),
            rng.dirichlet(np.ones(5)),
            rng.random(),
            1 + rng.exponential(3),
        )
        limits = v / (v + (1 - v) * gamma), v * gamma / (v * gamma + 1 - v)
        best = -linprog(-weight * score, A_eq=[weight], b_eq=[v], bounds=limits).fun - v * weight @ score
        assert covariance_bound(score, weight, np.array(v))(1 / gamma) == pytest.approx(best, abs=1e-9)


def test_default_intervals_against_the_published_gold_standards(example_fit):
    gold = {"hearing": [0.401, 0.336, 0.360, 0.375, 0.537, 0.249], "grades": [0.029, 0.262, 0.018, 0.590, 0.029, 0.250]}
    for name, rates in gold.items():
        table = lcm.invalidity(example_fit(name))
        assert ((table["true_rate_lower"] <= rates) & (rates <= table["true_rate_upper"])).all()
        assert any("A = B = 0 by construction" in note for note in table.notes)


def test_one_link_draw_serves_all_classifiers_and_leaves_the_prevalence_alone(example_fit):
    idata = example_fit("hearing")
    found = lcm.invalidity_draws(
        idata, lcm.Link(true_given_latent_negative=pz.Beta(2, 4), false_given_latent_positive=pz.Beta(2, 4))
    )
    assert ((found["invalidity"] / found["youden"]).std("classifier") < 1e-12).all()
    assert (found["true_given_latent_negative"] + found["false_given_latent_positive"] < 1).all()
    assert ((found["lower"] <= found["invalidity"]) & (found["invalidity"] <= 0)).all()
    np.testing.assert_array_equal(found["latent_prevalence"], idata.posterior["prevalence"])


def test_draws_from_elsewhere_need_only_three_variables():
    rng = np.random.default_rng(0)
    draws = xr.Dataset({name: ((*DRAWS, f"{name}_dim_0"), rng.beta(2, 18, (2, 50, 3))) for name in ("alpha", "beta")})
    draws["prevalence"] = (DRAWS, np.full((2, 50), 0.25))
    expected = np.quantile(-0.25 * (1 - draws["alpha"].to_numpy() - draws["beta"].to_numpy())[..., 2], 0.025)
    assert lcm.invalidity(xr.DataTree.from_dict({"posterior": draws})).loc[
        (2, "alpha"), "invalidity_lower"
    ] == pytest.approx(expected)
    assert lcm.invalidity(draws.assign(A=draws["alpha"] / 10, B=draws["beta"] / 10))["p_condition9"].isna().all()


def test_each_wave_uses_its_own_prevalence():
    parameters = {"prevalence": 0.1, "sensitivity": 0.9, "specificity": 0.9, "transition": [0.5, 1]}
    truth = lcm.Truth(lcm.Model(lcm.Markov()), parameters, classifiers=list("abc"))
    lower = lcm.invalidity(as_tree(truth.design, truth.values[None, None], 0, {}))["invalidity_lower"]
    assert list(lower[:, "alpha"]) == pytest.approx(-0.8 * np.array([0.1, 0.55, 0.775]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: lcm.Link(true_given_latent_negative=-0.1, false_given_latent_positive=0), "outside"),
        (lambda _: lcm.Link(true_given_latent_negative=0.6, false_given_latent_positive=0.4), "reverses"),
        (lambda _: lcm.Link(true_given_latent_negative=pz.Beta(9, 1), false_given_latent_positive=0.5), "reverses"),
        (lambda idata: lcm.tipping_point(idata, LINK, gamma=0.5), "at least 1"),
        (lambda idata: lcm.tipping_point(idata), "needs a Link"),
        (lambda idata: lcm.invalidity(idata, ci_prob=95), "ci_prob"),
        (lambda idata: lcm.invalidity(idata, by="week"), "'week'"),
        (lambda idata: lcm.invalidity(idata.posterior.dataset[["alpha"]]), "'prevalence'"),
    ],
)
def test_bad_input_is_refused(call, cause, example_fit):
    with pytest.raises(lcm.LCMError, match=cause):
        call(example_fit("hearing"))
