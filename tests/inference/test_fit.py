import json
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import pandas as pd
import preliz as pz
import pytest
import xarray as xr
from scipy import stats
from threadpoolctl import threadpool_info, threadpool_limits

import bayeslcm as lcm
from bayeslcm.inference.diagnostics import diagnose
from bayeslcm.native import cache

DRAWS = ("chain", "draw")


def importance_means(data, priors, size=1_500_000):
    """Posterior means of (prevalence, sensitivities, specificities), from oriented prior draws."""
    rng, cells = np.random.default_rng(0), data.patterns.dense(len(data.classifiers))
    theta = np.column_stack([rng.beta(a, b, size) for a, b in priors])
    se, sp = np.split(theta[:, 1:], 2, axis=1)
    logs = sum(
        n * np.log(theta[:, 0] * np.where(y, se, 1 - se).prod(1) + (1 - theta[:, 0]) * np.where(y, 1 - sp, sp).prod(1))
        for y, n in zip(cells, data.pattern_count, strict=True)
    )
    weights = np.exp(logs - logs.max()) * ((se + sp).mean(1) > 1)
    mean = weights @ theta / weights.sum()
    return mean, np.sqrt(weights @ (theta - mean) ** 2 / weights.sum())


def stacked(idata):
    return np.hstack(
        [idata.posterior[name].to_numpy().reshape(4000, -1) for name in ("prevalence", "sensitivity", "specificity")]
    )


def test_hui_walter_is_within_one_published_standard_error(example_fit):
    median = example_fit("hui_walter_1980").posterior.dataset.median(DRAWS)
    found = np.concatenate([median[name] for name in ("alpha", "beta", "population_prevalence")])
    published, errors = (
        [0.0067, 0.0159, 0.0339, 0.0312, 0.0268, 0.7168],
        [0.0038, 0.0056, 0.0069, 0.0062, 0.0071, 0.0128],
    )
    assert (abs(found - published) < errors).all()


def test_strongyloides_matches_the_reference_and_importance_sampling(example_fit):
    drawn = stacked(example_fit("strongyloides"))
    assert np.median(drawn, axis=0) == pytest.approx([0.7727, 0.3049, 0.8872, 0.9603, 0.6950], abs=0.02)
    mean, sd = importance_means(
        lcm.example("strongyloides")[1], [(1, 1), (4.44, 13.31), (21.96, 5.49), (71.25, 3.75), (4.1, 1.76)]
    )
    assert (abs(drawn.mean(0) - mean) < 0.1 * sd).all()
    assert drawn.std(0) == pytest.approx(sd, rel=0.1)
    assert "rest on their priors: 'prevalence'" in lcm.error_rates(example_fit("strongyloides")).notes[0]


def test_covid_antibody_matches_the_refit(example_fit):
    idata = example_fit("covid_antibody")
    weekly = lcm.error_rates(idata, by="week")["median"]
    assert list(weekly.loc[:, "antibody", "sensitivity"]) == pytest.approx([0.333, 0.750, 0.925], abs=0.02)
    assert weekly[1, "pcr", "sensitivity"] == pytest.approx(0.689, abs=0.02)
    assert idata.posterior["prevalence"].median() == pytest.approx(0.769, abs=0.02)
    antibody = idata.posterior.dataset.sel(classifier="antibody").quantile([0.5, 0.025, 0.975], DRAWS)
    assert list(antibody["beta"]) == pytest.approx([0.272, 0.232, 0.313], abs=0.02)
    assert list(antibody["B"]) == pytest.approx([0.028, -0.032, 0.085], abs=0.02)


def test_labels_are_restricted_not_flipped():
    """With weak data and lopsided priors, much of the unrestricted posterior is the wrong way round."""
    frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "count": [5, 4, 3, 4]})
    data = lcm.read_ratings(frame, classifiers=["a", "b"])
    model = lcm.Model(priors={"prevalence": pz.Beta(2, 6), "sensitivity": pz.Beta(2, 3), "specificity": pz.Beta(3, 2)})
    drawn = stacked(lcm.fit(model, data, random_seed=1))
    mean, sd = importance_means(data, [(2, 6), (2, 3), (2, 3), (3, 2), (3, 2)])
    assert (drawn[:, 1:].sum(1) > 2).all()
    assert (abs(drawn.mean(0) - mean) < 0.1 * sd).all()


