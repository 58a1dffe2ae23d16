"""Simulation-based calibration (Talts et al. 2018): truths drawn from the prior must rank uniformly in posteriors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtr, bdtrc

from bayeslcm.errors import require_whole
from bayeslcm.inference.sampling import sample
from bayeslcm.model.model import Model
from bayeslcm.model.orientation import oriented_prior
from bayeslcm.model.tree import thinned
from bayeslcm.results import Check
from bayeslcm.seeds import Seed, as_seed
from bayeslcm.studies.replicates import tracked
from bayeslcm.studies.runner import Cluster, Result, run, stacked
from bayeslcm.studies.truth import Population, Truth
from bayeslcm.variants import Covariance, FiniteMixture, Independent, LogLinear, Markov, RandomEffects

RANKS = 100
CUTS = np.array([2, 5, 10, 20, 30, 40, 50, 60, 70, 80, 90, 95, 98])  # where the ranks' distribution is examined
LEVEL = 0.05
BATCH = 10


def standard_designs() -> dict[str, Truth]:
    """One design for each variant. Calibration draws the parameters itself."""
    tests = list("abcde")
    sites = pd.DataFrame({"site": range(6), "x": [-1, -0.5, 0, 0, 0.5, 1]})
    composed = Model(Independent(), population="site", covariates={"sensitivity": {"a": "x"}})
    models = {
        "covariance": Model(Covariance([("a", "b"), ("b", "c")])),
        "random_effects": Model(RandomEffects()),
        "finite_mixture": Model(FiniteMixture()),
        "markov": Model(Markov()),
        "markov_second_order": Model(Markov(order=2)),
    }
    return {
        "independent": Truth(Model(), {}, classifiers=tests[:4]),
        "pooled_with_covariate": Truth(composed, {}, classifiers=tests[:4], cases=sites),
        **{name: Truth(model, {}, classifiers=tests) for name, model in models.items()},
        "log_linear": Truth(
            Model(LogLinear(["U:x", "a:b"])), {}, classifiers=tests[:4], cases=pd.DataFrame({"x": [0, 1]})
        ),
    }


@dataclass(frozen=True, eq=False)
class _Ranks:
    population: Population
    model: Model
    seed: tuple[int, int]
    replicates: Sequence[int]

    def __call__(self) -> Result:
        source, ranks, converged = self.population.truth.design, [], []
        whole = self.population.bind(
            self.model, self.population.expected(source.space.starts(np.random.default_rng(0), 1)[0])
        )
        for replicate in self.replicates:
            rng = np.random.default_rng([*self.seed, replicate])
            values = oriented_prior(source, rng, 1)
            done = sample(
                whole.with_counts(self.population.draw(self.population.chances(values[0]), rng)), rng, 250, retries=1
            )
            draws = thinned(done.values.reshape(-1, done.values.shape[-1]), RANKS - 1)
            drawn = tracked(done.design, draws)
            true = tracked(source, values)[0].reindex(quantity=drawn["quantity"])
            rank = (drawn < true).sum("draw").where(true.notnull() & (drawn.std("draw") > 1e-9)).to_numpy()
            alike = source.space.names == done.design.space.names  # then the likelihood's rank tests the joint fit too
            fits = done.design.log_likelihood(np.vstack([values, draws])) if alike else None
            ranks.append(np.append(rank, np.nan if fits is None else (fits[1:] < fits[0]).sum()))
            converged.append(done.convergence.passed)
        names = np.array([[*drawn["quantity"].to_numpy(), "log_likelihood"]], str)
        return {"rank": np.array(ranks), "converged": np.array(converged), "names": names}


def calibrate(
    designs: Mapping[str, Truth] | None = None,
    *,
    fitted: Model | None = None,
    n: int = 100,
    replicates: int = 300,
    random_seed: Seed = None,
    client: Cluster = None,
    workers: int | None = None,
    progressbar: bool = True,
) -> Check:
    """Test that posteriors are calibrated, with bands that are simultaneous over all quantities and designs.

    Parameters
    ----------
    designs : dict of Truth, optional
        Their parameter values are not used. By default one design for each variant.
    fitted : Model, optional
        Fit this instead of each design's own model, to see a wrong likelihood fail.
    n, replicates : int
        Cases in each simulated study, and studies for each design. All count, converged or not.
    """
    require_whole("replicates", replicates)
    designs, seed = standard_designs() if designs is None else designs, as_seed(random_seed)
    begins = range(0, replicates, BATCH)
    tasks = [
        _Ranks(Population(truth, n), fitted or truth.model, (seed, number), range(replicates)[at : at + BATCH])
        for number, truth in enumerate(designs.values())
        for at in begins
    ]
    results = run(tasks, "Calibrating", client=client, workers=workers, progressbar=progressbar)
    rows, ranks = [], {}
    for number, name in enumerate(designs):
        found = stacked(results[number * len(begins) : (number + 1) * len(begins)])
        ranks[name] = pd.DataFrame(found["rank"], columns=found["names"][0]).dropna(axis=1).T.drop_duplicates().T
        for quantity, rank in ranks[name].items():
            below = (rank.to_numpy()[:, None] < CUTS).sum(0)
            tail = np.minimum(bdtr(below, replicates, CUTS / RANKS), bdtrc(below - 1, replicates, CUTS / RANKS))
            rows.append(
                (
                    name,
                    quantity,
                    abs(below / replicates - CUTS / RANKS).max(),
                    2 * tail.min(),
                    1 - found["converged"].mean(),
                )
            )
    frame = pd.DataFrame(rows, columns=["design", "quantity", "largest_gap", "adjusted_p", "share_not_converged"])
    frame = frame.assign(adjusted_p=np.minimum(1, frame["adjusted_p"] * len(frame) * len(CUTS))).set_index(
        ["design", "quantity"]
    )
    passed, worst = frame["adjusted_p"].min() >= LEVEL, frame["largest_gap"].idxmax()
    message = (
        f"Ranks of {len(frame)} quantities in {len(designs)} design(s), {replicates} replicates each, "
        f"{'stay inside' if passed else 'leave'} the simultaneous {1 - LEVEL:.0%} bands (adjusted p = "
        f"{frame['adjusted_p'].min():.2g}; the largest gap is {frame['largest_gap'].max():.3f}, "
        f"for {worst[1]} in {worst[0]})."
    )
    return Check("calibration", "pass" if passed else "fail", message, frame, {"ranks": ranks, "random_seed": seed})
