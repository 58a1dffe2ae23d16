"""What every variant must do. A new variant adds itself to VARIANTS."""

import pickle
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import preliz as pz
import pytensor
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from scipy import stats
from scipy.special import logit

import bayeslcm as lcm
from bayeslcm.data.patterns import Patterns
from bayeslcm.inference.diagnostics import diagnose
from bayeslcm.inference.target import Density, Likelihood, Target
from bayeslcm.likelihood.rows import Rows, binary_patterns
from bayeslcm.model.design import Design
from bayeslcm.model.in_pymc.naming import variables
from bayeslcm.model.in_pymc.quadrature import for_pymc
from bayeslcm.model.quantities import flattened, quantities
from bayeslcm.parts.part import Variant

NAMES = list("abcde")
VARIANTS = {
    "independent": lcm.Independent(),
    "covariance": lcm.Covariance([("a", "b"), ("d", "c")]),
    "overlapping": lcm.Covariance({"positive": [("a", "b"), ("b", "c"), ("a", "c")], "negative": [("d", "e")]}),
    "positive_covariance": lcm.Covariance([("a", "c")], sign="positive"),
    **{name: lcm.RandomEffects(name, nodes=60) for name in ("shared", "by_class", "by_classifier", "free")},
    "finite_mixture": lcm.FiniteMixture(),
    "log_linear": lcm.LogLinear(["U:a:b", "U:site", "site:c"]),
    "markov": lcm.Markov(),
    "second_order": lcm.Markov(order=2, homogeneous=False, stationary_errors=False),
}
CASES = pd.DataFrame(list(product(["north", "south"], [-1.0, 0.5, 2.0])), columns=["site", "x"])
FORMULAS = {"prevalence": "x", "sensitivity": {"a": "x", "c": "x + C(site)"}, "specificity": {"b": "x"}}


def composed(variant):
    return lcm.Model(variant, population="site", covariates=FORMULAS if variant.takes_formulas else None)


def noise(seed=0):
    """Any results, with some missing."""
    rng = np.random.default_rng(seed)
    results = pd.DataFrame(rng.choice([0, 1, np.nan], (240, 5), p=[0.45, 0.4, 0.15]), columns=NAMES)
    return lcm.read_ratings(results.join(pd.concat([CASES] * 40, ignore_index=True)), classifiers=NAMES)


@pytest.fixture(params=VARIANTS)
def variant(request):
    return VARIANTS[request.param]


@pytest.fixture(params=["plain", "composed"])
def design(request, variant):
    return Design.bind(composed(variant) if request.param == "composed" else lcm.Model(variant), noise())


def table(design, values):
    """P(pattern | group) and P(U = 1 | pattern, group), by (draw, group, pattern, ...)."""
    logs, positive = design.evaluate(values, Rows.enumerate(np.arange(len(design.groups)), 5))
    return np.exp(logs).reshape(len(values), -1, 32), np.nan_to_num(positive).reshape(
        len(values), -1, 32, positive.shape[-1]
    )


def test_every_variant_is_listed():
    shipped = {kind for kind in Variant.known.values() if kind.__module__.startswith("bayeslcm.")}
    assert {type(variant) for variant in VARIANTS.values()} == shipped


def test_probabilities_sum_to_one_over_the_whole_prior(design):
    chances, _ = table(design, design.space.draw(np.random.default_rng(1), 200))
    np.testing.assert_allclose(chances.sum(-1), 1, atol=1e-9)  # so no negative cell was clipped


def test_a_missing_result_is_summed_out(design):
    values, cells = design.space.starts(np.random.default_rng(2), 3), binary_patterns(5)
    partial = np.random.default_rng(3).integers(-1, 2, (30, 5))
    covered = ((partial[:, None] == cells) | (partial[:, None] < 0)).all(-1)
    logs, _ = design.evaluate(values, Rows(Patterns.from_dense(partial), np.zeros(30, int), np.ones(30)))
    np.testing.assert_allclose(np.exp(logs), table(design, values)[0][:, 0] @ covered.T, rtol=1e-9)


