"""Each model's data in the form that suits a hand-written program. Every peer starts from the same form."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from scipy.interpolate import BarycentricInterpolator
from scipy.special import ndtr, ndtri, softmax

import simulate

Draws = dict[str, np.ndarray]  # by parameter, over (chain, draw, element)

NODES = np.linspace(-4.3, 4.3, 16)  # the rule that bayeslcm settles on for these workloads
WEIGHTS = np.exp(-(NODES**2) / 2)
QUADRATURE = {"Q": len(NODES), "nodes": NODES, "weights": WEIGHTS / WEIGHTS.sum()}
KNOTS = 12
FULL_TABLE = 6  # Up to this many classifiers, empty cells are listed too: a multinomial in JAGS needs them.


@dataclass(frozen=True)
class Form:
    program: str
    data: dict
    start: dict  # every parameter, in the mode where the classifiers are better than chance
    rates: Callable[[Draws], Draws] = lambda draws: draws  # prevalence, sensitivity and specificity; not timed


def grid(width: int) -> np.ndarray:
    return np.array(list(product([0, 1], repeat=width)))


def start(classifiers: int, **others) -> dict:
    return {"prevalence": 0.3, "sensitivity": np.full(classifiers, 0.8), "specificity": np.full(classifiers, 0.9)} | {
        name: np.array(values) for name, values in others.items()
    }


def patterns(table: pd.DataFrame) -> dict:
    count = table.set_index(list(table)[:-1])["count"]
    if count.index.nlevels <= FULL_TABLE:
        count = count.reindex(pd.MultiIndex.from_arrays(grid(count.index.nlevels).T), fill_value=0)
    y = count.index.to_frame().to_numpy(float)
    return {"P": len(y), "J": y.shape[1], "Y": y, "count": count.to_numpy(float)}


def indicators(y: np.ndarray) -> np.ndarray:
    """A column for each classifier's negative result, then one for each positive result."""
    return np.hstack([y == 0, y == 1]).astype(float)


def independent(table: pd.DataFrame) -> Form:
    data = patterns(table)
    return Form("independent", data | {"totals": data["count"] @ indicators(data["Y"])}, start(data["J"]))


def missing(table: pd.DataFrame) -> Form:
    y, count = table.drop(columns="count").to_numpy(float, na_value=np.nan), table["count"].to_numpy(float)
    data = {"P": len(y), "J": y.shape[1], "seen": indicators(y), "count": count, "totals": count @ indicators(y)}
    return Form("missing", data, start(data["J"]))


def sparse(table: pd.DataFrame) -> Form:
    raters = pd.Index(simulate.names(table["rater"].nunique()))
    position = raters.get_indexer(table["rater"]) + len(raters) * table["label"].to_numpy()
    ratings, count = np.unique(np.sort(position.reshape(table["item"].nunique(), -1)), axis=0, return_counts=True)
    data = {"P": len(ratings), "J": len(raters), "R": ratings.shape[1], "ratings": ratings, "count": count * 1.0}
    return Form("sparse", data | {"totals": np.bincount(position) * 1.0}, start(len(raters)))


def random_effects(table: pd.DataFrame) -> Form:
    data = patterns(table)
    return Form("random_effects", data | QUADRATURE, start(data["J"], loading=[0.8, 0.8]))


def covariate(table: pd.DataFrame) -> Form:
    """A pattern's log odds are smooth in the covariate, so they are interpolated from a few Chebyshev points."""
    table = table.sort_values(list(table))
    y, count = np.unique(table.drop(columns="x").to_numpy(float), axis=0, return_counts=True)
    z = ((table["x"] - table["x"].mean()) / table["x"].std()).to_numpy()
    knots = z.min() + np.ptp(z) * (1 + np.polynomial.chebyshev.chebpts1(KNOTS)) / 2
    basis = BarycentricInterpolator(knots, np.eye(KNOTS), rng=0)(z)

    def rates(draws: Draws) -> Draws:
        probit = ndtri(draws["sensitivity"])
        return draws | {"sensitivity": ndtr(probit[..., None] + draws["slope"][..., None] * knots) @ basis.mean(axis=0)}

    data = {"P": len(y), "J": y.shape[1], "C": len(z), "Y": y, "count": count}
    data |= {"G": KNOTS, "knots": knots, "basis": basis} | QUADRATURE
    return Form("covariate", data, start(data["J"], loading=[0.8, 0.8], slope=np.zeros(data["J"])), rates)


def covariance(table: pd.DataFrame) -> Form:
    data = patterns(table)
    sign = np.where(data["Y"][:, 0] == data["Y"][:, 1], 1.0, -1.0)
    return Form("covariance", data | {"sign": sign}, start(data["J"], position=[0.5, 0.5]))


def finite_mixture(table: pd.DataFrame) -> Form:
    data = patterns(table)
    unanimous = {"all_negative": (1 - data["Y"]).prod(axis=1), "all_positive": data["Y"].prod(axis=1)}
    return Form("finite_mixture", data | unanimous, start(data["J"], position=[0.5, 0.5]))


def log_linear(table: pd.DataFrame) -> Form:
    cells, design = simulate.log_linear_cells()
    count = cells[cells["U"] == 0].merge(table, how="left")["count"].fillna(0).to_numpy(float)
    latent, y = cells[["U"]].to_numpy(), cells[["y1", "y2"]].to_numpy()

    def rates(draws: Draws) -> Draws:
        joint = softmax(draws["coefficient"] @ design.T, axis=-1)
        prevalence = joint @ latent
        return {
            "prevalence": prevalence,
            "sensitivity": joint @ (latent * y) / prevalence,
            "specificity": joint @ ((1 - latent) * (1 - y)) / (1 - prevalence),
        }

    data = {"P": len(count), "K": design.shape[1], "design": design, "count": count}
    return Form("log_linear", data, {"coefficient": 0.8 * simulate.LOG_LINEAR_TRUTH}, rates)


def markov(table: pd.DataFrame) -> Form:
    """`steps` counts each path's uses of the 7 transitions; `outcomes` tallies half a panel against half a path."""
    data = patterns(table)
    paths, half = grid(data["J"]), data["J"] // 2
    history = np.column_stack([0 * paths[:, 0], 1 + paths[:, 0], 3 + 2 * paths[:, :-2] + paths[:, 1:-1]])
    steps = np.eye(14)[history + 7 * paths].sum(axis=1)
    outcomes = np.eye(4)[paths[:, :half] + 2 * paths[:, half:]].sum(axis=1)

    def rates(draws: Draws) -> Draws:
        logs = np.log(np.concatenate([1 - draws["transition"], draws["transition"]], axis=-1))
        return draws | {"prevalence": np.exp(logs @ steps.T) @ paths}

    first = start(1, transition=[0.4, 0.2, 0.8, 0.2, 0.5, 0.5, 0.8])
    del first["prevalence"]
    data = {"H": 2**half, "K": 7, "steps": steps, "outcomes": outcomes, "count": data["count"]}
    return Form("markov", data, first, rates)
