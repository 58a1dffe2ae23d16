"""Each prior's distribution functions against PreliZ's, and the compiled density of a pool against its definition."""

import numpy as np
import pandas as pd
import preliz as pz
import pytest

import bayeslcm as lcm
from bayeslcm.inference.target import Density, Likelihood, Target
from bayeslcm.model.design import Design
from bayeslcm.priors.prior import as_prior


@pytest.mark.parametrize(
    "theirs",
    [
        pz.BetaScaled(2, 3, 0.4, 0.99),
        pz.Triangular(0.3, 0.8, 1),
        pz.Gamma(3, 2),
        pz.TruncatedNormal(0, 1, 3, 5),
        pz.LogitNormal(1, 0.5),
        pz.LogNormal(0, 0.5),
        pz.HalfStudentT(3, 2),
        pz.Cauchy(1, 2),
    ],
    ids=repr,
)
def test_distribution_functions(theirs):
    ours, levels = as_prior(theirs), np.array([0.01, 0.3, 0.5, 0.8, 0.999])
    np.testing.assert_allclose(ours.ppf(levels), theirs.ppf(levels), rtol=1e-5)
    np.testing.assert_allclose(ours.cdf(ours.ppf(levels)), levels, rtol=1e-6)


@pytest.fixture(scope="module")
def herds():
    frame = pd.DataFrame(np.random.default_rng(0).integers(2, size=(60, 3)), columns=[*"abc"])
    return lcm.read_ratings(frame.assign(herd=np.arange(60) % 6), classifiers=[*"abc"])


@pytest.mark.parametrize(("outliers", "centred_from"), [(0, 0), (0, 1e9), (0.1, 0), (0.1, 1e9)])
def test_the_compiled_pool_is_a_normal_on_logits_mixed_with_a_flat_prior(outliers, centred_from, herds, monkeypatch):
    monkeypatch.setattr("bayeslcm.model.pooling.CENTRED_FROM", centred_from)
    priors = {"prevalence": lcm.Pooled(outliers=outliers), "sensitivity": 0.8, "specificity": 0.9}
    target = Target(Design.bind(lcm.Model(population="herd", priors=priors), herds))
    density, likelihood, differences = Density(target), Likelihood(target), []
    for x in np.random.default_rng(0).normal(size=(4, 8)):
        values, steps = target.constrain(x[None])[0], 1e-6 * np.eye(8)
        jacobian = (target.constrain(x + steps) - target.constrain(x - steps))[:, target.places] / 2e-6
        (mean, sd), members = values[target.places[:2]], values[:6]
        pool = (1 - outliers) * pz.LogitNormal(np.log(mean / (1 - mean)), sd).pdf(members) + outliers
        prior = np.log(pool).sum() + pz.Gamma(2, 2).logpdf(sd) + np.linalg.slogdet(jacobian)[1]
        numeric = [(density(x + step) - density(x - step)) / 2e-6 for step in steps]
        differences.append(density(x) - likelihood(values)[0] - prior)
        np.testing.assert_allclose(density.gradient, numeric, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(target.unconstrain(values[None])[0], x, atol=1e-6)
    assert np.ptp(differences) < 1e-5
