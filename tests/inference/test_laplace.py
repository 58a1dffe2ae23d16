"""Sampling in the coordinates of a normal approximation."""

import numpy as np
import preliz as pz
import pytest
from scipy import stats

import bayeslcm as lcm
from bayeslcm.inference import convergence, laplace, sampling

NAMES = list("abc")


def verified(cases):
    """With every class known, each posterior is a Beta distribution."""
    values = {"prevalence": 0.3, "sensitivity": [0.95, 0.8, 0.7], "specificity": 0.9}
    frame = lcm.simulate(lcm.Model(), values, n=cases, classifiers=NAMES, random_seed=1)
    ill, hits = frame["U"].sum(), frame.loc[frame["U"] == 1, "a"].sum()
    exact = {"prevalence": stats.beta(1 + ill, 1 + cases - ill), "sensitivity": stats.beta(2 + hits, 1 + ill - hits)}
    return lcm.read_ratings(frame.assign(gold=frame["U"]), classifiers=NAMES, gold="gold"), exact


@pytest.fixture
def launches(monkeypatch):
    """For each run, what it took from a normal approximation, and its tuning steps."""
    seen, run_chains = [], sampling.run_chains

    def recording(target, launch, settings, *rest):
        seen.append(("orbits" if settings.orbits else "coordinates" if launch.normal else "neither", settings.tune))
        return run_chains(target, launch, settings, *rest)

    monkeypatch.setattr(sampling, "run_chains", recording)
    return seen


@pytest.mark.parametrize(
    ("cases", "limits", "used"),
    [
        (20_000, {}, "orbits"),
        (40, {"CLOSE": np.inf, "USEFUL": np.inf}, "orbits"),
        (40, {"CLOSE": 0, "USEFUL": np.inf}, "coordinates"),
    ],
)
def test_the_draws_are_exact_even_where_the_approximation_is_not(cases, limits, used, launches, monkeypatch):
    for name, limit in limits.items():
        monkeypatch.setattr(laplace, name, limit)
    data, exact = verified(cases)
    posterior = lcm.fit(lcm.Model(gold="latent"), data, draws=10_000, retries=0, random_seed=1).posterior
    assert launches == [(used, 100)]
    levels = np.array([0.005, 0.025, 0.2, 0.5, 0.8, 0.975, 0.995])
    for name, distribution in exact.items():
        draws = posterior[name].sel(classifier="a") if name == "sensitivity" else posterior[name]
        shares = (draws.to_numpy().reshape(-1, 1) < distribution.ppf(levels)).mean(0)
        assert (abs(shares - levels) < 4 * np.sqrt(levels * (1 - levels) / 15_000)).all(), (name, shares)


def test_the_tails_mix_and_stated_tuning_is_kept(launches):
    idata = lcm.fit(lcm.Model(gold="latent"), verified(20_000)[0], tune=250, random_seed=1)
    assert launches == [("orbits", 250)]
    assert idata.sample_stats["n_steps"].mean() < 3.5
    assert lcm.check(idata)["convergence"].table["ess_tail"].min() > 1500


def test_a_roughly_normal_posterior_takes_ordinary_steps(launches):
    values = {"prevalence": 0.3, "sensitivity": 0.8, "specificity": 0.9}
    data = lcm.read_ratings(lcm.simulate(lcm.Model(), values, n=600, classifiers=NAMES, random_seed=1)[NAMES])
    idata = lcm.fit(lcm.Model(), data, random_seed=1)
    assert launches == [("coordinates", 100)]
    assert lcm.check(idata)["convergence"].passed


def test_a_posterior_far_from_normal_is_sampled_as_it_is(launches):
    lcm.fit(*lcm.example("strongyloides"), retries=0, random_seed=1)
    assert launches == [("neither", 300)]


def test_a_retry_drops_the_approximation(launches, monkeypatch):
    monkeypatch.setattr(convergence, "DIVERGENT_SHARE", -1)
    lcm.fit(lcm.Model(gold="latent"), verified(20_000)[0], retries=1, random_seed=1)
    assert launches == [("orbits", 100), ("neither", 600)]


@pytest.mark.slow
def test_large_studies_are_calibrated(launches):
    shared = {"prevalence": pz.Beta(8, 12), "sensitivity": pz.Beta(16, 4), "specificity": pz.Beta(27, 3)}
    own = {
        lcm.Independent: {},
        lcm.Markov: {"transition": {"after 0": pz.Beta(4, 16), "after 1": pz.Beta(16, 4)}},
        lcm.RandomEffects: {"loading": pz.Gamma(20, 30)},
    }
    designs = {
        kind.__name__: lcm.Truth(lcm.Model(kind(), priors=shared | priors), {}, classifiers=list("abcdef"))
        for kind, priors in own.items()
    }
    result = lcm.calibrate(designs, n=10_000, replicates=500, random_seed=1, progressbar=False)
    share = np.mean([used != "neither" for used, _ in launches])
    print(result.message, f"{share:.0%} of the runs used the approximation.")
    assert result.passed and share > 0.5
