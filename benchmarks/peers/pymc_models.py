"""Hand-written PyMC models. Each adds its parameters to the open model and returns the log-likelihood."""

import math

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def accuracies(classifiers: int):
    return pm.Beta("sensitivity", 2, 1, shape=classifiers), pm.Beta("specificity", 2, 1, shape=classifiers)


def rates(classifiers: int):
    return pm.Beta("prevalence", 1, 1), *accuracies(classifiers)


def log_both(chance):
    """Log-probabilities of failure, then of success."""
    return pt.concatenate([pt.log1p(-chance), pt.log(chance)])


def product_of(hit, rate):
    """The probability of each row of `hit` (1 where a result is correct) under independence."""
    return pt.exp(hit @ pm.math.logit(rate) + pt.log1p(-rate).sum())


def from_evidence(d, log_ratio):
    """Independent results; the negative class is linear in the column totals, which leaves one pass over patterns."""
    prevalence, sensitivity, specificity = rates(d.J)
    negative = log_both(1 - specificity)
    log_odds = pm.math.logit(prevalence) + log_ratio(log_both(sensitivity) - negative)
    return d.count.sum() * pt.log1p(-prevalence) + (d.totals * negative).sum() + (d.count * pt.softplus(log_odds)).sum()


def independent(d):
    return from_evidence(d, lambda evidence: evidence[: d.J].sum() + d.Y @ (evidence[d.J :] - evidence[: d.J]))


def missing(d):
    return from_evidence(d, lambda evidence: d.seen @ evidence)


def sparse(d):
    return from_evidence(d, lambda evidence: sum(evidence[column.copy()] for column in d.ratings.T))


def two_classes(d, given):
    """`given(hit, rate, latent)` is the probability of each pattern in one class."""
    prevalence, sensitivity, specificity = rates(d.J)
    cell = (1 - prevalence) * given(1 - d.Y, specificity, 0) + prevalence * given(d.Y, sensitivity, 1)
    return (d.count * pt.log(cell)).sum()


def at_nodes(hit, index):
    right, wrong = pt.log(pt.erfc(-index) / 2), pt.log(pt.erfc(index) / 2)
    return pt.exp(hit @ (right - wrong) + wrong.sum(axis=0))


def integrated(d, hit, rate, loading):
    index = ((pm.math.probit(rate) * pt.sqrt(1 + loading**2))[:, None] + loading * d.nodes) / math.sqrt(2)
    return at_nodes(hit, index) @ d.weights


def random_effects(d):
    loading = pm.HalfNormal("loading", 1, shape=2)
    return two_classes(d, lambda hit, rate, latent: integrated(d, hit, rate, loading[latent]))


def covariate(d):
    prevalence, sensitivity, specificity = rates(d.J)
    loading, slope = pm.HalfNormal("loading", 1, shape=2), pm.Normal("slope", 0, 1, shape=d.J)
    centre = pm.math.probit(sensitivity)[:, None] + slope[:, None] * d.knots.repeat(d.Q)
    index = (centre * pt.sqrt(1 + loading[1] ** 2) + loading[1] * np.tile(d.nodes, d.G)) / math.sqrt(2)
    positive = pt.log(prevalence * (at_nodes(d.Y, index).reshape((d.P * d.G, d.Q)) @ d.weights))
    negative = pt.log((1 - prevalence) * integrated(d, 1 - d.Y, specificity, loading[0]))
    at_knots = positive.reshape((d.P, d.G)) - negative[:, None]
    log_odds = (d.basis * at_knots[np.arange(d.P).repeat(d.count)]).sum(axis=1)
    return (d.count * negative).sum() + pt.softplus(log_odds).sum()


def covariance(d):
    position = pm.Uniform("position", 0, 1, shape=2)

    def given(hit, rate, latent):
        least = pt.maximum(0, rate[0] + rate[1] - 1)
        both = least + position[latent] * (pt.minimum(rate[0], rate[1]) - least)
        pair = product_of(hit[:, :2].copy(), rate[:2]) + d.sign * (both - rate[0] * rate[1])
        return pair * product_of(hit[:, 2:].copy(), rate[2:])

    return two_classes(d, given)


def finite_mixture(d):
    position = pm.Uniform("position", 0, 1, shape=2)

    def given(hit, rate, latent):
        share = position[latent] * rate.min()
        return share * hit.prod(axis=1) + (1 - share) * product_of(hit, (rate - share) / (1 - share))

    return two_classes(d, given)


def log_linear(d):
    mass = pt.exp(d.design @ pm.Normal("coefficient", 0, 2.5, shape=d.K))
    return (d.count * pt.log(mass[: d.P] + mass[d.P :])).sum() - d.count.sum() * pt.log(mass.sum())


def markov(d):
    sensitivity, specificity = accuracies(1)
    path = pt.exp(d.steps @ log_both(pm.Uniform("transition", 0, 1, shape=d.K))).reshape((d.H, d.H))
    logs = pt.concatenate([log_both(1 - specificity), log_both(sensitivity)])
    emission = pt.exp(d.outcomes @ logs).reshape((d.H, d.H))
    return (d.count.reshape(d.H, d.H) * pt.log(emission @ path @ emission.T)).sum()
