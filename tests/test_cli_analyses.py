"""The whole analysis from the command line, on simulated data."""

import html
import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayeslcm as lcm
from bayeslcm.cli.advice import as_options

PROGRAM = Path(sys.executable).with_name("bayeslcm")
QUICK = ["--draws", 300, "--seed", 1]
TESTS = ["--classifiers", "t1,t2,t3,t4"]


@pytest.fixture
def cases(inputs, tmp_path):
    frame = pd.read_csv(inputs / "field" / "clean_wide.csv")
    frame.insert(0, "Tag", [f"{number:04}" for number in range(len(frame))])
    frame["site"] = np.where(frame["t1"] + np.arange(len(frame)) % 4 > 2, "north", "south")
    frame.to_csv(tmp_path / "cases.csv", index=False)
    return tmp_path / "cases.csv"


def section(report, name):
    inside = re.search(rf'<section id="{name}">(.*?)</section>', report.read_text("utf-8"), re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inside)).split())


def test_predictions_keep_the_users_columns(command, cases, tmp_path):
    out = tmp_path / "out"
    assert command("fit", cases, *TESTS, *QUICK, "--predict", "--out", out)[0] == 0
    written = pd.read_csv(out / "predictions.csv", dtype={"Tag": str})
    original = pd.read_csv(cases, dtype={"Tag": str})
    pd.testing.assert_frame_equal(written[original.columns], original)
    np.testing.assert_allclose(written["probability"], lcm.predict(lcm.load(out / "posterior.nc"))["probability"])
    assert f"Over 95% {(written['probability'] > 0.95).sum()}" in section(out / "report.html", "predictions")

    original.iloc[[5, 2]].to_csv(tmp_path / "new.csv", index=False)
    _, printed, _ = command("report", out / "posterior.nc", "--new-cases", tmp_path / "new.csv", "--json")
    new = pd.DataFrame(json.loads(printed)["new_predictions"])
    assert new["Tag"].tolist() == ["0005", "0002"]
    np.testing.assert_allclose(new["probability"], written["probability"][[5, 2]], atol=1e-8)


def test_every_analysis_reaches_the_report(command, cases, tmp_path):
    options = "--population site --compare finite-mixture --prior-sensitivity --leave-out population --contrast site"
    status, printed, _ = command("fit", cases, *TESTS, *QUICK, *options.split(), "--hdi", "--out", tmp_path)
    report, idata = tmp_path / "report.html", lcm.load(tmp_path / "posterior.nc")
    north = lcm.error_rates(idata, by="site", ci_kind="hdi").loc["north", "all", "prevalence"]
    assert status == 0 and re.search(rf"north +all +{north['median']:.3f} +{north['lower']:.3f}", printed)
    assert "finite-mixture" in section(report, "comparison")
    assert re.search("Other priors.*sceptical.*each population.*without", section(report, "sensitivity"))
    assert re.search("highest-density.*Contrasts between levels.*entropy", section(report, "estimates"))
    assert {"comparison.csv", "prior_sensitivity.csv", "leave_out_population.csv"} < set(os.listdir(tmp_path))
    page = html.unescape(report.read_text("utf-8"))
    for note in json.loads(command("report", tmp_path / "posterior.nc", "--json")[1])["notes"]:
        assert page.count(note) <= 1 and " ".join(printed.split()).count(note) <= 1


def test_a_specification_with_models_and_scenarios(command, cases, tmp_path):
    (tmp_path / "spec.toml").write_text("""
        [data]
        file = "cases.csv"
        classifiers = ["t1", "t2", "t3", "t4"]
        [model]
        covariates = { prevalence = "C(site)" }
        [models.constant]
        covariates = {}
        [scenarios.rare]
        prevalence = { distribution = "Beta", alpha = 20, beta = 400 }
        [fit]
        draws = 300
        random_seed = 1
        """)
    found = json.loads(command("fit", tmp_path / "spec.toml", "--json", "--out", tmp_path)[1])
    assert [row["model"] for row in found["comparison"]] == ["main (Independent)", "constant"]
    assert found["prior_sensitivity"][0]["moved"] and found["odds_ratios"][0]["upper"] < 1
    methods = section(tmp_path / "report.html", "methods")
    assert "depends on site (as categories)" in methods and not re.search(r"[_=\[]|C\(|\(\)|'t1'", methods)


