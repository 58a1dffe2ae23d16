"""Do the conclusions survive other priors, or leaving out a classifier or a population?"""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.inference.identifiability import Identification
from bayeslcm.model.contradiction import refuse_contradiction
from bayeslcm.model.design import Design
from bayeslcm.model.orientation import oriented_prior
from bayeslcm.model.quantities import flattened, quantities
from bayeslcm.model.tree import DRAWS, Fitted, marked
from bayeslcm.priors.prior import Prior
from bayeslcm.results import Table, interval_label, tails
from bayeslcm.seeds import as_seed
from bayeslcm.studies.runner import Result, run
from bayeslcm.studies.scenarios import Scenario, applied, from_grid, standard
from bayeslcm.theory.basis import Basis
from bayeslcm.theory.link import Link

BASELINE = "baseline"
UNIDENTIFIED = "not identified without it, so its shifts do not count"
SAFE_K, SAFE_SHARE = 0.5, 0.4  # reweighting needs a smaller Pareto k, and keeps at least this share of the draws
FOLLOWED = ("prevalence", "population_prevalence", "sensitivity", "specificity")


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """`dataset` holds every scenario's estimates, and `table` says for each quantity whether any of them moved it."""

    dataset: xr.Dataset
    table: Table
    title: str = ""

    @property
    def scenarios(self) -> pd.DataFrame:
        """By scenario: the quantity that it shifted most and how far, and for a model of dependence whether it fits."""
        shift = self.dataset["shift"].to_pandas().iloc[1:]
        most = shift.abs().fillna(-1).idxmax(axis=1)
        columns = {name: self.dataset[name].to_pandas() for name in ("fits", "method") if name in self.dataset}
        largest = pd.Series({name: shift.loc[name, quantity] for name, quantity in most.items()}, dtype=float)
        return pd.DataFrame(columns).assign(shifted_most=most, largest_shift=largest)

    @property
    def moved(self) -> list[str]:
        return list(self.table.index[self.table["moved"]])

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


def followed(posterior: xr.Dataset, link: Link | None) -> xr.DataArray:
    """By (chain, draw, quantity). Where invalidity is a range, it is followed through the end farther from zero.

    A link that these draws contradict is held at the nearest value that they allow.
    """
    basis = Basis.of(posterior, link, strict=False)
    low, high = basis.span(lambda truth: basis.latent.rate - truth["true_rate"])
    settled = basis.has_link if link is None else link.complete
    name = "invalidity" if settled else "invalidity_bound"
    farther = low.where(abs(low) >= abs(high), high).transpose(*DRAWS, "classifier", "error")
    return flattened(posterior[[kept for kept in FOLLOWED if kept in posterior]].assign({name: farther}), DRAWS)


def summarised(posterior: xr.Dataset, link: Link | None, ci_prob: float, method: str, k: float = np.nan) -> Result:
    draws = followed(posterior, link)
    flat = draws.to_numpy().reshape(-1, draws.shape[-1])
    found = dict(zip(("median", "lower", "upper"), np.quantile(flat, (0.5, *tails(ci_prob)), axis=0), strict=True))
    return found | {
        "sd": flat.std(0),
        "quantity": draws["quantity"].to_numpy().astype(str),
        "method": np.array(method),
        "pareto_k": np.array(k),
    }


def refit(design: Design, link: Link | None, ci_prob: float, seed: Sequence[int], method: str = "refit") -> Result:
    from bayeslcm.inference.sampling import sample  # compiled, which a report that imports this file is not

    done = sample(design, np.random.default_rng(seed))
    posterior = quantities(done.design, done.values, DRAWS, seed[0])
    return summarised(posterior, link, ci_prob, method if done.convergence.passed else f"{method}, not converged")


def _log_prior(design: Design, values: np.ndarray, places: Any) -> np.ndarray:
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


