"""Start chains and run them side by side."""

from dataclasses import dataclass

import numpy as np

from bayeslcm.errors import LCMError, starting_compiled_code
from bayeslcm.inference.laplace import Normal, Standardised
from bayeslcm.inference.nuts import NutsChain, Settings
from bayeslcm.inference.runs import Run
from bayeslcm.inference.target import Density, Target
from bayeslcm.interrupt import checkpoint, cores
from bayeslcm.native.calls import failures, raise_failures
from bayeslcm.progress import progress


@dataclass(frozen=True, eq=False)
class Launch:
    """Where chains start, and the coordinates that they move in."""

    modes: np.ndarray
    normal: Normal | None = None

    def density(self, target: Target) -> Density:
        return Standardised(target, self.normal) if self.normal else Density(target)

    def start(self, density: Density, chain: int, rng: np.random.Generator) -> np.ndarray:
        """Scattered around each mode in turn, so that R-hat sees a rival that matters."""
        mode, reach = self.modes[chain % len(self.modes)], 0.3
        if self.normal:
            mode, reach = np.zeros(len(mode)), 3.0
        for scale in (1, 1 / 3, 1 / 30, 0):
            if np.isfinite(density.slope(x := mode + scale * reach * rng.uniform(-1, 1, len(mode)))).all():
                return x
        raise LCMError("The data are impossible under these priors and fixed values. Loosen them.")


def run_chains(
    target: Target, launch: Launch, settings: Settings, number: int, rng: np.random.Generator, progressbar: bool
) -> list[Run]:
    length = settings.tune + settings.draws
    chains: list[NutsChain] = []
    runs, failed_before = [], failures()
    try:
        with progress("Sampling", length * number, progressbar) as update:
            for at in range(number):
                while len(chains) < min(number, at + 2 * cores()):
                    density = launch.density(target)
                    start, seed = launch.start(density, len(chains), rng), int(rng.integers(2**63))
                    with starting_compiled_code():
                        chains.append(NutsChain(density, start, seed, settings))
                while not chains[at].wait(0.2):
                    checkpoint()
                    raise_failures(since=failed_before)
                    update(length * at + sum(chain.finished_draws for chain in chains[at:]))
                raise_failures(since=failed_before)
                run = chains[at].result()
                x = run.pop("x")
                run["values"] = target.constrain(launch.normal.coordinates(x) if launch.normal else x)
                runs.append(run | {"oriented": target.design.oriented(run["values"])})
    finally:
        for chain in chains[len(runs) :]:
            chain.abort()
    return runs
