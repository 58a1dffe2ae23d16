import numpy as np
import pandas as pd
import preliz as pz
import pytest

import bayeslcm as lcm
from bayeslcm.inference.target import Density, Likelihood, Target
from bayeslcm.model.design import Design
from bayeslcm.model.interpolation import interpolated

FAMILIES = [
    pz.Beta(3, 0.7),
    pz.BetaScaled(2, 3, 0.4, 0.99),
    pz.Uniform(0.5, 1),
    pz.Triangular(0.3, 0.8, 1),
    pz.LogitNormal(1, 0.5),
    pz.TruncatedNormal(0.8, 0.1, 0, 1),
    pz.Truncated(pz.Beta(5, 2), 0.5, 1),
]
UNBOUNDED = [
    pz.Normal(1, 2),
    pz.HalfNormal(2),
    pz.LogNormal(0, 0.5),
    pz.StudentT(4, 1, 2),
    pz.HalfStudentT(3, 1),
    pz.Cauchy(0, 2),
    pz.HalfCauchy(1),
    pz.Gamma(3, 2),
    pz.Exponential(2),
    pz.TruncatedNormal(0, 1, -np.inf, 2),
]


@pytest.fixture(scope="module")
def herds():
    cases = pd.DataFrame({"herd": np.repeat(range(6), [10, 10, 10, 90, 90, 90]), "x": np.linspace(20, 70, 300)})
    parameters = {"prevalence": 0.3, "sensitivity": [0.8] * 4, "specificity": 0.9}
    return lcm.read_ratings(lcm.simulate(lcm.Model(), parameters, cases=cases, random_seed=1))


@pytest.mark.parametrize("prior", FAMILIES + UNBOUNDED, ids=repr)
def test_the_compiled_prior_is_prelizs(prior, herds):
    name = "loading" if any(prior is other for other in UNBOUNDED) else "sensitivity"
    fixed = {"prevalence": 0.3, "sensitivity": 0.8, "specificity": 0.9, "loading": 0.5}
    priors = fixed | {name: dict.fromkeys(herds.classifiers, fixed[name]) | {"test1": prior}}
    target = Target(Design.bind(lcm.Model(lcm.RandomEffects("by_classifier"), priors=priors), herds))
    density, likelihood, x = Density(target), Likelihood(target), np.array([[-0.6], [0.1], [0.9]])
    value, above, below = (target.constrain(x + shift) for shift in (0, 1e-6, -1e-6))
    at = target.places[0]
    found = np.array([density(point) - likelihood(values)[0] for point, values in zip(x, value, strict=True)])
    assert np.ptp(found - np.log(abs(above - below)[:, at]) - prior.logpdf(value[:, at])) < 1e-6
    np.testing.assert_allclose(target.design.space.elements[at].prior.logpdf(value[:, at]), prior.logpdf(value[:, at]))
    numeric = (density(x[1] + 1e-6) - density(x[1] - 1e-6)) / 2e-6
    density(x[1])
    assert density.gradient[0] == pytest.approx(numeric, rel=1e-5, abs=1e-5)


def test_prior_table_marks_defaults_and_pools_from_five_populations(herds):
    table = lcm.Model(population="herd", priors={"specificity": {"test1": 1}}).prior_table(herds)
    assert tuple(table.loc["specificity", "test1"]) == ("fixed at 1", "given")
    assert tuple(table.loc["sensitivity", "test1"]) == ("Beta(2, 1)", "default")
    assert table.loc[("prevalence", "0"), "prior"].startswith("logit-normal")
    few = herds.subset(herds.columns["herd"] < 4)
    assert lcm.Model(population="herd").prior_table(few).loc[("prevalence", "0"), "prior"] == "Beta(1, 1)"


def test_slopes_are_in_the_users_units(herds):
    frame = herds.columns[["x"]].join(pd.DataFrame(herds.patterns.dense(4)[herds.pattern], columns=herds.classifiers))
    model = lcm.Model(covariates={"prevalence": "x"})
    fits = [
        lcm.fit(model, lcm.read_ratings(frame.assign(x=frame["x"] * k), keep=["x"]), random_seed=1) for k in (1, 1e5)
    ]
    small, large = (idata.posterior["prevalence_slope"] for idata in fits)
    assert large.std().item() * 1e5 == pytest.approx(small.std().item(), rel=0.1)
    assert abs(large.mean() * 1e5 - small.mean()) < 0.15 * small.std()


def test_interpolation_keeps_the_log_likelihood():
    rng = np.random.default_rng(0)
    cases = pd.DataFrame({"x": rng.normal(size=6000), "z": rng.random(6000), "site": rng.choice(["n", "s"], 6000)})
    frame = lcm.simulate(
        lcm.Model(), {"prevalence": 0.3, "sensitivity": [0.8] * 3, "specificity": 0.9}, cases=cases, random_seed=1
    )
    design = Design.bind(
        lcm.Model(population="site", covariates={"prevalence": "z", "sensitivity": "x"}), lcm.read_ratings(frame)
    )
    small, values = interpolated(design, 20), design.space.starts(rng, 5)
    assert len(small.groups) == 800
    np.testing.assert_allclose(small.log_likelihood(values), design.log_likelihood(values), atol=1e-4)


