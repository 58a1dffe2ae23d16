"""What a saved fit says of its model, so that no later change of a default can alter an old result.

Format 2 holds the model with every option spelt out, and the default prior of every element. Format 1 held only
what the user gave, so the defaults of its time are frozen here.
"""

import json
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np

from bayeslcm.data.ratings import Ratings
from bayeslcm.model.design import Design
from bayeslcm.model.model import Model
from bayeslcm.parts.parameters import Block
from bayeslcm.priors.elicit import is_plain_prior, read_prior
from bayeslcm.priors.prior import Belief, Pooled, Prior, to_plain
from bayeslcm.variants import LogLinear, RandomEffects

FORMAT = 2


def describe(design: Design) -> dict[str, Any]:
    """The attributes of a tree that `described` reads."""
    defaults = {block.name: _plain_defaults(block) for block in design.space.blocks}
    return {
        "bayeslcm_format": FORMAT,
        "model": json.dumps(design.model.to_dict()),
        "default_priors": json.dumps(defaults),
    }


def described(attrs: Mapping[Hashable, Any], data: Ratings) -> Design:
    """The design that was fitted, from a tree of any format."""
    model = json.loads(attrs["model"])
    if attrs["bayeslcm_format"] == 1:
        return _format_1(model, data)
    defaults = {name: _read_defaults(plain) for name, plain in json.loads(attrs["default_priors"]).items()}
    return Design.bind(Model.from_dict(model), data, defaults)


def _plain_defaults(block: Block) -> Any:
    """One prior if the elements share it, and otherwise priors by label."""
    if isinstance(block.prior, list):
        return {label: to_plain(prior) for label, prior in zip(block.labels, block.prior, strict=True)}
    return to_plain(block.prior)


def _read_defaults(plain: Any) -> Belief | dict[str, Belief]:
    if isinstance(plain, dict) and not is_plain_prior(plain):
        return {label: read_prior(prior) for label, prior in plain.items()}
    return read_prior(plain)


def _format_1(model: dict[str, Any], data: Ratings) -> Design:
    model = model | {"repeats": "independent", "priors": _without_outliers(model.get("priors", {}))}
    if model["variant"] == "Markov":
        model["spacing"] = "even"
    design = Design.bind(Model.from_dict(model), data)
    flat, accuracy = Prior("Beta", (1, 1)), Prior("Beta", (2, 1))
    by_population = Pooled(flat, Prior("Gamma", (2, 2)), outliers=0) if len(design.layout.populations) >= 5 else flat
    defaults: dict[str, Belief | dict[str, Belief]] = {
        "sensitivity": accuracy,
        "specificity": accuracy,
        "prevalence": by_population,
        "transition": by_population,
        "relative_covariance": flat,
        "relative_share": flat,
        "true_given_latent_negative": flat,
        "false_given_latent_positive": flat,
    }
    if isinstance(design.variant, RandomEffects):
        signed = design.variant.loadings in ("by_classifier", "free")
        defaults["loading"] = Prior("Normal", (0, 1)) if signed else Prior("HalfNormal", (1,))
    if isinstance(design.variant, LogLinear):
        defaults["coefficient"] = Prior("Normal", (0, 2.5))
    slope_names = {f"{name}_slope" for name in design.model.covariates}
    for slopes in (block for block in design.space.blocks if block.name in slope_names):
        units = zip(slopes.labels, np.asarray(slopes.unit).tolist(), strict=True)
        defaults[slopes.name] = {label: Prior("Normal", (0, unit)) for label, unit in units}
    return Design.bind(design.model, data, defaults)


def _without_outliers(priors: Any) -> Any:
    if is_plain_prior(priors):
        return priors | {"outliers": 0} if priors["distribution"] == "Pooled" else priors
    return {name: _without_outliers(part) for name, part in priors.items()} if isinstance(priors, dict) else priors
