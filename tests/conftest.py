import functools
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayeslcm as lcm
from bayeslcm.cli import main

REFERENCE = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def reference():
    """Reads a published table that the project does not ship."""

    def read(name):
        if not (REFERENCE / f"{name}.csv").exists():
            pytest.skip(f"the reference data ../shared/data/{name}.csv are absent")
        return pd.read_csv(REFERENCE / f"{name}.csv")

    return read


@pytest.fixture(scope="session")
def example_fit():
    """Fits each example once."""
    return functools.cache(lambda name: lcm.fit(*lcm.example(name), random_seed=1, progressbar=False))


@pytest.fixture(scope="session")
def inputs():
    return Path(__file__).parent / "data" / "inputs"


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["bayeslcm", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