def test_a_step_in_a_covariate_is_not_interpolated():
    cases = pd.DataFrame({"x": np.random.default_rng(0).normal(size=3000)})
    stepped = lcm.Model(covariates={"prevalence": "I(x > 0.3)"})
    parameters = {"prevalence": 0.3, "prevalence_slope": 2, "sensitivity": [0.8] * 3, "specificity": 0.9}
    frame = lcm.simulate(stepped, parameters, cases=cases, random_seed=1)
    banded = lcm.fit_ml(
        lcm.Model(covariates={"prevalence": "high"}), lcm.read_ratings(frame.assign(high=frame["x"] > 0.3)), starts=5
    )
    assert lcm.fit_ml(stepped, lcm.read_ratings(frame), starts=5).log_likelihood == pytest.approx(
        banded.log_likelihood, abs=1e-4
    )


@pytest.mark.parametrize(
    "formula",
    [
        "__import__('os').getcwd()",
        "I(x.__class__)",
        "np.load('f')",
        "{open('f')}",
        "I([i for i in x])",
        "I(lambda: 1)",
        "I(9**9**9)",
        "I('a' * 999)",
        "poly(x, 99999)",
        "(a + b + c + d + e + f)**20",
        "y ~ x",
        "0 + x",
        "",
        "x +",
        "x" * 3000,
        "I(`x` + eval('1'))",
        "C(x, Treatment(print(1)))",
    ],
    ids=lambda formula: formula[:30],
)
def test_a_formula_is_never_code(formula):
    with pytest.raises(lcm.LCMError, match="formula"):
        lcm.Model(covariates={"prevalence": formula})


def test_ordinary_formulas_and_odd_names_work(herds):
    columns = herds.columns.rename(columns={"x": "age (years)"}).assign(site=["n", "s"] * 150)
    data = lcm.Ratings(herds.classifiers, herds.patterns, herds.pattern, herds.count, columns)
    formula = "np.log(`age (years)`) * C(site, Treatment('s')) + I(herd**2) + `age (years)`"
    assert len(lcm.Model(covariates={"prevalence": formula}).prior_table(data).loc["prevalence_slope"]) == 5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"priors": {"sensitivty": 0.9}}, "'sensitivity'"),
        ({"priors": {"sensitivity": {"pcr": 0.9}}}, "'test1'"),
        ({"priors": {"sensitivity": pz.Normal(0.8, 0.1)}}, r"outside \[0, 1\]"),
        ({"priors": {"prevalence": 1.2}}, r"outside \[0, 1\]"),
        ({"priors": {"prevalence": pz.Binomial(1, 0.5)}}, "not supported"),
        ({"priors": {"prevalence": pz.Beta(-1, 2)}}, "proper"),
        ({"priors": {"prevalence": "flat"}}, "PreliZ"),
        ({"priors": {"sensitivity": {"test1": 1}, "specificity": {"test1": 1, "test2": 1}}}, "contradict"),
        ({"priors": {"sensitivity": pz.Uniform(0, 0.2), "specificity": pz.Uniform(0, 0.2)}}, "worse than chance"),
        ({"population": "farm"}, "'farm'"),
        ({"population": "test1"}, "classifier and a covariate"),
        ({"covariates": {"sensitivity": {"pcr": "x"}}}, "'pcr'"),
        ({"covariates": {"prevalence": "np.log(herd)"}}, "infinite"),
        ({"gold": "latent"}, "verified"),
    ],
)
def test_bad_models_are_refused_with_their_cause(options, cause, herds):
    with pytest.raises(lcm.LCMError, match=cause):
        lcm.fit(lcm.Model(**options), herds)


def test_a_missing_covariate_is_refused(reference):
    data = lcm.read_ratings(reference("cheating"), keep=["gpa"])
    with pytest.raises(lcm.LCMError, match="'gpa' is missing"):
        lcm.fit(lcm.Model(covariates={"prevalence": "gpa"}), data)


def test_a_model_is_immutable_and_displays_as_text():
    model = lcm.Model(priors={"sensitivity": {"<b>": 0.9}})
    with pytest.raises(TypeError):
        model.priors["prevalence"] = 0.5
    assert "&lt;b&gt;" in model._repr_html_() and "<b>" not in model._repr_html_()


def test_one_outlier_does_not_flatten_a_slope_and_one_word_is_refused():
    model, cases = lcm.Model(covariates={"prevalence": "age"}), pd.DataFrame({"age": np.linspace(25, 65, 600).round()})
    parameters = {"prevalence": 0.4, "prevalence_slope": 0.1, "alpha": [0.1] * 3, "beta": 0.1}
    frame = lcm.simulate(model, parameters, cases=cases, random_seed=1)
    clean = lcm.fit_ml(model, lcm.read_ratings(frame), random_seed=1).estimates["prevalence_slope"].item()
    frame.loc[frame["U"].idxmax(), "age"] = 9999
    slope = lcm.fit(model, lcm.read_ratings(frame), random_seed=1).posterior["prevalence_slope"]
    assert slope.median() == pytest.approx(clean, abs=0.01)
    with pytest.raises(lcm.LCMError, match="numbers, but also 'unknown'"):
        lcm.fit(model, lcm.read_ratings(frame.assign(age=frame["age"].astype(str).replace("9999.0", "unknown"))))
