"""Links that users can state, against worked cases and enumerated joint distributions."""

import pickle
import tomllib

import numpy as np
import pandas as pd
import preliz as pz
import pytest
import tomli_w
import xarray as xr
from scipy import stats

import bayeslcm as lcm
from bayeslcm.model.tree import as_tree

DRAWS = ("chain", "draw")
ENDS = ["true_lower", "true_upper"]


def draws_of(prevalence, alpha, beta, repeats=1):
    """Of the classifiers k, j and i, all alike."""
    rates = {"alpha": alpha, "beta": beta}
    variables = {name: ((*DRAWS, "classifier"), np.tile(rate, (1, repeats, 1))) for name, rate in rates.items()}
    names = {"classifier": list("kji")[: len(alpha)]}
    return xr.Dataset(variables | {"prevalence": (DRAWS, np.full((1, repeats), prevalence))}, names)


T8 = draws_of(0.4, [0.22, 0.1], [0.155, 0.3])
T9 = draws_of(0.25, [0.12, 0.02], [0.14, 0.05])


def test_t8_an_anchor_gives_every_other_rate():
    link = lcm.Link(true_sensitivity={"k": 1 - 0.203077}, true_specificity={"k": 1 - 0.260984})
    found = lcm.invalidity_draws(T8, link).squeeze()
    names = ("latent_positive_given_false", "latent_negative_given_true", "true_prevalence")
    assert [found[name] for name in names] == pytest.approx([0.065574, 0.076923, 0.39], abs=2e-6)
    assert list(found["true_rate"].sel(classifier="j")) == pytest.approx([0.139344, 0.346154], abs=2e-6)
    assert list((1 - found["true_rate"].sum("error")) / found["youden"]) == pytest.approx([0.857503] * 2, abs=3e-6)
    assert found["true_given_latent_negative"] == pytest.approx(0.05, abs=2e-6)


def test_t8_break_even():
    table = lcm.break_even(T8, sensitivity=0.8)
    assert list(table["break_even"]) == pytest.approx([0.072, 0])
    assert "stays above 80% unless the latent class misses more than 7%" in table.notes[0]
    assert "probably below 80%" in table.notes[1]
    assert list(lcm.break_even(T8, specificity=0.6)["break_even"]) == pytest.approx([0.18 / 0.625, 1])


def test_t9_a_direct_classifier():
    table = lcm.true_accuracy(T9, lcm.Link(direct="k"))
    np.testing.assert_allclose(table.loc["k", ENDS], [[0.86, 1], [0.88, 1]], atol=1e-9)
    np.testing.assert_allclose(table.loc["all", ENDS], [[0.210227, 0.354651]], atol=1e-6)
    np.testing.assert_allclose((table["latent"] - table["true_lower"])["j"] / 0.93, [0.295082, 0.050360], atol=1e-6)
    link = lcm.Link(direct="k", true_specificity={"k": 0.99}, true_sensitivity={"k": 0.97})
    found = lcm.invalidity_draws(T9, link).squeeze()
    names = ("true_prevalence", "latent_positive_given_false", "latent_negative_given_true")
    assert [found[name] for name in names] == pytest.approx([0.307292, 0.041353, 0.279661], abs=1e-6)


class Joint:
    """A random distribution of V, U and three results, in which k is direct or like the others."""

    def __init__(self, rng, direct):
        true = rng.uniform(0.05, 0.95)
        self.included, self.missed, _ = rng.dirichlet([1, 1, 2])
        classes = np.array([[1 - self.included, self.included], [self.missed, 1 - self.missed]])
        p = rng.random((3, 2))
        p[0].sort()
        k, j, i = np.stack([1 - p, p], axis=-1)
        self.table = np.einsum(f"v,vu,{'v' if direct else 'u'}k,uj,ui->vukji", [1 - true, true], classes, k, j, i)

    def against(self, axis):
        """The prevalence, alpha and beta, against V (0) or U (1)."""
        table = self.table.sum(1 - axis)
        size = table.sum((1, 2, 3))
        positive = np.array([table.take(1, at).sum((1, 2)) / size for at in (1, 2, 3)])
        return size[1], positive[:, 0], 1 - positive[:, 1]