def assemble(
    results: Mapping[str, Result],
    idata: xr.DataTree,
    ci_prob: float,
    shift: float,
    shift_sds: float,
    extra: xr.Dataset | None = None,
    rejected: Sequence[str] = (),
    own_notes: Sequence[str] = (),
) -> Sensitivity:
    """The first result is the baseline. The shifts of `rejected` scenarios do not count."""
    parts = [
        xr.Dataset({name: (("quantity",) * part.ndim, part) for name, part in result.items()})
        for result in results.values()
    ]
    names = list(dict.fromkeys(name for part in parts for name in part["quantity"].to_numpy()))
    found = xr.concat([part.reindex(quantity=names) for part in parts], pd.Index(list(results), name="scenario"))
    found["shift"] = found["median"] - found["median"][0]
    found["moved"] = (abs(found["shift"]) > shift) & (abs(found["shift"]) > shift_sds * found["sd"][0])
    counts = ~found["method"].str.contains(UNIDENTIFIED) & ~found["scenario"].isin([*{*rejected} - {BASELINE}])
    found["moved"] &= counts
    found = found.merge(extra or xr.Dataset(), join="left").assign_attrs(interval=interval_label(ci_prob))
    farthest = abs(found["shift"]).where(counts).fillna(-1).argmax("scenario")
    counted = found[["median", "lower", "upper"]].where(counts)
    columns = {
        "median": found["median"][0], "smallest_median": counted["median"].min("scenario"),
        "largest_median": counted["median"].max("scenario"), "lowest_limit": counted["lower"].min("scenario"),
        "highest_limit": counted["upper"].max("scenario"), "moved": found["moved"].any("scenario"),
        "moved_most_by": found["scenario"][farthest], **(extra or {}),
    }  # fmt: skip
    frame = pd.DataFrame(
        {name: part.to_pandas() for name, part in columns.items()}, index=pd.Index(names, name="quantity")
    )
    moved = list(frame.index[frame["moved"]])
    tested, outcome = int(counts.sum()) - 1, f"some moved {', '.join(moved)}" if moved else "none moved any conclusion"
    lines = [
        f"Of {tested} scenario(s), {outcome}."
        if tested
        else f"Nothing was tested: no refit {'fits' if rejected else 'is identified'}.",
        *own_notes,
        f"A median has moved if it shifts by more than both {shift:g} and {shift_sds:g} posterior standard deviations. "
        f"Limits are those of {interval_label(ci_prob)} intervals.",
        *(f"{name}: {result['method']}." for name, result in results.items() if "," in str(result["method"])),
    ]
    return Sensitivity(found, marked(frame, idata, lines))


def _diagnostics(fitted: Fitted, baseline: xr.DataArray, link: Link | None, seed: int) -> xr.Dataset:
    """Prior-to-posterior contraction, and ArviZ's power-scaling sensitivities."""
    from arviz_stats import psense

    design, shape = fitted.design, fitted.values.shape[:2]
    prior = quantities(design, oriented_prior(design, np.random.default_rng(seed), 1000)[None], DRAWS)
    found = {
        "contraction": 1 - baseline.var(DRAWS) / followed(prior, link).var(DRAWS).where(lambda spread: spread > 1e-20)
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
    random_seed: Any = None,
    client: Any = None,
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
    results, tasks = {BASELINE: summarised(posterior, link, ci_prob, "fit")}, {}
    for number, (name, design) in enumerate(designs.items()):
        own, unchanged = chosen[name].get("link", link), chosen[name].keys() <= {"link"}
        if (unchanged or (reweight and not identification.deficiency)) and (reused := _reweighted(fitted, design)):
            chain, draw = np.divmod(reused[0].reshape(fitted.values.shape[:2]), fitted.values.shape[1])
            picked = posterior.drop_vars(DRAWS).isel(
                chain=xr.Variable(("c", "d"), chain), draw=xr.Variable(("c", "d"), draw)
            )
            results[name] = summarised(picked.rename(c="chain", d="draw"), own, ci_prob, "reweighted", reused[1])
        else:
            tasks[name] = partial(refit, design, own, ci_prob, (seed, number))
    results |= zip(tasks, run(list(tasks.values()), "Refitting", client=client, progressbar=progressbar), strict=True)
    extra = _diagnostics(fitted, followed(posterior, link), link, seed)
    return assemble({name: results[name] for name in (BASELINE, *chosen)}, idata, ci_prob, shift, shift_sds, extra)
