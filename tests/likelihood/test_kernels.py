"""The compiled kernels and the tape, against the same sums written plainly in NumPy."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import bayeslcm as lcm
from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.chain import Chain
from bayeslcm.likelihood.mixture import Mixture
from bayeslcm.likelihood.rows import Rows
from bayeslcm.likelihood.tape import Tape
from bayeslcm.model.design import Design

GROUPS = 3


def replayed(formula, *inputs):
    """A formula's value on a tape, and its gradient for each input."""
    ends = np.cumsum([x.size for x in inputs])
    tape = Tape(ends[-1])
    parts = [tape.inputs[end - x.size : end].reshape(x.shape) for x, end in zip(inputs, ends, strict=True)]
    call, values, gradient = tape.bind(formula(tape, *parts))
    values[:] = np.concatenate([x.ravel() for x in inputs])
    return call(), np.split(gradient, ends[:-1])


def assert_matches(formula, plain, inputs, rng):
    value, gradients = replayed(formula, *inputs)
    assert value == pytest.approx(plain(*inputs), rel=1e-11)
    for at, gradient in enumerate(gradients):
        step = 1e-7 * rng.normal(size=inputs[at].shape)
        up, down = (plain(*inputs[:at], inputs[at] + move, *inputs[at + 1 :]) for move in (step, -step))
        assert gradient @ step.ravel() == pytest.approx((up - down) / 2, rel=1e-4, abs=1e-9)


def random_rows(rng, classifiers, missing):
    """Some rows are empty, and the counts have a long stretch of ones, zeros, and fractions of either sign."""
    results = np.where(rng.random((90, classifiers)) < missing, -1, rng.integers(2, size=(90, classifiers)))
    results[[3, 70]] = -1
    count = np.concatenate([np.ones(50), np.zeros(5), rng.normal(2, 2, 35)])
    return results, Rows(Patterns.from_dense(results), rng.choice(GROUPS, 90, p=[0.8, 0.17, 0.03]), count)


def log_chances(results, p):
    """By (row, classifier, component), with nothing for a missing result."""
    return np.where(results[..., None] < 0, 0, np.log(np.where(results[..., None] == 1, p, 1 - p)))


@pytest.mark.parametrize(("components", "stated"), [(2, 2), (4, 4), (6, 0), (32, 32)])
@pytest.mark.parametrize(("classifiers", "missing"), [(6, 0), (12, 0.2), (50, 0.9), (1500, 0)])
def test_mixtures(components, stated, classifiers, missing):
    rng = np.random.default_rng(classifiers)
    results, rows = random_rows(rng, classifiers, missing)
    weight, p = rng.dirichlet([9] * components, GROUPS), rng.uniform(0.1, 0.9, (GROUPS, classifiers, components))
    index = Mixture.index(rows, classifiers, rows.group)

    def joint(weight, p):
        return np.log(weight[rows.group]) + log_chances(results, p[rows.group]).sum(1)

    assert_matches(
        lambda xp, weight, p: Mixture(weight, p, stated).total(xp, index),
        lambda weight, p: rows.count @ logsumexp(joint(weight, p), 1),
        (weight, p),
        rng,
    )
    logs, positive = Mixture(weight[None], p[None], stated).evaluate(index)
    np.testing.assert_allclose(logs[0], logsumexp(joint(weight, p), 1), atol=1e-9)
    np.testing.assert_allclose(positive[0, :, 0], np.exp(joint(weight, p)[:, 1::2] - logs.T).sum(1), atol=1e-9)


@pytest.mark.parametrize(("components", "stated"), [(3, 0), (4, 2)])
def test_a_mixture_with_the_wrong_components_is_refused(components, stated):
    rows = random_rows(np.random.default_rng(0), 4, 0)[1]
    form = Mixture(np.ones((1, GROUPS, components)), np.ones((1, 1, 4, components)), stated)
    with pytest.raises(lcm.LCMError, match=f"has {components} components"):
        form.evaluate(Mixture.index(rows, 4, 0 * rows.group))


