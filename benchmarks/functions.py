"""Time every public function and command, the largest inputs, and the loops that studies replace."""

import argparse
import logging
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import bayeslcm as lcm
import numpy as np
import pandas as pd
import xarray as xr

import likelihood_worker
import report
import simulate
import store
from process import measure

COMMAND = Path(sys.executable).with_name("bayeslcm")
LINK = lcm.Link(true_given_latent_negative=0.05, false_given_latent_positive=0.1)
PYMC_VARIABLES = ["population_prevalence", "sensitivity", "specificity"]
SIZES = {"small": (600, 4), "large": (100_000, 12)}
STUDY = """
truth = { classifiers = %s, parameters = { prevalence = 0.3, sensitivity = 0.8, specificity = 0.9 } }
models = { independent = { variant = "Independent" } }
grid = { n = [%d] }
study = { replicates = 50, random_seed = 1 }
"""
COVARIATE_ROWS = """
import numpy as np, pandas as pd, bayeslcm as lcm
model = lcm.Model(covariates={"prevalence": "x", "sensitivity": "x"})
values = dict(prevalence=.3, sensitivity=[.8, .7, .9], specificity=.9, prevalence_slope=1, sensitivity_slope=.3)
link = lcm.Link(true_given_latent_negative=.05, false_given_latent_positive=.1)
frame = lcm.simulate(model, values, cases=pd.DataFrame({"x": np.linspace(-2, 2, %d)}), link=link, random_seed=1)
idata = lcm.fit(model, lcm.read_ratings(frame.assign(gold=frame["V"][::5]), gold="gold"), random_seed=1)
lcm.invalidity(idata), lcm.invalidity(idata, link), lcm.extents(idata, link)
lcm.tipping_point(idata, link), lcm.tipping_point(idata, link, relax="covariates")
"""


