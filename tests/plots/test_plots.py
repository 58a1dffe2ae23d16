"""The plots draw the tables' own numbers, and take names literally."""

import io

import numpy as np
import pytest

import bayeslcm as lcm

LINK = lcm.Link(true_given_latent_negative=0.05, false_given_latent_positive=0.1)
TRUTH = lcm.Truth(lcm.Model(), {"prevalence": 0.4, "sensitivity": [0.8, 0.7, 0.9], "specificity": 0.9}, link=LINK)


def fit(model, data):
    return lcm.fit(model, data, draws=400, random_seed=1, progressbar=False)


@pytest.fixture(scope="module")
def hearing():
    return fit(*lcm.example("hearing"))


@pytest.fixture(scope="module")
def misfit():
    return fit(lcm.Model(), lcm.example("dentistry")[1])


@pytest.fixture(scope="module")
def study():
    grid = {"n": [300, 900], "prevalence": [0.3, 0.5]}
    return lcm.simulation_study(TRUTH, grid=grid, replicates=8, starts=2, random_seed=1, progressbar=False)


def marks(ax, label):
    """What the legend calls `label`, or something that starts so."""
    (found,) = [mark for mark, name in zip(*ax.get_legend_handles_labels(), strict=True) if name.startswith(label)]
    return found


def row_names(ax):
    return [tick.get_text() for tick in ax.get_yticklabels()]


def test_error_rates_are_the_tables(hearing):
    figure = lcm.plot_error_rates(hearing, classifiers=["test3", "test1"], ci_prob=0.8)
    rows = lcm.error_rates(hearing, ci_prob=0.8).loc[[("test3", "beta"), ("test1", "beta")]]
    assert row_names(figure.axes[0]) == ["test3", "test1"]
    np.testing.assert_allclose(marks(figure.axes[1], "Posterior median").get_xdata(), rows["median"])
    drawn = [segment[:, 0] for segment in marks(figure.axes[1], "80% equal-tailed").get_segments()]
    np.testing.assert_allclose(drawn, rows[["lower", "upper"]])


def test_levels_are_named_and_the_published_bound_lies_below_the_latent_rate():
    idata = fit(*lcm.example("covid_antibody"))
    assert row_names(lcm.plot_error_rates(idata, by="week").axes[0])[3] == "antibody, week 1"
    row, ax = lcm.invalidity(idata).loc["antibody", "beta"], lcm.plot_invalidity(idata).axes[1]
    assert row["proposition2"] > 0
    assert marks(ax, "Published").get_xdata()[1] == pytest.approx(row["latent_rate"] - row["proposition2"])


@pytest.mark.parametrize("link", [None, LINK])
def test_invalidity_shows_the_true_rate_and_the_gold_standard(hearing, link):
    ax = lcm.plot_invalidity(hearing, link, gold={"alpha": {"test2": 0.36}}).axes[0]
    rows = lcm.invalidity(hearing, link).xs("alpha", level="error")
    bars = marks(ax, "True rate (95%" if link else "Range")
    ends = [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in bars]
    np.testing.assert_allclose(ends, rows[["true_rate_lower", "true_rate_upper"]])
    np.testing.assert_allclose(marks(ax, "Gold").get_xdata(), [np.nan, 0.36, np.nan])


def test_the_true_rate_leaves_the_latent_rate_as_the_link_weakens(hearing):
    ax = lcm.plot_link(hearing, LINK, vary="false_given_latent_positive", up_to=0.1, classifiers=["test2"]).axes[0]
    curve, row = np.asarray(marks(ax, "True rate (median)").get_ydata()), lcm.invalidity(hearing, LINK).iloc[2]
    assert curve[[0, -1]] == pytest.approx([row["latent_rate"], row["true_rate"]])


def test_the_tipping_point_is_marked(hearing):
    table = lcm.tipping_point(hearing, LINK, gamma=[1, 3, 20])
    line = marks(lcm.plot_tipping_point(table).axes[1], "Tipping point")
    assert line.get_xdata()[0] == table.loc[("test1", "beta", 1), "tipping_point"]


def test_the_posterior_is_narrower_than_the_prior(hearing):
    (ax,) = lcm.plot_prior_posterior(hearing, quantities=["prevalence"]).axes
    assert marks(ax, "Prior").get_ydata() == pytest.approx(1, abs=0.25)
    x, density = marks(ax, "Posterior").get_data()
    assert x[density.argmax()] == pytest.approx(0.54, abs=0.03)


def test_scenarios_that_move_an_estimate_are_marked(hearing):
    study = lcm.prior_sensitivity(hearing, {"fixed": {"prevalence": 0.35}}, progressbar=False)
    (ax,) = lcm.plot_prior_sensitivity(study, quantities=["prevalence"]).axes
    assert row_names(ax) == ["baseline", "fixed"]
    np.testing.assert_allclose(marks(ax, "Moved").get_xydata(), [[0.35, 1]])


