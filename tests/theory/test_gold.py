import numpy as np
import pytest
from scipy import stats

import bayeslcm as lcm
from bayeslcm.theory.residuals import signed_root

LINK = lcm.Link(true_given_latent_negative=0.1, false_given_latent_positive=0.15)
TRUTH = lcm.Truth(
    lcm.Model(),
    {"prevalence": 0.35, "sensitivity": [0.9, 0.8, 0.75, 0.85], "specificity": [0.9, 0.95, 0.85, 0.9]},
    link=LINK,
)


def study(seed, sees_truth, n=1000, verified=None):
    """About 20% verified, mostly among those that test1 calls positive. Returns the data and the true rates."""
    frame, rng = lcm.simulate(TRUTH, n=n, random_seed=seed), np.random.default_rng([seed, 1])
    true = (
        lcm.invalidity_draws(TRUTH.quantities.expand_dims(["chain", "draw"]), LINK)["true_rate"].to_numpy()[0, 0].copy()
    )
    if sees_truth:
        frame["test4"], true[3] = 1 * (rng.random(n) < np.where(frame["V"], 0.9, 0.05)), (0.05, 0.1)
    frame["gold"] = frame["V"].where(rng.random(n) < (verified or np.where(frame["test1"], 0.33, 0.12)))
    return lcm.read_ratings(frame, gold="gold"), true.ravel()


def coverage(studies, sees_truth):
    covered, rejected = [], []
    for seed in range(studies):
        data, true = study(seed, sees_truth)
        idata = lcm.fit(lcm.Model(), data, draws=500, chains=2, random_seed=seed)
        table = lcm.invalidity(idata)
        covered.append((table["true_rate_lower"] <= true) & (true <= table["true_rate_upper"]))
        rejected.append(not lcm.check_condition_5(idata).passed)
    print(f"coverage {np.mean(covered):.3f}; condition (5) rejected in {np.mean(rejected):.3f}")
    return np.mean(covered), np.mean(rejected)


@pytest.mark.slow
def test_coverage_when_condition_5_holds():
    covered, rejected = coverage(200, sees_truth=False)
    assert 0.92 <= covered <= 0.98 and rejected <= 0.1


@pytest.mark.slow
def test_coverage_when_a_classifier_sees_the_truth():
    covered, rejected = coverage(200, sees_truth=True)
    assert covered >= 0.9 and rejected > 0.9


def test_condition_5_is_rarely_rejected_on_a_few_verified_cases_for_each_rater():
    rates = {"prevalence": 0.3, "sensitivity": np.linspace(0.65, 0.95, 100), "specificity": 0.9}
    rejected = 0
    for seed in range(12):
        frame, rng = lcm.simulate(lcm.Model(), rates, n=1000, link=LINK, random_seed=seed), np.random.default_rng(seed)
        crowd = frame.filter(like="test").where(rng.random((1000, 100)).argsort(1) < 3).copy()
        data = lcm.read_ratings(crowd.assign(gold=frame["V"][::10]), gold="gold")
        rejected += not lcm.check_condition_5(lcm.fit(lcm.Model(), data, draws=100, retries=0, random_seed=seed)).passed
    assert rejected <= 1


@pytest.mark.parametrize(("size", "chance", "hits"), [(3, 0.05, 2), (40, 0.9, 29), (40, 0.9, 39), (10_000, 0.3, 3150)])
def test_the_signed_root_of_one_binomial_is_that_of_its_likelihood_ratio(size, chance, hits):
    score, variance = hits - size * chance, size * chance * (1 - chance)
    ratio = stats.binom.logpmf(hits, size, hits / size) - stats.binom.logpmf(hits, size, chance)
    z = signed_root(*np.atleast_1d(score, variance, 0, 1.0, size, chance))
    assert z == pytest.approx(np.sign(score) * np.sqrt(2 * ratio), rel=0.01)


def test_with_every_case_verified_the_true_rate_is_the_plain_one():
    data, _ = study(1, False, verified=1)
    first = data.patterns.dense(4)[data.pattern, 0]
    wrong, right = (np.sum((first == y) & (data.gold == 0)) for y in (1, 0))
    row = lcm.invalidity(lcm.fit(lcm.Model(), data, random_seed=1)).loc["test1", "alpha"]
    assert [row["true_rate_lower"], row["true_rate_upper"]] == pytest.approx(
        stats.beta(wrong, right).ppf([0.025, 0.975]), abs=0.004
    )
    latent = lcm.fit(lcm.Model(gold="latent"), data, random_seed=1)
    assert latent.posterior["alpha"][..., 0].mean() == pytest.approx((wrong + 1) / (wrong + right + 3), abs=0.002)
    assert (lcm.invalidity(latent)["invalidity"] == 0).all()


@pytest.mark.parametrize("variant", [lcm.Independent(), lcm.FiniteMixture(), lcm.LogLinear([])], ids=repr)
def test_the_link_can_be_estimated_inside_the_model(variant):
    data, true = study(2, False, n=20_000)
    idata = lcm.fit(lcm.Model(variant, gold="indicator"), data, draws=500, random_seed=1)
    table = lcm.invalidity(idata)
    assert list(table.iloc[0][["true_given_latent_negative", "false_given_latent_positive"]]) == pytest.approx(
        [0.1, 0.15], abs=0.025
    )
    np.testing.assert_allclose(table["true_rate"], true, atol=0.03)
    assert (lcm.tipping_point(idata)["tipping_point"] > 1).all() and lcm.check(idata).passed


def test_patterns_never_verified_are_named():
    frame = lcm.simulate(TRUTH, n=500, random_seed=1)
    frame["gold"] = frame["V"].where(frame[["test1", "test2", "test3", "test4"]].any(axis=1))
    notes = lcm.invalidity(lcm.fit(lcm.Model(), lcm.read_ratings(frame, gold="gold"), random_seed=1)).notes
    assert any("never verified" in note and "test1=0 test2=0 test3=0 test4=0" in note for note in notes)


@pytest.mark.parametrize(
    ("gold", "remark", "used"), [("1 - V", "reversed", True), ("V / V", "both positives and negatives", False)]
)
def test_a_suspect_gold_column_is_marked(gold, remark, used):
    frame = lcm.simulate(TRUTH, n=500, random_seed=1)
    table = lcm.invalidity(
        lcm.fit(lcm.Model(), lcm.read_ratings(frame.assign(gold=frame.eval(gold)), gold="gold"), random_seed=1)
    )
    assert remark in table.notes[0] and ("true_rate" in table) == used