def seconds(call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def calls(cases: int, classifiers: int, folder: Path) -> dict:
    """Two populations, with a fifth of the cases verified."""
    model, quiet = lcm.Model(population="site"), {"random_seed": 1, "progressbar": False}
    rates = {"sensitivity": np.linspace(0.65, 0.9, classifiers), "specificity": 0.9, "prevalence": [0.2, 0.5]}
    truth = lcm.Truth(model, rates, link=LINK)
    frame = lcm.simulate(truth, n=cases, random_seed=1)
    frame.assign(gold=frame["V"][::5]).drop(columns=["U", "V"]).to_csv(file := folder / "data.csv", index=False)
    read = partial(lcm.read_ratings, file, gold="gold", keep=["site"])
    data, saved = read(), folder / "fit.nc"
    idata = lcm.fit(model, data, **quiet)
    sensitivity = lcm.prior_sensitivity(idata, **quiet)
    study = partial(lcm.simulation_study, truth, grid={"n": [cases]}, replicates=50, **quiet)
    replicated = partial(study, replicates=5)()
    waves = [f"wave{t}" for t in range(classifiers)]
    chain = {"prevalence": 0.4, "transition": [0.3, 0.8], "sensitivity": 0.85, "specificity": 0.95}
    panel = lcm.Truth(lcm.Model(lcm.Markov()), chain, classifiers=waves)
    panel_fit = lcm.fit(panel.model, lcm.read_ratings(lcm.simulate(panel, n=cases, random_seed=1)), **quiet)
    draws = xr.DataTree.from_dict({"posterior": idata["posterior"].dataset[PYMC_VARIABLES]})
    few = idata.isel(draw=slice(min(1000, 25_000_000 // cases)), missing_dims="ignore")
    (specification := folder / "study.toml").write_text(STUDY % (waves, cases))
    of_model = ["fit_ml", "identifiability", "prior_predictive"]
    of_fit = ["error_rates", "invalidity", "invalidity_draws", "extents", "check_condition_5", "check", "predict"]
    of_fit += ["predictive_values", "likelihood_ratios", "plot_error_rates", "plot_invalidity", "plot_counts"]
    of_fit += ["plot_prior_posterior", "plot_residual_correlations", "plot_link", "true_accuracy", "ranking"]
    fitting = [COMMAND, "fit", file, "--gold", "gold", "--population", "site"]
    return {
        "read_ratings": read,
        "simulate": partial(lcm.simulate, truth, n=cases),
        "fit": partial(lcm.fit, model, data, **quiet),
        **{name: partial(getattr(lcm, name), model, data) for name in of_model},
        "Model.to_pymc": partial(model.to_pymc, data),
        "attach": partial(lcm.attach, draws, model, data),
        **{name: partial(getattr(lcm, name), idata) for name in of_fit},
        "invalidity, with a link": partial(lcm.invalidity, idata, LINK),
        **{
            name: partial(getattr(lcm, name), idata, LINK)
            for name in ("tipping_point", "tipping_draws", "plot_tipping_point")
        },
        "combine": partial(lcm.combine, idata, ["test1", "test2"]),
        "contrast": partial(lcm.contrast, idata, "prevalence", 1, 2),
        "compare": partial(lcm.compare, {"one": idata}),
        "with_log_likelihood, at most 100 million values": partial(lcm.with_log_likelihood, few),
        "plot_panel": partial(lcm.plot_panel, panel_fit),
        "total_error": partial(lcm.total_error, truth, idata),
        "plot_total_error": partial(lcm.plot_total_error, lcm.total_error(truth, idata)),
        "example": partial(lcm.example, "hui_walter_1980"),
        "elicit_beta": partial(lcm.elicit_beta, mode=0.9, above=0.75),
        "prior_sensitivity": partial(lcm.prior_sensitivity, idata, **quiet),
        "plot_prior_sensitivity": partial(lcm.plot_prior_sensitivity, sensitivity),
        "leave_out": partial(lcm.leave_out, idata, **quiet),
        "simulation_study, 50 replicates": study,
        "plot_simulation": partial(lcm.plot_simulation, replicated, "prevalence"),
        "calibrate, 10 replicates of one design": partial(
            lcm.calibrate, {"one": truth}, n=cases, replicates=10, **quiet
        ),
        "plan_study, 10 replicates": partial(lcm.plan_study, truth, sizes=[cases], replicates=10, **quiet),
        "save": partial(lcm.save, idata, saved),
        "load": partial(lcm.load, saved),
        "export": partial(lcm.export, lcm.predict(idata), folder / "table.csv"),
        "write_report": partial(lcm.write_report, idata, folder / "report.html"),
        "bayeslcm fit": partial(measure, fitting, 300),
        "bayeslcm fit --out": partial(measure, [*fitting, "--out", folder], 300),
        "bayeslcm report": partial(measure, [COMMAND, "report", saved], 300),
        "bayeslcm study, 50 replicates": partial(
            measure, [COMMAND, "study", specification, "--out", tempfile.mkdtemp(dir=folder)], 300
        ),
    }


def functions(folder: Path) -> str:
    for call in calls(*SIZES["small"], folder).values():  # imports and compiles
        call()
    timed = [{name: seconds(call) for name, call in calls(*size, folder).items()} for size in SIZES.values()]
    rows = [[f"`{name}`", *(report.figure(column[name]) for column in timed)] for name in timed[0]]
    return report.table("Seconds, " + ", ".join(f"{n:,} cases × {j}" for n, j in SIZES.values()), rows)


def scale(folder: Path) -> str:
    rows, file = [], folder / "data.csv"

    def add(title: str, command: list) -> None:
        done = measure(command, 1800)
        print(done.output[-2000:], flush=True)
        rows.append([title, report.figure(done.seconds), f"{done.megabytes:,.0f}"])

    add("`bayeslcm example covid_antibody`", [COMMAND, "example", "covid_antibody", "--seed", 1])
    for cases in (100_000, 1_000_000):
        table = simulate.independent(cases, 16)
        table.loc[table.index.repeat(table.pop("count"))].sample(frac=1, random_state=0).to_csv(file, index=False)
        add(f"`bayeslcm fit`: {cases:,} cases × 16 classifiers", [COMMAND, "fit", file, "--seed", 1])
    for items in (10_000, 100_000):
        simulate.sparse(items, 200, 5).to_csv(file, index=False)
        options = [part for name in ("item", "rater", "label") for part in (f"--{name}", name)]
        add(f"`bayeslcm fit`: {items:,} items × 5 of 200 raters", [COMMAND, "fit", file, "--seed", 1, *options])
    for cases in (10_000, 100_000):
        title = f"`fit` and every invalidity table: {cases:,} distinct covariate rows"
        add(title, [sys.executable, "-c", COVARIATE_ROWS % cases])
    add(
        "`bayeslcm study meekins_toth --model homogeneous`: 1.5 million searches",
        [COMMAND, "study", "meekins_toth", "--model", "homogeneous", "--out", folder],
    )
    add("`bayeslcm calibrate`: 2,400 fits", [COMMAND, "calibrate", "--seed", 1])
    return report.table("From start to end, Seconds, Peak MB", rows)


def loops(folder: Path) -> str:
    import preliz as pz
    import pymc as pm

    logging.getLogger("pymc").setLevel(logging.ERROR)
    model, data = lcm.example("hui_walter_1980")
    y, site = data.patterns.dense(2)[data.pattern], pd.factorize(data.columns["population"])[0]

    def by_hand(strength: float) -> None:
        with pm.Model():
            prevalence = pm.Beta("prevalence", 1, 1, shape=2)[site]
            se, sp = (pm.Beta(name, strength, 1, shape=2, initval=[0.9, 0.9]) for name in ("se", "sp"))
            one, zero = ((p**y * (1 - p) ** (1 - y)).prod(1) for p in (se, 1 - sp))
            pm.Potential("likelihood", (data.count * pm.math.log(prevalence * one + (1 - prevalence) * zero)).sum())
            pm.sample(chains=4, random_seed=1, progressbar=False)

    strengths, idata = np.arange(2.0, 52), lcm.fit(model, data, random_seed=1)
    scenarios = {str(a): dict.fromkeys(["sensitivity", "specificity"], pz.Beta(a, 1)) for a in strengths}
    by_hand(1.5), lcm.prior_sensitivity(idata)
    loop = sum(seconds(partial(by_hand, a)) for a in strengths[::10]) * 10
    rows = []
    for title, reweight in (("50 prior scenarios", True), ("The same, refitting all", False)):
        ours = seconds(partial(lcm.prior_sensitivity, idata, scenarios, reweight=reweight, progressbar=False))
        rows.append([title, "`pm.sample` in a loop (5 timed, times 10)", ours, loop])
    parameters = {"prevalence": 0.4, "transition": [0.3, 0.8], "sensitivity": 0.75, "specificity": 0.95}
    truth = lcm.Truth(lcm.Model(lcm.Markov()), parameters, classifiers=list("abcd"))
    study = partial(lcm.simulation_study, truth, grid={"n": [4000]}, workers=1, random_seed=1, progressbar=False)
    study(replicates=2)
    peer = next(likelihood_worker.in_r("depmixs4", likelihood_worker.JOBS["ml-markov-first-order"], 1))[0]
    for starts, title in ((10, "One of a replicate's 10 starts"), (1, "A replicate with one start")):
        ours = seconds(partial(study, replicates=1000, starts=starts)) / (1000 * starts)
        rows.append([f"{title}: first-order panel of 4,000, one core", "depmixS4, one start", ours, peer])
    rows = [[job, other, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:,.0f}×"] for job, other, ours, theirs in rows]
    return report.table("Job, Peer, bayeslcm seconds, Peer seconds, Ratio", rows)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (functions, scale, loops)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=sections, action="append")
    for name in parser.parse_args().only or sections:
        with tempfile.TemporaryDirectory() as scratch:
            print(table := sections[name](Path(scratch)), flush=True)
        report.write(store.ROOT.parent / "docs" / "speed.md", table, name)
