"""One tool on one sampling workload. Results are stored after every seed, so a time-out loses only the last."""

import json
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

import numpy as np

import store
from posterior import RATES, summarise
from process import CHAINS, Finished, own_megabytes
from workloads import WORKLOADS, Workload

PEERS = {"pymc": "peers.pymc_nutpie", "stan": "peers.cmdstan", "jags": "peers.jags"}
MANY_PARAMETERS = 50
FAR_BEHIND = 3
FIRST_RUN = 2  # budgets that a peer's first run may take before it is timed out
FULL = {"tune": 400, "draws": 1000}
SMOKE = {"tune": 100, "draws": 100}


def record(finished: Finished, draws: dict, settings: str) -> dict:
    summary = summarise(draws)
    cost = {"seconds": finished.seconds, "megabytes": finished.megabytes}
    return summary | cost | {"speed": summary["ess"] / finished.seconds, "settings": settings}


def our_runs(workload: Workload, seeds: int, smoke: bool):
    import bayeslcm as lcm

    model, data = workload.model(lcm), workload.ratings(lcm)
    lcm.fit(model, data, **SMOKE, random_seed=0, progressbar=False)
    left = workload.budget
    for seed in range(1, seeds + 1):
        start = time.perf_counter()
        posterior = lcm.fit(model, data, **(SMOKE if smoke else {}), random_seed=seed, progressbar=False).posterior
        finished = Finished(time.perf_counter() - start, own_megabytes())
        # The peers number their classifiers t1, t2, ..., t10.
        order = sorted(posterior["classifier"].values, key=lambda name: (len(name), name))
        chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
        rates = posterior.to_dataset().sel(classifier=order).transpose("chain", "draw", ...)
        draws = {name: rates[name].to_numpy().reshape(chains, length, -1) for name in RATES}
        yield record(finished, draws, f"{chains} × {length}")
        left -= finished.seconds
        if left < finished.seconds:
            return


def peer_runs(tool: str, workload: Workload, seeds: int, smoke: bool, rival: float, folder: Path):
    """A pilot on seed 1 picks the mass matrix; more seeds follow unless the peer is far behind `rival`."""
    peer, form = import_module(PEERS[tool]), workload.form(workload.table())
    sample = peer.prepare(form, folder)
    tune, draws = (SMOKE if smoke else FULL).values()
    left = workload.budget
    # The likelier winner goes first, since the budget may leave no time for the other.
    metrics = peer.METRICS[:: -1 if sum(map(np.size, form.start.values())) > MANY_PARAMETERS else 1]

    def run(metric: str, seed: int, limit: float) -> dict | None:
        nonlocal left
        try:
            finished, posterior = sample(metric, seed, tune, draws, limit)
        except TimeoutError:
            left -= limit
            return None
        left -= finished.seconds
        return record(finished, form.rates(posterior), f"{CHAINS} × ({tune} + {draws}), {metric}")

    pilots = {metrics[0]: run(metrics[0], 1, FIRST_RUN * left)}
    if not (best := pilots[metrics[0]]):
        return
    for metric in metrics[1:]:
        if left > best["seconds"] and (pilot := run(metric, 1, min(left, FAR_BEHIND * best["seconds"]))):
            pilots[metric] = pilot
    metric, best = max(pilots.items(), key=lambda item: item[1]["speed"])
    yield best
    if FAR_BEHIND * best["speed"] >= rival:
        for seed in range(2, seeds + 1):
            if left > best["seconds"] and (result := run(metric, seed, left)):
                yield result


def main(job: str, tool: str, seeds: int, smoke: bool, rival: float) -> None:
    workload, runs = WORKLOADS[job], []
    with tempfile.TemporaryDirectory() as folder:
        ours = tool == store.OURS
        for run in (
            our_runs(workload, seeds, smoke) if ours else peer_runs(tool, workload, seeds, smoke, rival, Path(folder))
        ):
            runs.append(run)
            store.save(job, tool, {"runs": runs})
    if not runs:
        store.save(job, tool, {"problem": f"timed out after {FIRST_RUN * workload.budget:.0f} s"})


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
