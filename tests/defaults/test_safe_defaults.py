"""Designs on which a default once gave a confident wrong answer, each with its right one."""

import json
import pickle
from itertools import product

import numpy as np
import pandas as pd
import preliz as pz
import pytest
from scipy import optimize, stats
from scipy.special import expit

import bayeslcm as lcm
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design
from bayeslcm.model.strata import Strata
from bayeslcm.variants.spacing import steps_of

SE, SP = np.array([0.9, 0.8, 0.7, 0.85, 0.75]), np.array([0.95, 0.9, 0.85, 0.92, 0.9])
LONG = {"item": "item", "rater": "rater", "label": "label"}


def judged(n, tests, prevalence=0.3, seed=0, se=SE, sp=SP):
    rng = np.random.default_rng(seed)
    chance = np.where((rng.random(n) < prevalence)[:, None], se[:tests], 1 - sp[:tests])
    return pd.DataFrame(1.0 * (rng.random(chance.shape) < chance), columns=[*"abcdefghijkl"[:tests]])


def read(frame, **covariates):
    return lcm.read_ratings(frame.assign(**covariates), classifiers=list(frame))


def fit(data, model=None, **options):
    return lcm.fit(model or lcm.Model(), data, random_seed=1, **options)


def interval(idata, *row):
    return lcm.error_rates(idata).loc[row, ["median", "lower", "upper"]].to_numpy(float)


def test_one_verdict_reaches_every_output(command, tmp_path):
    status, out, _ = command("example", "dentistry", "--out", tmp_path)
    idata = lcm.load(tmp_path / "posterior.nc")
    assert status == 0 and out.index("FAILED CHECK: pattern counts") < out.index("dentist1")
    assert lcm.check(idata).verdict.failed == ("pattern_counts",)
    assert json.loads(command("report", tmp_path / "posterior.nc", "--json")[1])["verdict"] == "failed"
    assert "Failed check: pattern counts" in (tmp_path / "report.html").read_text("utf-8")
    tables = [pd.read_csv(tmp_path / f"{name}.csv") for name in ("error_rates", "invalidity")]
    tables += [lcm.compare({"fit": idata}), lcm.predict(idata), lcm.true_accuracy(idata), lcm.extents(idata)]
    assert all((table["failed_checks"] == "pattern_counts").all() for table in tables)
    assert lcm.plot_error_rates(idata).get_suptitle() == "FAILED CHECK: pattern counts"


def test_the_first_example_passes(example_fit):
    assert lcm.check(example_fit("hiv")).verdict.word == "passed"


def test_a_failure_names_its_cause_and_a_call_that_mends_it():
    frame = judged(3000, 5)
    frame["b"] = frame["b"].where(np.random.default_rng(1).random(3000) < 0.75, frame["c"])
    assert "refit with Model(Covariance([('b', 'c')]))" in lcm.check(fit(read(frame)))["pairwise"].message
    assert lcm.check(fit(read(frame), lcm.Model(lcm.Covariance([("b", "c")])))).passed


def test_a_mild_third_class_is_marked():
    rng = np.random.default_rng(0)
    chance = np.array([0.08, 0.45, 0.95])[rng.choice(3, 1000, p=[0.6, 0.2, 0.2])]
    table = lcm.error_rates(fit(read(pd.DataFrame(rng.random((1000, 5)) < chance[:, None], columns=[*"abcde"]))))
    assert "shared_errors" in table.verdict.failed and any("RandomEffects()" in note for note in table.notes)


@pytest.mark.parametrize(
    ("prior", "conflict"),
    [(pz.Beta(190, 10), True), (pz.Uniform(0.85, 1), True), (pz.Beta(70, 30), False), (pz.Uniform(0.5, 1), False)],
)
def test_a_prior_that_the_data_contradict_fails(prior, conflict):
    found = lcm.check(fit(read(judged(1000, 4)), lcm.Model(priors={"sensitivity": {"c": prior}})))["prior_conflict"]
    assert found.passed != conflict and ("point well below" in found.message) == conflict


def test_a_perfect_test_does_not_conflict_with_a_prior_that_favours_perfection():
    data = read(judged(50_000, 4, sp=np.array([1, 0.9, 0.9, 0.9])))
    assert lcm.check(fit(data, lcm.Model(priors={"specificity": {"a": pz.Beta(9, 1)}})))["prior_conflict"].passed