@pytest.mark.parametrize("plot", ["error_rates", "invalidity", "residual_correlations", "counts"])
def test_failed_checks_are_marked(hearing, misfit, plot):
    draw = getattr(lcm, f"plot_{plot}")
    assert draw(misfit).get_suptitle().startswith("FAILED CHECK: pairwise")
    assert "FAILED" not in draw(hearing).get_suptitle()


def test_misfit_is_located(misfit):
    checks = lcm.check(misfit)
    pairs = lcm.plot_residual_correlations(checks).axes[0]
    assert len(pairs.collections[-1].get_offsets()) == checks["pairwise"].table["flagged"].sum() > 0
    assert 100 in marks(lcm.plot_counts(checks).axes[0], "Observed, outside").get_xdata()  # all five positive
    assert row_names(lcm.plot_counts(checks["agreement"]).axes[0]) == [*"012345"]


def test_the_parts_of_total_error_add_up():
    table = lcm.total_error(TRUTH, lcm.Model(), n=500, random_seed=1)
    ax = lcm.plot_total_error(table).axes[0]
    parts = [[bar.get_width() for bar in marks(ax, name)] for name in ("Sampling", "Non-sampling", "Invalidity")]
    np.testing.assert_allclose(np.sum(parts, axis=0), marks(ax, "Total").get_xdata())


def test_panel_flows_run_the_right_way():
    model = lcm.Model(lcm.Markov())
    truth = {"prevalence": 0.1, "sensitivity": 0.95, "specificity": 0.95, "transition": [0.3, 0.95]}
    cases = lcm.simulate(model, truth, 2000, classifiers=[*"abcd"], random_seed=1)
    flows = lcm.plot_panel(fit(model, lcm.read_ratings(cases))).axes[1]
    assert marks(flows, "Entering")[0].get_ydata()[0] == pytest.approx(0.27, abs=0.04)
    assert marks(flows, "Leaving")[0].get_ydata()[0] < 0.03


def test_simulation_histograms_hold_every_replicate(study):
    figure = lcm.plot_simulation(study, "sensitivity[test1]", at={"n": 300})
    assert [ax.get_title() for ax in figure.axes] == ["prevalence = 0.3", "prevalence = 0.5"]
    assert [ax.patches[0].get_data().values.sum() for ax in figure.axes] == [8, 8]
    assert "n = 300" in figure.get_suptitle()


def test_a_simulation_summary_is_split_into_lines(study):
    (ax,) = lcm.plot_simulation(study, "sensitivity[test1]", "bias", by="prevalence").axes
    expected = study["bias"].sel(prevalence=0.5, quantity="sensitivity[test1]")
    np.testing.assert_allclose(marks(ax, "prevalence = 0.5")[0].get_ydata().astype(float), expected)


def test_names_are_literal():
    names = ["$\\unknown$", "_hidden", "=ELISA(1)"]  # the first is not valid as mathematics
    cases = lcm.simulate(TRUTH, n=300, random_seed=1).iloc[:, :3].set_axis(names, axis=1)
    idata = fit(lcm.Model(), lcm.read_ratings(cases, classifiers=names))
    for draw in (lcm.plot_invalidity, lcm.plot_residual_correlations, lcm.plot_prior_posterior):
        draw(idata).savefig(io.BytesIO(), format="png")
    assert row_names(lcm.plot_error_rates(idata).axes[0]) == names


def test_a_figure_shows_itself_once(hearing):
    figure = lcm.plot_error_rates(hearing)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert figure.canvas.manager is None  # so pyplot does not show it again


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit, _: lcm.plot_error_rates(fit, classifiers=["pcr"]), "from 'test1', 'test2', 'test3'"),
        (lambda fit, _: lcm.plot_invalidity(lcm.error_rates(fit)), "not from invalidity"),
        (lambda fit, _: lcm.plot_invalidity(fit, gold={"alpha": {"test1": 40.1}}), "rates from 0 to 1"),
        (lambda fit, _: lcm.plot_invalidity(fit, gold={"test1": (0.4, 0.3)}), "gold takes"),
        (lambda fit, _: lcm.plot_link(fit, LINK), "set vary= to one of"),
        (lambda fit, _: lcm.plot_tipping_point(fit, LINK, gamma=[2]), "at least two"),
        (lambda fit, _: lcm.plot_panel(fit), "Markov"),
        (lambda fit, _: lcm.plot_total_error(fit), "total_error"),
        (lambda fit, _: lcm.plot_prior_sensitivity(fit), "prior_sensitivity"),
        (lambda fit, _: lcm.plot_counts(lcm.check(fit)["convergence"]), "nothing to plot"),
        (lambda _, study: lcm.plot_simulation(study), "Choose a quantity"),
        (lambda _, study: lcm.plot_simulation(study, "prevalence", at={"n": 7}), r"\[300, 900\]"),
    ],
)
def test_refusals(hearing, study, call, message):
    with pytest.raises(lcm.LCMError, match=message):
        call(hearing, study)