def test_pooled_herds_cover_the_truth():
    model = lcm.Model(population="herd")
    truth = lcm.Truth(model, {"prevalence": [0.05] * 50, "sensitivity": [0.8] * 3, "specificity": 0.95})
    covered = []
    for seed in range(20):
        table = lcm.error_rates(
            lcm.fit(model, lcm.read_ratings(lcm.simulate(truth, n=500, random_seed=seed)), random_seed=seed)
        )
        true = table.index.get_level_values("quantity").map(
            {"prevalence": 0.05, "sensitivity": 0.8, "specificity": 0.95}
        )
        covered.append(((table["lower"] <= true) & (true <= table["upper"]))[true.notna()])
    assert (np.sum(covered, axis=0) >= 17).all(), np.sum(covered, axis=0)


def test_the_same_seed_gives_the_same_draws_and_nothing_recompiles(example_fit):
    model, data = lcm.example("covid_antibody")
    first, compiled = example_fit("covid_antibody"), len(cache._loaded)
    xr.testing.assert_identical(first, lcm.fit(model, data, random_seed=1))
    assert not first.posterior.equals(lcm.fit(model, data, random_seed=2).posterior)
    lcm.fit(lcm.Model(priors={"prevalence": pz.LogitNormal(0, 1)}), lcm.example("carcinoma")[1])
    assert len(cache._loaded) == compiled


def test_a_thousand_classifiers_do_not_underflow():
    frame = lcm.simulate(
        lcm.Model(), {"prevalence": 0.4, "sensitivity": [0.6] * 1200, "specificity": 0.6}, 60, random_seed=1
    )
    data = lcm.read_ratings(frame)
    unpooled = lcm.Model(priors=dict.fromkeys(["sensitivity", "specificity"], pz.Beta(2, 1)))
    idata = lcm.fit(unpooled, data, draws=100, tune=100, chains=2, retries=0, random_seed=1)
    assert ((lcm.predict(idata)["probability"] > 0.5) == frame["U"]).all()
    hits = frame[frame["U"] == 1][list(data.classifiers)]
    exact = (hits.sum() + 2) / (len(hits) + 3)  # the classes are as good as known
    assert abs(idata.posterior["sensitivity"].mean(DRAWS) - exact.to_numpy()).mean() < 0.01


def test_a_failure_to_converge_is_corrected_or_marked():
    model, data = lcm.example("dentistry")
    short = lcm.fit(model, data, draws=30, tune=50, retries=0, random_seed=1)
    for table in (lcm.error_rates(short), lcm.invalidity(short)):
        assert table["failed_checks"].str.contains("convergence").all() and "FAILED CHECK" in repr(table)
    longer = lcm.fit(model, data, draws=200, tune=50, random_seed=1)
    assert longer.attrs["runs"] > 1 and longer.posterior.sizes["draw"] == 200
    assert lcm.check(longer)["convergence"].passed


def test_populations_that_hardly_differ_converge_on_the_second_run():
    model = lcm.Model(population="site")
    values = {"prevalence": [0.3] * 40, "sensitivity": [0.8, 0.9, 0.7, 0.85], "specificity": 0.93}
    frame = lcm.simulate(model, values, n=20_000, classifiers=list("abcd"), random_seed=1)
    data = lcm.read_ratings(frame, classifiers=list("abcd"))
    idata = lcm.fit(model, data, retries=1, random_seed=1)
    assert idata.attrs["runs"] == 2 and lcm.check(idata)["convergence"].passed
    merged = lcm.fit(lcm.Model(), data, random_seed=1).posterior["prevalence"]
    assert abs(idata.posterior["prevalence"].mean() - merged.mean()) < merged.std() / 4


def test_quadrature_refines_itself():
    model = lcm.Model(lcm.RandomEffects("shared", nodes=6))
    parameters = {"prevalence": 0.4, "sensitivity": [0.85] * 6, "specificity": 0.9, "loading": 2}
    data = lcm.read_ratings(
        lcm.simulate(lcm.Model(lcm.RandomEffects("shared", nodes=200)), parameters, 20_000, random_seed=1)
    )
    assert json.loads(lcm.fit(model, data, draws=200, retries=0, random_seed=1).attrs["model"])["nodes"] > 20
    exact = lcm.fit_ml(lcm.Model(lcm.RandomEffects("shared", nodes=200)), data, random_seed=1)
    assert lcm.fit_ml(model, data, random_seed=1).log_likelihood == pytest.approx(exact.log_likelihood, abs=0.01)


def test_a_coarse_rule_does_not_choose_among_maxima():
    parameters = {"prevalence": 0.4, "sensitivity": [0.85] * 6, "specificity": 0.9, "loading": 2}
    fine = lcm.Model(lcm.RandomEffects("shared", nodes=200))
    data = lcm.read_ratings(lcm.simulate(fine, parameters, 20_000, random_seed=1))
    exact = lcm.fit_ml(fine, data, random_seed=1).log_likelihood
    for seed in range(1, 7):
        found = lcm.fit_ml(lcm.Model(lcm.RandomEffects("shared")), data, random_seed=seed)
        assert found.log_likelihood == pytest.approx(exact, abs=0.01), seed