def test_marginal_rates_match_enumeration(design):
    values = design.space.starts(np.random.default_rng(4), 3)
    chances, positive = table(design, values)
    weight = np.exp(design.log_share(values)) if design.variant.models_covariates else design.size / design.size.sum()
    waves = design.structure.waves.of_classifier
    one, zero = (
        ((weight[..., None] * chances)[..., None] * part[..., waves]).sum(1) for part in (positive, 1 - positive)
    )
    found, cells = quantities(design, values, ("draw",)), binary_patterns(5)
    np.testing.assert_allclose(found["alpha"], (zero * cells).sum(1) / zero.sum(1), atol=1e-6)
    np.testing.assert_allclose(found["beta"], (one * (1 - cells)).sum(1) / one.sum(1), atol=1e-6)
    np.testing.assert_allclose(found["prevalence"].to_numpy().reshape(3, -1)[:, waves], one.sum(1), atol=1e-9)


@pytest.mark.parametrize("bayesian", [True, False])
def test_gradients_match_finite_differences(design, bayesian):
    target = Target(design, bayesian)
    density = Density(target)
    x = target.unconstrain(design.space.starts(np.random.default_rng(5), 1))[0]
    height, gradient = density(x), density.gradient.copy()
    numeric = [(density(x + step) - density(x - step)) / 2e-6 for step in 1e-6 * np.eye(len(x))]
    np.testing.assert_allclose(gradient, numeric, rtol=1e-4, atol=1e-4)
    if not bayesian:
        assert height == pytest.approx(design.log_likelihood(target.constrain(x[None]))[0], abs=1e-5)


def test_simulated_cases_follow_the_probabilities(design):
    values, group = design.space.starts(np.random.default_rng(6), 1), len(design.groups) - 1
    blank = Rows(Patterns.from_dense(np.zeros((40_000, 5), int)), np.full(40_000, group), np.ones(40_000))
    latent, results = design.evaluator.on(blank).simulate(values[0], np.random.default_rng(7))
    cell = 2 * (results.reshape(-1, 5) @ 2 ** np.arange(5)[::-1]) + latent[:, -1]
    chances, positive = (part[0, group] for part in table(design, values))
    expected = (chances[:, None] * np.column_stack([1 - positive[:, -1], positive[:, -1]])).ravel()
    np.testing.assert_allclose(np.bincount(cell, minlength=64) / 40_000, expected, atol=4.5 * np.sqrt(0.25 / 40_000))
    assert stats.chisquare(np.bincount(cell, minlength=64) + 1, 40_000 * expected + 1).pvalue > 1e-4


@pytest.mark.parametrize(
    ("variant", "none"),
    [
        (VARIANTS["covariance"], {"covariance": 0}),
        (VARIANTS["overlapping"], {"covariance": 0}),
        (VARIANTS["free"], {"loading": 0}),
        (VARIANTS["finite_mixture"], {"share": 0}),
        (lcm.Markov(stationary_errors=False), {"transition": [0, 1]}),
        (lcm.LogLinear(["U:a:b"]), None),
    ],
)
def test_zero_dependence_equals_independence(variant, none):
    se, sp, cells = np.array([0.9, 0.8, 0.7, 0.85, 0.6]), np.array([0.95, 0.9, 0.8, 0.7, 0.99]), binary_patterns(5)
    expected = 0.3 * np.where(cells, se, 1 - se).prod(1) + 0.7 * np.where(cells, 1 - sp, sp).prod(1)
    if none is None:
        one, zero = np.log(se / (1 - se)), np.log((1 - sp) / sp)
        latent = (np.log(0.3 / 0.7) + np.log(se * (1 - se) / sp / (1 - sp)).sum() / 2) / 2
        terms = {"U": latent, "a:b": 0, "U:a:b": 0, **dict(zip(NAMES, (one + zero) / 4, strict=True))}
        parameters = {"coefficient": terms | {f"U:{name}": x for name, x in zip(NAMES, (one - zero) / 4, strict=True)}}
    else:
        parameters = {"prevalence": 0.3, "sensitivity": se, "specificity": sp} | none
    truth = lcm.Truth(lcm.Model(variant), parameters, classifiers=NAMES)
    np.testing.assert_allclose(table(truth.design, truth.values[None])[0][0, 0], expected, atol=1e-9)


