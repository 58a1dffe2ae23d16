"""What both samplers share: what they refuse, how they try again, and what they keep of their chains."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.model.design import Design
from bayeslcm.model.orientation import UNORIENTED
from bayeslcm.model.tree import DRAWS
from bayeslcm.results import Check

MOST_REORIENTATIONS = 8

Run = dict[str, np.ndarray]  # a chain's "values", whether each is "oriented", and the sampler's statistics


@dataclass(frozen=True, eq=False)
class Sample:
    design: Design  # refined, if its quadrature was too coarse
    values: np.ndarray  # (chain, draw, element)
    statistics: dict[str, np.ndarray]
    convergence: Check
    attempts: int


def require_posterior(design: Design) -> None:
    if not len(design.space.free):
        raise LCMError("Every parameter is fixed, so there is nothing to estimate. Give at least one a prior.")
    if not design.oriented(design.space.most_accurate()[None])[0]:
        raise LCMError(UNORIENTED)


def kept(runs: list[Run], draws: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The values and statistics of evenly spaced oriented draws."""
    oriented = [np.flatnonzero(run["oriented"]) for run in runs]
    chosen = [places[:: len(places) // draws][:draws] for places in oriented]
    found = {name: np.stack([run[name][k] for run, k in zip(runs, chosen, strict=True)]) for name in runs[0]}
    del found["oriented"]
    return found.pop("values"), found


def stiffening(runs: list[Run], thin: int, number: int) -> float | None:
    """None if every chain has enough oriented draws. Otherwise the next run's wall is this many times as stiff."""
    least = min(run["oriented"].mean() for run in runs)
    if least * thin >= 1:
        return None
    if number > MOST_REORIENTATIONS:
        raise LCMError(UNORIENTED)
    return 1 if least >= 0.5 else 8


def more_care(check: Check, accept: float, thin: int) -> tuple[float, int]:
    """Smaller steps, far smaller after divergences; and a longer run if the chains mixed poorly."""
    return 1 - (1 - accept) / (1.5 if check.details["smooth"] else 4), thin if check.details["mixed"] else 3 * thin


def statistics_of(idata: xr.DataTree) -> dict[str, np.ndarray]:
    """Those of a run in PyMC that are one number for each draw."""
    found = {"diverging": np.zeros([idata["posterior"].sizes[dim] for dim in DRAWS], bool)}
    for name, variable in idata["sample_stats"].data_vars.items() if "sample_stats" in idata.children else ():
        if variable.dims == DRAWS and variable.dtype.kind in "biuf":
            found[str(name)] = variable.to_numpy()
    return found