def test_blas_gets_its_threads_back_after_overlapping_fits():
    model, data = lcm.example("hui_walter_1980")
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        list(pool.map(lambda draws: lcm.fit(model, data, draws=draws, progressbar=False), [100, 2000, 500]))
        assert threadpool_info() == before


def test_diagnostics_agree_with_arviz():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4, 600, 4))
    for t in range(1, 600):
        values[:, t] += values[:, t - 1] * [0, 0.5, 0.9, -0.3]
    values[0, :, 1] += 0.5
    tree, ours = xr.Dataset({"x": ((*DRAWS, "k"), values)}), diagnose(values)
    np.testing.assert_allclose(ours["r_hat"], az.rhat(tree)["x"], atol=1e-4)
    np.testing.assert_allclose(ours["ess_bulk"], az.ess(tree)["x"], rtol=0.03)
    np.testing.assert_allclose(ours["ess_tail"], az.ess(tree, method="tail", prob=(0.05, 0.95))["x"], rtol=0.03)


def test_fixed_specificity_gives_the_conjugate_posterior():
    data = lcm.read_ratings(
        pd.DataFrame({"a": [0, 1, 1], "b": [0, 0, 1], "count": [60, 10, 30]}), classifiers=["a", "b"]
    )
    idata = lcm.fit(lcm.Model(priors={"specificity": 1, "sensitivity": {"a": 1}}), data, random_seed=1)
    assert (
        stats.kstest(
            idata.posterior["sensitivity"].sel(classifier="b").to_numpy().ravel()[::4], stats.beta(32, 11).cdf
        ).pvalue
        > 0.001
    )
    assert (idata.posterior["alpha"] == 0).all()


def test_a_covariate_is_not_taken_for_a_classifier_unasked(reference):
    foxes = reference("echinococcus_foxes")
    with pytest.raises(lcm.LCMError, match="'sex', 'age'"):
        lcm.read_ratings(foxes)
    with pytest.raises(lcm.LCMError, match=r"'x1', 'x2'.* did not prove better than chance"):
        lcm.fit(lcm.Model(), lcm.read_ratings(foxes.rename(columns={"sex": "x1", "age": "x2"})), random_seed=1)


def test_reversed_and_constant_classifiers_are_reported(inputs):
    path = inputs / "reversed-and-constant.csv"
    with pytest.raises(lcm.LCMError, match=r"classifiers=\["):
        lcm.fit(lcm.Model(), lcm.read_ratings(path), random_seed=1)
    table = lcm.invalidity(
        lcm.fit(lcm.Model(), lcm.read_ratings(path, classifiers=["pcr", "elisa", "culture", "dipstick"]), random_seed=1)
    )
    assert table.loc[("culture", "alpha"), "p_condition4"] < 0.01 < 0.99 < table.loc[("pcr", "alpha"), "p_condition4"]
    assert "Never positive: 'dipstick'." in table.notes
    assert any("Worse than chance" in note and "'culture'" in note for note in table.notes)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (name, {})
            for name in (
                "booleans",
                "words",
                "floats-semicolon",
                "title-and-blank-rows",
                "table-with-zero-cells",
                "odd-names",
            )
        ),
        ("one-two", {"positive": 2}),
        ("extra-columns", {"classifiers": ["pcr", "elisa", "culture"]}),
        ("long", {"item": "animal", "rater": "test", "label": "result", "classifiers": ["pcr", "elisa", "culture"]}),
    ],
)
def test_awkward_files_give_the_clean_files_result(name, options, inputs):
    clean, other = lcm.read_ratings(inputs / "clean.csv"), lcm.read_ratings(inputs / f"{name}.csv", **options)
    np.testing.assert_array_equal(
        *(lcm.error_rates(lcm.fit(lcm.Model(), data, random_seed=1))["median"] for data in (clean, other))
    )


@pytest.mark.parametrize(("name", "options"), [("third-value", {"missing": ["suspect"]}), ("one-complete-row", {})])
def test_files_with_gaps_fit_on_all_cases(name, options, inputs):
    predicted = lcm.predict(lcm.fit(lcm.Model(), lcm.read_ratings(inputs / f"{name}.csv", **options), random_seed=1))
    positives = pd.read_csv(inputs / f"{name}.csv", dtype=str).eq("1").sum(axis=1)
    assert list(predicted.index) == list(range(60)) and any(note.startswith("60 cases") for note in predicted.notes)
    assert predicted["probability"][positives >= 2].min() > 0.5 > predicted["probability"][positives == 0].max()
