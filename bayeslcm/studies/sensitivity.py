"""Do the conclusions survive other priors?"""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.inference.identifiability import Identification
from bayeslcm.model.contradiction import refuse_contradiction
from bayeslcm.model.design import Design
from bayeslcm.model.orientation import oriented_prior
from bayeslcm.model.quantities import flattened, quantities
from bayeslcm.model.tree import DRAWS, Fitted
from bayeslcm.priors.prior import Prior
from bayeslcm.results import tails
from bayeslcm.seeds import Seed, as_seed
from bayeslcm.studies.refits import BASELINE, Estimates, Sensitivity, assemble, followed, refit
from bayeslcm.studies.runner import Cluster, run
from bayeslcm.studies.scenarios import Scenario, applied, from_grid, standard
from bayeslcm.theory.basis import Basis
from bayeslcm.theory.link import Link

SAFE_K, SAFE_SHARE = 0.5, 0.4  # reweighting needs a smaller Pareto k, and keeps at least this share of the draws


def _log_prior(design: Design, values: np.ndarray, places: Iterable[int]) -> np.ndarray:
    priors = [(at, design.space.elements[at].prior) for at in places]
    return sum((prior.logpdf(values[:, at]) for at, prior in priors if isinstance(prior, Prior)), np.zeros(len(values)))


def _reweighted(fitted: Fitted, design: Design) -> tuple[np.ndarray, float] | None:
    """Draws resampled for the design's priors, and Pareto k; None where that is not safe."""
    from arviz_stats.base import array_stats

    old, new, values = fitted.design.space, design.space, fitted.flat
    if old.names != new.names or [len(part) for part in old.mirrors] != [len(part) for part in new.mirrors]:
        return None
    changed = [
        (at, a.prior, b.prior)
        for at, (a, b) in enumerate(zip(old.elements, new.elements, strict=True))
        if a.prior != b.prior
    ]
    if not all(
        isinstance(a, Prior) and isinstance(b, Prior) and a.ends[0] <= b.ends[0] and b.ends[1] <= a.ends[1]
        for _, a, b in changed
    ):
        return None
    places = [at for at, *_ in changed]
    ratio = _log_prior(design, values, places) - _log_prior(fitted.design, values, places)
    if not np.isfinite(ratio).all():
        return None
    if np.ptp(ratio) < 1e-9:
        return np.arange(len(values)), 0.0
    weights, k = array_stats.psislw(-ratio)  # psislw negates its input
    weights = np.exp(weights) / np.exp(weights).sum()
    if not k < SAFE_K or 1 / (weights @ weights) < SAFE_SHARE * len(values):
        return None
    return np.searchsorted(weights.cumsum(), (np.arange(len(values)) + 0.5) / len(values)), float(k)


def _resampled(posterior: xr.Dataset, draws: np.ndarray) -> xr.Dataset:
    """With those draws, numbered through the chains, in place of its own."""
    shape = [posterior.sizes[dim] for dim in DRAWS]
    chain, draw = (xr.Variable(("c", "d"), place) for place in np.unravel_index(draws.reshape(shape), shape))
    return posterior.drop_vars(DRAWS).isel(chain=chain, draw=draw).rename(c="chain", d="draw")


def _diagnostics(fitted: Fitted, baseline: xr.DataArray, link: Link | None, seed: int) -> xr.Dataset:
    """Prior-to-posterior contraction, and ArviZ's power-scaling sensitivities."""
    from arviz_stats import psense

    design, shape = fitted.design, fitted.values.shape[:2]
    prior = quantities(design, oriented_prior(design, np.random.default_rng(seed), 1000)[None], DRAWS)
    found = {
        "contraction": 1
        - baseline.var(DRAWS) / flattened(followed(prior, link), DRAWS).var(DRAWS).where(lambda spread: spread > 1e-20)
    }
    varying = baseline.isel(quantity=baseline.std(DRAWS) > 1e-10)
    densities = {
        "prior": _log_prior(design, fitted.flat, design.space.free),
        "likelihood": design.log_likelihood(fitted.flat),
    }
    for group, density in densities.items():
        found[f"power_scaling_{group}"] = xr.zeros_like(varying[0, 0])
        if np.ptp(density) > 1e-9:  # ArviZ raises on a flat prior, which no power changes
            groups = {
                "posterior": varying.to_dataset(name="x"),
                f"log_{group}": xr.Dataset({"total": (DRAWS, density.reshape(shape))}),
            }
            with warnings.catch_warnings(action="ignore"):
                found[f"power_scaling_{group}"] = psense(xr.DataTree.from_dict(groups), group=group)["x"]
    return xr.Dataset({name: part.reindex(quantity=baseline["quantity"]) for name, part in found.items()})


