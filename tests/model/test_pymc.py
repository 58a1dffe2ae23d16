"""`to_pymc` as a PyMC user meets it. tests/variants/test_conformance.py holds its densities to the compiled ones."""

import arviz as az
import numpy as np
import pandas as pd
import preliz as pz
import pymc as pm
import pytensor
import pytest
import xarray as xr
from pytensor.compile.mode import Mode
from scipy import stats

import bayeslcm as lcm
from bayeslcm import limits
from bayeslcm.model.design import Design
from bayeslcm.model.in_pymc.naming import variables
from bayeslcm.model.in_pymc.quadrature import for_pymc
from bayeslcm.model.orientation import oriented_prior
from bayeslcm.model.tree import DRAWS, Fitted

NAMES = ["a", "b", "c", "d"]
RATES = {"prevalence": 0.3, "sensitivity": [0.85] * 4, "specificity": 0.9}
MODEL = lcm.Model(population="herd", covariates={"sensitivity": {"a": "x"}}, priors={"specificity": {"b": 0.9}})


@pytest.fixture(autouse=True)
def uncompiled():
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        yield


@pytest.fixture(scope="module")
def frame():
    cases = pd.DataFrame({"herd": np.repeat(range(6), [10, 10, 10, 90, 90, 90]), "x": np.linspace(20, 70, 300)})
    simulated = lcm.simulate(lcm.Model(), RATES, cases=cases, classifiers=NAMES, random_seed=1)
    return simulated.assign(d=simulated["d"].mask(simulated.index % 7 == 0))


@pytest.fixture(scope="module")
def data(frame):
    return lcm.read_ratings(frame, classifiers=NAMES)


@pytest.fixture(scope="module")
def fitted(data):
    return lcm.fit(MODEL, data, draws=250, random_seed=1, progressbar=False)


def as_pymc_draws(idata, every):
    """What `pm.sample` would return for the fit's own draws."""
    fit, found = Fitted.of(idata), {}
    for name, coords, places in variables(fit.design):
        values = fit.values[:, ::every, places]
        found[name] = xr.DataArray(
            values if coords else values[..., 0], {d: list(at) for d, at in coords.items()}, (*DRAWS, *coords)
        )
    posterior = xr.Dataset(found)
    return xr.DataTree.from_dict({"posterior": posterior.assign_coords({d: range(posterior.sizes[d]) for d in DRAWS})})


@pytest.fixture
def draws(fitted):
    tree = as_pymc_draws(fitted, 10)
    free = tree.posterior["specificity"].sel(classifier=["a", "c", "d"])
    tree["posterior"]["sampled_specificity"] = free.rename(classifier="sampled_specificity_label")
    return tree


def test_the_graph_shows_the_mathematics(data):
    model = lcm.Model().to_pymc(data)
    assert [variable.name for variable in model.free_RVs] == ["prevalence", "sensitivity", "specificity"]
    assert model.named_vars_to_dims["sensitivity"] == ("classifier",) and model.coords["classifier"] == (*NAMES,)
    assert model.named_vars_to_dims["results"] == ("case", "classifier") and not model.potentials
    graph = pm.model_to_graphviz(model).source
    assert all(f"{name} -> results" in graph for name in ("prevalence", "sensitivity", "specificity"))
    assert "specificity -> alpha" in graph and "sensitivity -> alpha" not in graph


def test_a_name_means_what_it_does_in_a_fit(data):
    free = [variable.name for variable in MODEL.to_pymc(data).free_RVs]
    assert free == [
        "prevalence_mean", "prevalence_sd", "population_prevalence", "baseline_sensitivity", "sampled_specificity",
        "sensitivity_slope",
    ]  # fmt: skip


