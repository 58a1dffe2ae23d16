import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import bayeslcm as lcm


def test_an_example_prints_writes_and_can_be_reported_later(command, example_fit, tmp_path):
    status, out, _ = command("example", "covid_antibody", "--out", tmp_path)
    expected = lcm.invalidity(example_fit("covid_antibody")).loc["antibody", "beta"]
    assert status == 0 and f"[{expected['invalidity_lower']:.3f}, 0.000]" in out
    assert {path.name for path in tmp_path.iterdir()} == {
        "true_accuracy.csv",
        "error_rates.csv",
        "prevalence.csv",
        "invalidity.csv",
        "entropy.csv",
        "posterior.nc",
        "report.html",
    }
    assert command("report", tmp_path / "posterior.nc")[1] == out
    assert "strongyloides" in command("example")[1]


def test_a_refusal_shows_options_that_work(command, inputs):
    status, out, error = command("fit", inputs / "extra-columns.csv")
    assert (status, out) == (2, "") and "--classifiers pcr,elisa,culture" in error
    status, out, _ = command(
        "fit",
        inputs / "extra-columns.csv",
        "--classifiers",
        "pcr,elisa,culture",
        "--population",
        "site",
        "--by",
        "site",
        "--json",
    )
    assert status == 0 and {row["site"] for row in json.loads(out)["invalidity"]} == {"north", "south"}


@pytest.mark.parametrize(
    "options", ["random-effects", "FiniteMixture", "covariance --pairs A:B,C:D", "log-linear --terms A:B", "markov"]
)
def test_variants_by_name(options, command, tmp_path):
    names = list("ABCDE")
    frame = lcm.simulate(
        lcm.Model(), {"prevalence": 0.4, "alpha": 0.15, "beta": 0.2}, 1500, classifiers=names, random_seed=1
    )
    frame[names].to_csv(tmp_path / "data.csv", index=False)
    _, out, _ = command("fit", tmp_path / "data.csv", "--json", "--seed", 1, "--variant", *shlex.split(options))
    assert json.loads(out)["error_rates"][0]["median"] == pytest.approx(0.15, abs=0.05)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[model]\ncovariates = { prevalence = \"I(open('made', 'w'))\" }", "not allowed"),
        ("[modle]", "'modle'"),
        ("[model]\nvariant = 'Covariance'", "pairs"),
        ("[model]\nloadings = 'free'", "'loadings'"),
        ("[model.priors]\nprevalence = { distribution = 'Beta', a = 1 }", "'alpha'"),
        ("[fit]\ndraws = 'many'", "whole number"),
        ("[link]\ntrue_given_latent_negative = 0.1", "both"),
        ("[model", "Cannot read"),
    ],
)
def test_a_bad_specification_gets_one_message(text, cause, command, inputs, tmp_path):
    (tmp_path / "spec.toml").write_text(f"[data]\nfile = '{inputs / 'clean.csv'}'\n{text}")
    status, _, error = command("fit", tmp_path / "spec.toml")
    assert status == 2 and cause in error and error.count("\n") == 1


def test_a_fit_that_does_not_converge_exits_non_zero(command, inputs, tmp_path):
    (tmp_path / "spec.toml").write_text(
        f"[data]\nfile = '{inputs / 'clean.csv'}'\n[fit]\ndraws = 12\nretries = 0\nrandom_seed = 1"
    )
    status, out, _ = command("fit", tmp_path / "spec.toml")
    assert status == 1 and "FAILED CHECK (convergence)" in out


def test_ctrl_c_stops_a_fit_and_leaves_no_file(example_fit, inputs, tmp_path):
    example_fit("hearing")  # so that the process has nothing to compile
    arguments = ["fit", inputs / "clean.csv", "--draws", "500000", "--out", tmp_path / "out"]
    with subprocess.Popen([Path(sys.executable).with_name("bayeslcm"), *arguments], stderr=subprocess.PIPE) as process:
        while process.poll() is None and not (tmp_path / "out").exists():
            time.sleep(0.05)
        time.sleep(1.5)
        process.send_signal(signal.SIGINT)
        _, error = process.communicate(timeout=60)
    assert process.returncode == 130 and b"Traceback" not in error and not list((tmp_path / "out").iterdir())


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, bayeslcm.cli; print(sorted({'numpy', 'pandas', 'numba'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
