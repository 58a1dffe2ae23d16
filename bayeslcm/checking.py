"""`check` and `identifiability`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.checks.diagnosis import diagnosed
from bayeslcm.checks.gold_standard import NO_LATENT_CLASS, gold_standard, rests_on_gold
from bayeslcm.checks.pairwise import pairwise
from bayeslcm.checks.predictive import Replicates, agreement, pattern_counts
from bayeslcm.checks.priors import prior_conflict, prior_share
from bayeslcm.checks.shared_errors import shared_errors
from bayeslcm.checks.testability import with_testability
from bayeslcm.data.ratings import Ratings
from bayeslcm.inference.convergence import convergence
from bayeslcm.inference.identifiability import Identification
from bayeslcm.model.contradiction import refuse_contradiction
from bayeslcm.model.design import Design
from bayeslcm.model.model import Model
from bayeslcm.model.stated import stated_values
from bayeslcm.model.tree import Fitted, extension_note, thinned
from bayeslcm.results import Check, Checks
from bayeslcm.theory.draws import check_condition_5

CONDITION_5_LEVEL = 0.01
SCORES_UP_TO = 150  # parameters; beyond, the checks that need their scores would cost more than the fit
BY_EXTENSION = Check(
    "identifiability",
    "warn",
    "The classifiers' results alone do not identify the model. It rests on what was added in PyMC, or on its priors.",
)


def check(idata: xr.DataTree) -> Checks:
    """The checks that `fit` ran, with the tables behind them."""
    fitted = Fitted.of(idata)
    return run_checks(idata, fitted, Identification(fitted.design))


def run_checks(
    idata: xr.DataTree, fitted: Fitted, identification: Identification, mixed: Check | None = None
) -> Checks:
    """Every check, from the fit's own seed. `fit` passes on what it has already worked out."""
    design, values, rng = fitted.design, fitted.flat, np.random.default_rng(fitted.seed)
    diverging = idata["sample_stats"]["diverging"].to_numpy()
    mixed = mixed or convergence(design.space, fitted.values, diverging)
    if rests_on_gold(identification):
        names = ("identifiability", "pairwise", "pattern_counts", "agreement")
        skipped = [Check(name, "skipped", "The true figures do not rest on the latent class model.") for name in names]
        return Checks([mixed, NO_LATENT_CLASS, *skipped, *gold_standard(design)])
    strata = identification.strata
    estimate = np.median(thinned(values, 400), axis=0)
    at_estimate = identification.weighted_scores(estimate) if 0 < len(identification.places) <= SCORES_UP_TO else None
    replicates = Replicates.of(strata, values, rng)
    of_fit = [
        pairwise(strata.window, values),
        pattern_counts(strata, replicates, values),
        agreement(strata, replicates, values, rng),
        *shared_errors(design, estimate, at_estimate),
    ]
    errors = identification.standard_errors(at_estimate)[0] if at_estimate else np.zeros(0)
    conflict = prior_conflict(design.space, values, dict(zip(identification.places.tolist(), errors, strict=False)))
    return Checks(
        [
            mixed,
            BY_EXTENSION if extension_note(idata) and identification.deficiency else identification.check(at_estimate),
            *with_testability(identification, diagnosed(design, of_fit, conflict)),
            *conflict,
            prior_share(design.space, values),
            *gold_standard(design),
            *([_condition_5(idata, design)] if design.verified else []),
        ]
    )


def _condition_5(idata: xr.DataTree, design: Design) -> Check:
    """Unless the gold standard is in the likelihood, neither the fit nor the true rates rest on condition (5)."""
    found = check_condition_5(idata)
    assumed = design.model.gold is not None and found.details["p_value"] < CONDITION_5_LEVEL
    return found if found.passed or assumed else replace(found, status="warn")


def identifiability(model: Model, data: Ratings, *, at: Mapping[str, Any] | None = None) -> Check:
    """Whether data of this design can determine the model's parameters.

    The rank of the Jacobian is taken at a generic point, or `at` parameter values given as for `simulate`. A model
    of full rank is also examined at its maximum likelihood estimate (or `at`) for weakly identified parameters.
    `details` holds `parameters`, `rank`, and the lists `unidentified` and `weak`.
    """
    design = Design.bind(model, data)
    values = None if at is None else stated_values(design, at)
    identification = Identification(design, values)
    if values is None and not identification.deficiency and len(identification.places):
        from bayeslcm.inference.maximum import maximise  # compiled, which the checks of a fit are not

        refuse_contradiction(design)
        values = maximise(design, np.random.default_rng(0), 20).values
    return identification.check(None if values is None else identification.weighted_scores(values))
