"""Parts that a user defines."""

import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import bayeslcm as lcm
from bayeslcm.parts.parameters import LOGIT, REAL, Parameter
from bayeslcm.parts.responses import Response


@dataclass(frozen=True)
class OneCoin(Response):
    assumption = "A classifier is equally accurate in both classes."

    def parameters(self):
        return [Parameter("accuracy", "classifier", start=(0.6, 0.9), scale=LOGIT)]

    def positive(self, xp, values):
        return 1 - values["accuracy"], values["accuracy"]


def test_a_response_for_some_classifiers_takes_covariates_and_is_saved(tmp_path):
    model = lcm.Model(
        lcm.RandomEffects("shared"), responses={"b": OneCoin(), "d": OneCoin()}, covariates={"accuracy": {"d": "x"}}
    )
    values = {"prevalence": 0.4, "accuracy": [0.9, 0.75], "accuracy_slope": 1, "sensitivity": [0.8, 0.7, 0.85]}
    values |= {"specificity": 0.95, "loading": 0.5}
    truth = lcm.Truth(model, values, classifiers=[*"abcde"], cases=pd.DataFrame({"x": [-1, 1]}))
    frame = lcm.simulate(truth, n=20_000, random_seed=1)
    right = frame[[*"abcde"]].eq(frame["U"], axis=0)
    np.testing.assert_allclose(right[frame["U"] == 1].mean()[[*"abce"]], [0.8, 0.9, 0.7, 0.85], atol=0.015)
    np.testing.assert_allclose(right["d"].groupby(frame["x"]).mean(), [3 / (3 + np.e), 3 / (3 + 1 / np.e)], atol=0.015)
    lcm.save(lcm.fit(model, lcm.read_ratings(frame), draws=300, random_seed=1), tmp_path / "fit.nc")
    idata = lcm.load(tmp_path / "fit.nc")
    assert idata.posterior["accuracy_slope"].median() == pytest.approx(1, abs=0.1) and lcm.check(idata).passed
    assert lcm.Model.from_toml(model.to_toml()) == model
    lcm.write_report(idata, tmp_path / "report.html")
    assert "equally accurate in both classes" in (tmp_path / "report.html").read_text("utf-8")


def test_a_response_serves_a_panel():
    model = lcm.Model(lcm.Markov(), responses=OneCoin())
    values = {"prevalence": 0.4, "transition": [0.1, 0.9]}
    tied = lcm.Truth(model, values | {"accuracy": 0.85}, classifiers=[*"wxyz"])
    free = lcm.Truth(lcm.Model(lcm.Markov()), values | {"alpha": 0.15, "beta": 0.15}, classifiers=[*"wxyz"])
    pd.testing.assert_frame_equal(*(lcm.simulate(truth, n=200, random_seed=1) for truth in (tied, free)))


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Parameter("shift", constraint=REAL), "default prior"),
        (lambda: lcm.Model(responses="OneCoin"), "takes a Response"),
        (lambda: lcm.Model(lcm.LogLinear([]), responses=OneCoin()), "models the results itself"),
        (lambda: lcm.Model(responses={"x": OneCoin()}).prior_table(lcm.example("hearing")[1]), "'x'"),
        (lambda: lcm.Model.from_dict({"responses": {"response": "Absent"}}), "define or import"),
    ],
)
def test_refusals(make, cause):
    with pytest.raises(lcm.LCMError, match=cause):
        make()


ON_A_CLUSTER = """
from dataclasses import dataclass
from distributed import Client
import bayeslcm as lcm
from bayeslcm.parts.dependence import Dependence

@dataclass(frozen=True)
class Mine(Dependence):
    assumption = "None."

    def expand(self, xp, values, factors, layout):
        return factors.split(xp, [0.5, 0.5], [factors.table, factors.table])

if __name__ == "__main__":
    truth = lcm.Truth(lcm.Model(Mine()), {"prevalence": 0.3, "sensitivity": [0.8] * 4, "specificity": 0.9})
    options = {"grid": {"n": [500]}, "replicates": 3, "random_seed": 1}
    with Client(n_workers=1, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as client:
        remote = lcm.simulation_study(truth, client=client, **options)
    print(remote.equals(lcm.simulation_study(truth, **options)), int(remote["failed"].sum()))
"""


def test_a_variant_from_a_notebook_reaches_a_dask_worker():
    assert subprocess.run([sys.executable, "-c", ON_A_CLUSTER], capture_output=True, text=True).stdout == "True 0\n"