@pytest.mark.parametrize("name", ["hearing", "hui_walter_1980"])
def test_without_degrees_of_freedom_nothing_passes(name, example_fit):
    checks, table = lcm.check(example_fit(name)), lcm.error_rates(example_fit(name))
    assert {checks[name].status for name in ("pairwise", "pattern_counts", "agreement", "shared_errors")} == {"skipped"}
    assert (table["cautions"] == "testability").all() and "These data cannot test the model" in repr(table)
    assert any("cannot test the model" in note for note in lcm.fit_ml(*lcm.example(name), random_seed=1).notes)


def test_spare_degrees_of_freedom_that_cannot_show_dependence():
    site = np.arange(4000) % 4
    populations = fit(read(judged(4000, 2, 0.1 + 0.2 * site), site=site), lcm.Model(population="site"))
    gaps = judged(1000, 3).mask(np.random.default_rng(1).random((1000, 3)) < 0.2)
    assert [lcm.check(idata)["testability"].status for idata in (populations, fit(read(gaps)))] == ["warn", "warn"]


def test_pairs_that_were_skipped_are_named():
    frame = judged(600, 5)
    frame.loc[:299, "a"], frame.loc[305:, "b"] = np.nan, np.nan
    found = lcm.check(fit(read(frame)))["pairwise"]
    assert found.details["skipped"] == [("a", "b")] and "'a with b'" in found.message


@pytest.mark.parametrize(("columns", "rule", "rank"), [(["b", "c"], "a == 1", 4), (["c"], "a != b", 5)])
@pytest.mark.parametrize("n", [150, 5000])
def test_only_cells_that_can_occur_count(columns, rule, rank, n):
    frame = judged(n, 3)
    frame[columns] = frame[columns].where(frame.eval(rule), axis=0)
    details = lcm.identifiability(lcm.Model(), read(frame)).details
    assert (details["parameters"], details["rank"]) == (7, rank)
    with pytest.raises(lcm.LCMError, match="Only cases with certain results got"):
        fit(read(frame))


def test_g2_where_the_results_decide_the_gaps():
    """Four tests with a tie-breaker fill twelve cells, whose plain shares are the perfect fit."""
    frame = judged(5000, 4)
    frame["d"] = frame["d"].where(frame["a"] != frame["b"])
    counts, found = frame.value_counts(dropna=False), lcm.fit_ml(lcm.Model(), read(frame), random_seed=1)
    assert (len(counts), found.df) == (12, 11 - 9)
    assert found.g2 == pytest.approx(2 * (counts @ np.log(counts / 5000) - found.log_likelihood), abs=1e-3)
    assert stats.chi2.sf(found.g2, found.df) > 0.01


def test_the_perfect_fit_to_an_incomplete_table_is_its_maximum():
    frame = judged(300, 2).mask(np.random.default_rng(1).random((300, 2)) < 0.3)
    cells = np.array(list(product([0, 1], repeat=2)))
    covers = ((frame.to_numpy()[:, None] == cells) | frame.isna().to_numpy()[:, None]).all(-1)
    best = optimize.minimize(lambda x: -np.log(covers @ (np.exp(x) / np.exp(x).sum())).sum(), np.zeros(4))
    assert Strata.of(Design.bind(lcm.Model(), read(frame))).perfect_fit == pytest.approx((-best.fun, 3), abs=1e-4)


def test_misfit_is_found_where_the_results_decide_the_gaps():
    frame = judged(5000, 5)
    frame["c"] = frame["c"].where(np.random.default_rng(1).random(5000) < 0.6, frame["d"])
    frame[["d", "e"]] = frame[["d", "e"]].where(frame.eval("a + b + c > 0"), axis=0)
    assert "pattern_counts" in lcm.check(fit(read(frame))).verdict.failed


def test_an_estimate_that_is_mostly_its_prior_is_marked(reference):
    data = lcm.read_ratings(reference("johnes_goats"), classifiers=["elisa", "pcr", "culture"])
    marked = lcm.error_rates(fit(data, lcm.Model(population="herd")))["mostly_prior"]
    assert marked["elisa", "sensitivity"] and marked["elisa", "beta"] and not marked["elisa", "specificity"]


