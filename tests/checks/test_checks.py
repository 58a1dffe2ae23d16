import arviz as az
import numpy as np
import pytest
from scipy import stats

import bayeslcm as lcm
from bayeslcm.checks.pairwise import association_z

TRUTH = lcm.Truth(lcm.Model(), {"prevalence": 0.3, "sensitivity": [0.9, 0.8, 0.7, 0.85, 0.6], "specificity": 0.92})


@pytest.fixture(scope="module")
def dentists():
    return lcm.fit(lcm.Model(), lcm.example("dentistry")[1], random_seed=1)


def test_independence_is_rejected_on_dentistry(dentists):
    checks = lcm.check(dentists)
    assert [name for name, check in checks.items() if not check.passed] == [
        "pairwise",
        "pattern_counts",
        "agreement",
        "shared_errors",
    ]
    assert checks["pairwise"].details["pairs"][0] == ("dentist1", "dentist3")
    assert list(checks["pattern_counts"].table.loc[["00000", "11111"], "expected"]) == pytest.approx(
        [1836.27, 58.39], rel=0.02
    )
    assert "dentist1 with dentist3" in repr(lcm.invalidity(dentists))


def test_independence_is_rejected_on_chlamydia(reference):
    found = lcm.check(lcm.fit(lcm.Model(), lcm.read_ratings(reference("chlamydia_lcmr")), random_seed=1))
    assert found["pairwise"].details["pairs"][0] == ("dna_probe", "culture") and not found["pattern_counts"].passed


def test_independence_is_rarely_rejected_when_it_holds():
    rejected = 0
    for seed in range(60):
        frame = lcm.simulate(TRUTH, n=[200, 1000, 5000][seed % 3], random_seed=seed)
        if seed % 2:
            frame["test2"] = frame["test2"].mask(np.random.default_rng(seed).random(len(frame)) < 0.3)
        rejected += not lcm.check(lcm.fit(lcm.Model(), lcm.read_ratings(frame), draws=500, random_seed=seed)).passed
    print(f"rejected {rejected} of 60")
    assert rejected <= 6


def test_a_pairs_z_hardly_depends_on_the_seed():
    fits = [lcm.fit(*lcm.example("covid_antibody"), random_seed=seed) for seed in range(1, 6)]
    assert np.ptp([lcm.check(idata)["pairwise"].table["z"] for idata in fits]) < 0.25


def test_many_raters_with_few_shared_cases_are_no_misfit():
    rates = {"prevalence": 0.3, "sensitivity": np.linspace(0.65, 0.95, 60), "specificity": 0.9}
    for seed in range(4):
        frame = lcm.simulate(lcm.Model(), rates, n=10_000, random_seed=seed).filter(like="test")
        frame = frame.where(np.random.default_rng(seed).random(frame.shape).argsort(1) < 5)
        idata = lcm.fit(lcm.Model(), lcm.read_ratings(frame), draws=100, retries=0, random_seed=seed)
        pairs = lcm.check(idata)["pairwise"]
        assert pairs.status == "pass" and "Not tested" not in pairs.message


@pytest.mark.parametrize(("cases", "first", "second"), [(20, 8, 7), (50, 15, 12), (200, 20, 150), (5000, 900, 1200)])
@pytest.mark.parametrize("odds", [0.2, 1, 12])
def test_a_pairs_z_follows_the_exact_conditional_test(cases, first, second, odds):
    exact = stats.nchypergeom_fisher(cases, first, second, odds)
    both = np.arange(exact.support()[0], exact.support()[1] + 1.0)
    chance = exact.pmf(both)
    lower, upper = chance.cumsum(), chance[::-1].cumsum()[::-1]
    tail = np.minimum(lower, upper)
    tables = np.column_stack([cases - first - second + both, second - both, first - both, both])
    z = association_z(tables, np.tile([odds, 1, 1, 1], (len(both), 1)))
    far = (tail < 0.05) & (tail > 1e-9)
    assert far.any()
    np.testing.assert_allclose(z[far], (np.sign(lower - upper) * stats.norm.isf(tail))[far], atol=0.2)


@pytest.mark.parametrize("rule", ["test1 == 1", "test1 != test2"])
def test_testing_only_after_certain_results_is_no_misfit(rule):
    frame = lcm.simulate(TRUTH, n=20_000, random_seed=1)
    frame["test3"] = frame["test3"].where(frame.eval(rule))
    checks = lcm.check(lcm.fit(lcm.Model(), lcm.read_ratings(frame), random_seed=1))
    assert checks.passed and "'test3'" in checks["pairwise"].message


def test_compare_agrees_with_arviz_on_expanded_cases(example_fit):
    paired = example_fit("hiv")
    fits = {"independent": lcm.fit(lcm.Model(), lcm.example("hiv")[1], random_seed=1), "paired": paired}
    table = lcm.compare(fits)
    assert list(table.index) == ["paired", "independent"]
    loos = {name: az.loo(lcm.with_log_likelihood(idata), pointwise=True) for name, idata in fits.items()}
    for name, loo in loos.items():
        assert list(table.loc[name, ["elpd_loo", "se", "p_loo"]]) == pytest.approx([loo.elpd, loo.se, loo.p], abs=0.05)
        assert table.loc[name, "pareto_k"] == pytest.approx(loo.pareto_k.max().item(), abs=0.1)
    difference = loos["paired"].elpd_i - loos["independent"].elpd_i
    assert table.loc["independent", "dse"] == pytest.approx(difference.std().item() * np.sqrt(428), abs=0.05)
    assert table.loc["paired", "beta[ria_p24]"] == paired.posterior["beta"].sel(classifier="ria_p24").median()


def test_a_log_linear_model_is_compared_on_the_results_alone():
    frame = lcm.simulate(
        lcm.Model(population="site"), {**TRUTH.parameters, "prevalence": [0.2, 0.6]}, 2000, random_seed=1
    )
    data = lcm.read_ratings(frame)
    fits = {
        repr(variant): lcm.fit(lcm.Model(variant, population="site"), data, random_seed=1)
        for variant in (lcm.Independent(), lcm.LogLinear([]))
    }
    assert lcm.compare(fits)["elpd_diff"].max() < 1


def test_fits_to_different_data_are_not_compared(example_fit):
    with pytest.raises(lcm.LCMError, match="different data"):
        lcm.compare({"a": example_fit("hearing"), "b": example_fit("grades")})
