"""Judges plus some verified cases, from planning to predictions. Simulated in plain NumPy."""

import json

import numpy as np
import pandas as pd
import pytest

import bayeslcm as lcm

POSITIVE = np.array([[0.1, 0.05, 0.15, 0.1], [0.9, 0.8, 0.75, 0.85]])  # P(Y = 1) by (U, judge)
CLASSES = np.array([[0.65 * 0.9, 0.35 * 0.2], [0.65 * 0.1, 0.35 * 0.8]])  # P(V, U)


def simulated(rng, judges, n=1000):
    true, latent = np.divmod(rng.choice(4, n, p=CLASSES.ravel()), 2)
    results = 1 * (rng.random((n, judges)) < POSITIVE[latent, :judges])
    return pd.DataFrame(results).add_prefix("t"), pd.Series(true)


def truth(judges):
    """In the order of `true_accuracy`."""
    positive = CLASSES @ POSITIVE[:, :judges] / CLASSES.sum(1, keepdims=True)
    return np.append(np.column_stack([positive[1], 1 - positive[0]]), CLASSES[1].sum())


def test_one_judge_needs_no_options(inputs, command, tmp_path):
    file = inputs / "field" / "one_judge.csv"
    frame = pd.read_csv(file)
    by_verdict = frame.groupby("judge")["human"].mean()
    status, out, _ = command("fit", file, "--gold", "human", "--seed", "1", "--json", "--predict", "--out", tmp_path)
    found = json.loads(out)
    assert status == 0 and "error_rates" not in found and found["true_accuracy"][-1]["latent"] is None
    assert found["true_accuracy"][-1]["true"] == pytest.approx(frame["judge"].map(by_verdict).mean(), abs=0.005)
    expected = frame["human"].fillna(frame["judge"].map(by_verdict))
    np.testing.assert_allclose([row["true_probability"] for row in found["predictions"]], expected, atol=0.01)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert (
        "the true prevalence is 67." in page and 'id="estimates"' not in page and "We used multiple imputation" in page
    )


def test_two_judges_may_err_together(short_fit):
    frame, true = simulated(np.random.default_rng(1), 2, 20_000)
    table = lcm.true_accuracy(
        lcm.fit(lcm.Model(), lcm.read_ratings(frame.assign(gold=true[:8000]), gold="gold"), random_seed=1)
    )
    assert table.columns[0] == "true" and table["latent"].isna().all() and not table.verdict.failed
    np.testing.assert_allclose(table["true"], truth(2), atol=0.02)
    with pytest.raises(lcm.LCMError, match=r"not identified.*Verified cases of both classes"):
        short_fit(frame)


def test_a_shared_blind_spot_shows_in_the_true_probability(reference):
    frame = reference("llm_judges")
    data = lcm.read_ratings(frame, classifiers=list(frame)[:5], gold="gold", count="n")
    idata = lcm.fit(lcm.Model(), data, chains=2, draws=500, random_seed=1)
    own = lcm.predict(idata)
    missed = (frame["gold"] == 1) & (own["probability"] < 0.001)
    assert frame["n"][missed].sum() == 41 and list(own["true_probability"]) == list(frame["gold"])
    as_new = lcm.predict(idata, frame.drop(columns=["gold", "n"]))["true_probability"]
    assert list(as_new[missed]) == pytest.approx([23 / 89, 18 / 51], abs=0.01)


def test_true_probabilities_after_sampling_by_class(short_fit):
    rng = np.random.default_rng(2)
    frame, true = simulated(rng, 3, 40_000)
    idata = short_fit(frame.assign(gold=true.groupby(true).sample(4000, random_state=rng)), gold_sampling="by_class")
    actual = true.groupby([frame[name] for name in frame]).transform("mean")
    assert abs(lcm.predict(idata, frame)["true_probability"] - actual).mean() < 0.01
    with pytest.raises(lcm.LCMError, match="verified by their class"):
        short_fit(frame.assign(gold=true[:100]), lcm.Model(gold="indicator"), gold_sampling="by_class")


@pytest.mark.parametrize(("quantities", "width"), [("prevalence", 0.07), (None, 0.12)])
def test_following_a_plan_gives_its_width(quantities, width, short_fit):
    rng, widths = np.random.default_rng(3), []
    for _ in range(4):
        frame, true = simulated(rng, 3, 4000)
        gold = true.where(true.index < 100)
        plan = lcm.plan_study(short_fit(frame.assign(gold=gold)), width=width, quantities=quantities)
        for pattern, cases in frame[100:].astype(str).groupby(list(frame)):
            chosen = cases.index[: plan.table.loc[pattern, "to_verify"]]
            gold[chosen] = true[chosen]
        assert gold.count() == 100 + plan.required
        table = lcm.true_accuracy(short_fit(frame.assign(gold=gold)))
        widths.append((table["true_upper"] - table["true_lower"]).iloc[-1 if quantities else 0 :].max())
    assert np.mean(widths) == pytest.approx(width, rel=0.15)


def test_a_plan_before_any_case_is_verified(example_fit):
    plan = lcm.plan_study(example_fit("hearing"), width=0.12, quantities="prevalence")
    assert 0 < plan.required < 666 and "guess" in plan.table.notes[-1]
    unreachable = lcm.plan_study(example_fit("hearing"), width=0.05, quantities="prevalence")
    assert unreachable.required is None
    assert unreachable.study["width"].item() == pytest.approx(2 * 1.96 * np.sqrt(0.53 * 0.47 / 666), rel=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("verified", [25, 100, 400])
@pytest.mark.parametrize("judges", [1, 2, 4])
def test_coverage_and_width_against_prediction_powered_inference(judges, verified, short_fit):
    ppi = pytest.importorskip("ppi_py", reason="run with: uv run --with ppi-python")
    true, covered, widths, rival = truth(judges), [], [], []
    for seed in range(400):
        frame, classes = simulated(np.random.default_rng([3, judges, verified, seed]), judges)
        table = lcm.true_accuracy(short_fit(frame.assign(gold=classes[:verified]), seed=seed))
        covered.append((table["true_lower"] <= true) & (true <= table["true_upper"]))
        widths.append((table["true_upper"] - table["true_lower"]).iloc[-1])
        score, labels = frame.mean(axis=1).to_numpy(), 1.0 * classes[:verified].to_numpy()
        rival.append(np.ravel(ppi.ppi_mean_ci(labels, score[:verified], score[verified:], alpha=0.05)))
    (low, high), covered = np.transpose(rival), np.mean(covered, axis=0)
    rival_covers, rival_width = np.mean((low <= true[-1]) & (true[-1] <= high)), np.mean(high - low)
    print(
        f"{judges} judges, {verified} verified: rates {covered[:-1].mean():.3f}, worst {covered[:-1].min():.3f}; "
        f"prevalence {covered[-1]:.3f} at {np.mean(widths):.4f}; PPI++ {rival_covers:.3f} at {rival_width:.4f}"
    )
    assert covered[:-1].mean() >= 0.92 and covered[-1] >= 0.92
    assert rival_covers < 0.92 or np.mean(widths) <= rival_width
