"""Run commands under a time limit, and measure their wall time and peak memory."""

import os
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from store import ROOT

CHAINS, CORES = 4, 2
TIMED_OUT = 124


@dataclass(frozen=True)
class Finished:
    seconds: float
    megabytes: float
    output: str = ""


def measure(command: list, limit: float, env: dict[str, str] | None = None) -> Finished:
    """Run a command to its end. Raises TimeoutError past `limit` seconds, and RuntimeError if it fails."""
    # GNU time starts the command because a direct child's peak memory would include this interpreter's.
    with tempfile.NamedTemporaryFile("r") as peak:
        wrapped = ["time", "-qf", "%M", "-o", peak.name, "timeout", "--foreground", f"{max(limit, 0.01):.2f}", *command]
        start = time.perf_counter()
        done = subprocess.run(
            [str(part) for part in wrapped], cwd=ROOT, env=os.environ | (env or {}), capture_output=True, text=True
        )
        seconds = time.perf_counter() - start
        if done.returncode == TIMED_OUT:
            raise TimeoutError(f"timed out after {limit:.0f} s")
        if done.returncode:
            raise RuntimeError(f"exit status {done.returncode}\n{(done.stdout + done.stderr)[-3000:]}")
        return Finished(seconds, int(peak.read()) / 1024, done.stdout)


def measure_chains(commands: list[list], limit: float) -> Finished:
    """Run one command for each chain, a core each; memory is that of the chains that run at once."""
    start = time.perf_counter()
    with ThreadPoolExecutor(CORES) as pool:
        chains = list(pool.map(lambda command: measure(command, start + limit - time.perf_counter()), commands))
    return Finished(time.perf_counter() - start, CORES * max(chain.megabytes for chain in chains))


def own_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
