import signal
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from distributed import Client, LocalCluster

import bayeslcm as lcm
from bayeslcm.specification import examples, read_study
from bayeslcm.studies.limit import large_sample_limit

TRUTH = lcm.Truth(lcm.Model(), {"prevalence": 0.4, "sensitivity": [0.85, 0.8, 0.75, 0.8], "specificity": 0.85})
MEEKINS = read_study(examples("studies")["meekins_toth"])["homogeneous"]["truth"]
T7 = {
    (1, True): [[-0.13147, -0.10836, -0.07793], [-0.08095, -0.06099, -0.03661], [-0.03640, -0.01916, 0]],
    (2, True): [[-0.17184, 0.04142, 0.08664], [-0.14423, -0.12569, 0.07168], [-0.01825, -0.00786, 0]],
    (2, False): [[-0.05294, -0.03915, 0], [-0.05142, -0.03946, 0], [-0.01998, -0.00877, 0]],
}
SPECIFICATION = """
[truth]
classifiers = ["a", "b", "c", "d"]
model = { variant = "Markov" }
parameters = { prevalence = 0.4, sensitivity = 0.75, specificity = 0.95, transition = [0.3, 0.8] }
[grid]
n = [500, 2000]
sensitivity = [0.7, 0.9]
[study]
replicates = 300
random_seed = 3
"""


@pytest.mark.parametrize(("chain", "row", "column"), list(product(T7, range(3), range(3))))
def test_t7_large_sample_bias(chain, row, column):
    a, q = (0.8, 0.9, 1)[row], (0.8, 0.9, 1)[column]
    truth = MEEKINS.changed("sensitivity", "wave3", 0.75 * a).changed("specificity", None, q)
    best = large_sample_limit(truth, lcm.Model(lcm.Markov(*chain), priors={"specificity": 1}))
    bias = best.design.space.split(best.values)["sensitivity"][0] - 0.75
    assert bias == pytest.approx(T7[chain][row][column], abs=2e-3 if a == q == 1 and chain[0] == 2 else 1e-4)


def test_summaries_follow_large_sample_theory():
    study = lcm.simulation_study(TRUTH, grid={"n": [2000, 8000]}, replicates=400, starts=3, random_seed=1)
    assert (abs(study["bias"]) < 4 * study["bias_mcse"]).all() and (abs(study["large_sample_bias"]) < 1e-6).all()
    assert abs(study["coverage"].mean() - 0.95) < 0.015
    assert (abs(study["mean_l2"] - 6) < 4 * study["mean_l2_mcse"]).all()
    np.testing.assert_allclose(study["variance"], study["estimate"].var("replicate", ddof=1))
    np.testing.assert_allclose(study["rmse"].sel(n=2000) / study["rmse"].sel(n=8000), 2, rtol=0.15)
    np.testing.assert_allclose(study["bic"] - study["aic"], (9 * (np.log(study["n"]) - 2)).broadcast_like(study["aic"]))
    assert study["share_not_converged"].max() == 0 == study["share_failed"].max()


def test_failed_replicates_are_counted():
    rare = lcm.Truth(lcm.Model(), {"prevalence": 0.3, "sensitivity": [0.99, 0.9, 0.9], "specificity": [1, 0.998, 0.9]})
    certain = lcm.Model(priors={"sensitivity": {"test1": 1}, "specificity": {"test1": 1, "test2": 1}})
    for method in ("ml", "mcmc"):
        study = lcm.simulation_study(rare, certain, grid={"n": [150]}, replicates=30, method=method, random_seed=1)
        assert 0.2 < study["share_failed"].item() < 0.8
        assert (study["estimate"].isnull().all("quantity") == study["failed"]).all()


