import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr

import bayeslcm as lcm
from bayeslcm.specification import examples


@pytest.mark.parametrize("name", examples())
def test_every_example_converges_and_round_trips(name, example_fit, tmp_path):
    idata = example_fit(name)
    lcm.save(idata, tmp_path / "fit.nc")
    loaded = lcm.load(tmp_path / "fit.nc")
    xr.testing.assert_identical(loaded, idata)
    pd.testing.assert_frame_equal(lcm.predict(loaded), lcm.predict(idata))
    assert lcm.check(loaded)["convergence"].passed


def test_labels_survive_and_unused_columns_stay_out(tmp_path):
    frame = lcm.simulate(
        lcm.Model(population="a/b"),
        {"prevalence": {"NA": 0.2, "ä": 0.6}, "alpha": [0.1] * 3, "beta": 0.1},
        300,
        random_seed=1,
    )
    frame = frame.assign(patient="Confidential").rename(index="case {}".format)
    lcm.save(
        lcm.fit(lcm.Model(population="a/b"), lcm.read_ratings(frame, gold="V"), random_seed=1), tmp_path / "fit.nc"
    )
    loaded = lcm.load(tmp_path / "fit.nc")
    assert b"Confidential" not in (tmp_path / "fit.nc").read_bytes()
    assert list(lcm.invalidity(loaded, by="a/b").index.unique(0)) == ["NA", "ä"]
    assert lcm.predict(loaded).index.equals(frame.index)


def test_a_failed_write_keeps_the_old_file(example_fit, tmp_path, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    (tmp_path / "fit.nc").write_text("old")
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        lcm.save(example_fit("hearing"), tmp_path / "fit.nc")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_other_files_are_refused(example_fit, tmp_path):
    newer = example_fit("hearing").copy()
    newer.attrs["bayeslcm_format"] = 99
    lcm.save(newer, tmp_path / "newer.nc")
    (tmp_path / "text.nc").write_text("a,b")
    for name, cause in (("newer", "Upgrade"), ("text", "damaged"), ("absent", "no such file")):
        with pytest.raises(lcm.LCMError, match=cause):
            lcm.load(tmp_path / f"{name}.nc")


def test_two_processes_share_a_cache_and_a_damaged_one_rebuilds(tmp_path):
    code = (
        "import sys, bayeslcm as lcm; idata = lcm.fit(*lcm.example('hearing'), random_seed=1);"
        "print(lcm.invalidity(idata).to_csv(), 'pymc' in sys.modules); import nutpie; nutpie.ChainProgress"
    )
    options = {"env": os.environ | {"BAYESLCM_CACHE_DIR": str(tmp_path)}, "stdout": subprocess.PIPE, "text": True}
    together = [subprocess.Popen([sys.executable, "-c", code], **options) for _ in range(2)]
    outputs = [process.communicate()[0] for process in together]
    files = sorted(tmp_path.iterdir())
    files[0].write_bytes(b"")
    files[1].write_bytes(damaged := files[1].read_bytes()[:-200] + b"\xcc" * 200)
    outputs.append(subprocess.run([sys.executable, "-c", code], check=True, **options).stdout)
    assert len(set(outputs)) == 1 and outputs[0].endswith("False\n")
    assert files[0].read_bytes() and files[1].read_bytes() != damaged and sorted(tmp_path.iterdir()) == files
