"""Each variant against a computation of its own."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import integrate
from scipy.special import expit, ndtr

import bayeslcm as lcm
from bayeslcm.likelihood import accelerated
from bayeslcm.likelihood.rows import Rows, binary_patterns


def cells(truth):
    logs, positive = truth.design.evaluate(
        truth.values[None], Rows.enumerate(np.zeros(1, int), len(truth.design.layout.classifiers))
    )
    return np.exp(logs[0]), positive[0]


def test_the_normal_table_matches_scipy():
    x = np.random.default_rng(0).uniform(-9.9, 9.9, 10_000)
    np.testing.assert_allclose(accelerated.ndtr(x), ndtr(x), rtol=2e-7)


def test_t4_random_effects_are_the_papers_probit_model():
    a, b, c, d = 2.5, 1.2, 0.5, 1.5
    parameters = {"prevalence": 0.3, "alpha": 0.141565, "beta": 0.235421, "loading": [c, d]}
    chances, _ = cells(lcm.Truth(lcm.Model(lcm.RandomEffects(nodes=50)), parameters, classifiers=list("xyz")))

    def density(r, positives):
        zero, one = (q ** (3 - positives) * (1 - q) ** positives for q in (ndtr(b + c * r), ndtr(b - a + d * r)))
        return (0.7 * zero + 0.3 * one) * np.exp(-r * r / 2) / np.sqrt(2 * np.pi)

    expected = [integrate.quad(density, -10, 10, (positives,))[0] for positives in binary_patterns(3).sum(1)]
    np.testing.assert_allclose(chances, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("slope", "expected"),
    [(1, [0.5, 0.152835, 0.188841, 0.101912, 0.051482]), (0, [expit(-0.5), 0.203791, 0.214582, 0, 0])],
)
def test_t5_random_effects_with_a_covariate(slope, expected):
    zero, one = np.sqrt(1 + 0.5**2), np.sqrt(1 + 1.5**2)
    parameters = {
        "prevalence": expit(-0.5 + slope * 0.5),
        "prevalence_slope": slope,
        "specificity": ndtr((1.2 - 0.4 * 0.5) / zero),
        "specificity_slope": -0.4 / zero,
        "sensitivity": ndtr(-(1.2 - 2.5 - 0.3 * 0.5) / one),
        "sensitivity_slope": 0.3 / one,
        "loading": [0.5, 1.5],
    }
    model = lcm.Model(lcm.RandomEffects(), covariates=dict.fromkeys(["prevalence", "sensitivity", "specificity"], "x"))
    found = lcm.Truth(model, parameters, classifiers=["y"], cases=pd.DataFrame({"x": [-1, 0, 1, 2]})).quantities
    assert [found[name].item() for name in ("prevalence", "alpha", "beta", "A", "B")] == pytest.approx(
        expected, abs=1e-6
    )


def test_overlapping_covariances_are_the_true_pairwise_covariances():
    variant = lcm.Covariance({"positive": [("a", "b"), ("b", "c"), ("a", "c")], "negative": [("c", "d")]})
    parameters = {
        "prevalence": 0.4,
        "sensitivity": [0.7, 0.8, 0.6, 0.9],
        "specificity": 0.9,
        "covariance": [0.02, 0.07, 0.06, 0.09],
    }
    truth = lcm.Truth(lcm.Model(variant), parameters, classifiers=list("abcd"))
    chances, positive = cells(truth)
    one, zero = (
        np.cov(binary_patterns(4).T, aweights=chances * part[:, 0], ddof=0) for part in (positive, 1 - positive)
    )
    assert [zero[2, 3], one[0, 1], one[1, 2], one[0, 2]] == pytest.approx([0.02, 0.07, 0.06, 0.09])
    assert [zero[0, 1], one[2, 3]] == pytest.approx([0, 0], abs=1e-12)
    assert truth.quantities["correlation"].sel(pair="a, b: positive") == pytest.approx(0.07 / np.sqrt(0.21 * 0.16))
    with pytest.raises(lcm.LCMError, match="feasible"):
        _ = lcm.Truth(truth.model, parameters | {"covariance": [0, 0.13, -0.07, 0.17]}, classifiers=list("abcd")).values


def test_markov_likelihood_and_flows_equal_enumeration_over_paths():
    waves = {"a1": (1, "a"), "b1": (1, "b"), "a3": (3, "a"), "a2": (2, "a"), "b4": (4, "b")}
    after = {"0": 0.2, "1": 0.7, "00": 0.1, "01": 0.6, "10": 0.35, "11": 0.9}
    se, sp = {"a": 0.8, "b": 0.7}, {"a": 0.9, "b": 0.97}
    parameters = {
        "prevalence": 0.4,
        "sensitivity": se,
        "specificity": sp,
        "transition": {f"after {k}": v for k, v in after.items()},
    }
    truth = lcm.Truth(lcm.Model(lcm.Markov(order=2, waves=waves)), parameters, classifiers=list(waves))
    paths, joint = binary_patterns(4), np.ones((16, 32))
    for (i, path), (j, pattern) in product(enumerate(paths), enumerate(binary_patterns(5))):
        for t, u in enumerate(path):
            chance = after["".join(map(str, path[max(0, t - 2) : t]))] if t else 0.4
            joint[i, j] *= chance if u else 1 - chance
        for y, (wave, indicator) in zip(pattern, waves.values(), strict=True):
            chance = se[indicator] if path[wave - 1] else 1 - sp[indicator]
            joint[i, j] *= chance if y else 1 - chance
    chances, positive = cells(truth)
    np.testing.assert_allclose(chances, joint.sum(0))
    np.testing.assert_allclose(positive, (joint / joint.sum(0)).T @ paths)
    flow = truth.quantities["flow"].sel(to_wave="4", from_class="positive", to_class="negative")
    assert flow == pytest.approx(joint[(paths[:, 2] == 1) & (paths[:, 3] == 0)].sum())


def test_a_long_panel_does_not_underflow():
    model = lcm.Model(lcm.Markov())
    parameters = {"prevalence": 0.4, "sensitivity": 0.8, "specificity": 0.8, "transition": [0.1, 0.9]}
    frame = lcm.simulate(model, parameters, 20, classifiers=[f"w{t}" for t in range(1500)], random_seed=1)
    found = lcm.fit_ml(model, lcm.read_ratings(frame), starts=4, random_seed=1)
    assert found.log_likelihood / 20 < np.log(1e-320)
    assert found.estimates["transition"].to_numpy() == pytest.approx([0.1, 0.9], abs=0.02)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: lcm.Covariance([("a", "a")]), "two different"),
        (lambda: lcm.Covariance([("a", "b"), ("b", "a")]), "twice"),
        (lambda: lcm.RandomEffects("each"), "by_class"),
        (lambda: lcm.Markov(order=3), "order 1 or 2"),
        (lambda: lcm.Model(lcm.Markov(), covariates={"prevalence": "x"}), "population"),
        (lambda: lcm.Model(lcm.LogLinear([]), covariates={"prevalence": "x"}), "terms"),
        (lambda: lcm.Model(lcm.LogLinear([]), priors={"sensitivity": 0.9}), "coefficient"),
        (lambda: lcm.simulate(lcm.Model(lcm.LogLinear([])), {}, 9, classifiers=[f"t{j}" for j in range(40)]), "limit"),
        (lambda: lcm.Model(lcm.Covariance([("tine", "x")])).prior_table(lcm.example("hui_walter_1980")[1]), "'x'"),
    ],
)
def test_meaningless_combinations_are_refused(make, cause):
    with pytest.raises(lcm.LCMError, match=cause):
        make()
