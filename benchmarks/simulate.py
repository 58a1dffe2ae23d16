"""Seeded data for the benchmarks. Each function returns a table as a user would bring it."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri


def names(classifiers: int) -> list[str]:
    return [f"t{j + 1}" for j in range(classifiers)]


def by_case(results: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(results, columns=names(results.shape[1])).astype("Int64")


def collapse(frame: pd.DataFrame) -> pd.DataFrame:
    """Distinct rows in sorted order, with their counts."""
    return frame.groupby(list(frame), dropna=False).size().rename("count").reset_index()


def truth(cases: int, classifiers: int, seed: int = 0):
    """A generator, each case's class, and each result's chance of being positive."""
    rng = np.random.default_rng(seed)
    positive = rng.random((cases, 1)) < 0.25
    sensitivity = rng.uniform(0.6, 0.9, classifiers)
    specificity = rng.uniform(0.85, 0.98, classifiers)
    return rng, positive, np.where(positive, sensitivity, 1 - specificity)


def flip(rng: np.random.Generator, chance: np.ndarray) -> np.ndarray:
    return (rng.random(chance.shape) < chance).astype(int)


def with_effect(rng: np.random.Generator, positive: np.ndarray, probit: np.ndarray) -> np.ndarray:
    """Results that share a normal effect within each case, and keep their marginal probits."""
    loading = np.where(positive, 1.0, 0.6)
    return flip(rng, ndtr(probit * np.sqrt(1 + loading**2) + loading * rng.normal(size=positive.shape)))


def independent(cases: int, classifiers: int, seed: int = 0) -> pd.DataFrame:
    rng, _, chance = truth(cases, classifiers, seed)
    return collapse(by_case(flip(rng, chance)))


def populations(cases: int, classifiers: int, sites: int, seed: int = 0) -> pd.DataFrame:
    rng, positive, chance = truth(cases, classifiers, seed)
    site = rng.binomial(sites - 1, np.where(positive[:, 0], 0.6, 0.4))
    return collapse(by_case(flip(rng, chance)).assign(site=[f"s{s}" for s in site]))


def random_effects(cases: int, classifiers: int) -> pd.DataFrame:
    rng, positive, chance = truth(cases, classifiers)
    return collapse(by_case(with_effect(rng, positive, ndtri(chance))))


def covariate(cases: int, classifiers: int) -> pd.DataFrame:
    rng, positive, chance = truth(cases, classifiers)
    z = rng.normal(size=positive.shape)
    probit = ndtri(chance) + positive * z * np.linspace(-0.3, 0.5, classifiers)
    return by_case(with_effect(rng, positive, probit)).assign(x=50 + 10 * z[:, 0])


def covariance(cases: int, classifiers: int) -> pd.DataFrame:
    """The first two classifiers share their uniform draw in 40% of cases, which leaves their rates as they are."""
    rng, _, chance = truth(cases, classifiers)
    uniform = rng.random(chance.shape)
    uniform[:, 1] = np.where(rng.random(cases) < 0.4, uniform[:, 0], uniform[:, 1])
    return collapse(by_case((uniform < chance).astype(int)))


def finite_mixture(cases: int, classifiers: int) -> pd.DataFrame:
    rng, positive, chance = truth(cases, classifiers)
    obvious = rng.random(positive.shape) < np.where(positive, 0.25, 0.4)
    return collapse(by_case(np.where(obvious, positive, flip(rng, chance))))


def missing(cases: int, classifiers: int) -> pd.DataFrame:
    rng, _, chance = truth(cases, classifiers)
    frame = by_case(flip(rng, chance)).mask(rng.random(chance.shape) < 0.2)
    return collapse(frame.dropna(how="all"))


def sparse(items: int, raters: int, ratings: int) -> pd.DataFrame:
    rng, _, chance = truth(items, raters)
    item = np.arange(items).repeat(ratings)
    rater = rng.random(chance.shape).argsort(axis=1)[:, :ratings].ravel()
    label = flip(rng, chance[item, rater])
    return pd.DataFrame({"item": item, "rater": np.array(names(raters))[rater], "label": label})


def panel(cases: int, waves: int, onward: list[list[float]], sensitivity: float, specificity: float) -> pd.DataFrame:
    """A chain whose chance of state 1 is `onward[two waves ago][last wave]`; the first state stands in for both."""
    rng = np.random.default_rng(0)
    states = [flip(rng, np.full(cases, 0.4))] * 2
    for _ in range(waves - 1):
        states.append(flip(rng, np.array(onward)[states[-2], states[-1]]))
    return collapse(by_case(flip(rng, np.where(np.column_stack(states[1:]), sensitivity, 1 - specificity))))


def log_linear_cells() -> tuple[pd.DataFrame, np.ndarray]:
    """Every cell of (U, x1, x2, y1, y2), and the sum-to-zero design of the log-linear model."""
    levels = {"U": [0, 1], "x1": "abc", "x2": "abc", "y1": [0, 1], "y2": [0, 1]}
    cells = pd.DataFrame(product(*levels.values()), columns=list(levels))
    coding = {0: [-1], 1: [1], "a": [1, 0], "b": [0, 1], "c": [-1, -1]}
    main = {name: np.array([coding[level] for level in cells[name]], float) for name in cells}
    pairs = [("U", "x1"), ("U", "x2"), ("U", "y1"), ("U", "y2"), ("x1", "y1"), ("x2", "y2")]
    return cells, np.hstack([*main.values(), *(main[a] * main[b] for a, b in pairs)])


# In the order of the design's columns: main effects, U with each variable, x1:y1 and x2:y2.
LOG_LINEAR_TRUTH = np.array([-0.2, 0.1, 0.2, -0.1, 0.2, -0.2, 0.1, -1, 0, -0.9, 0.1, 0.8, 0.7, -0.3, 0, -0.25, 0.05])


def log_linear(cases: int) -> pd.DataFrame:
    cells, design = log_linear_cells()
    mass = np.exp(design @ LOG_LINEAR_TRUTH)
    drawn = np.random.default_rng(0).choice(len(cells), cases, p=mass / mass.sum())
    return collapse(cells.drop(columns="U").iloc[drawn])
