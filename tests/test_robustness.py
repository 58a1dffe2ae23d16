"""Damaged files, full disks and extreme requests end in a refusal, never in a crash or a wrong number."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import bayeslcm as lcm
from bayeslcm.priors.prior import Prior

FORMAT_1 = Path(__file__).parent / "saved" / "format-1" / "independent.nc"
QUICK = {"draws": 100, "retries": 0, "random_seed": 1, "progressbar": False}
needs_limits = pytest.mark.skipif(sys.platform != "linux", reason="sets Linux's resource limits")


@pytest.fixture
def ages(inputs):
    return pd.read_csv(inputs / "field" / "age99_twin.csv")


def limited(limit, size, *arguments):
    """Run the command line under a resource limit."""
    code = f"import resource as r; r.setrlimit(r.{limit}, ({size},) * 2); from bayeslcm.cli import main; main()"
    return subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True)


def test_damage_anywhere_is_noticed(example_fit, tmp_path):
    lcm.save(example_fit("hearing"), path := tmp_path / "fit.nc")
    content = path.read_bytes()
    assert "posterior" in xr.load_datatree(path, engine="h5netcdf")
    starts = np.linspace(0, len(content) - 4096, 12).astype(int)
    zeroed = {content[:at] + bytes(4096) + content[at + 4096 :] for at in starts} - {content}
    assert len(zeroed) > 8
    for damaged in [content[:-10], *zeroed]:
        (tmp_path / "damaged.nc").write_bytes(damaged)
        with pytest.raises(lcm.LCMError, match="it is damaged"):
            lcm.load(tmp_path / "damaged.nc")


def test_a_modified_tree_round_trips(example_fit, tmp_path):
    changed = example_fit("hearing").isel(draw=slice(50))
    changed["posterior"]["youden"] = 1 - changed["posterior"]["alpha"] - changed["posterior"]["beta"]
    changed.attrs["owner"] = "the lab"
    lcm.save(changed, tmp_path / "fit.nc")
    xr.testing.assert_identical(lcm.load(tmp_path / "fit.nc"), changed)


@pytest.mark.parametrize(
    ("group", "name", "value"),
    [
        ("constant_data", "entry_classifier", 10**6),
        ("constant_data", "pattern", -5),
        ("constant_data", "pattern_start", 10**9),
        ("parameters", "value", 0),
    ],
)
def test_contents_are_verified_without_a_checksum(tmp_path, group, name, value):
    tree = xr.load_datatree(FORMAT_1, engine="h5netcdf")
    tree[group][name][1] = value
    tree.to_netcdf(tmp_path / "fit.nc", engine="h5netcdf")
    with pytest.raises(lcm.LCMError, match="it is damaged"):
        lcm.load(tmp_path / "fit.nc")


def test_an_index_out_of_range_never_reaches_predict(example_fit):
    tree = example_fit("hearing").copy(deep=True)
    tree["constant_data"]["entry_classifier"][0] = 10**6
    with pytest.raises(lcm.LCMError, match="out of range"):
        lcm.predict(tree)


@needs_limits
def test_a_full_disk(example_fit, tmp_path):
    example_fit("hearing")  # so that the process has nothing to compile
    done = limited("RLIMIT_FSIZE", 100_000, "example", "hearing", "--out", tmp_path)
    assert done.returncode == 2 and "Cannot write" in done.stderr and not list(tmp_path.iterdir())


@needs_limits
def test_too_many_draws_for_the_memory(inputs):
    done = limited("RLIMIT_AS", 4 * 10**9, "fit", inputs / "clean.csv", "--draws", 10**7)
    assert done.returncode == 2 and "Take fewer draws" in done.stderr


def test_too_many_starts():
    with pytest.raises(lcm.LCMError, match="starts are past the limit"):
        lcm.fit_ml(*lcm.example("hearing"), starts=10**9)


def test_priors_truncated_far_out_in_a_tail():
    far, exact = Prior("Normal", (0, 0.05), (0.5, 1)), stats.truncnorm(10, 20, scale=0.05)
    quantiles = np.array([0.01, 0.5, 0.99])
    np.testing.assert_allclose(far.ppf(quantiles), exact.ppf(quantiles))
    np.testing.assert_allclose(far.logpdf(np.array([0.51])), exact.logpdf([0.51]))
    with pytest.raises(lcm.LCMError, match="no probability in that range"):
        Prior("Normal", (0, 0.001), (0.5, 1)).ppf(quantiles)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_covariates_of_any_usual_scale(ages, scale):
    data = lcm.read_ratings(ages.assign(age=ages["age"] * scale), keep=["age"])
    slope = lcm.fit_ml(lcm.Model(covariates={"prevalence": "age"}), data, starts=5).estimates["prevalence_slope"]
    assert slope.item() * scale == pytest.approx(0.065, abs=0.003)


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_covariates_of_extreme_scale(ages, scale):
    data = lcm.read_ratings(ages.assign(age=ages["age"] * scale), keep=["age"])
    with pytest.raises(lcm.LCMError, match="'age' is on too extreme a scale"):
        lcm.fit_ml(lcm.Model(covariates={"prevalence": "age"}), data)


def test_other_codings_of_a_factor():
    with pytest.raises(lcm.LCMError, match="asks for the coding Sum"):
        lcm.Model(covariates={"prevalence": "C(x, Sum)"})


def test_a_population_named_classifier(ages):
    data = lcm.read_ratings(ages.assign(classifier=ages["age"] > 50), keep=["classifier", "age"])
    rates = lcm.error_rates(lcm.fit(lcm.Model(population="classifier"), data, **QUICK), by="classifier")
    assert rates.index.names == ["classifier_level", "classifier", "quantity"]
    assert lcm.plot_error_rates(rates).axes
