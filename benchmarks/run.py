"""Run bayeslcm and its peers one after another, and write the tables in docs/speed.md."""

import argparse
import json
import os
import shutil
import sys
import time
from pathlib import Path

import environment
import likelihood_worker
import report
import sampling_worker
import startup_worker
import store
from process import CORES, measure
from store import OURS
from workloads import WORKLOADS

SECTIONS = {"sampling": list(WORKLOADS), "ml": list(likelihood_worker.JOBS), "start-up": [startup_worker.JOB]}
JOBS = [job for jobs in SECTIONS.values() for job in jobs]
PEERS = [tool for tool in report.NAMES if tool != OURS]
ALLOWANCE = 1200  # seconds for one tool on one job


def launch(worker: str, job: str, tool: str, env: dict | None = None, **options) -> None:
    """Run a worker in its own process, and complete the result that it stored."""
    store.path(job, tool).unlink(missing_ok=True)
    start, notes = time.perf_counter(), {}
    try:
        measure([sys.executable, "-m", worker, json.dumps({"job": job, "tool": tool} | options)], ALLOWANCE, env)
        notes = {"hardware": environment.hardware(), "versions": environment.versions(tool)}
    except TimeoutError as error:
        notes = {"problem": str(error)}
    except RuntimeError as error:
        print(error, file=sys.stderr)
        notes = {"problem": "failed"}
    result = store.load(job).get(tool, {}) | notes
    store.save(job, tool, result)
    print(f"{job}, {tool}: {result.get('problem', 'done')} ({time.perf_counter() - start:.0f} s)", flush=True)


def tools_for(job: str) -> list[str]:
    if job in WORKLOADS:
        return [OURS, *(peer for peer in sampling_worker.PEERS if peer != "jags" or WORKLOADS[job].jags)]
    return [OURS, *(likelihood_worker.JOBS[job].peers if job in likelihood_worker.JOBS else ["pymc"])]


def run(job: str, tool: str, seeds: int, smoke: bool) -> None:
    if job in WORKLOADS:
        # Every core already has a chain, so threads inside BLAS would only slow a peer down.
        env = None if tool == OURS else {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        launch("sampling_worker", job, tool, env, seeds=seeds, smoke=smoke)
    elif job in likelihood_worker.JOBS:
        launch("likelihood_worker", job, tool, seeds=seeds)
    else:
        launch("startup_worker", job, tool, seeds=seeds)


def add_list(parser: argparse.ArgumentParser, flag: str, known: list[str]) -> None:
    def parse(text: str) -> list[str]:
        if unknown := set(text.split(",")) - set(known):
            raise argparse.ArgumentTypeError(f"unknown {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
        return text.split(",")

    parser.add_argument(flag, type=parse, default=known, help=f"some of {', '.join(known)}, separated by commas")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_list(parser, "--only", list(dict.fromkeys([*SECTIONS, *JOBS])))
    add_list(parser, "--peers", [*PEERS, "none"])
    parser.add_argument("--skip-ours", action="store_true", help="run the peers alone")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--smoke", action="store_true", help="few draws; results are kept apart and only printed")
    parser.add_argument("--page", type=Path, default=store.ROOT.parent / "docs" / "speed.md")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be at least 1")

    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    if options.smoke:
        os.environ["BENCHMARK_RESULTS"] = "smoke"
        shutil.rmtree(store.CACHE / "smoke", ignore_errors=True)
    for job in dict.fromkeys(job for name in options.only for job in SECTIONS.get(name, [name])):
        for tool in tools_for(job):
            if not options.skip_ours if tool == OURS else tool in options.peers:
                run(job, tool, options.seeds, options.smoke)
    tables = report.render()
    print(f"\n{tables}")
    if options.smoke:
        print("\nThis was a smoke run. With so few draws, its ratios and verdicts mean nothing.")
    else:
        report.write(options.page, tables)


if __name__ == "__main__":
    main()
