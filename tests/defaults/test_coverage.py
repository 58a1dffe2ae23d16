"""The defaults on awkward designs, simulated without `lcm.simulate`. docs/results.md holds what these print."""

import numpy as np
import pandas as pd
import preliz as pz
import pytest
from scipy.special import expit, logit, ndtr, ndtri

import bayeslcm as lcm

pytestmark = pytest.mark.slow

STUDIES = 100
SE, SP = np.array([0.9, 0.8, 0.7, 0.85, 0.75]), np.array([0.95, 0.9, 0.85, 0.92, 0.9])
RATES = {"sensitivity": SE[:4], "specificity": SP[:4]}
LONG = {"item": "item", "rater": "rater", "label": "label"}


def results(rng, chance):
    return pd.DataFrame(1.0 * (rng.random(chance.shape) < chance)).add_prefix("t")


def chances(positive, se=SE[:4], sp=SP[:4]):
    return np.where(positive[:, None], se, 1 - sp)


def plain(rng, n=1000, tests=4, prevalence=0.3):
    return results(rng, chances(rng.random(n) < prevalence, SE[:tests], SP[:tests]))


def wide(frame, **covariates):
    return lcm.read_ratings(frame.assign(**covariates), classifiers=list(frame))


def long(*frames):
    ratings = pd.concat(frames).rename_axis("item").reset_index().melt("item", var_name="rater", value_name="label")
    return lcm.read_ratings(ratings, **LONG)


def repeats_of_one_verdict(rng):
    """Each rater has a verdict on the item, and each of three runs flips it one time in twenty."""
    verdict = plain(rng, 300)
    runs = [abs(verdict - (rng.random(verdict.shape) < 0.05)) for _ in range(3)]
    return lcm.Model(), long(*runs), {name: 0.05 + 0.9 * rate for name, rate in RATES.items()}


def every_verdict_three_times(rng):
    return lcm.Model(), long(*[plain(rng, 300)] * 3), RATES


def repeats_with_a_normal_effect(rng):
    centre = ndtri(chances(rng.random(300) < 0.3)) * np.sqrt(1 + 1.5**2) + 1.5 * rng.normal(size=(300, 4))
    return lcm.Model(), long(*(results(rng, ndtr(centre)) for _ in range(3))), RATES


def rows_exported_three_times(rng):
    frame = plain(rng, 300)
    return lcm.Model(), long(frame, frame[["t3"]], frame[["t3"]]), RATES


def crowd(rng, raters, items, each, sd=0.5):
    se, sp = (expit(rng.normal(logit(mean), sd, raters)) for mean in (0.85, 0.88))
    positive, rater = rng.random(items) < 0.4, rng.random((items, raters)).argsort(1)[:, :each]
    label = rng.random(rater.shape) < np.where(positive[:, None], se[rater], 1 - sp[rater])
    frame = pd.DataFrame({"item": np.repeat(range(items), each), "rater": rater.ravel(), "label": label.ravel()})
    seen = np.unique(rater)
    truth = {"sensitivity": se[seen], "specificity": sp[seen], "prevalence": 0.4}
    return lcm.Model(), lcm.read_ratings(frame, **LONG), truth, positive


def crowd_of_40(rng):
    return crowd(rng, 40, 300, 5)[:3]


def a_coin_flipper_among_eleven(rng):
    rates = np.array([0.5] + [0.9] * 11)
    frame = results(rng, chances(rng.random(60) < 0.4, rates, rates))
    return lcm.Model(), wide(frame), dict.fromkeys(RATES, np.where(rates == 0.5, 0.5, np.nan))


def prevalence_of_2_against_60_percent(rng):
    exposed = 1 * (rng.random(400) < 0.5)
    frame = results(rng, chances(rng.random(400) < np.where(exposed, 0.6, 0.02)))
    truth = {"prevalence_slope": logit(0.6) - logit(0.02)}
    return lcm.Model(covariates={"prevalence": "exposed"}), wide(frame, exposed=exposed), truth


