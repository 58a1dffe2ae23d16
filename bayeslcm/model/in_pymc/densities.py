"""The priors of a vector's elements in PyTensor: their log densities, and coordinates to sample them in."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable
from pytensor.tensor.special import logit

from bayeslcm.likelihood.backend import Tensor
from bayeslcm.model.pooling import BEND
from bayeslcm.model.space import Element
from bayeslcm.priors.prior import Pooled, Prior


class Member(NamedTuple):
    """An element of a random variable."""

    element: Element
    centred: bool  # if it is pooled: whether to sample its logit, and not its distance from the pool's mean


def family_of(priors: Sequence[Prior]) -> tuple[type[pm.Distribution], dict[str, np.ndarray]]:
    """The PyMC distribution of priors of one shape, and its arguments, before any shift, scale or truncation."""
    forms = [prior.shape.in_pymc() for prior in priors]
    arguments = {name: np.array([form.arguments[name] for form in forms], float) for name in forms[0].arguments}
    return getattr(pm, forms[0].distribution), arguments


class Kind:
    """Elements whose priors share their formulas. In each method, `known` holds the earlier elements of the space."""

    def log_density(self, value: Tensor, known: Tensor) -> Tensor:
        raise NotImplementedError

    def coordinate(self, value: Tensor, known: Tensor) -> Tensor:
        raise NotImplementedError

    def value(self, x: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        """At the coordinate `x`, and the log of its slope."""
        raise NotImplementedError


class Stated(Kind):
    """Priors of one shape, with the same ends finite."""

    def __init__(self, priors: Sequence[Prior], elements: Sequence[Element]) -> None:
        self.priors = priors
        self.lower, self.upper = np.array([prior.ends for prior in priors], float).T
        self.has_lower, self.has_upper = np.isfinite(priors[0].ends)
        self.unit = np.array([np.ptp(element.start) / 2 or 1.0 for element in elements])  # so PyMC's jitter fits

    def log_density(self, value: Tensor, known: Tensor) -> Tensor:
        family, arguments = family_of(self.priors)
        shift, scale = np.array([prior.shape.in_pymc()[2:] for prior in self.priors], float).T
        mass = np.array([prior.mass for prior in self.priors])
        height = pm.logp(family.dist(**arguments), (value - shift) / scale) - np.log(scale * mass)
        return pt.where((value >= self.lower) & (value <= self.upper), height, -np.inf)

    def coordinate(self, value: Tensor, known: Tensor) -> Tensor:
        if self.has_lower and self.has_upper:
            return pt.log(value - self.lower) - pt.log(self.upper - value)
        if self.has_lower or self.has_upper:
            return pt.log(value - self.lower if self.has_lower else self.upper - value)
        return value / self.unit

    def value(self, x: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        if self.has_lower and self.has_upper:
            width = self.upper - self.lower
            return self.lower + width * pt.expit(x), np.log(width) + _log_logistic_slope(x)
        if self.has_lower or self.has_upper:
            return (self.lower + pt.exp(x) if self.has_lower else self.upper - pt.exp(x)), x
        return x * self.unit, pt.as_tensor(np.log(self.unit))


class InPool(Kind):
    """Logit-normal around the pool's mean, or flat for an outlier."""

    def __init__(self, prior: Pooled, members: Sequence[Member]) -> None:
        self.outliers, self.centred = prior.outliers, members[0].centred
        self.mean, self.sd = np.array([member.element.pool for member in members]).T

    def log_density(self, value: Tensor, known: Tensor) -> Tensor:
        ordinary = pm.logp(pm.LogitNormal.dist(mu=logit(known[self.mean]), sigma=known[self.sd]), value)
        if self.outliers:
            ordinary = pt.logaddexp(ordinary + np.log1p(-self.outliers), np.log(self.outliers))
        return pt.where((value > 0) & (value < 1), ordinary, -np.inf)

    def coordinate(self, value: Tensor, known: Tensor) -> Tensor:
        if self.centred:
            return logit(value)
        distance = (logit(value) - logit(known[self.mean])) / known[self.sd]
        return pt.arcsinh(BEND * distance) / BEND if self.outliers else distance

    def value(self, x: Tensor, known: Tensor) -> tuple[Tensor, Tensor]:
        if self.centred:
            return pt.expit(x), _log_logistic_slope(x)
        # An outlier is many sds out, and sinh brings it within a few units.
        distance, stretch = (pt.sinh(BEND * x) / BEND, pt.cosh(BEND * x)) if self.outliers else (x, 1.0)
        score = logit(known[self.mean]) + known[self.sd] * distance
        return pt.expit(score), _log_logistic_slope(score) + pt.log(known[self.sd] * stretch)


def _log_logistic_slope(x: Tensor) -> Tensor:
    return -pt.softplus(x) - pt.softplus(-x)


class Densities(Transform):
    """Of elements with any mix of priors. As a transform, it reads `known` from its variable's last input."""

    name = "unbounded"
    ndim_supp = 0

    def __init__(self, members: Sequence[Member]) -> None:
        alike: dict[object, list[int]] = defaultdict(list)
        for at, (element, centred) in enumerate(members):
            prior = element.prior
            key = (type(prior.shape), *np.isfinite(prior.ends)) if isinstance(prior, Prior) else (prior, centred)
            alike[key].append(at)
        self._kinds = [(_kind([members[at] for at in places]), np.array(places)) for places in alike.values()]
        self._order = np.argsort(np.concatenate(list(alike.values())))

    def _parts(self, vector: Tensor) -> list[tuple[Kind, Tensor]]:
        vector = pt.as_tensor(vector).ravel()
        return [(kind, vector if len(self._kinds) == 1 else vector[places]) for kind, places in self._kinds]

    def _joined(self, parts: list[Tensor], like: Tensor) -> TensorVariable:
        vector = parts[0] if len(parts) == 1 else pt.concatenate(parts)[self._order]
        return vector.reshape((len(self._order),) * like.ndim)

    def log_density(self, value: Tensor, known: Tensor) -> TensorVariable:
        return self._joined([kind.log_density(part, known.ravel()) for kind, part in self._parts(value)], value)

    def forward(self, value: Tensor, *inputs: Tensor) -> TensorVariable:
        return self._joined([kind.coordinate(part, inputs[-1].ravel()) for kind, part in self._parts(value)], value)

    def backward(self, value: Tensor, *inputs: Tensor) -> TensorVariable:
        return self._joined([kind.value(x, inputs[-1].ravel())[0] for kind, x in self._parts(value)], value)

    def log_jac_det(self, value: Tensor, *inputs: Tensor) -> TensorVariable:
        return self._joined([kind.value(x, inputs[-1].ravel())[1] for kind, x in self._parts(value)], value)


def _kind(members: list[Member]) -> Kind:
    elements = [member.element for member in members]
    if isinstance(elements[0].prior, Pooled):
        return InPool(elements[0].prior, members)
    return Stated([element.prior for element in elements if isinstance(element.prior, Prior)], elements)