def true_statements(rng, joint, direct):
    """Up to two ranges and one number about each side, all of them true."""
    _, alpha, beta = joint.against(0)
    sensitivity, specificity = (dict(zip("kji", 1 - rate, strict=True)) for rate in (beta, alpha))
    own = [("true_sensitivity", "k", sensitivity["k"]), ("true_specificity", "k", specificity["k"])][
        :: -1 if direct else 1
    ]
    sides = [
        [("latent_negative_given_true", None, joint.missed), own[0], ("true_sensitivity", "j", sensitivity["j"])],
        [("latent_positive_given_false", None, joint.included), own[1], ("true_specificity", "i", specificity["i"])],
    ]
    given = {"direct": "k"} if direct else {}
    for facts in sides:
        for (name, classifier, value), kind in zip(facts, rng.permutation(7), strict=False):
            known = value if kind == 0 else (value * rng.random(), value + (1 - value) * rng.random())
            if kind < 3:
                given[name] = known if classifier is None else given.get(name, {}) | {classifier: known}
    return lcm.Link(**given)


@pytest.mark.parametrize("studies", [20, pytest.param(1000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("direct", [False, True])
def test_every_partial_links_range_holds_the_truth(direct, studies):
    rng, narrowed = np.random.default_rng(direct), 0
    for _ in range(studies):
        joint = Joint(rng, direct)
        draws, link = draws_of(*joint.against(1)), true_statements(rng, joint, direct)
        prevalence, alpha, beta = joint.against(0)
        errors = np.column_stack([(1 - prevalence) * alpha, prevalence * beta])
        tables = [
            (lcm.true_accuracy(draws, link), [*np.column_stack([1 - beta, 1 - alpha]).ravel(), prevalence]),
            (lcm.extents(draws, link), np.column_stack([errors, errors[:, 1] / errors[:, 0]]).ravel()),
            (lcm.contrast(draws, "sensitivity", "k", "j", link=link), [beta[1] - beta[0]]),
        ]
        for table, true in tables:
            slack = 1e-7 * (1 + np.abs(true))
            assert ((table["true_lower"] - slack <= true) & (true <= table["true_upper"] + slack)).all(), link
            assert not (abs(table["true"] - true) > slack).any(), link
        narrowed += np.ptp(tables[0][0].loc["all", ENDS].to_numpy()) < 0.99
    assert narrowed > studies / 2


@pytest.mark.parametrize("direct", [False, True])
def test_true_probabilities_are_those_of_the_joint_distribution(direct):
    joint = Joint(np.random.default_rng(5), direct)
    prevalence, alpha, beta = joint.against(1)
    truth = lcm.Truth(lcm.Model(), {"prevalence": prevalence, "alpha": alpha, "beta": beta}, classifiers=list("kji"))
    shares = {"latent_negative_given_true": joint.missed, "latent_positive_given_false": joint.included}
    link, idata = (
        lcm.Link(**shares, direct="k" if direct else None),
        as_tree(truth.design, truth.values[None, None], 0, {}),
    )
    cases = pd.DataFrame([*np.ndindex(2, 2, 2), (None, 1, 0)], columns=list("kji"))
    table = joint.table.sum(1)
    expected = [*(table[1] / table.sum(0)).ravel(), table[1, :, 1, 0].sum() / table[:, :, 1, 0].sum()]
    np.testing.assert_allclose(lcm.predict(idata, cases, link=link)["true_probability"], expected)
    assert "true_probability" not in lcm.predict(idata, cases, link=lcm.Link(latent_negative_given_true=0.01))


def test_the_ranking_is_that_against_the_truth():
    rng = np.random.default_rng(6)
    for _ in range(10):
        joint = Joint(rng, direct=False)
        _, alpha, beta = joint.against(0)
        true = pd.Series(1 - alpha - beta, list("kji")).sort_values(ascending=False)
        table = lcm.ranking(draws_of(*joint.against(1)), reference="j")
        assert list(table.index) == list(true.index) and list(table["p_best"]) == [1, 0, 0]
        np.testing.assert_allclose(table["ratio"], true / true["j"])


def test_one_side_narrows_only_its_own_rates():
    table = lcm.true_accuracy(T8, lcm.Link(latent_negative_given_true=0.1))
    np.testing.assert_allclose(table.loc["k", ["true", *ENDS]], [[0.7825] * 3, [np.nan, 0.53, 0.78]])
    np.testing.assert_allclose(table.loc["all", ENDS], [[0, 0.4 / 0.9]])
    assert "misses 10% of true positives" in table.attrs["title"] and "narrow the true specificity" in table.notes[-1]


def test_a_prior_is_restricted_to_what_each_draw_allows():
    draws = draws_of(0.4, [0.22, 0.1], [0.155, 0.3], repeats=20_000)
    found = lcm.invalidity_draws(draws, lcm.Link(true_sensitivity={"k": pz.Beta(17, 4)}))
    prior = stats.beta(17, 4)
    expected = prior.ppf(np.interp([0.05, 0.5, 0.95], [0, 1], prior.cdf([0.47, 0.845])))
    drawn = 1 - found["true_rate"].sel(classifier="k", error="beta")
    assert np.quantile(drawn, [0.05, 0.5, 0.95]) == pytest.approx(expected, abs=0.003)


def test_a_specificity_fixed_at_one_is_true_and_its_two_readings_differ():
    draws = draws_of(0.3, [0, 0.1], [0.2, 0.1])
    default = lcm.true_accuracy(draws)
    np.testing.assert_allclose(default.loc[[("k", "specificity"), ("j", "specificity")], ENDS], [[1, 1], [0.66, 0.9]])
    np.testing.assert_allclose(default.loc["all", ENDS], [[0.24, 1]])
    assert any("fixed at 1" in note for note in default.notes)
    assert lcm.invalidity(draws).loc[("k", "alpha"), "true_rate_upper"] == 0
    anchored = lcm.true_accuracy(draws, lcm.Link(true_specificity={"k": 1}))
    np.testing.assert_allclose(anchored.loc["j", "true"], [np.nan, 0.9])
    direct = lcm.true_accuracy(draws, lcm.Link(direct="k"))
    np.testing.assert_allclose(direct.loc[["k", "j"], "true"], [np.nan, 1, 0.9, np.nan])
    assert not any("fixed at 1" in note for note in direct.notes)


def test_a_link_by_population_is_the_same_link(example_fit):
    idata = example_fit("hui_walter_1980")
    misplaced = lcm.Link(true_given_latent_negative=0.02, false_given_latent_positive=0.1)
    overall = lcm.invalidity(idata, misplaced).iloc[0]
    shares = lcm.Link(**overall[["latent_negative_given_true", "latent_positive_given_false"]])
    first, second = (lcm.true_accuracy(idata, link, by="population") for link in (misplaced, shares))
    np.testing.assert_allclose(first["true"], second["true"], atol=0.003)
    difference = lcm.contrast(idata, "prevalence", 2, 1, link=misplaced).iloc[0]
    assert difference["true"] == pytest.approx(0.88 * difference["median"])
    assert list(lcm.contrast(idata, "prevalence", 2, 1).iloc[0][ENDS]) == pytest.approx([0, difference["upper"]])


def test_tipping_bounds_of_a_range_hold_those_of_the_links_within_it():
    wide = lcm.tipping_point(T8, lcm.Link(latent_negative_given_true=(0.03, 0.3)), gamma=[1, 3])
    rng = np.random.default_rng(7)
    for _ in range(10):
        link = lcm.Link(
            latent_negative_given_true=rng.uniform(0.03, 0.3), latent_positive_given_false=0.4 * rng.random()
        )
        one = lcm.tipping_point(T8, link, gamma=[1, 3])
        assert (wide["true_rate_lower"] <= one["true_rate_lower"] + 0.005).all()  # the grid's documented precision
        assert (one["true_rate_upper"] <= wide["true_rate_upper"] + 0.005).all()
        assert (wide["tipping_point"] <= one["tipping_point"] + 1e-6).all()
    assert list(lcm.tipping_point(T9, lcm.Link(direct="k")).index.unique("classifier")) == ["j"]


def test_prior_sensitivity_follows_the_far_end_of_a_partial_link(example_fit):
    idata = example_fit("hearing")
    links = [lcm.Link(latent_negative_given_true=(0, most)) for most in (0.1, 0.3)]
    found = lcm.prior_sensitivity(idata, grid={"link": links}).dataset["median"]
    youden = lcm.ranking(idata).loc["test1", "latent_youden"]
    assert list(found.sel(quantity="invalidity_bound[test1, beta]")) == pytest.approx(
        -youden * np.array([0.1, 0.1, 0.3])
    )


def test_leaving_out_the_direct_classifier_leaves_its_link_out(short_fit):
    rng = np.random.default_rng(8)
    frame = pd.DataFrame(1 * (rng.random((500, 4)) < np.where(rng.random((500, 1)) < 0.4, 0.9, 0.1))).add_prefix("t")
    idata, link = short_fit(frame), lcm.Link(direct="t0")
    followed = lcm.leave_out(idata, link=link).dataset["median"].sel(quantity="invalidity_bound[t3, beta]")
    assert list(followed.isnull()) == [False, True, False, False, True]


def test_cases_can_be_simulated_from_the_shares():
    link = lcm.Link(latent_negative_given_true=0.2, latent_positive_given_false=0.05)
    rates = {"prevalence": 0.4, "sensitivity": [0.9], "specificity": [0.9]}
    cases = lcm.simulate(lcm.Model(), rates, 50_000, link=link, random_seed=1)
    assert list(cases.groupby("V")["U"].mean()) == pytest.approx([0.05, 0.8], abs=0.01)


def test_a_link_survives_toml_and_pickle():
    link = lcm.Link(direct="k", true_sensitivity={"k": pz.Beta(9, 1)}, latent_negative_given_true=(0, 0.2))
    assert {lcm.Link(**tomllib.loads(tomli_w.dumps(link.to_dict()))), pickle.loads(pickle.dumps(link))} == {link}


# Spencer's Tables 2 and 3: the true positives and negatives, and each test's false negatives and false positives.
GOLD = {
    "hearing": (277, 389, {"test1": (93, 156), "test2": (104, 140), "test3": (69, 209)}, 0.16),
    "grades": (573, 381, {"q1": (150, 11), "q2": (338, 7), "q3": (143, 11)}, 0.09),
}


@pytest.mark.parametrize("name", GOLD)
def test_any_one_anchor_gives_the_other_tests_gold_rates(name, example_fit):
    positives, negatives, errors, widest = GOLD[name]
    widths = []
    for anchor, (missed, false) in errors.items():
        link = lcm.Link(
            true_sensitivity={anchor: pz.Beta(positives - missed + 1, missed + 1)},
            true_specificity={anchor: pz.Beta(negatives - false + 1, false + 1)},
        )
        table = lcm.true_accuracy(example_fit(name), link).drop([anchor, "all"], level="classifier")
        gold = 1 - (np.array([errors[other] for other in errors if other != anchor]) / [positives, negatives]).ravel()
        assert ((table["true_lower"] <= gold) & (gold <= table["true_upper"])).all()
        widths.append(table["true_upper"] - table["true_lower"])
    print(f"{name}: median width {np.median(widths):.3f}; by anchor {np.median(widths, axis=1).round(3)}")
    assert np.median(widths) < widest


@pytest.mark.slow
def test_coverage_with_a_direct_classifier(short_fit):
    """t1 sees V. The latent class misses 30% of true positives and includes 5% of true negatives."""
    true = np.array([0.97, 0.99, 0.95 - 0.3 * 0.93, 0.98 - 0.05 * 0.93, 0.9 - 0.3 * 0.87, 0.97 - 0.05 * 0.87, 0.3])
    covered, widths = [], []
    for seed in range(200):
        rng = np.random.default_rng([2, seed])
        truth = rng.random(1000) < 0.3
        latent = rng.random(1000) < np.where(truth, 0.7, 0.05)
        chances = [np.where(truth, 0.97, 0.01), np.where(latent, 0.95, 0.02), np.where(latent, 0.9, 0.03)]
        idata = short_fit(pd.DataFrame(1 * (rng.random((3, 1000)) < chances).T, columns=["t1", "t2", "t3"]), seed=seed)
        tables = lcm.true_accuracy(idata, lcm.Link(direct="t1")), lcm.true_accuracy(idata)
        covered.append([(table["true_lower"] <= true) & (true <= table["true_upper"]) for table in tables])
        widths.append([table["true_upper"] - table["true_lower"] for table in tables])
    covered, widths = np.mean(covered, axis=0), np.mean(widths, axis=0)
    print("direct, then default: coverage", covered.round(3), "width", widths.round(3), sep="\n")
    assert covered[0].min() >= 0.93 and widths[0, :6].mean() < 0.6 * widths[1, :6].mean()


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"true_sensitivity": {"k": 0.95}}, "add direct='k'"),
        ({"true_sensitivity": {"k": pz.Beta(980, 20)}}, "only about 47.0% to 84.5%"),
        ({"true_specificity": {"k": (0.1, 0.2)}}, "worse than chance"),
        ({"true_sensitivity": {"k": 0.7}, "direct": "k"}, "leave out direct"),
        ({"latent_negative_given_true": 0.7}, "smaller share"),
        ({"latent_negative_given_true": (0, 0.01), "true_sensitivity": {"k": 0.6}}, "rest of the link"),
        ({"latent_negative_given_true": 0.1, "true_sensitivity": {"k": 0.8}}, "same side"),
        ({"latent_negative_given_true": (0.3, 0.1)}, "low <= high"),
        ({"true_sensitivity": {"k": (45, 50)}}, "counts"),
        ({"true_sensitivity": 0.9}, "classifier's name"),
        ({"true_sensitivity": {"x": 0.9}}, "names 'x'"),
        ({"direct": ["k", "j"]}, "one classifier"),
        ({"true_given_latent_negative": 0.1}, "use latent_negative_given_true"),
    ],
)
def test_a_bad_or_contradicted_link_is_refused(given, cause):
    with pytest.raises(lcm.LCMError, match=cause):
        lcm.true_accuracy(T8, lcm.Link(**given))