def sensitivity_of_15_against_97_percent(rng):
    late, positive = 1 * (rng.random(400) < 0.5), rng.random(400) < 0.3
    chance = chances(positive)
    chance[positive, 0] = np.where(late, 0.97, 0.15)[positive]
    model = lcm.Model(covariates={"sensitivity": {"t0": "late"}})
    return model, wide(results(rng, chance), late=late), {"sensitivity_slope": ndtri(0.97) - ndtri(0.15)}


def one_herd_unlike_eleven(rng):
    prevalence, herd = np.array([0.02] + [0.6] * 11), np.repeat(range(12), 30)
    frame = results(rng, chances(rng.random(360) < prevalence[herd]))
    truth = {"population_prevalence": np.where(prevalence == 0.02, 0.02, np.nan)}
    return lcm.Model(population="herd"), wide(frame, herd=herd), truth


def waves_at_uneven_times(rng):
    path = [rng.random(1000) < 0.4]
    for _ in range(7):
        path.append(rng.random(1000) < np.where(path[-1], 0.88, 0.08))
    frame = results(rng, np.where(np.array(path)[[0, 1, 2, 7]].T, 0.9, 0.05))
    frame.columns = [f"employed@{year}" for year in (2015, 2016, 2017, 2022)]
    return lcm.Model(lcm.Markov()), wide(frame), {"transition": [0.08, 0.88], "sensitivity": 0.9, "specificity": 0.95}


def months_as_categories_beside_age(rng):
    month, age = rng.integers(1, 13, 600), rng.normal(size=600)
    frame = results(rng, chances(rng.random(600) < expit(np.sin(month) + 0.8 * age - 0.5)))
    slopes = [*np.sin(np.arange(2, 13)) - np.sin(1), 0.8]
    model = lcm.Model(covariates={"prevalence": "C(month) + age"})
    return model, wide(frame, month=month, age=age), {"prevalence_slope": slopes}


def a_tie_breaker_among_five(rng):
    frame = plain(rng, tests=5)
    frame["t4"] = frame["t4"].where(frame["t0"] != frame["t1"])
    return lcm.Model(), wide(frame), {"sensitivity": SE, "specificity": SP}


def positives_and_a_tenth_of_the_rest_confirmed(rng):
    frame = plain(rng, 2000)
    frame.loc[(frame["t0"] == 0) & (rng.random(2000) > 0.1), "t1":] = np.nan
    return lcm.Model(), wide(frame), RATES


def complete_results(rng):
    return lcm.Model(), wide(plain(rng, tests=5)), {"sensitivity": SE, "specificity": SP, "prevalence": 0.3}


def a_fifth_missing(rng):
    frame = plain(rng, 500)
    return lcm.Model(), wide(frame.mask(rng.random(frame.shape) < 0.2)), RATES


def priors_that_are_right(rng):
    se, sp = rng.beta(40, 10, 4), rng.beta(45, 5, 4)
    model = lcm.Model(priors={"sensitivity": pz.Beta(40, 10), "specificity": pz.Beta(45, 5)})
    return model, wide(results(rng, chances(rng.random(500) < 0.3, se, sp))), {"sensitivity": se, "specificity": sp}


def fit(model, data, seed, **options):
    return lcm.fit(model, data, chains=2, random_seed=seed, progressbar=False, **options)


def covered(idata, truth):
    """For each quantity, the share of its elements whose interval holds the truth."""
    shares = {}
    for name, true in truth.items():
        lower, upper = np.quantile(idata.posterior[name], [0.025, 0.975], axis=(0, 1))
        shares[name] = np.mean((lower <= true) & (true <= upper), where=~np.isnan(true))
    return shares


def studies(design, **options):
    """A row for each: the coverage of each quantity, and the checks that failed."""
    rows = []
    for seed in range(STUDIES):
        model, data, truth = design(np.random.default_rng(seed))
        idata = fit(model, data, seed, **options)
        rows.append(covered(idata, truth) | {"marked": bool(lcm.error_rates(idata).verdict.failed)})
    print(design.__name__, pd.DataFrame(rows).mean().round(3).to_dict())
    return pd.DataFrame(rows)