def test_so_is_one_that_rests_on_an_informative_prior():
    model = lcm.Model(priors={"sensitivity": {"a": pz.Beta(900, 100), "b": pz.Beta(8, 2)}})
    assert lcm.check(fit(read(judged(1000, 4)), model))["prior_share"].flagged == [["sensitivity", "a"]]


@pytest.mark.parametrize(("name", "twin", "rater"), [("epochs", "epochs_twin", "t1"), ("dups", "clean_long", "t4")])
def test_copies_of_a_rating_add_nothing(name, twin, rater, inputs):
    copied, once = (lcm.read_ratings(inputs / "field" / f"{file}.csv", **LONG) for file in (name, twin))
    fits = fit(copied), fit(once)
    for rate in ("sensitivity", "specificity"):
        np.testing.assert_allclose(*(interval(idata, rater, rate) for idata in fits), atol=0.025)
    as_independent = fit(copied, lcm.Model(repeats="independent"))
    assert interval(as_independent, rater, "specificity")[0] > 0.99
    assert any("repeats='correlated'" in note for note in lcm.error_rates(as_independent).notes)


@pytest.mark.parametrize("variant", [lcm.Independent(), lcm.FiniteMixture(), lcm.Covariance([("b", "c")])], ids=repr)
def test_repeats_are_beta_binomial_and_simulate_as_such(variant):
    votes = [(item, "a", int(run < item)) for item in range(5) for run in range(4)]
    votes += [(item, rater, 1) for item in range(5) for rater in "bc"]
    data = lcm.read_ratings(pd.DataFrame(votes, columns=list(LONG)), **LONG)
    design = Design.bind(lcm.Model(variant), data)
    values = design.space.starts(np.random.default_rng(0), 1)
    named = {name: part[0] for name, part in design.space.split(values).items()}
    of_a = design.rows.take(design.row_of)
    of_a = Rows(of_a.patterns.keep(of_a.patterns.classifier == 0), of_a.group, of_a.count)
    found = np.exp(design.evaluate(values, of_a).log_probability[0]) * [1, 4, 6, 4, 1]
    cases = design.rows.take(np.zeros(100_000, int))
    simulated = design.evaluator.on(cases).simulate(values[0], np.random.default_rng(1)).result.reshape(-1, 6)
    np.testing.assert_allclose(np.bincount(simulated[:, :4].sum(1)) / 100_000, found, atol=0.006)
    if not isinstance(variant, lcm.FiniteMixture):
        p, size = np.array([1 - named["specificity"][0], named["sensitivity"][0]]), 1 / named["repeat_correlation"] - 1
        by_class = stats.betabinom.pmf(np.arange(5)[:, None], 4, p * size, (1 - p) * size)
        np.testing.assert_allclose(found, by_class @ [1 - named["prevalence"][0], named["prevalence"][0]])


def test_a_crowd_with_few_ratings_each_is_not_underrated():
    rng = np.random.default_rng(0)
    positive, rater = rng.random(300) < 0.4, rng.random((300, 150)).argsort(1)[:, :3]
    label = rng.random((300, 3)) < np.where(positive, 0.84, 0.1)[:, None]
    frame = pd.DataFrame({"item": np.repeat(range(300), 3), "rater": rater.ravel(), "label": label.ravel()})
    idata = fit(lcm.read_ratings(frame, **LONG), chains=2, draws=300, retries=0)
    assert idata.posterior["sensitivity"].mean() == pytest.approx(0.84, abs=0.05)


def test_pooling_does_not_flatter_a_coin_flipper():
    rates = np.array([0.5] + [0.92] * 11)
    idata = fit(read(judged(80, 12, 0.5, se=rates, sp=rates)))
    assert "sensitivity_sd" in idata.posterior
    for rate in ("sensitivity", "specificity"):
        median, lower, upper = interval(idata, "a", rate)
        assert lower < 0.5 < upper and median < 0.65