def test_a_workbook_of_studies_becomes_a_report(command, tmp_path):
    rng, rows = np.random.default_rng(3), []
    for number, prevalence in enumerate(np.linspace(0.1, 0.7, 8)):
        sick = rng.random(400) < prevalence
        scan = rng.random(400) < np.where(sick, [0.65, 0.9][number % 2], 0.08)
        biopsy = rng.random(400) < np.where(sick, 0.92, 0.03)
        cells = [scan & biopsy, scan & ~biopsy, ~scan & biopsy, ~scan & ~biopsy]
        rows.append([f"Study {number}", ["cohort", "case-control"][number % 2], *map(np.sum, cells)])
    workbook = tmp_path / "studies.xlsx"
    pd.DataFrame(rows, columns=["Study", "Design", "TP", "FP", "FN", "TN"]).to_excel(workbook, index=False)
    options = "--cells TP,FP,FN,TN --population study --compare sensitivity=design --prior-sensitivity --out"
    assert command("fit", workbook, *QUICK, *options.split(), tmp_path)[0] == 0
    assert pd.read_csv(tmp_path / "comparison.csv")["model"][0] == "sensitivity=design"
    assert "sensitivity=design" in section(tmp_path / "report.html", "comparison")
    assert "Other priors" in section(tmp_path / "report.html", "sensitivity")


def test_dependence_sensitivity(command, cases, tmp_path):
    status, printed, _ = command("fit", cases, *TESTS, *QUICK, "--dependence-sensitivity", "--out", tmp_path)
    written = pd.read_csv(tmp_path / "dependence_sensitivity.csv", index_col=0).loc["sensitivity[t1]"]
    assert status == 0 and written["smallest_median"] < written["median"]
    assert f"{written['smallest_median']:.3f}" in printed.partition("Other models of dependence")[2]
    assert f"{written['smallest_median']:.3f} to" in section(tmp_path / "report.html", "sensitivity")


def test_gold_modes(command, inputs):
    options = ["--gold", "human", "--positive", "PASS", "--gold-mode", "latent", "--json"]
    found = json.loads(command("fit", inputs / "field" / "passfail.csv", *QUICK, *options)[1])
    assert {row["invalidity"] for row in found["invalidity"]} == {0}


def test_a_population_named_classifier(command, cases, tmp_path):
    cases.write_text(cases.read_text().replace("site", "classifier"))
    options = ["--population", "classifier", "--by", "classifier", "--json", "--out", tmp_path]
    rows = json.loads(command("fit", cases, *TESTS, *QUICK, *options)[1])["error_rates"]
    assert {(row["classifier_level"], row["classifier"]) for row in rows} > {("north", "t1"), ("south", "all")}


def test_out_keeps_earlier_results_apart(command, cases, tmp_path):
    out = tmp_path / "out"
    command("fit", cases, *TESTS, *QUICK, "--predict", "--out", out)
    first = {path.name: path.read_bytes() for path in out.iterdir()}
    assert command("fit", cases, "--classifiers", "t1,t2", "--out", out)[0] == 2
    assert {path.name for path in out.iterdir()} == first.keys()
    _, _, said = command("fit", cases, "--classifiers", "t1,t2,t3", *QUICK, "--out", out)
    assert "earlier-1" in said and not (out / "predictions.csv").exists()
    assert {path.name: path.read_bytes() for path in (out / "earlier-1").iterdir()} == first
    command("report", out / "posterior.nc", "--out", out)
    assert (out / "posterior.nc").exists() and (out / "earlier-2" / "report.html").exists()


@pytest.mark.parametrize(
    ("name", "options"),
    [("mplus.dat", "--no-header"), ("unipolar.csv", "--abstain -1"), ("spss.csv", "--positive 1 --missing 8,9")],
)
def test_advice_can_be_pasted(command, inputs, name, options):
    error = command("fit", inputs / "field" / name)[2]
    assert all(option.strip() in error for option in re.split("(?=--)", options))
    assert command("fit", inputs / "field" / name, *QUICK, *shlex.split(options))[0] == 0


def test_keywords_become_options():
    message = "Pass skip_rows=[2, 5], abstain='' or keep=['a b', 'c,d']; name it with gold=."
    assert as_options(message) == """Pass --skip-rows 2,5, --abstain '' or --keep 'a b,"c,d"'; name it with --gold."""
    advice = as_options("Next, refit with Model(Covariance([('a', 'b')])).")
    assert advice == "Next, refit with --variant covariance --pairs a:b."


def test_repeats(command, inputs):
    def specificity(*options):
        long = ["--item", "item", "--rater", "rater", "--label", "label", "--json"]
        rows = json.loads(command("fit", inputs / "field" / "epochs.csv", *long, *QUICK, *options)[1])["error_rates"]
        return next(row["median"] for row in rows if (row["classifier"], row["quantity"]) == ("t1", "specificity"))

    assert specificity() == pytest.approx(0.913, abs=0.03)
    assert specificity("--repeats", "independent") > 0.99


def test_a_cp1252_terminal_and_a_closed_pipe(cases, tmp_path):
    cases.write_text(cases.read_text().replace("t1", "тест"), "utf-8")
    fit = [PROGRAM, "fit", cases, "--keep", "Tag,site", "--seed", "1"]
    narrow = subprocess.run(fit, capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert narrow.returncode == 0 and "тест".encode("cp1252", "backslashreplace") in narrow.stdout
    with subprocess.Popen([*fit, "--out", tmp_path], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141 and "тест" in (tmp_path / "report.html").read_text("utf-8")
