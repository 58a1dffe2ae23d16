"""The parameters as named random variables, whose joint prior keeps to one labelling of the classes.

PyMC ignores a Potential when it draws, so the variables that decide the labelling form a chain instead. Each is drawn
given the earlier ones, by drawing all the rest until the labels are right and keeping its own part. Each has its own
prior's density, and the last adds the wall. Together that is the restricted prior, up to a constant.
"""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from bayeslcm.errors import LCMError
from bayeslcm.likelihood import symbolic
from bayeslcm.likelihood.backend import Tensor
from bayeslcm.model.design import Design
from bayeslcm.model.in_pymc.densities import Densities, Member, family_of
from bayeslcm.model.in_pymc.naming import Variable, variables
from bayeslcm.model.orientation import UNORIENTED, oriented_prior, wall
from bayeslcm.model.pooling import centred
from bayeslcm.model.space import Element
from bayeslcm.parts.part import Quantity
from bayeslcm.priors.prior import Prior

BATCHES = (8, 64, 512, *[4096] * 50)  # of candidates for an oriented draw


@dataclass(frozen=True, eq=False)
class Parameters:
    design: Design
    stiffness: float = np.inf  # of the wall; a finite one lets some draws through
    typical: np.ndarray | None = None  # values from an earlier run

    def declare(self) -> None:
        """In the current PyMC model."""
        for variable in self._variables:
            dims = add_dims(variable)
            free = np.isnan(self.design.space.fixed[variable.places])
            mirrored = any(np.isin(part, variable.places).any() for part in self.design.space.mirrors)
            if free.all() and not mirrored:
                self._random(variable)
                continue
            values = pt.as_tensor(np.nan_to_num(self.design.space.fixed))
            if free.any():
                part = _sampled_part(variable, free)
                values = self.design.space.canonical(symbolic, values[part.places].set(self._random(part)))
            pm.Deterministic(variable.name, values[variable.places if dims else variable.places[0]], dims=dims)

    @cached_property
    def _variables(self) -> list[Variable]:
        return variables(self.design)

    def _pools_of(self, places: np.ndarray) -> list[int]:
        return [at for member in places for at in self.design.space.elements[member].pool or ()]

    def _margins(self, by_block: dict[str, Tensor]) -> Tensor:
        structure = self.design.structure
        return structure.orientation(symbolic, structure.rates(symbolic, by_block), self.design.size)

    @cached_property
    def _chain(self) -> np.ndarray:
        """The free elements that bear on the labelling, in the order of their variables."""
        space = self.design.space
        if not self.design.needs_orientation:
            return np.zeros(0, int)
        inputs = {block.name: pt.vector(shape=(len(block.labels),)) for block in space.blocks}
        read = set(ancestors([self._margins(inputs)]))
        direct = space.estimated[[inputs[space.elements[at].block] in read for at in space.estimated]]
        return np.concatenate([np.intersect1d(self._pools_of(direct), space.free), direct]).astype(int)

    @cached_property
    def _start(self) -> np.ndarray:
        """Oriented values that every prior allows."""
        space = self.design.space
        central = space.central()
        medians = np.array([_starting_value(element, at) for element, at in zip(space.elements, central, strict=True)])
        if self.design.oriented(medians[None])[0]:
            return medians
        return oriented_prior(self.design, np.random.default_rng(0), 1)[0]

    def _random(self, variable: Variable) -> Tensor:
        """Of free elements."""
        space, places, dims = self.design.space, variable.places, add_dims(variable)
        elements = [space.elements[at] for at in places]
        in_chain = np.flatnonzero(np.isin(self._chain, places))
        if not len(in_chain) and (priors := _ordinary_priors(elements)):
            family, arguments = family_of(priors)
            shaped = {name: numbers if dims else numbers[0] for name, numbers in arguments.items()}
            return family(variable.name, **shaped, dims=dims)

        parents = self._chain[: in_chain[0]] if len(in_chain) else np.intersect1d(self._pools_of(places), space.free)
        walled = len(in_chain) > 0 and self._chain[-1] in places
        pinned = centred(self.design, self.typical)
        densities = Densities([Member(space.elements[at], at < space.size and bool(pinned[at])) for at in places])

        def logp(value: Tensor, start: Tensor, known: Tensor) -> Tensor:
            own = densities.log_density(value, known)
            return own + self._wall(known.ravel()[places].set(value)) / len(places) if walled else own

        return pm.CustomDist(
            variable.name,
            self._start[places if dims else places[0]],
            self._known(parents),
            logp=logp,
            random=partial(self._draw, places, parents.astype(int), len(in_chain) > 0),
            support_point=lambda variable, size, start, known: start,
            signature="(),(n)->()",
            default_transform=densities,
            class_name=("Oriented" if len(in_chain) else "") + _family_name(elements),
            dims=dims,
        )

    def _known(self, places: np.ndarray) -> Tensor:
        """A vector of the whole space, in which only the fixed values and the variables at `places` are filled in."""
        model, values = pm.modelcontext(None), pt.as_tensor(np.nan_to_num(self.design.space.fixed))
        for variable in self._variables:
            if np.isin(variable.places, places).any():
                values = values[variable.places].set(model[variable.name])
        return values

    def _wall(self, values: Tensor) -> Tensor:
        margins = self._margins(self.design.space.split(values))
        if np.isinf(self.stiffness):
            return pt.where((margins > 0).all(), 0.0, -np.inf)
        return wall(symbolic, margins, self.stiffness)

    def _draw(
        self,
        places: np.ndarray,
        parents: np.ndarray,
        oriented: bool,
        start: np.ndarray,
        known: np.ndarray,
        *,
        rng: np.random.Generator,
        size: tuple[int, ...] | None,
    ) -> np.ndarray:
        """The elements at `places`, given the `known` values of those at `parents`."""
        elements = list(self.design.space.elements)
        for at in parents:
            elements[at] = replace(elements[at], prior=float(known.ravel()[at]))
        given_parents = replace(self.design.space, elements=elements)
        for number in BATCHES:
            values = given_parents.draw(rng, number)
            values = values[self.design.oriented(values)] if oriented else values
            if len(values):
                return values[0, places].reshape(np.shape(start))
        raise LCMError(UNORIENTED)