def test_a_strong_slope_is_not_shrunk():
    exposed = np.arange(1000) % 2
    model = lcm.Model(covariates={"prevalence": "exposed"})
    data = read(judged(1000, 4, np.where(exposed, 0.6, 0.02)), exposed=exposed)
    best, draws = lcm.fit_ml(model, data, random_seed=1), fit(data, model).posterior["prevalence_slope"]
    assert abs(draws.median() - best.estimates["prevalence_slope"].item()) < draws.std() / 2


def test_waves_keep_their_spacing(inputs):
    frame = pd.read_csv(inputs / "field" / "panel_gap.csv")
    blank = pd.DataFrame({"id": 0, "year": range(2018, 2022)})
    for panel in (frame, pd.concat([frame, blank]), frame.assign(year=frame["year"].astype(str) + "-06-30")):
        found = lcm.fit_ml(lcm.Model(lcm.Markov()), lcm.read_ratings(panel, person="id", wave="year"), random_seed=1)
        assert found.log_likelihood == pytest.approx(-1109.628, abs=0.001)
        np.testing.assert_allclose(found.estimates["transition"], [0.080, 0.877], atol=0.001)
    enter, stay = found.estimates["transition"].to_numpy()
    five_years = np.linalg.matrix_power([[1 - enter, enter], [1 - stay, stay]], 5)
    before = found.estimates["prevalence"][2].item()
    np.testing.assert_allclose(found.estimates["flow"][-1], np.array([[1 - before], [before]]) * five_years)
    even = lcm.fit_ml(lcm.Model(lcm.Markov(spacing="even")), lcm.read_ratings(frame, person="id", wave="year"))
    np.testing.assert_allclose(even.estimates["transition"], [0.164, 0.790], atol=0.001)


@pytest.mark.parametrize(
    ("waves", "steps"),
    [
        ("2010 2014 2020", [0, 2, 5]),
        ("0 0.5 2", [0, 1, 4]),
        ("2021-01-31 2021-02-28 2021-03-31 2021-06-30", [0, 1, 2, 5]),
        ("202011 202012 202101", [0, 1, 2]),
        ("2020Q3 2020Q4 2021Q2", [0, 1, 3]),
        ("before during after", [0, 1, 2]),
        ("w2 w4 w6", [0, 1, 2]),
    ],
)
def test_steps_between_waves(waves, steps):
    assert list(steps_of(waves.split())) == steps


@pytest.mark.parametrize(("waves", "cause"), [("w1 w2 w4", "unevenly numbered"), ("1 2 9999", "steps between")])
def test_doubtful_spacing_is_a_question(waves, cause):
    with pytest.raises(lcm.LCMError, match=cause):
        steps_of(waves.split())


@pytest.mark.parametrize(("levels", "formula"), [(12, "C(month) + age"), (30, "C(month)")])
def test_numbered_categories_fit_as_text_does(levels, formula):
    rng = np.random.default_rng(0)
    month, age = rng.integers(levels, size=4000), rng.integers(20, 80, 4000)
    frame, model = judged(4000, 4, expit(np.sin(month) + age / 50 - 1.5)), lcm.Model(covariates={"prevalence": formula})
    as_numbers, as_text = (
        lcm.fit_ml(model, read(frame, month=column, age=age), starts=3, random_seed=1).log_likelihood
        for column in (month, [f"m{number}" for number in month])
    )
    assert as_numbers == pytest.approx(as_text, abs=0.01)


@pytest.mark.parametrize(("prevalence", "pooled"), [(0.4, False), (0.01, True)])
def test_many_classifiers_are_pooled_while_either_outcome_is_scarce(prevalence, pooled):
    data = read(judged(6000, 10, prevalence, se=np.full(10, 0.8), sp=np.full(10, 0.98)))
    assert (("sensitivity_sd", "all") in lcm.Model().prior_table(data).index) == pooled


