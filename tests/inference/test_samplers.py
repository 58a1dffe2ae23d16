"""`sampler="pymc"`, and what keeps the compiled path from being a trap."""

import ast
import json
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, version
from pathlib import Path

import numpy as np
import pandas as pd
import preliz as pz
import pymc as pm
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import bayeslcm as lcm
from bayeslcm.model.tree import Fitted

PACKAGE = Path(lcm.__file__).parent
WITHOUT_COMPILED_CODE = """
import sys

class Broken:
    def find_spec(self, name, path, target=None):
        if name.startswith(("bayeslcm.native", "nutpie._lib")):
            raise ImportError(f"{name} is broken")

sys.meta_path.insert(0, Broken())
import bayeslcm as lcm
from bayeslcm.cli import main

try:
    lcm.fit(*lcm.example("hearing"))
except lcm.LCMError as error:
    print(error)
try:
    main()
except SystemExit as stopped:
    assert not stopped.code
idata = lcm.load("out/posterior.nc")
lcm.check(idata), lcm.compare({"fit": idata}), lcm.entropy(idata), lcm.with_predictive(idata, draws=8)
"""


def test_pymc_gives_a_whole_analysis_where_the_compiled_path_cannot_start(tmp_path):
    model = lcm.Model(covariates={"sensitivity": {"test1": "x"}})
    cases = pd.DataFrame({"x": np.tile([0.0, 1.0, 3.0], 300)})
    truth = {"prevalence": 0.4, "sensitivity": [0.85] * 4, "specificity": 0.9, "sensitivity_slope": 0.3}
    lcm.simulate(model, truth, cases=cases, random_seed=1)[["x", "test1", "test2", "test3", "test4"]].to_csv(
        tmp_path / "cases.csv", index=False
    )
    (tmp_path / "analysis.toml").write_text(
        f'[data]\nfile = "cases.csv"\nkeep = ["x"]\n{model.to_toml()}\n'
        "[fit]\nchains = 2\ntune = 200\ndraws = 500\nrandom_seed = 1\n"
    )
    command = [
        sys.executable,
        "-c",
        WITHOUT_COMPILED_CODE,
        "fit",
        "analysis.toml",
        "--sampler",
        "pymc",
        "--predict",
        "--out",
        "out",
    ]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    refusal = done.stdout.splitlines()[0]
    assert "bayeslcm.native is broken" in refusal and 'sampler="pymc"' in refusal
    assert f"sampler of PyMC {version('pymc')}" in (tmp_path / "out" / "report.html").read_text("utf-8")

    theirs = lcm.load(tmp_path / "out" / "posterior.nc")
    ours = lcm.fit(model, Fitted.of(theirs).design.data, random_seed=1)
    found, expected = lcm.error_rates(theirs), lcm.error_rates(ours)
    assert (abs(found["mean"] - expected["mean"]) < 0.25 * expected["sd"]).all()
    assert [check["name"] for check in json.loads(theirs.attrs["checks"])] == [
        c["name"] for c in json.loads(ours.attrs["checks"])
    ]
    assert "tree_depth" in theirs.sample_stats


def test_options_reach_pm_sample(monkeypatch):
    received = {}

    def refuse(draws, **options):
        received.update(options, draws=draws)
        raise ValueError("No such sampler.")

    monkeypatch.setattr(pm, "sample", refuse)
    with pytest.raises(lcm.LCMError, match="No such sampler"):
        lcm.fit(*lcm.example("hearing"), sampler="pymc", nuts_sampler="other", target_accept=0.9, draws=20, cores=1)
    assert received.items() >= {"nuts_sampler": "other", "draws": 20, "cores": 1, "chains": 4}.items()
    assert received["nuts"] == {"target_accept": 0.9}
    with pytest.raises(lcm.LCMError, match="must be one of 'compiled', 'pymc'"):
        lcm.fit(*lcm.example("hearing"), sampler="stan")
    with pytest.raises(lcm.LCMError, match="no argument 'nuts_sampler'"):
        lcm.fit(*lcm.example("hearing"), nuts_sampler="numpyro")


@pytest.mark.slow
def test_pymc_refines_the_quadrature():
    _, data = lcm.example("carcinoma")
    model = lcm.Model(lcm.RandomEffects(), priors={"loading": pz.Gamma(50, 5)})
    idata = lcm.fit(model, data, sampler="pymc", nuts_sampler="nutpie", draws=200, tune=300, retries=0, random_seed=1)
    assert idata.attrs["runs"] > 1 and Fitted.of(idata).design.variant.nodes > 40


@pytest.mark.slow
def test_pymc_drops_the_draws_beyond_the_wall():
    data = lcm.read_ratings(
        pd.DataFrame(np.random.default_rng(1).integers(2, size=(30, 3)), columns=list("abc")), classifiers=list("abc")
    )
    fits = [
        lcm.fit(lcm.Model(), data, random_seed=1, **how) for how in ({}, {"sampler": "pymc", "nuts_sampler": "nutpie"})
    ]
    ours, theirs = ((1 - idata.posterior["alpha"] - idata.posterior["beta"]).mean("classifier") for idata in fits)
    assert fits[1].attrs["runs"] > 1 and theirs.shape == (4, 1000) and (theirs > 0).all()
    assert abs(theirs.mean() - ours.mean()) < 0.15 * ours.std()


def imports(path):
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return plain + [node.module for node in nodes if isinstance(node, ast.ImportFrom)]


def test_every_import_is_declared_and_private_ones_are_pinned():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text("utf-8"))["project"]
    required = {canonicalize_name(r.name): r for r in map(Requirement, project["dependencies"])}
    declared, providers = {*required, "distributed"}, packages_distributions()  # the dask extra brings distributed
    imported = {name.partition(".")[0] for path in PACKAGE.rglob("*.py") for name in imports(path)}
    others = imported - {*sys.stdlib_module_names, "bayeslcm"}
    assert not [name for name in others if not declared & {*map(canonicalize_name, providers[name])}]
    for name in ("numba", "llvmlite", "nutpie"):
        assert str(required[name].specifier) == f"=={version(name)}"


def test_private_interfaces_stay_in_their_files():
    def is_private(path):
        deep = any(name.startswith(("numba.core", "numba.np", "llvmlite")) for name in imports(path))
        return deep or "nutpie._lib" in path.read_text("utf-8")

    users = {path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.py") if is_private(path)}
    assert users == {"native/calls.py", "native/lanes.py", "native/object_code.py", "inference/nuts.py"}


def test_a_change_in_nutpie_names_the_other_sampler(monkeypatch):
    from bayeslcm.inference import nuts

    monkeypatch.delattr(nuts.lib, "PyMcModel")
    with pytest.raises(lcm.LCMError, match=r'PyMcModel.*sampler="pymc"'):
        lcm.fit(*lcm.example("hearing"))
