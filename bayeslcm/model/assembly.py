"""Put a model's parts together for one layout of the data."""

from collections.abc import Mapping

import numpy as np

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.description import Description
from bayeslcm.parts.classes import Classes, Static
from bayeslcm.parts.composition import Composition, Members
from bayeslcm.parts.dependence import Dependence, Independent
from bayeslcm.parts.layout import Layout
from bayeslcm.parts.predictor import Slopes
from bayeslcm.parts.repeats import Repeats
from bayeslcm.parts.structure import Joint, Structure


def assemble(model: Description, layout: Layout, slopes: Mapping[str, Slopes]) -> Structure:
    variant = model.variant
    if isinstance(variant, Joint):
        return variant.structure(layout, model.gold_part)
    if not isinstance(variant, Classes | Dependence):
        raise LCMError(f"{type(variant).__name__} must subclass Dependence, Classes or Joint.")
    return Composition(
        layout,
        classes=variant if isinstance(variant, Classes) else Static(),
        responses=_members(model, layout),
        dependence=variant if isinstance(variant, Dependence) else Independent(),
        slopes=slopes,
        gold=model.gold_part,
        repeats=Repeats(layout) if model.repeats == "correlated" else None,
    )


def _members(model: Description, layout: Layout) -> list[Members]:
    if not isinstance(model.responses, Mapping):
        return [Members(model.response_of(layout.classifiers[0]), np.arange(len(layout.classifiers)))]
    if unknown := model.responses.keys() - {*layout.classifiers}:
        raise LCMError(f"responses names {listing(unknown)}; the classifiers are {listing(layout.classifiers)}.")
    responses = [model.response_of(name) for name in layout.classifiers]
    kind = np.array([responses.index(response) for response in responses])
    return [Members(responses[first], np.flatnonzero(kind == first)) for first in np.unique(kind)]
