"""What users saved with a released version opens whole. The files in saved/ are never rewritten."""

import json
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bayeslcm as lcm
from bayeslcm.model.tree import Fitted
from bayeslcm.parts import responses
from bayeslcm.priors.prior import Prior

FORMAT_1 = Path(__file__).parent / "saved" / "format-1"


def priors_of(idata):
    return Fitted.of(idata).design.space.table().reset_index().to_numpy().tolist()


@pytest.mark.parametrize("name", sorted(path.stem for path in FORMAT_1.glob("*.json")))
def test_format_1_keeps_its_draws_priors_and_tables(name, tmp_path):
    expected = json.loads((FORMAT_1 / f"{name}.json").read_text())
    lcm.save(lcm.load(FORMAT_1 / f"{name}.nc"), tmp_path / "again.nc")
    idata = lcm.load(tmp_path / "again.nc")
    with xr.open_datatree(FORMAT_1 / f"{name}.nc", engine="h5netcdf") as original:
        for group in original.children:
            xr.testing.assert_identical(idata[group].to_dataset(), original[group].to_dataset())
        assert priors_of(original) == expected["priors"]
    assert idata.attrs["bayeslcm_format"] == 2 and priors_of(idata) == expected["priors"]
    tables = {
        "error_rates": lcm.error_rates(idata),
        "invalidity": lcm.invalidity(idata),
        "predict": lcm.predict(idata).head(20),
        "compare": lcm.compare({"fit": idata}),
    }
    for title, columns in expected["tables"].items():
        for column, values in columns.items():
            np.testing.assert_allclose(tables[title][column], values, rtol=1e-7, atol=1e-9, err_msg=f"{title} {column}")


def test_an_old_fit_gets_the_checks_that_it_lacked():
    idata = lcm.load(FORMAT_1 / "covid.nc")
    weekly = lcm.error_rates(idata, by="week")
    assert weekly.loc[(3, "antibody", "sensitivity"), "median"] == pytest.approx(0.925, abs=0.02)
    assert "pattern_counts" in weekly.verdict.failed


def test_a_later_default_does_not_change_a_saved_fit(example_fit, tmp_path, monkeypatch):
    lcm.save(example_fit("hearing"), tmp_path / "fit.nc")
    monkeypatch.setattr(responses, "ACCURACY", Prior("Beta", (9, 1)))
    model, data = lcm.example("hearing")
    assert model.prior_table(data).loc[("sensitivity", "test1"), "prior"] == "Beta(9, 1)"
    assert ["sensitivity", "test1", "Beta(2, 1)", "default"] in priors_of(lcm.load(tmp_path / "fit.nc"))