@pytest.mark.parametrize("name", ["independent", "overlapping", "by_class", "finite_mixture", "markov"])
def test_the_sampled_prior_on_a_rate_is_the_one_stated(name):
    priors = {"sensitivity": pz.Beta(14, 4), "specificity": pz.Beta(30, 2), "prevalence": pz.Beta(2, 5)}
    nothing = replace(noise(), patterns=Patterns.from_dense(np.full((1, 5), -1)), pattern=np.zeros(240, int))
    idata = lcm.fit(
        lcm.Model(VARIANTS[name], priors=priors), nothing, allow_unidentified=True, random_seed=1, draws=2000
    )
    for quantity, prior in priors.items():
        drawn = idata.posterior[quantity].to_numpy().reshape(8000, -1)[:, 0]
        assert stats.kstest(drawn[::4], stats.beta(prior.alpha, prior.beta).cdf).pvalue > 1e-3


def test_specifications_round_trip(variant):
    key = "coefficient" if variant.models_covariates else "sensitivity"
    model = replace(composed(variant), priors={key: {"a": pz.Truncated(pz.Normal(0.8, 0.1), 0.5, 1), "b": 0.9}})
    assert lcm.Model.from_toml(model.to_toml()) == model == pickle.loads(pickle.dumps(model))
    assert model != composed(variant)


