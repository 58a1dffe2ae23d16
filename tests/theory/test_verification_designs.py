"""True rates describe all cases, however tests were run and cases verified. Simulated in plain NumPy."""

import functools

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bayeslcm as lcm
from bayeslcm.theory import unseen

NAMES = ["t1", "t2", "t3", "t4"]
POSITIVE = np.array([[0.1, 0.05, 0.15, 0.1], [0.9, 0.8, 0.75, 0.85]])  # P(Y = 1) by (U, test)


def cases(rng, n, latent_share, true_share):
    """`true_share` gives P(V = 1) from U."""
    latent = 1 * (rng.random(n) < latent_share)
    frame = pd.DataFrame(1.0 * (rng.random((n, 4)) < POSITIVE[latent]), columns=NAMES)
    return frame.assign(V=1 * (rng.random(n) < true_share(latent)))


def follow_up(rng, n, direct=False):
    """t2 is run on 90% of t1's positives and 10% of its negatives, and a quarter of the cases are verified."""
    frame = cases(rng, n, 0.35, lambda latent: np.where(latent, 0.8, 0.1))
    if direct:
        frame["t2"] = 1.0 * (rng.random(n) < np.where(frame["V"], 0.9, 0.05))
    shown = frame.assign(t2=frame["t2"].where(rng.random(n) < np.where(frame["t1"], 0.9, 0.1)))
    return frame, shown.assign(gold=frame["V"].where(rng.random(n) < 0.25)), lcm.Model(), {}


def by_covariate(rng, n, continuous):
    """The covariate moves the truth beyond the latent class, and decides who is verified."""
    x = rng.normal(size=n) if continuous else rng.choice([-1.0, 1.0], n)
    frame = cases(rng, n, expit(x - 0.5), lambda latent: expit(4 * latent - 2 + 1.2 * x - 0.3 * (x**2 - 1)))
    shown = frame.assign(x=x, gold=frame["V"].where(rng.random(n) < 0.04 + 0.5 * expit(3 * x - 1)))
    return frame, shown, lcm.Model(covariates={"prevalence": "x"}), {}


def both(rng, n):
    """A continuous covariate decides who is verified, and t2 follows up t1."""
    frame, shown, model, reading = by_covariate(rng, n, continuous=True)
    shown["t2"] = frame["t2"].where(rng.random(n) < np.where(frame["t1"], 0.9, 0.1))
    return frame, shown, model, reading


def balanced(rng, n):
    """A tenth of the cases are verified: as many true positives as true negatives."""
    frame = cases(rng, n, 0.8, lambda latent: np.where(latent, 0.95, 0.2))
    gold = frame.groupby("V")["V"].sample(min(n // 20, 10_000), random_state=rng)
    return frame, frame.assign(gold=gold), lcm.Model(), {"gold_sampling": "by_class"}


DESIGNS = {
    "follow-up": follow_up,
    "direct follow-up": functools.partial(follow_up, direct=True),
    "two-valued covariate": functools.partial(by_covariate, continuous=False),
    "continuous covariate": functools.partial(by_covariate, continuous=True),
    "continuous covariate and follow-up": both,
    "by class": balanced,
}


@functools.cache
def truth(design):
    """The true (alpha, beta) of each test and the true prevalence, by counting a million complete cases."""
    frame = DESIGNS[design](np.random.default_rng(0), 1_000_000)[0]
    positive = frame.groupby("V")[NAMES].mean()
    return np.column_stack([positive.loc[0], 1 - positive.loc[1]]).ravel(), frame["V"].mean()


@pytest.mark.parametrize("design", DESIGNS)
def test_a_large_study_finds_the_true_rates_of_all_cases(design, short_fit):
    _, shown, model, reading = DESIGNS[design](np.random.default_rng(1), 8000 if "continuous" in design else 150_000)
    table = lcm.invalidity(short_fit(shown, model, **reading))
    rates, prevalence = truth(design)
    np.testing.assert_allclose(table["true_rate"], rates, atol=0.035 if "continuous" in design else 0.02)
    assert table["true_prevalence"].iloc[0] == pytest.approx(prevalence, abs=0.025)


@pytest.mark.slow
@pytest.mark.parametrize("design", DESIGNS)
def test_coverage(design, short_fit, covers):
    covered = []
    for seed in range(300):
        _, shown, model, reading = DESIGNS[design](np.random.default_rng([1, seed]), 1000)
        covered.append(covers(lcm.invalidity(short_fit(shown, model, seed, **reading)), *truth(design)))
    shares = np.mean(covered, axis=0)
    print(f"{design}: rates {shares[:-1].mean():.3f}, worst {shares[:-1].min():.3f}; prevalence {shares[-1]:.3f}")
    assert shares[:-1].mean() >= 0.9 and shares[-1] >= 0.9 and shares.min() >= 0.88


def test_banding_many_cells_hardly_moves_the_true_rates(short_fit, monkeypatch):
    idata = short_fit(*both(np.random.default_rng(2), 1500)[1:3])
    exact = lcm.invalidity(idata)["true_rate"]
    monkeypatch.setattr(unseen, "MOST_GAPS", 160)
    np.testing.assert_allclose(lcm.invalidity(idata)["true_rate"], exact, atol=0.01)


def test_a_balanced_test_set(inputs):
    def table(**reading):
        data = lcm.read_ratings(inputs / "field" / "balanced_gold.csv", gold="human", **reading)
        return lcm.invalidity(lcm.fit(lcm.Model(), data, chains=2, draws=500, random_seed=1))

    row = table(gold_sampling="by_class").loc["t1", "alpha"]
    assert row["true_prevalence_lower"] < 0.847 < row["true_prevalence_upper"] < row["true_prevalence_lower"] + 0.2
    assert row["true_rate_lower"] < 0.249 < row["true_rate_upper"]
    assert any("gold_sampling='by_class'" in note for note in table().notes)


def test_a_random_test_set_gets_no_advice_about_its_sampling(short_fit):
    shown = follow_up(np.random.default_rng(3), 1000)[1]
    assert not any("gold_sampling" in note for note in lcm.invalidity(short_fit(shown)).notes)


def test_sampling_by_class_does_not_fail_condition_5(short_fit):
    _, shown, model, reading = balanced(np.random.default_rng(4), 200_000)
    assert lcm.check_condition_5(short_fit(shown, model, **reading)).passed
