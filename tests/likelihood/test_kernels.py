"""The compiled kernels and the tape, against the same sums written plainly in NumPy."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import bayeslcm as lcm
from bayeslcm.data.patterns import Patterns
from bayeslcm.likelihood import numeric
from bayeslcm.likelihood.chain import Chain, ChainIndex
from bayeslcm.likelihood.lookups import Lookups
from bayeslcm.likelihood.mixture import Mixture, MixtureIndex
from bayeslcm.likelihood.rows import Rows
from bayeslcm.likelihood.tape import Tape
from bayeslcm.model.design import Design
from bayeslcm.native.calls import kernel
from bayeslcm.parts.factors import Factors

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


@pytest.mark.parametrize("components", [2, 3, 4, 6, 32])
@pytest.mark.parametrize(("classifiers", "missing"), [(6, 0), (12, 0.2), (50, 0.9), (1500, 0)])
def test_mixtures(components, classifiers, missing):
    rng = np.random.default_rng(classifiers)
    results, rows = random_rows(rng, classifiers, missing)
    weight, p = rng.dirichlet([9] * components, GROUPS), rng.uniform(0.1, 0.9, (GROUPS, classifiers, components))
    index = MixtureIndex(Lookups(rows.patterns, rows.group, rows.group, np.arange(classifiers)))
    marked = rng.permutation(components) < components // 2

    def joint(weight, p):
        return np.log(weight[rows.group]) + log_chances(results, p[rows.group]).sum(1)

    def plain(weight, p):
        return rows.count @ logsumexp(joint(weight, p), 1)

    assert_matches(lambda xp, *inputs: Mixture(*inputs, marked, index).total(xp, rows.count), plain, (weight, p), rng)
    form = Mixture(weight[None], p[None], marked, index)
    logs, positive = form.evaluate()
    np.testing.assert_allclose(logs[0], logsumexp(joint(weight, p), 1), atol=1e-9)
    np.testing.assert_allclose(form.log_probability(numeric), logs, atol=1e-9)
    np.testing.assert_allclose(positive[0, :, 0], np.exp(joint(weight, p)[:, marked] - logs.T).sum(1), atol=1e-9)


def test_a_table_of_three_categories_in_three_classes():
    rng = np.random.default_rng(0)
    answers, weight = rng.integers(3, size=(40, 4)), rng.dirichlet([5] * 3, 1)
    confusion = rng.dirichlet([2] * 3, (4, 3)).transpose(0, 2, 1)  # (rater, category, class)
    entries = Patterns.from_lengths(np.full(40, 4), (3 * np.arange(4) + answers).ravel(), np.ones(160))
    lookups = Lookups(entries, np.zeros(40, int), np.zeros(40, int), np.repeat(np.arange(4), 3))
    form = Mixture(weight[None], confusion.reshape(1, 1, 12, 3), np.arange(3) == 2, MixtureIndex(lookups))
    joint = weight * confusion[np.arange(4), answers].prod(1)
    logs, last = form.evaluate()
    np.testing.assert_allclose(np.exp(logs[0]), joint.sum(1))
    np.testing.assert_allclose(last[0, :, 0], joint[:, 2] / joint.sum(1))


def test_the_likelihood_is_an_ordinary_differentiable_value():
    rng = np.random.default_rng(0)
    results, rows = random_rows(rng, 5, 0.2)
    inputs = rng.dirichlet([9] * 2, GROUPS), rng.uniform(0.1, 0.9, (GROUPS, 5, 2))
    index = MixtureIndex(Lookups(rows.patterns, rows.group, rows.group, np.arange(5)))

    def on_tape(xp, weight, p):
        form = Mixture(weight, p, np.array([False, True]), index)
        return 0.5 * form.total(xp, rows.count) * weight[0, 0] + xp.exp(form.log_probability(xp)).sum()

    def plain(weight, p):
        logs = logsumexp(np.log(weight[rows.group]) + log_chances(results, p[rows.group]).sum(1), 1)
        return 0.5 * rows.count @ logs * weight[0, 0] + np.exp(logs).sum()

    assert_matches(on_tape, plain, inputs, rng)


def test_factors_of_unequal_sizes_are_refused():
    with pytest.raises(lcm.LCMError, match="4 weights, a table of 2 components"):
        Factors(np.ones((1, 4)), np.ones((1, 3, 2)), np.array([0, 1]))


def test_a_kernel_that_cannot_allocate_is_an_error():
    def greedy(size):
        return np.zeros(size[0]).sum()

    assert kernel(greedy)(np.array([3]))() == 0
    with pytest.raises(lcm.LCMError, match="out of memory"):
        kernel(greedy)(np.array([2**56]))()


@pytest.mark.parametrize("states", [2, 4])
@pytest.mark.parametrize(("waves", "each"), [(5, 1), (60, 20)])  # the second would underflow
def test_chains(states, waves, each):
    rng = np.random.default_rng(waves)
    results, rows = random_rows(rng, waves * each, 0.1)
    step, p = rng.uniform(0.1, 0.9, (GROUPS, waves, states)), rng.uniform(0.1, 0.9, (waves * each, 2))
    lookups = Lookups(rows.patterns, rows.group, 0 * rows.group, np.arange(waves * each))
    index = ChainIndex(lookups, np.repeat(np.arange(waves), each), np.arange(waves), states)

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
        lambda xp, step, p: Chain(step, p[None], index).total(xp, rows.count),
        lambda step, p: rows.count @ by_row(step, p),
        (step, p),
        rng,
    )
    form = Chain(step[None], p[None, None], index)
    logs, positive = form.evaluate()
    np.testing.assert_allclose(form.log_probability(numeric), logs, atol=1e-9)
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