@pytest.mark.parametrize(
    "design",
    [
        every_verdict_three_times,
        repeats_with_a_normal_effect,
        rows_exported_three_times,
        crowd_of_40,
        a_coin_flipper_among_eleven,
        prevalence_of_2_against_60_percent,
        sensitivity_of_15_against_97_percent,
        one_herd_unlike_eleven,
        waves_at_uneven_times,
        months_as_categories_beside_age,
        a_tie_breaker_among_five,
        positives_and_a_tenth_of_the_rest_confirmed,
        complete_results,
        a_fifth_missing,
        priors_that_are_right,
    ],
)
def test_a_sound_design_is_covered_and_seldom_marked(design):
    shares = studies(design).mean()
    assert shares.pop("marked") <= 0.05 and shares.min() >= 0.9


def test_repeats_that_are_not_beta_binomial_are_nearly_covered():
    assert studies(repeats_of_one_verdict).drop(columns="marked").mean().min() >= 0.85


@pytest.mark.parametrize(("raters", "items"), [(150, 400), (400, 500)])
def test_a_crowd_is_covered_and_keeps_up_with_the_majority(raters, items):
    """One short run each, since the retries that convergence needs would take an hour."""
    rows = []
    for seed in range(STUDIES):
        model, data, truth, positive = crowd(np.random.default_rng(seed), raters, items, 3)
        idata = fit(model, data, seed, draws=400, retries=0)
        majority = np.bincount(data.patterns.row, data.patterns.result)[data.pattern] > 1
        predicted = lcm.predict(idata)["probability"] > 0.5
        others = {
            "error": idata.posterior["sensitivity"].mean().item() - truth["sensitivity"].mean(),
            "gain": np.mean(predicted == positive) - np.mean(majority == positive),
            "marked": bool({*lcm.error_rates(idata).verdict.failed} - {"convergence"}),
        }
        rows.append(covered(idata, truth) | others)
    shares = pd.DataFrame(rows).mean()
    print(raters, "raters", shares.round(4).to_dict())
    assert abs(shares.pop("error")) < 0.02 and shares.pop("gain") > -0.002
    assert shares.pop("marked") <= 0.05 and shares.min() >= 0.9


def with_a_mild_class(rng, shares, mild, severe):
    kind = rng.choice(3, 1000, p=shares)
    frame = results(rng, np.array([1 - SP, mild, severe])[kind])
    return lcm.Model(), wide(frame), {"sensitivity": np.average([mild, severe], 0, shares[1:])}


def three_classes(rng):
    """Half of the positives are mild. The true sensitivity is 0.70."""
    return with_a_mild_class(rng, [0.6, 0.2, 0.2], [0.45] * 5, [0.95] * 5)


def a_faint_third_class(rng):
    """Three tests hardly tell the mild cases from the negatives."""
    return with_a_mild_class(rng, [0.6, 0.15, 0.25], [0.6, 0.5, 0.3, 0.15, 0.15], [0.9] * 5)


def a_shared_random_effect(rng):
    centre = ndtri(chances(rng.random(1000) < 0.3, SE, SP)) * np.sqrt(2)
    return lcm.Model(), wide(results(rng, ndtr(centre + rng.normal(size=(1000, 1))))), {"sensitivity": SE}


def a_confident_wrong_prior(rng):
    model = lcm.Model(priors={"sensitivity": {"t2": pz.Beta(190, 10)}})
    return model, wide(plain(rng)), {"sensitivity": np.where(np.arange(4) == 2, SE[2], np.nan)}


@pytest.mark.parametrize(
    ("design", "least"),
    [(three_classes, 0.9), (a_shared_random_effect, 0.9), (a_confident_wrong_prior, 0.9), (a_faint_third_class, 0.8)],
)
def test_a_wrong_model_is_marked(design, least):
    assert studies(design)["marked"].mean() >= least