def test_a_test_that_follows_a_screen_is_not_called_tested():
    rng = np.random.default_rng(1)
    herd = rng.integers(0, 4, 3000)
    sick, hard = rng.random(3000) < np.array([0.05, 0.15, 0.3, 0.45])[herd], rng.random(3000) < 0.3
    chances = {
        "elisa": np.where(sick, np.where(hard, 0.25, 0.95), 0.05),
        "pcr": np.where(sick, 0.8, 0.02),
        "culture": np.where(sick, np.where(hard, 0.1, 0.85), 0.005),
    }
    frame = pd.DataFrame({name: 1.0 * (rng.random(3000) < chance) for name, chance in chances.items()})
    true = frame["culture"][sick].mean()
    frame["culture"] = frame["culture"].where(frame["elisa"] == 1)
    idata = fit(read(frame, herd=herd), lcm.Model(population="herd"))
    assert "'culture' was applied after only one result of 'elisa'" in lcm.check(idata)["testability"].message
    study = lcm.dependence_sensitivity(idata, strengths=[0.5], progressbar=False)
    assert study.table.loc["sensitivity[culture]", "lowest_limit"] < true


def test_a_long_panel_gets_a_class_that_can_change():
    rng = np.random.default_rng(4)
    poor, waves = rng.random(2000) < 0.3, []
    for year in range(2015, 2020):
        waves.append(pd.DataFrame({"year": year, "poor": 1 * (rng.random(2000) < np.where(poor, 0.85, 0.05))}))
        poor = rng.random(2000) < np.where(poor, 0.75, 0.1)
    data = lcm.read_ratings(pd.concat(waves).reset_index(), person="index", wave="year", classifiers=["poor"])
    for model in (pickle.loads(pickle.dumps(lcm.Model())), lcm.Model.from_toml("")):
        assert ("transition", "after 1") in model.prior_table(data).index
    _, lower, upper = interval(fit(data), "poor@2019", "sensitivity")
    assert lower < 0.85 < upper
    static = lcm.check(fit(data, lcm.Model(lcm.Independent())))
    assert "refit with Model(Markov())" in static[static.verdict.failed[0]].message
    with pytest.raises(lcm.LCMError, match=r"panel.*Model\(Independent\(\)\)"):
        fit(data, lcm.Model(covariates={"prevalence": "age"}))


def beside_a_proxy(n, sensitivity, specificity):
    """Three tests that follow a proxy, one that sees the truth, and the truth."""
    rng = np.random.default_rng(3)
    true = rng.random(n) < 0.4
    proxy = np.where(true, rng.random(n) > 0.2, rng.random(n) < 0.1)
    frame = pd.DataFrame(1.0 * (rng.random((n, 3)) < np.where(proxy[:, None], 0.92, 0.05)), columns=[*"abc"])
    return frame.assign(direct=1.0 * (rng.random(n) < np.where(true, sensitivity, 1 - specificity))), true


def test_a_ranking_follows_the_verified_cases():
    frame, true = beside_a_proxy(2000, 0.92, 0.92)
    assert lcm.ranking(fit(read(frame))).index[-1] == "direct"
    human = np.where(np.arange(2000) < 400, true, np.nan)
    idata = fit(lcm.read_ratings(frame.assign(human=human), classifiers=list(frame), gold="human"))
    assert lcm.ranking(idata).loc["direct", "p_best"] > 0.95
    with pytest.raises(lcm.LCMError, match="Use true_accuracy"):
        lcm.break_even(idata, sensitivity=0.8)


def test_a_rate_wrongly_fixed_at_one_is_sent_to_the_link():
    frame, true = beside_a_proxy(3000, 0.7, 1)
    checks = lcm.check(fit(read(frame), lcm.Model(priors={"specificity": {"direct": 1}})))
    assert "Link(direct='direct', true_specificity={'direct': 1})" in checks[checks.verdict.failed[0]].message
    found = lcm.true_accuracy(fit(read(frame)), lcm.Link(direct="direct", true_specificity={"direct": 1}))
    assert found.loc[("a", "sensitivity"), "true"] == pytest.approx(frame["a"][true].mean(), abs=0.04)


def test_a_balanced_set_alone_predicts_no_new_case():
    frame = pd.DataFrame({"judge": [1, 1, 1, 0, 0, 0, 0, 1] * 10, "human": [1, 1, 1, 1, 0, 0, 0, 0] * 10})
    idata = fit(lcm.read_ratings(frame, gold="human", gold_sampling="by_class"))
    with pytest.raises(lcm.LCMError, match="the prevalence is unknown"):
        lcm.predict(idata, pd.DataFrame({"judge": [0, 1]}))
