"""The sampling workloads: data, our model, the peers' form of it, and the target."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import pandas as pd

import simulate
from peers import forms

# The peers' priors, where they are not our defaults. The covariate's standard deviation is 10.
NORMAL_SLOPE = {"sensitivity_slope": {"distribution": "Normal", "mu": 0, "sigma": 0.1}}
UNPOOLED = {rate: {"distribution": "Beta", "alpha": 2, "beta": 1} for rate in ("sensitivity", "specificity")}


@dataclass(frozen=True)
class Workload:
    table: Callable[[], pd.DataFrame]
    form: Callable[[pd.DataFrame], forms.Form] | None
    model: Callable = lambda lcm: lcm.Model()
    reading: dict = field(default_factory=dict)  # keywords of `read_ratings`, unless it is a plain pattern table
    target: float | None = None  # our speed over the best peer's, unless it depends on that peer's time
    jags: bool = False

    def ratings(self, lcm):
        table = self.table()
        return lcm.read_ratings(table, **(self.reading or {"classifiers": list(table)[:-1], "count": "count"}))


WORKLOADS = {
    "independent-small": Workload(partial(simulate.independent, 4_000, 5), forms.independent, target=0.5, jags=True),
    "independent-large": Workload(partial(simulate.independent, 100_000, 16), forms.independent, target=4),
    "random-effects-small": Workload(
        partial(simulate.random_effects, 4_000, 5),
        forms.random_effects,
        lambda lcm: lcm.Model(lcm.RandomEffects()),
        target=2,
        jags=True,
    ),
    "random-effects-large": Workload(
        partial(simulate.random_effects, 20_000, 10),
        forms.random_effects,
        lambda lcm: lcm.Model(lcm.RandomEffects()),
        target=10,
    ),
    "covariance": Workload(
        partial(simulate.covariance, 4_000, 5),
        forms.covariance,
        lambda lcm: lcm.Model(lcm.Covariance([("t1", "t2")])),
        jags=True,
    ),
    "finite-mixture": Workload(
        partial(simulate.finite_mixture, 4_000, 6),
        forms.finite_mixture,
        lambda lcm: lcm.Model(lcm.FiniteMixture()),
        jags=True,
    ),
    "log-linear": Workload(
        partial(simulate.log_linear, 5_000),
        forms.log_linear,
        lambda lcm: lcm.Model(lcm.LogLinear(["U:x1", "U:x2", "x1:y1", "x2:y2"])),
        reading={"classifiers": ["y1", "y2"], "count": "count"},
        jags=True,
    ),
    "markov-second-order": Workload(
        partial(simulate.panel, 5_000, 6, [[0.08, 0.55], [0.4, 0.9]], 0.85, 0.95),
        forms.markov,
        lambda lcm: lcm.Model(lcm.Markov(order=2)),
        jags=True,
    ),
    "random-effects-covariate": Workload(
        partial(simulate.covariate, 5_000, 5),
        forms.covariate,
        lambda lcm: lcm.Model(lcm.RandomEffects(), covariates={"sensitivity": "x"}, priors=NORMAL_SLOPE),
        reading={"classifiers": simulate.names(5)},
    ),
    "missing": Workload(partial(simulate.missing, 20_000, 10), forms.missing),
    "sparse-ratings": Workload(
        partial(simulate.sparse, 10_000, 50, 5),
        forms.sparse,
        lambda lcm: lcm.Model(priors=UNPOOLED),
        reading={"item": "item", "rater": "rater", "label": "label"},
    ),
}
