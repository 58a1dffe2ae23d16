"""Fit a batch of simulated replicates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr
from scipy.special import ndtri, xlogy

from bayeslcm.errors import LCMError
from bayeslcm.inference.maximum import BOUNDARY, delta_points, maximise
from bayeslcm.inference.sampling import sample
from bayeslcm.model.contradiction import refuse_contradiction
from bayeslcm.model.design import Design
from bayeslcm.model.model import Model
from bayeslcm.model.quantities import Name, flattened, names_of, quantities
from bayeslcm.model.tree import thinned
from bayeslcm.results import tails
from bayeslcm.studies.runner import Result
from bayeslcm.studies.truth import Population

UNTRACKED = ("alpha", "beta", "A", "B", "least_youden", "population_flow")


def tracked(design: Design, values: np.ndarray, seed: int | None = None) -> xr.DataArray:
    """The quantities that studies follow, by (draw, quantity)."""
    return flattened(_tracked(design, values, seed), ("draw",))


def tracked_names(design: Design) -> list[Name]:
    return names_of(_tracked(design, design.space.starts(np.random.default_rng(0), 1), None), ("draw",))


def _tracked(design: Design, values: np.ndarray, seed: int | None) -> xr.Dataset:
    return quantities(design, values, ("draw",), seed).drop_vars(UNTRACKED, errors="ignore")


@dataclass(frozen=True, eq=False)
class Batch:
    """Replicate r of a grid point is seeded by (seed, point, r) alone."""

    population: Population
    model: Model
    method: str
    starts: int
    draws: int
    ci_prob: float
    seed: tuple[int, int]
    replicates: Sequence[int]

    def __call__(self) -> Result:
        population, truth = self.population, self.population.truth.values
        whole, chances = population.bind(self.model, population.expected(truth)), population.chances(truth)
        size, elements = len(self.replicates), len(whole.space.elements)
        centre, counts = np.full((size, elements), np.nan), np.zeros((size, len(whole.rows)))
        steps, converged = np.zeros((size, len(whole.space.estimated), elements)), np.zeros(size, bool)
        summaries, latest = {}, whole
        for at, replicate in enumerate(self.replicates):
            rng = np.random.default_rng([*self.seed, replicate])
            design = whole.with_counts(population.draw(chances, rng))
            counts[at] = design.rows.count
            try:
                if self.method == "ml":
                    best = maximise(design, rng, self.starts)
                    centre[at], steps[at], converged[at], design = (
                        best.values,
                        best.steps(),
                        best.modes.converged[0],
                        best.design,
                    )
                else:
                    refuse_contradiction(design)
                    run = sample(design, rng, self.draws // 2, chains=2, tune=200, retries=2)
                    flat, design = run.values.reshape(-1, elements), run.design
                    summaries[at] = np.quantile(tracked(design, flat, replicate), (0.5, *tails(self.ci_prob)), axis=0)
                    centre[at], converged[at] = np.median(thinned(flat, 200), axis=0), run.convergence.passed
            except LCMError:
                continue
            latest = max(latest, design, key=lambda part: getattr(part.variant, "nodes", 0))
        failed = np.isnan(centre[:, : whole.space.size]).any(1)
        centre[failed] = whole.space.starts(np.random.default_rng(0), 1)  # placeholders, blanked below
        estimate = tracked(whole, centre).to_numpy()
        if self.method == "ml":
            points, along = delta_points(centre, steps)
            up, down = tracked(whole, points.reshape(-1, elements)).to_numpy().reshape(*points.shape[:-1], -1)
            reach = ndtri(tails(self.ci_prob)[1]) * np.linalg.norm((up - down) / (2 * along[..., None]), axis=1)
            lower, upper = estimate - reach, estimate + reach
        else:
            estimate, lower, upper = np.stack(
                [summaries.get(at, estimate[:1].repeat(3, 0)) for at in range(size)], axis=1
            )
        room = whole.space.room(centre)
        found = {"estimate": estimate, "lower": lower, "upper": upper} | _fit(latest, centre, counts)
        for part in found.values():
            part[failed] = np.nan
        return found | {"failed": failed, "converged": converged, "boundary": (room < BOUNDARY).any(1) & ~failed}


def _fit(design: Design, values: np.ndarray, counts: np.ndarray) -> Result:
    """Fit statistics at each replicate's estimate."""
    group, n = design.rows.group, counts.sum(1, keepdims=True)
    logs = design.evaluate(values)[0] + design.log_share(values)[:, group]
    sizes = n if design.variant.models_covariates else np.array([np.bincount(group, line) for line in counts])[:, group]
    log_likelihood, free = (counts * np.where(counts > 0, logs, 0)).sum(1), len(design.space.estimated)
    return {
        "log_likelihood": log_likelihood,
        "l2": np.maximum(2 * (xlogy(counts, counts / sizes).sum(1) - log_likelihood), 0),
        "aic": 2 * (free - log_likelihood),
        "bic": free * np.log(n[:, 0]) - 2 * log_likelihood,
        "dissimilarity": abs(counts - sizes * np.exp(logs)).sum(1) / (2 * n[:, 0]),
    }