@pytest.mark.parametrize("states", [2, 4])
@pytest.mark.parametrize(("waves", "each"), [(5, 1), (60, 20)])  # the second would underflow
def test_chains(states, waves, each):
    rng = np.random.default_rng(waves)
    results, rows = random_rows(rng, waves * each, 0.1)
    step, p = rng.uniform(0.1, 0.9, (GROUPS, waves, states)), rng.uniform(0.1, 0.9, (waves * each, 2))
    wave, index = np.repeat(np.arange(waves, dtype=np.uint32), each), Chain.index(rows)

    def by_row(step, p, positive_at=None):
        emission = log_chances(results, p).reshape(len(rows), waves, each, 2).sum(2)
        if positive_at is not None:
            emission[:, positive_at, 0] = -np.inf
        forward = np.tile(np.where(np.arange(states), -np.inf, 0), (len(rows), 1))
        for t in range(waves):
            move = np.log(np.stack([1 - step[rows.group, t], step[rows.group, t]], -1))
            forward = logsumexp((forward[..., None] + move + emission[:, t, None]).reshape(len(rows), 2, states), 1)
        return logsumexp(forward, 1)

    assert_matches(
        lambda xp, step, p: Chain(step, p, wave, states).total(xp, index),
        lambda step, p: rows.count @ by_row(step, p),
        (step, p),
        rng,
    )
    logs, positive = Chain(step[None], p[None], wave, states).evaluate(index)
    np.testing.assert_allclose(logs[0], by_row(step, p), atol=1e-9)
    np.testing.assert_allclose(positive[0, :, 2], np.exp(by_row(step, p, 2) - logs[0]), atol=1e-9)


@pytest.mark.parametrize("constant", ["left", "right", "neither"])
@pytest.mark.parametrize(
    "shapes", [((3,), (3, 4)), ((2, 3), (3, 4)), ((5, 2, 3), (3, 1)), ((2, 3), (5, 3, 4)), ((5, 2, 3), (5, 3, 4))]
)
def test_matrix_products(constant, shapes):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(size=shape) for shape in shapes)
    weight = rng.normal(size=(a @ b).shape)

    def formula(xp, left, right):
        return (xp.dot(a if constant == "left" else left, b if constant == "right" else right) * weight).sum()

    assert_matches(formula, lambda left, right: formula(SimpleNamespace(dot=np.matmul), left, right), (a, b), rng)
    np.testing.assert_allclose(numeric.dot(a, b), a @ b)


@pytest.mark.parametrize("reduction", ["sum", "mean", "min", "max"])
@pytest.mark.parametrize("keepdims", [False, True])
def test_reductions(reduction, keepdims):
    def formula(x):
        reduced = getattr(x.reshape(2, 3, 4), reduction)(-2, keepdims=keepdims)
        return (reduced * np.arange(8.0).reshape(2, 4)).sum()

    rng = np.random.default_rng(0)
    assert_matches(lambda xp, x: formula(x), formula, (rng.normal(size=24),), rng)


def test_a_few_rows_among_many_groups_need_only_their_own():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.integers(2, size=(400, 4)), columns=[*"abc", "gold"])
    frame = frame.assign(gold=frame["gold"][::2], x=rng.normal(size=400), site=rng.choice([*"pqr"], 400))
    formulas = {"prevalence": "x", "specificity": "bs(x, df=4) + C(site)"}
    model = lcm.Model(population="site", covariates=formulas, gold="indicator")
    design = Design.bind(model, lcm.read_ratings(frame, classifiers=[*"abc"], gold="gold"))
    values, few = design.space.starts(rng, 3), rng.permutation(400)[:7]
    for part, whole in zip(design.evaluate(values, design.rows.take(few)), design.evaluate(values), strict=True):
        np.testing.assert_allclose(part, whole[:, few])
