"""Wall time of whole processes, with caches that begin empty."""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd

import simulate
import store
from process import measure
from workloads import WORKLOADS

JOB = "start-up"
COMMAND = Path(sys.executable).with_name("bayeslcm")
REPEATS = 5


def fit_command(tool: str, table: pd.DataFrame, file: Path) -> list:
    table.to_csv(file, index=False)
    if tool == "pymc":
        return [sys.executable, "-m", "peers.pymc_nutpie", file]
    classifiers = ",".join(table.columns.drop(["count", "site"], errors="ignore"))
    population = ["--population", "site"] if "site" in table else []
    return [COMMAND, "fit", file, "--classifiers", classifiers, "--count", "count", *population]


def tables(tool: str, repeats: int) -> dict[str, list[pd.DataFrame]]:
    """The files of each case, in the order in which they meet the caches. We never see a file or a size twice."""
    small = WORKLOADS["independent-small"].table()
    if tool != store.OURS:
        return {"empty": [small], "warm": [small] * repeats}
    return {
        "empty": [small],
        "warm": [simulate.independent(4_000, 5, seed) for seed in range(1, repeats + 1)],
        "classifiers": [simulate.independent(4_000, classifiers) for classifiers in (3, 4, 6, 7, 8)[:repeats]],
        "cases": [simulate.independent(cases, 5) for cases in (300, 500, 1_000, 2_000, 10_000)[:repeats]],
        "first-populations": [simulate.populations(4_000, 5, 2)],
        "populations": [simulate.populations(4_000, 5, sites) for sites in (3, 4, 5, 6, 8)[:repeats]],
    }


def main(job: str, tool: str, seeds: int) -> None:
    repeats, runs = min(seeds, REPEATS), []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        caches = {
            "BAYESLCM_CACHE_DIR": str(folder / "bayeslcm"),
            "PYTENSOR_FLAGS": f"base_compiledir={folder / 'pytensor'}",
            "NUMBA_CACHE_DIR": str(folder / "numba"),
        }

        def run(case: str, command: list) -> None:
            finished = measure(command, limit=120, env=caches)
            runs.append({"case": case, "seconds": finished.seconds, "megabytes": finished.megabytes})
            store.save(job, tool, {"runs": runs})

        for case, frames in tables(tool, repeats).items():
            for table in frames:
                run(case, fit_command(tool, table, folder / "table.csv"))
        for _ in range(repeats if tool == store.OURS else 0):
            run("help", [COMMAND, "--help"])
            run("import", [sys.executable, "-c", "import bayeslcm"])


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
