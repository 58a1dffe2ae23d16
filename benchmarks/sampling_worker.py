"""One tool on one sampling workload."""

import json
import sys
import tempfile
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import store
from posterior import RATES, summarise
from process import CHAINS, Finished, own_megabytes
from workloads import WORKLOADS, Workload

PEERS = {"pymc": "peers.pymc_nutpie", "stan": "peers.cmdstan", "jags": "peers.jags"}
LONGEST_RUN = 90  # seconds
FAR_BEHIND = 1.5  # a setting this many times behind the peer's best on the first seed gets no more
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
    for seed in range(1, seeds + 1):
        start = time.perf_counter()
        posterior = lcm.fit(model, data, **(SMOKE if smoke else {}), random_seed=seed, progressbar=False).posterior
        finished = Finished(time.perf_counter() - start, own_megabytes())
        # The peers number their classifiers t1, t2, ..., t10.
        order = sorted(posterior["classifier"].values, key=lambda name: (len(name), name))
        chains, length = posterior.sizes["chain"], posterior.sizes["draw"]
        rates = posterior.to_dataset().sel(classifier=order).transpose("chain", "draw", ...)
        draws = {name: rates[name].to_numpy().reshape(chains, length, -1) for name in RATES}
        yield record(finished, draws, f"{chains} × ({SMOKE['tune'] if smoke else 'default'} + {length})")


def peer_runs(tool: str, workload: Workload, seeds: int, smoke: bool, folder: Path) -> list[dict]:
    """The runs of the setting with the best median."""
    peer, form = import_module(PEERS[tool]), workload.form(workload.table())
    sample = peer.prepare(form, folder)
    tune, draws = (SMOKE if smoke else FULL).values()

    def run(metric: str, seed: int) -> dict:
        finished, posterior = sample(metric, seed, tune, draws, LONGEST_RUN)
        return record(finished, form.rates(posterior), f"{CHAINS} × ({tune} + {draws}), {metric}")

    sample(next(iter(peer.METRICS)), 0, 50, 10, LONGEST_RUN)  # warms up
    pilots = {}
    for metric in peer.METRICS:
        with suppress(TimeoutError):
            pilots[metric] = run(metric, 1)
    contenders = [
        [pilot, *(run(metric, seed) for seed in range(2, seeds + 1))]
        for metric, pilot in pilots.items()
        if FAR_BEHIND * pilot["speed"] >= max(other["speed"] for other in pilots.values())
    ]
    return max(contenders, key=lambda runs: store.middle(runs, "speed"), default=[])


def main(job: str, tool: str, seeds: int, smoke: bool) -> None:
    with tempfile.TemporaryDirectory() as folder:
        if tool == store.OURS:
            runs = list(our_runs(WORKLOADS[job], seeds, smoke))
        else:
            runs = peer_runs(tool, WORKLOADS[job], seeds, smoke, Path(folder))
    store.save(job, tool, {"runs": runs} if runs else {"problem": f"timed out after {LONGEST_RUN} s"})


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
