"""One tool on one maximum-likelihood job."""

import json
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import simulate
import store
from process import measure, own_megabytes
from workloads import WORKLOADS, Workload


@dataclass(frozen=True)
class Job:
    workload: Workload
    starts: int
    peers: tuple[str, ...]


PANEL = Workload(
    partial(simulate.panel, 4_000, 4, [[0.3, 0.8], [0.3, 0.8]], 0.75, 0.95), None, lambda lcm: lcm.Model(lcm.Markov())
)
JOBS = {
    "ml-independent-large": Job(WORKLOADS["independent-large"], 10, ("stepmix", "polca")),
    "ml-markov-first-order": Job(PANEL, 1, ("depmixs4",)),
}


def ours(job: Job) -> Callable[[int], float]:
    import bayeslcm as lcm

    model, data = job.workload.model(lcm), job.workload.ratings(lcm)
    return lambda seed: lcm.fit_ml(model, data, starts=job.starts, random_seed=seed).log_likelihood


def stepmix(job: Job) -> Callable[[int], float]:
    from stepmix import StepMix

    table = job.workload.table()
    y, count = table.drop(columns="count").to_numpy(float), table["count"].to_numpy(float)

    def fit(seed: int) -> float:
        model = StepMix(2, measurement="binary", n_init=job.starts, random_state=seed, progress_bar=0)
        return model.fit(y, sample_weight=count).score(y, sample_weight=count) * count.sum()

    return fit


def in_python(fit: Callable[[int], float], seeds: int):
    fit(0)
    for seed in range(1, seeds + 1):
        start = time.perf_counter()
        value = fit(seed)
        yield time.perf_counter() - start, float(value), own_megabytes()


def in_r(tool: str, job: Job, seeds: int):
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        job.workload.table().to_csv(file.name, index=False)
        for seed in range(1, seeds + 1):
            finished = measure(["Rscript", f"peers/r/{tool}.R", file.name, job.starts, seed], limit=60)
            yield *map(float, finished.output.split()[-2:]), finished.megabytes


def main(job: str, tool: str, seeds: int) -> None:
    prepare = {store.OURS: ours, "stepmix": stepmix}.get(tool)
    results = in_python(prepare(JOBS[job]), seeds) if prepare else in_r(tool, JOBS[job], seeds)
    runs = [dict(zip(("seconds", "log_likelihood", "megabytes"), result, strict=True)) for result in results]
    store.save(job, tool, {"runs": runs})


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
