from itertools import product

import numpy as np
import pandas as pd
import preliz as pz
import pytest

import bayeslcm as lcm


def complete(classifiers):
    frame = pd.DataFrame(product([0, 1], repeat=classifiers)).add_prefix("t")
    return lcm.read_ratings(frame, classifiers=list(frame))


def ranks(model, data, at=None):
    details = lcm.identifiability(model, data, at=at).details
    return details["parameters"], details["rank"]


# Parameters, rank at a generic point, and rank at a first-order truth.
MARKOV = {
    (1, True): [(4, 4, 4), (5, 5, 5), (7, 7, 7), (8, 8, 8)],
    (2, True): [(8, 8, 7), (9, 9, 7), (11, 11, 9), (12, 12, 9)],
    (2, False): [(12, 12, 11), (13, 13, 11), (15, 13, 11), (16, 14, 11)],
}


@pytest.mark.parametrize(("chain", "column"), list(product(MARKOV, range(4))))
def test_the_markov_rank_table(chain, column):
    """False positives are fixed at zero or share one rate; sensitivity is stationary or by wave."""
    by_wave, free = divmod(column, 2)
    stationary = True if not by_wave else "specificity"
    model, data = lcm.Model(lcm.Markov(*chain, stationary), priors=None if free else {"specificity": 1}), complete(4)
    table = model.prior_table(data)
    at = {
        "prevalence": 0.4,
        "transition": [0.8 if name.endswith("1") else 0.3 for name in table.loc["transition"].index],
    }
    at |= {"sensitivity": 0.75, "specificity": 0.9 if free else 1}
    assert (*ranks(model, data), ranks(model, data, at)[1]) == MARKOV[chain][column]


@pytest.mark.parametrize(("loadings", "needed"), [("shared", 4), ("by_class", 4), ("by_classifier", 4), ("free", 5)])
def test_random_effects_need_enough_classifiers(loadings, needed):
    model = lcm.Model(lcm.RandomEffects(loadings))
    (size, rank), (fewer, short) = ranks(model, complete(needed)), ranks(model, complete(needed - 1))
    assert size == rank and short < fewer


def test_example_7_is_identified_until_three_way_terms_enter():
    model, data = lcm.example("jury_simulated")
    assert ranks(model, data) == (17, 17)
    assert ranks(lcm.Model(lcm.LogLinear(["U:judge_evidence:judge", "U:jury_evidence:jury"])), data) == (21, 19)


def test_hui_walter_with_equal_prevalences():
    model, data = lcm.example("hui_walter_1980")
    at = {"prevalence": 0.3, "sensitivity": [0.9, 0.8], "specificity": [0.95, 0.85]}
    assert ranks(model, data, at) == (6, 4)
    assert lcm.identifiability(model, data).status == "pass"
    for seed in range(5):
        equal = lcm.read_ratings(lcm.simulate(model, at | {"prevalence": [0.3, 0.3]}, 2000, random_seed=seed))
        assert lcm.identifiability(model, equal).details["weak"]


def test_the_ridge_near_a_first_order_truth_is_explored_and_reported():
    parameters = {"prevalence": 0.4, "sensitivity": 0.75, "specificity": 1, "transition": [0.3, 0.8]}
    data = lcm.read_ratings(
        lcm.simulate(lcm.Model(lcm.Markov()), parameters, 40_000, classifiers=list("abcd"), random_seed=1)
    )
    first, second = (
        lcm.fit(lcm.Model(lcm.Markov(order), priors={"specificity": 1}), data, random_seed=1) for order in (1, 2)
    )
    narrow, wide = (np.ptp(np.quantile(idata.posterior["sensitivity"], [0.025, 0.975])) for idata in (first, second))
    assert narrow < 0.03 and wide > 0.1
    assert lcm.check(first)["identifiability"].status == "pass"
    assert "sensitivity[report]" in lcm.check(second)["identifiability"].details["weak"]
    assert lcm.check(second)["convergence"].passed


def test_only_informative_priors_cover_open_directions():
    data = lcm.example("strongyloides")[1]
    for priors in (
        None,
        {"specificity": pz.Beta(1, 1), "sensitivity": pz.Beta(2, 1)},
        {"specificity": {"stool": 0.99}},
    ):
        with pytest.raises(lcm.LCMError, match="allow_unidentified"):
            lcm.fit(lcm.Model(priors=priors), data)
    assert lcm.identifiability(lcm.Model(priors={"specificity": pz.Beta(50, 2)}), data).status == "warn"
    forced = lcm.fit(lcm.Model(), data, allow_unidentified=True, random_seed=1)
    assert lcm.error_rates(forced)["failed_checks"].str.contains("identifiability").all()


def test_the_parameters_involved_are_named_in_a_large_sparse_design():
    rng = np.random.default_rng(0)
    ratings = [
        (item, f"r{rater}", rng.integers(2)) for item in range(600) for rater in rng.choice(40, 4, replace=False)
    ]
    frame = pd.DataFrame([*ratings, (600, "loner", 1), (601, "loner", 0)], columns=["item", "rater", "label"])
    found = lcm.identifiability(lcm.Model(), lcm.read_ratings(frame, item="item", rater="rater", label="label"))
    assert found.details["unidentified"] == ["sensitivity[loner]", "specificity[loner]"]


def test_without_positives_sensitivity_rests_on_its_prior():
    data = lcm.read_ratings(pd.DataFrame(0, range(100), list("abc")), classifiers=list("abc"))
    note = lcm.error_rates(lcm.fit(lcm.Model(), data, random_seed=1)).notes[0]
    assert "'sensitivity[a]'" in note and "weakly identified" in note