def test_do_observe_and_copy(frame, data):
    model = lcm.Model().to_pymc(data)
    assert model.copy().point_logps() == model.point_logps()
    stated = pm.do(model, {"prevalence": 0.3, "sensitivity": np.full(4, 0.85), "specificity": np.full(4, 0.9)})
    results = frame[NAMES].to_numpy(float)

    def expected(y):
        positive, negative = (np.nanprod(p**y * (1 - p) ** (1 - y), axis=1) for p in (0.85, 0.1))
        return np.log(0.3 * positive + 0.7 * negative)

    np.testing.assert_allclose(stated.logp(sum=False)[0].eval(), expected(results))
    others = pm.observe(stated, {"results": np.nan_to_num(1 - results[::-1], nan=-1).astype(int)})
    np.testing.assert_allclose(others.logp(sum=False)[0].eval(), expected(1 - results[::-1]))
    simulated = pm.draw(stated["results"], 50, random_seed=1)
    assert ((simulated == -1) == np.isnan(results)).all()
    assert simulated[..., 0].mean() == pytest.approx(0.3 * 0.85 + 0.7 * 0.1, abs=0.015)
    known = pm.observe(model, {"prevalence": 0.3})
    assert "prevalence" in [variable.name for variable in known.observed_RVs]
    with pytest.raises(lcm.LCMError, match="hold 0, 1, or -1"):
        pm.observe(stated, {"results": np.full((300, 4), 2)}).logp()


@pytest.mark.parametrize("prior", [pz.Beta(1, 1), lcm.Pooled(pz.Beta(1, 1))], ids=["flat", "pooled"])
def test_prior_draws_are_those_of_the_oriented_prior(prior, data):
    model = lcm.Model(priors={"sensitivity": prior, "specificity": pz.Beta(1, 1)})
    with model.to_pymc(data):
        drawn = pm.sample_prior_predictive(600, random_seed=1)
    youden = (1 - drawn.prior["alpha"] - drawn.prior["beta"]).mean("classifier")
    assert (youden > 0).all() and drawn.prior_predictive["results"].shape == (1, 600, 300, 4)
    design = Design.bind(model, data)
    exact = oriented_prior(design, np.random.default_rng(2), 5000)
    for name, _, places in variables(design):
        means = drawn.prior[name].to_numpy().reshape(600, -1).mean(1)
        assert stats.ks_2samp(means, exact[:, places].mean(1)).pvalue > 1e-3, name


def test_the_density_is_zero_with_the_labels_swapped(data):
    model = lcm.Model().to_pymc(data)
    swapped = {name: -value for name, value in model.initial_point().items()}
    assert model.compile_logp()(swapped) == -np.inf


def test_log_densities_and_predictions_are_by_case(data, fitted, draws):
    with MODEL.to_pymc(data):
        pm.compute_log_likelihood(draws, progressbar=False)
        pm.stats.compute_log_prior(draws, progressbar=False)
        predicted = pm.sample_posterior_predictive(draws, random_seed=1, progressbar=False)
    ours = lcm.with_log_likelihood(fitted).log_likelihood["results"][:, ::10]
    np.testing.assert_allclose(draws.log_likelihood["results"], ours, atol=1e-6)
    assert az.loo(draws, pointwise=True).elpd_i.sizes == {"case": 300}
    rate = draws.posterior["baseline_sensitivity"]
    np.testing.assert_allclose(draws.log_prior["baseline_sensitivity"], np.log(2 * rate))
    simulated, observed = predicted.posterior_predictive["results"], predicted.observed_data["results"]
    np.testing.assert_allclose(simulated.mean((*DRAWS, "case")), observed.mean("case"), atol=0.03)


def test_raw_draws_give_the_marginal_tables(data, fitted, draws):
    with MODEL.to_pymc(data):
        raw = pm.compute_deterministics(draws.posterior.to_dataset(), extend_dataset=True, progressbar=False)
    assert abs(raw["sensitivity"] - raw["baseline_sensitivity"]).max() > 0.005
    thinned = fitted.isel(draw=slice(None, None, 10), missing_dims="ignore")
    for table in (lcm.error_rates, lcm.invalidity):
        ours, theirs = table(thinned).select_dtypes("float"), table(raw).select_dtypes("float")
        np.testing.assert_allclose(theirs, ours, atol=0.02)


def test_attach_keeps_the_draws_and_the_statistics(frame, data, fitted, draws, tmp_path):
    energy = np.arange(100.0).reshape(4, 25)
    draws["sample_stats"] = xr.Dataset({"energy": (DRAWS, energy), "diverging": (DRAWS, energy < 3)})
    lcm.save(lcm.attach(draws, MODEL, data), tmp_path / "fit.nc")
    attached = lcm.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(attached.parameters["value"], fitted.parameters["value"][:, ::10])
    assert (attached.sample_stats["energy"] == energy).all() and attached.sample_stats["diverging"].sum() == 3
    with pytest.raises(lcm.LCMError, match="lack 'loading'"):
        lcm.attach(draws, lcm.Model(lcm.RandomEffects(), population="herd", covariates=MODEL.covariates), data)
    draws["observed_data"] = xr.Dataset({"results": (("case", "classifier"), np.zeros((300, 4)))})
    with pytest.raises(lcm.LCMError, match="other results"):
        lcm.attach(draws, MODEL, data)


