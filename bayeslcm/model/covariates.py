"""Turn a model's formulas into slopes and design matrices."""

from collections.abc import Mapping

import numpy as np

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.description import Description
from bayeslcm.model.formulas import Terms
from bayeslcm.parts.layout import Layout
from bayeslcm.parts.parameters import LOGIT, REAL, Block, Parameter
from bayeslcm.parts.predictor import Slopes
from bayeslcm.priors.prior import Prior

EVERYONE = ""  # the one owner of a formula on prevalence
LOGIT_SPREAD, PROBIT_SPREAD = 2.5, 1.5  # of a slope's default prior, for each typical step of its term
TAIL_DEGREES = 4


def formulas_by_owner(model: Description, parameter: Parameter, layout: Layout) -> dict[str, str | None]:
    """The formula of each classifier that has the parameter, or None where it has no slopes."""
    name, given = parameter.name, model.covariates[parameter.name]
    owners = [EVERYONE]
    if parameter.dim == "classifier":
        owners = [c for c in layout.classifiers if name in {own.name for own in model.response_of(c).parameters()}]
    texts = given if isinstance(given, Mapping) else dict.fromkeys(owners, given)
    if unknown := texts.keys() - {*owners}:
        raise LCMError(f"The covariates of {name} name {listing(unknown)}; the classifiers are {listing(owners)}.")
    prior = model.priors.get(name)
    priors = prior if isinstance(prior, Mapping) else dict.fromkeys(owners, prior)
    # No slope can move a probability that is fixed at 0 or 1.
    return {owner: None if priors.get(owner) in (0, 1) else texts.get(owner) for owner in owners}


def fit_slopes(
    model: Description, layout: Layout, size: np.ndarray, fitted: Mapping[str, Terms]
) -> tuple[dict[str, Slopes], dict[str, Terms]]:
    """The slopes of each parameter, and the terms of each formula. Those already `fitted` keep their centring."""
    slopes, terms = {}, dict(fitted)
    for parameter in sorted(model.parameters, key=lambda parameter: parameter.name):
        if parameter.name not in model.covariates:
            continue
        formulas = formulas_by_owner(model, parameter, layout)
        for text in {text for text in formulas.values() if text and text not in terms}:
            terms[text] = Terms.fit(text, layout.groups, size)
        if moved := {owner: terms[text] for owner, text in formulas.items() if text}:
            slopes[parameter.name] = _slopes(parameter, moved, list(formulas), layout)
    return slopes, terms


def _slopes(parameter: Parameter, terms: Mapping[str, Terms], owners: list[str], layout: Layout) -> Slopes:
    """Owners with one formula share its columns."""
    assert parameter.scale is not None
    matrices = {shared: shared.matrix(layout.groups) for shared in dict.fromkeys(terms.values())}
    first_column = dict(zip(matrices, np.cumsum([0, *(len(shared.names) for shared in matrices)]), strict=False))
    design = np.hstack(list(matrices.values()))
    position, taken = np.zeros((design.shape[1], len(owners)), np.int64), 0
    for owner, own in terms.items():
        columns = np.arange(len(own.names))
        position[first_column[own] + columns, owners.index(owner)] = 1 + taken + columns
        taken += len(columns)
    return Slopes(_block(parameter, terms), parameter.scale, design, position)


def _block(parameter: Parameter, terms: Mapping[str, Terms]) -> Block:
    """Slopes are in the user's units. Their default prior has heavy tails, so that it yields to a strong effect."""
    slopes = [(owner, column) for owner, own in terms.items() for column in own.names]
    unit = 1 / np.concatenate([own.scale for own in terms.values()])
    spread = LOGIT_SPREAD if parameter.scale is LOGIT else PROBIT_SPREAD
    return Block(
        name=f"{parameter.name}_slope",
        dim=f"{parameter.name}_term",
        labels=[f"{owner}: {column}" if owner else column for owner, column in slopes],
        constraint=REAL,
        prior=[Prior("StudentT", (TAIL_DEGREES, 0, spread * size)) for size in unit.tolist()],
        start=(-0.3 * unit, 0.3 * unit),
        aliases=[owner or column for owner, column in slopes],
        unit=unit,
    )
