"""PyMC sampled by nutpie. Run this module on a pattern table for the whole script that a user would write."""

import sys
import time
from types import SimpleNamespace

import nutpie
import pandas as pd
import pymc as pm

from peers import forms, pymc_models
from process import CHAINS, CORES, Finished, own_megabytes

ORBITS = {"exact_normal_trajectory": True, "max_step_size": 1.25}  # as bayeslcm uses on a near-normal posterior
METRICS = {name: {"adaptation": name} for name in ("low_rank", "diag")}
METRICS |= {f"{name} and exact orbits": options | ORBITS for name, options in METRICS.items()}


def prepare(form, folder=None):
    with pm.Model() as model:
        pm.Potential("likelihood", getattr(pymc_models, form.program)(SimpleNamespace(**form.data)))
    compiled = nutpie.compile_pymc_model(model, initial_points=form.start, jitter_rvs=set())

    def sample(metric: str, seed: int, tune: int, draws: int, limit: float):
        settings = {"chains": CHAINS, "cores": CORES, "tune": tune, "draws": draws, "seed": seed} | METRICS[metric]
        start = time.perf_counter()
        running = nutpie.sample(compiled, **settings, save_warmup=False, progress_bar=False, blocking=False)
        try:
            posterior = running.wait(timeout=limit).posterior
        except TimeoutError:
            running.cancel()
            raise
        finished = Finished(time.perf_counter() - start, own_megabytes())
        return finished, {name: posterior[name].to_numpy().reshape(CHAINS, draws, -1) for name in form.start}

    return sample


if __name__ == "__main__":
    _, posterior = prepare(forms.independent(pd.read_csv(sys.argv[1])))("low_rank", 1, 400, 1000, 60)
    print({name: values.mean(axis=(0, 1)) for name, values in posterior.items()})