def truth_of(model):
    parameters = {}
    space = Design.bind(model, noise()).space
    chosen = {
        "sensitivity": 0.85,
        "specificity": 0.9,
        "loading": 0.7,
        "prevalence": [0.25, 0.6],
        "transition": [0.15, 0.8] * (sum(element.block == "transition" for element in space.elements) // 2),
    }
    for key, values in space.split(space.starts(np.random.default_rng(8), 1)[0]).items():
        parameters[key] = chosen.get(key, values)
    return lcm.Truth(model, parameters, classifiers=NAMES, cases=CASES)


@pytest.mark.parametrize("name", [name for name in VARIANTS if name not in ("free", "second_order")])
def test_simulated_parameters_are_recovered(name):
    variant = replace(VARIANTS[name], nodes=16) if isinstance(VARIANTS[name], lcm.RandomEffects) else VARIANTS[name]
    model = composed(variant)
    truth = truth_of(model)
    frame = lcm.simulate(truth, n=12_000, random_seed=9)
    frame[NAMES] = frame[NAMES].mask(np.random.default_rng(10).random((12_000, 5)) < 0.05)
    idata = lcm.fit(model, lcm.read_ratings(frame), draws=400, random_seed=11)
    drawn, true = flattened(idata.posterior.dataset, ("chain", "draw")), flattened(truth.quantities)
    assert (abs(drawn.mean(("chain", "draw")) - true) <= 4 * drawn.std(("chain", "draw")) + 1e-6).all()
    assert idata.posterior["alpha"].std(("chain", "draw")).max() < 0.05
    assert (lcm.invalidity(idata, by="site")["invalidity_lower"] < 0).all()


def _field(gold=None, repeats=False):
    """Long data from twelve raters, each of whom sees few of the cases."""
    rng = np.random.default_rng(12)
    item = np.repeat(np.arange(150), 3)
    rater = rng.integers(12, size=450) if repeats else rng.random((150, 12)).argsort(1)[:, :3].ravel()
    true = (rng.random(150) < 0.4)[item]
    frame = pd.DataFrame(
        {"item": item, "rater": [f"r{j}" for j in rater], "label": 1 * (true ^ (rng.random(450) < 0.12))}
    )
    frame["truth"] = np.where(item < 50, true, np.nan)
    return lcm.read_ratings(
        frame if gold else frame.drop(columns="truth"), item="item", rater="rater", label="label", gold=gold
    )


MIXED_PRIORS = {
    "sensitivity": {"a": pz.Truncated(pz.Beta(5, 2), 0.5, 1), "b": 0.9, "c": pz.Uniform(0.4, 1), "d": lcm.Pooled()},
    "specificity": {"a": 1, "b": pz.LogitNormal(1, 0.5), "c": pz.Triangular(0.3, 0.8, 1)},
    "prevalence": lcm.Pooled(outliers=0),
    "loading": {"negative": pz.Gamma(3, 4), "positive": pz.HalfStudentT(3, 1)},
}
UNEVEN = lcm.Markov(waves=dict(zip(NAMES, [(1, "p"), (1, "q"), (2, "p"), (5, "p"), (5, "q")], strict=True)))
BOTH_PATHS = {
    **{name: lambda variant=variant: (lcm.Model(variant), noise()) for name, variant in VARIANTS.items()},
    **{f"composed_{name}": lambda variant=variant: (composed(variant), noise()) for name, variant in VARIANTS.items()},
    "mixed_priors": lambda: (lcm.Model(lcm.RandomEffects(), population="site", priors=MIXED_PRIORS), noise()),
    "unseen_steps": lambda: (lcm.Model(UNEVEN), noise()),
    "pooled_repeats": lambda: (lcm.Model(), _field(repeats=True)),
    "gold_indicator": lambda: (lcm.Model(gold="indicator"), _field("truth")),
    "gold_latent": lambda: (lcm.Model(gold="latent"), _field("truth")),
}


@pytest.mark.parametrize("name", BOTH_PATHS)
def test_numpy_alone_evaluates_as_the_compiled_kernels_do(name):
    design = Design.bind(*BOTH_PATHS[name]())
    values = design.space.starts(np.random.default_rng(13), 3)
    for plain, compiled in zip(design.uncompiled().evaluate(values), design.evaluate(values), strict=True):
        np.testing.assert_allclose(plain, compiled, atol=1e-6)


def log_prior(space, values):
    """By SciPy and the priors' own densities, which neither sampler uses."""
    total = 0.0
    for at in space.free:
        prior, value, pool = space.elements[at].prior, values[at], space.elements[at].pool
        if pool is None:
            total += prior.logpdf(value)
        else:
            ordinary = stats.norm.pdf(logit(value), logit(values[pool.mean]), values[pool.sd]) / value / (1 - value)
            total += np.log((1 - prior.outliers) * ordinary + prior.outliers)
    return total


def jacobian(function, x):
    return np.array([(function(x + step) - function(x - step)) / 2e-6 for step in 1e-6 * np.eye(len(x))])


@pytest.mark.parametrize("name", BOTH_PATHS)
def test_pymc_has_the_compiled_log_density_and_gradient(name):
    """The two paths have their own coordinates, so both are taken to the parameters' values."""
    model, data = BOTH_PATHS[name]()
    design, pymc_model = for_pymc(Design.bind(model, data)), model.to_pymc(data)
    space, named = design.space, variables(design)
    reported = [variable for variable in pymc_model.deterministics if variable.name != "wave_of_classifier"]
    outputs = pymc_model.replace_rvs_by_values([*(pymc_model[variable.name] for variable in named), *reported])
    density = pymc_model.logp(jacobian=False)
    slope = pt.concatenate([part.ravel() for part in pt.grad(density, pymc_model.value_vars)])
    quickly = {"mode": Mode("py", None), "on_unused_input": "ignore"}
    heights = pytensor.function(
        pymc_model.value_vars, [density, slope, pymc_model.logp(), *outputs[len(named) :]], **quickly
    )
    parameters = pytensor.function(pymc_model.value_vars, outputs[: len(named)], **quickly)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        start = pymc_model.initial_point()
    shapes = [start[variable.name].shape for variable in pymc_model.value_vars]

    def point(x):
        parts = np.split(x, np.cumsum([int(np.prod(shape)) for shape in shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]

    def values_at(x):
        values = np.empty(len(space.elements))
        for variable, value in zip(named, parameters(*point(x)), strict=True):
            values[variable.places] = value
        return values

    x = np.concatenate([start[variable.name].ravel() for variable in pymc_model.value_vars])
    x += np.random.default_rng(14).normal(0, 0.2, len(x))
    values, by_x = values_at(x), jacobian(values_at, x)
    height, gradient, with_jacobian, *derived = heights(*point(x))

    target = Target(design)
    likelihood, by_value = Likelihood(target)(values)
    assert height == pytest.approx(likelihood + log_prior(space, values), rel=1e-7)
    assert with_jacobian - height == pytest.approx(np.linalg.slogdet(by_x[:, space.free])[1], abs=1e-5)
    prior_slope = jacobian(lambda at: log_prior(space, at), values)
    np.testing.assert_allclose(gradient, by_x @ (by_value + prior_slope), rtol=1e-4, atol=1e-4)

    def compiled_values(z):
        return target.constrain(z[None])[0, space.free]

    def compiled_height(at):
        z = target.unconstrain(at[None])[0]
        return Density(target)(z) - np.linalg.slogdet(jacobian(compiled_values, z))[1]

    other = x + np.random.default_rng(15).normal(0, 0.2, len(x))
    rise = heights(*point(other))[0] - height  # the compiled density has no normalising constants
    assert rise == pytest.approx(compiled_height(values_at(other)) - compiled_height(values), abs=1e-4)

    expected = quantities(design, values[None], ("draw",))
    assert {*expected.data_vars} <= {*pymc_model.named_vars}
    for variable, value in zip(reported, derived, strict=True):
        if variable.name in expected:
            np.testing.assert_allclose(value, expected[variable.name][0], atol=1e-7, err_msg=variable.name)


@pytest.mark.slow
@pytest.mark.parametrize("name", VARIANTS)
def test_both_samplers_agree(name):
    variant = replace(VARIANTS[name], nodes=16) if isinstance(VARIANTS[name], lcm.RandomEffects) else VARIANTS[name]
    unidentified = name == "second_order"  # each wave has rates of its own, and one indicator
    priors = {"sensitivity": pz.Beta(85, 15), "specificity": pz.Beta(90, 10)} if unidentified else None
    model = lcm.Model(variant, population="site", priors=priors)
    data = lcm.read_ratings(lcm.simulate(truth_of(model), n=3000, random_seed=16), classifiers=NAMES)
    common = {"random_seed": 17, "progressbar": False}
    fits = [
        lcm.fit(model, data, **common),
        lcm.fit(model, data, sampler="pymc", nuts_sampler="nutpie", tune=400, draws=500, retries=0, **common),
    ]
    ours, theirs = (flattened(idata.posterior.dataset, ("chain", "draw")).to_numpy() for idata in fits)
    varies = ours.std((0, 1)) > 0  # a log-linear model's terms can make an A or a B zero
    ours, theirs = ours[..., varies], theirs[..., varies]
    error = np.sqrt(sum(part.var((0, 1)) / diagnose(part)["ess_bulk"] for part in (ours, theirs)))
    assert (abs(ours.mean((0, 1)) - theirs.mean((0, 1))) < 4.5 * error).all()
    assert (error < 0.15 * ours.std((0, 1))).all()  # or agreeing would say little
    np.testing.assert_allclose(theirs.std((0, 1)), ours.std((0, 1)), rtol=0.3)
