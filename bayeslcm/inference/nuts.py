"""Run nutpie's sampler on a compiled density, through its native callback."""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numba
import numpy as np
import pyarrow
from numba import types

from bayeslcm.inference.target import Density
from bayeslcm.native import cache
from bayeslcm.native.calls import c_function, call, pointer

STATISTICS = ("diverging", "energy", "logp", "n_steps", "depth", "step_size", "mean_tree_accept")
LONGEST_STEP = 1.25  # of an exact orbit; near pi a step only mirrors the draw, and the tails stop mixing
_DOUBLES = types.CPointer(types.float64)


def _extension() -> Any:
    """nutpie's compiled core. Its package would import all of ArviZ first, a third of a small fit's time."""
    name = "nutpie._lib"
    if name not in sys.modules:
        package: Any = importlib.util.find_spec("nutpie")
        spec: Any = importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


lib = _extension()  # on import, so that no thread of a study can find it half loaded


def _logp(size: int, position: Any, gradient: Any, height: Any, handle: Any) -> int:
    x, slope = numba.carray(pointer(handle[2]), size, np.float64), numba.carray(pointer(handle[3]), size, np.float64)
    for i in range(size):
        x[i] = position[i]
    total = height[0] = call(handle[0], handle[1])
    for i in range(size):
        gradient[i] = slope[i]
        total += slope[i]
    return 0 if np.isfinite(total) else 3  # a positive code is a divergence, not a crash


def _expand(size: int, expanded: int, position: Any, stored: Any, unused: Any) -> int:
    for i in range(size):
        stored[i] = position[i]
    return 0


def _address(function: Callable[..., int], *arguments: Any) -> int:
    key = function.__name__ + cache.source_digest(__file__)
    return cache.address(key, lambda: c_function(types.int64(*arguments), function))


@dataclass(frozen=True)
class Settings:
    """`orbits` suits a density close to a standard normal. nutpie then follows that normal's orbits exactly and
    integrates only the difference, which halves the gradients in a draw."""

    tune: int
    draws: int
    target_accept: float
    low_rank: bool
    orbits: bool = False


class NutsChain:
    """One chain, which starts at once on a thread of its own."""

    def __init__(self, density: Density, start: np.ndarray, seed: int, settings: Settings) -> None:
        size = len(start)
        self.finished_draws, self._tune = 0, settings.tune
        handle = np.array([*density.call.handle, density.x.ctypes.data, density.gradient.ctypes.data], np.int64)
        logp = _address(_logp, types.int64, _DOUBLES, _DOUBLES, _DOUBLES, types.CPointer(types.int64))
        expand = _address(_expand, types.int64, types.int64, _DOUBLES, _DOUBLES, types.voidptr)
        sizes = {"coordinate": size}
        variables = lib.PyVariable.new_variables(["x"], ["float64"], [(size,)], sizes, {"x": ["coordinate"]})
        model = lib.PyMcModel(
            lib.LogpFunc(logp, handle.ctypes.data, (density, handle)), lib.ExpandFunc(size, size, expand, 0, None),
            variables, size, sizes, {}, lambda _: start, None,
        )  # fmt: skip
        options = (lib.PyNutsSettings.LowRank if settings.low_rank else lib.PyNutsSettings.Diag)(seed)
        options.update(
            {
                "num_tune": settings.tune,
                "num_draws": settings.draws,
                "num_chains": 1,
                "target_accept": settings.target_accept,
            }
        )
        if settings.orbits:
            options.update({"exact_normal_trajectory": True, "max_step_size": LONGEST_STEP})
        quiet, arrow = lib.ProgressType.none(), lib.PyStorage.arrow()
        self._sampler = lib.PySampler.from_pymc(options, 1, model, quiet, self._note, 200, arrow)

    def _note(self, progress: list[Any]) -> None:
        self.finished_draws = progress[0].finished_draws

    def wait(self, seconds: float) -> bool:
        """Whether the chain finished within that time."""
        try:
            self._sampler.wait(seconds)
        except TimeoutError:
            return False
        return True

    def abort(self) -> None:
        if not self._sampler.is_empty(ignore_error=True):
            self._sampler.abort()

    def result(self) -> dict[str, np.ndarray]:
        """The positions "x" and the sampler's statistics, after tuning."""
        (draws,), (statistics,) = self._sampler.take_results().get_arrow_trace()
        found = {name: pyarrow.array(statistics.column(name)).to_numpy(False) for name in STATISTICS}
        found["x"] = pyarrow.array(draws.column("x")).flatten().to_numpy().reshape(draws.num_rows, -1)
        return {name: column[self._tune :] for name, column in found.items()}