def test_attach_knows_which_model_the_draws_came_from(tmp_path):
    rng = np.random.default_rng(0)
    results = 1 * (rng.random((200, 3)) < np.where(rng.random((200, 1)) < 0.4, 0.85, 0.1))
    data = lcm.read_ratings(pd.DataFrame(results[:, :2], columns=["a", "b"]))
    with lcm.Model().to_pymc(data):
        positive, risk = lcm.Model().class_probability(data), pm.Beta("risk", 1, 1, shape=2)
        pm.Bernoulli("referred", (1 - positive) * risk[0] + positive * risk[1], observed=results[:, 2])
        draws = pm.sample(50, tune=50, chains=2, cores=1, random_seed=1, progressbar=False)
    with pytest.raises(lcm.LCMError, match="other priors"):
        lcm.attach(draws, lcm.Model(priors={"prevalence": pz.Beta(6, 4)}), data)
    idata = lcm.attach(draws, lcm.Model(priors={"prevalence": pz.Beta(1, 1)}), data)
    assert "extended in PyMC with 'risk', 'referred'" in " ".join(lcm.predict(idata).notes)
    assert "what was added in PyMC" in lcm.check(idata)["identifiability"].message
    lcm.write_report(idata, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "extended in PyMC" in page and "random seed" not in page


def test_attach_refuses_draws_that_outran_the_quadrature():
    _, data = lcm.example("carcinoma")
    model = lcm.Model(lcm.RandomEffects(), priors={"loading": pz.Gamma(50, 5)})
    idata = lcm.fit(model, data, draws=50, retries=0, random_seed=1, progressbar=False)
    assert Fitted.of(idata).design.variant.nodes > for_pymc(Design.bind(model, data)).variant.nodes
    with pytest.raises(lcm.LCMError, match=r"too coarse.*nodes=\d+"):
        lcm.attach(as_pymc_draws(idata, 1), model, data)


@pytest.mark.parametrize(
    "variant", [lcm.RandomEffects(nodes=40), lcm.Markov(order=2), lcm.LogLinear(["a:b"])], ids=type
)
def test_class_probability_is_the_fits(variant, data):
    model = lcm.Model(variant)
    design = Design.bind(model, data)
    values = design.space.starts(np.random.default_rng(1), 1)
    with model.to_pymc(data) as pymc_model:
        probability = model.class_probability(data)
    given = {pymc_model[name]: values[0, places if coords else places[0]] for name, coords, places in variables(design)}
    expected = design.evaluate(values).positive[0, design.row_of]
    np.testing.assert_allclose(probability.eval(given, mode=Mode("py", None)), expected.squeeze(), atol=1e-7)
    with pytest.raises(lcm.LCMError, match="inside"):
        model.class_probability(data)


def test_a_sparse_crowd_takes_slots_and_not_columns():
    rng = np.random.default_rng(1)
    long = pd.DataFrame(
        {"item": np.repeat(range(400), 3), "rater": rng.integers(100, size=1200), "y": rng.integers(2, size=1200)}
    )
    data = lcm.read_ratings(long, item="item", rater="rater", label="y")
    model = lcm.Model().to_pymc(data)
    assert model.named_vars_to_dims["results"] == ("case", "slot")
    assert pm.draw(model["results"], random_seed=1).shape == (400, 3)


def test_sizes_that_pymc_cannot_hold_are_refused(frame, data):
    counted = lcm.read_ratings(frame[NAMES].assign(n=limits.PYMC_RESULTS // 1000), count="n")
    with pytest.raises(lcm.LCMError, match=r'past the limit.*sampler="pymc"'):
        lcm.Model().to_pymc(counted)
    with pytest.raises(lcm.LCMError, match="steps of the chain"):
        lcm.Model(lcm.Markov(waves={"a": 0, "b": 1, "c": 2, "d": 90})).to_pymc(data)
