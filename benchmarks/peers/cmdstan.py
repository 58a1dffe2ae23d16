"""Stan, through CmdStan's own executables. Run this module to compile every program ahead of time."""

import hashlib
import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd

from process import CHAINS, measure, measure_chains
from store import CACHE

METRICS = ("dense_e", "diag_e")
SOURCES = Path(__file__).with_name("stan")


def executable(program: str) -> Path:
    """The compiled program, built once for each version of its source and each CmdStan."""
    source, home = SOURCES / f"{program}.stan", os.environ["CMDSTAN"]
    text = re.sub(r"#include (.*)", lambda name: (SOURCES / "include" / name[1]).read_text(), source.read_text())
    target = CACHE / "stan" / f"{program}_{hashlib.sha256((home + text).encode()).hexdigest()[:12]}"
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.with_suffix(".stan").write_text(text)
        measure(["make", "-C", home, "STANCFLAGS=--O1", "STAN_NO_RANGE_CHECKS=true", target], limit=600)
    return target


def prepare(form, folder: Path):
    program = executable(form.program)
    for name, values in {"data": form.data, "start": form.start}.items():
        (folder / f"{name}.json").write_text(json.dumps(values, default=np.ndarray.tolist))
    outputs = [folder / f"chain{chain}.csv" for chain in range(CHAINS)]

    def sample(metric: str, seed: int, tune: int, draws: int, limit: float):
        method = ["sample", f"num_warmup={tune}", f"num_samples={draws}", "algorithm=hmc", f"metric={metric}"]
        inputs = ["data", f"file={folder / 'data.json'}", f"init={folder / 'start.json'}", "random", f"seed={seed}"]
        commands = [
            [program, f"id={chain}", *method, *inputs, "output", f"file={output}", "refresh=0"]
            for chain, output in enumerate(outputs, 1)
        ]
        finished = measure_chains(commands, limit)
        chains = [pd.read_csv(output, comment="#") for output in outputs]
        return finished, {name: np.stack([c.filter(regex=rf"^{name}\b") for c in chains]) for name in form.start}

    return sample


if __name__ == "__main__":
    for file in sorted(SOURCES.glob("*.stan")):
        print(executable(file.stem).name, flush=True)