def prior_sensitivity(
    idata: xr.DataTree,
    scenarios: Mapping[str, Scenario] | None = None,
    *,
    grid: Mapping[str, Sequence[Any]] | None = None,
    link: Link | None = None,
    reweight: bool = True,
    shift: float = 0.02,
    shift_sds: float = 0.5,
    ci_prob: float = 0.95,
    random_seed: Seed = None,
    client: Cluster = None,
    progressbar: bool = True,
) -> Sensitivity:
    """Follow prevalence, the rates and invalidity through other priors.

    Parameters
    ----------
    idata : xarray.DataTree
    scenarios : dict, optional
        By name, changes to the model's priors, and optionally a "link". With neither these nor a grid: flat,
        sceptical and enthusiastic priors, each informative prior weakened, and low and high priors on each vague
        parameter that the data leave open.
    grid : dict, optional
        Lists of priors by parameter, by element ("specificity[pcr]") or under "link"; every combination is run.
    link : Link, optional
        The baseline's link; by default the first among the scenarios.
    reweight : bool
        Reuse the draws where the model is identified and Pareto k shows it to be safe, rather than refit.
    shift, shift_sds : float
        A median has moved if it shifts by more than both, the second in posterior standard deviations.
    random_seed : int, optional
        By default the fit's own.
    """
    fitted, _ = Fitted.of(idata), tails(ci_prob)
    seed, identification = fitted.seed if random_seed is None else as_seed(random_seed), Identification(fitted.design)
    if (
        not isinstance(scenarios, Mapping | None)
        or not isinstance(grid, Mapping | None)
        or BASELINE in (scenarios or {})
    ):
        raise LCMError(f"scenarios and grid are dictionaries, and no scenario may be called {BASELINE!r}.")
    chosen = {**(scenarios or {}), **(from_grid(grid) if grid else {})} or standard(fitted.design, identification.open)
    designs = {name: applied(fitted.design, scenario) for name, scenario in chosen.items()}
    stated = [scenario["link"] for scenario in chosen.values() if "link" in scenario]
    if not all(isinstance(part, Link) for part in stated):
        raise LCMError('A scenario\'s "link" must be a Link.')
    for design in designs.values():
        refuse_contradiction(design)
    link, posterior = link or next(iter(stated), None), idata["posterior"].to_dataset()
    links = [part for part in (link, *stated) if part is not None]
    if len({part.complete for part in links}) > 1:
        raise LCMError("Some links give invalidity and others only its range. Compare each kind in a call of its own.")
    for part in links:
        Basis.of(posterior, part)  # refuses one that the fit contradicts
    results, tasks = {BASELINE: Estimates.of(posterior, link, ci_prob, "fit")}, {}
    for number, (name, design) in enumerate(designs.items()):
        own, unchanged = chosen[name].get("link", link), chosen[name].keys() <= {"link"}
        if (unchanged or (reweight and not identification.deficiency)) and (reused := _reweighted(fitted, design)):
            draws, pareto_k = reused
            estimates = Estimates.of(_resampled(posterior, draws), own, ci_prob, "reweighted")
            results[name] = replace(estimates, pareto_k=pareto_k)
        else:
            tasks[name] = partial(refit, design, own, ci_prob, (seed, number))
    results |= zip(tasks, run(list(tasks.values()), "Refitting", client=client, progressbar=progressbar), strict=True)
    extra = _diagnostics(fitted, flattened(followed(posterior, link), DRAWS), link, seed)
    return assemble({name: results[name] for name in (BASELINE, *chosen)}, idata, ci_prob, shift, shift_sds, extra)