def test_a_killed_study_and_a_cluster_both_equal_the_local_result(tmp_path):
    (tmp_path / "study.toml").write_text(SPECIFICATION)
    arguments = read_study(tmp_path / "study.toml")["model"]
    local = lcm.simulation_study(**arguments, workers=1)
    command = [Path(sys.executable).with_name("bayeslcm"), "study", tmp_path / "study.toml", "--out", tmp_path / "out"]
    with subprocess.Popen(command) as process:
        while process.poll() is None and len(list(tmp_path.glob("out/model/part-*"))) < 5:
            time.sleep(0.005)
        process.kill()
    done = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/model/part-*")}
    assert process.returncode == -signal.SIGKILL and 5 <= len(done) < 14
    subprocess.run(command, check=True)
    assert done == {path: path.stat().st_mtime_ns for path in done}
    xr.testing.assert_equal(local, xr.load_dataset(tmp_path / "out" / "model.nc"))
    with pytest.raises(lcm.LCMError, match="different study"):
        lcm.simulation_study(**arguments | {"starts": 2}, directory=tmp_path / "out" / "model")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        xr.testing.assert_identical(local, lcm.simulation_study(**arguments, client=client))
        idata = lcm.fit(*lcm.example("strongyloides"), random_seed=1)
        xr.testing.assert_identical(
            lcm.prior_sensitivity(idata).dataset, lcm.prior_sensitivity(idata, client=client).dataset
        )


def test_total_error_splits_exactly():
    link = lcm.Link(true_given_latent_negative=0.05, false_given_latent_positive=0.1)
    truth = lcm.Truth(lcm.Model(lcm.RandomEffects("shared")), {**TRUTH.parameters, "loading": 0.8}, link=link)
    idata = lcm.fit(lcm.Model(), lcm.read_ratings(lcm.simulate(truth, n=200_000, random_seed=1)), random_seed=1)
    wrong, right = lcm.total_error(truth, idata), lcm.total_error(truth, truth.model, n=1000, random_seed=1)
    for table in (wrong, right):
        np.testing.assert_allclose(
            table[["sampling", "non_sampling", "invalidity"]].sum(axis=1), table["total"], atol=1e-15
        )
        assert table.loc[("test1", "alpha"), "invalidity"] == pytest.approx(-0.7 * 0.04 / 0.61)
    assert wrong["non_sampling"].max() < -0.01 and wrong["sampling"].abs().max() < 0.005
    assert right["non_sampling"].abs().max() < 1e-4


def test_simulate_returns_both_classes():
    link = lcm.Link(true_given_latent_negative=0.05, false_given_latent_positive=0.2)
    frame = lcm.simulate(TRUTH.model, TRUTH.parameters, 50_000, link=link, random_seed=1)
    assert list(frame.groupby("U")["V"].mean()) == pytest.approx([0.05, 0.8], abs=0.01)
    assert lcm.read_ratings(frame).classifiers == ("test1", "test2", "test3", "test4")


def test_a_plan_finds_the_size_or_says_that_none_does():
    plan = lcm.plan_study(TRUTH, width=0.1, sizes=[200], replicates=10, random_seed=1)
    check = lcm.simulation_study(TRUTH, grid={"n": [plan.required]}, replicates=50, random_seed=2)
    assert check["width"].max() == pytest.approx(0.1, rel=0.1)
    model = lcm.example("strongyloides")[0]
    open_ended = lcm.Truth(
        model, {"prevalence": 0.7, "sensitivity": {"stool": 0.3, "serology": 0.85}, "specificity": [0.95, 0.7]}
    )
    never = lcm.plan_study(open_ended, width=0.1, sizes=[500], largest=5000, replicates=4, random_seed=1)
    assert never.required is None and never.statement.startswith("No size up to 5,000")


@pytest.mark.parametrize(
    ("grid", "cause"), [({}, "sample sizes"), ({"n": [0]}, "whole"), ({"n": [9], "loading": [1]}, "Unknown parameter")]
)
def test_a_bad_grid_is_refused(grid, cause):
    with pytest.raises(lcm.LCMError, match=cause):
        lcm.simulation_study(TRUTH, grid=grid)