def add_dims(variable: Variable | Quantity) -> tuple[str, ...] | None:
    """Give the current model its coordinates."""
    pm.modelcontext(None).add_coords({dim: list(labels) for dim, labels in variable.coords.items()})
    return tuple(variable.coords) or None


def _sampled_part(variable: Variable, free: np.ndarray) -> Variable:
    """Without the fixed elements, and before any mirror's sign is chosen."""
    name = f"sampled_{variable.name}"
    if free.all():
        return variable._replace(name=name)
    (labels,) = variable.coords.values()
    return Variable(name, {f"{name}_label": np.array(labels)[free].tolist()}, variable.places[free])


def _starting_value(element: Element, central: float) -> float:
    """The median of a prior that the user gave, or that rules the central value out."""
    prior = element.prior
    if isinstance(prior, Prior) and (element.informed or not prior.ends[0] < central < prior.ends[1]):
        return float(prior.ppf(np.array(0.5)))
    return central


def _ordinary_priors(elements: list[Element]) -> list[Prior]:
    """Their priors if one of PyMC's own distributions states them all and samples them well, and otherwise none."""
    priors = [element.prior for element in elements if isinstance(element.prior, Prior) and element.unit == 1]
    forms = [prior.shape.in_pymc() for prior in priors if not prior.truncated]
    families = {form.distribution for form in forms}
    plain = all((form.shift, form.scale) == (0, 1) for form in forms)
    return priors if len(forms) == len(elements) and len(families) == 1 and plain else []


def _family_name(elements: list[Element]) -> str:
    """For `model_to_graphviz`."""
    return "_or_".join(dict.fromkeys(e.prior.family if isinstance(e.prior, Prior) else "Pooled" for e in elements))
