"""The likeliest cause of a misfit, and the next model to try."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from bayeslcm.errors import listing
from bayeslcm.model.design import Design
from bayeslcm.parts.responses import RATES
from bayeslcm.results import Check, Checks
from bayeslcm.variants import Covariance, Independent, Markov, RandomEffects

STANDS_OUT = 1.6  # a pair's z over that of the next, from which the pair alone is suspected


def diagnosed(design: Design, of_fit: Sequence[Check], of_priors: Sequence[Check]) -> list[Check]:
    """The checks of fit, with the cause and the remedy added to the first that failed."""
    failed = next((check for check in of_fit if not check.passed), None)
    if failed is None:
        return list(of_fit)
    cause, remedy = _cause(design, Checks([*of_fit, *of_priors]))
    advised = replace(failed, message=f"{failed.message} The likeliest cause is {cause}. Next, {remedy}.")
    return [advised if check is failed else check for check in of_fit]


def _cause(design: Design, checks: Checks) -> tuple[str, str]:
    model, variant = design.model, design.variant
    if "prior_conflict" in checks.verdict.failed:
        return "the prior that conflicts with the data", "refit with a wider one"
    if model.repeats == "independent" and design.layout.repeated.any():
        return "that repeats on one case are alike", "refit with Model(repeats='correlated')"
    between = [checks[name] for name in ("pairwise", "shared_errors") if name in checks]
    if design.layout.repeated.any() and all(check.passed for check in between):
        return "that repeats vary in another way than the beta-binomial", "keep one result for each case and rater"
    if model.gold == "latent":
        return "that the gold standard is not the class that the classifiers follow", "refit with Model(gold=None)"
    if isinstance(variant, Markov):
        return _in_a_panel(variant)
    if design.data.panel:
        return "that people change class between waves", "refit with Model(Markov())"
    if faultless := _faultless(design):
        rate, name = faultless[0]
        cause = f"that the {rate} of {name!r}, fixed at 1, holds against the truth but not against the latent class"
        link = f"Link(direct={name!r}, true_{rate}={{{name!r}: 1}})"
        return cause, f"refit without fixing it, and if it sees the condition itself give true_accuracy a {link}"
    fixed = [element.name for element in design.space.elements if isinstance(element.prior, float)]
    dependent = not all(check.passed for check in (*between, checks["agreement"]))
    if fixed and (not dependent or len(design.indicators) < 4):
        return f"a fixed value ({listing(fixed, 4)})", "refit with a prior in its place, in Model(priors=...)"
    if len(design.groups) > 1 and (not dependent or len(design.indicators) < 3):
        if len(design.layout.populations) > 1:
            return "that accuracy differs between the populations", "run leave_out(idata, 'population')"
        return "a missing term in the covariates", "refit with more terms in Model(covariates=...)"
    return _dependence(design, checks["pairwise"])


def _faultless(design: Design) -> list[tuple[str, str]]:
    """Each rate that is fixed at 1 for one classifier, with that classifier."""
    priors = design.model.priors
    by_name = {rate: priors[rate] for rate in RATES if isinstance(priors.get(rate), Mapping)}
    return [(rate, name) for rate, part in by_name.items() for name, prior in part.items() if prior == 1]


def _in_a_panel(variant: Markov) -> tuple[str, str]:
    if variant.order == 1:
        return "that people remember more than one wave, or some never change", "refit with Markov(order=2)"
    if variant.homogeneous:
        return "that the transitions change over time", "refit with Markov(order=2, homogeneous=False)"
    return "that errors persist or change between waves", "refit with Markov(order=2, stationary_errors=False)"


def _dependence(design: Design, pairwise: Check) -> tuple[str, str]:
    variant = design.variant
    if isinstance(variant, Independent | Covariance) and (pair := _lone_pair(design, pairwise)):
        known = (
            [tuple(old) for part in variant.pairs.values() for old in part] if isinstance(variant, Covariance) else []
        )
        pairs = list(dict.fromkeys([*known, pair]))
        return f"that {pair[0]!r} and {pair[1]!r} err together", f"refit with Model(Covariance({pairs}))"
    if not isinstance(variant, RandomEffects):
        cause = "that some cases are harder for every classifier, or form a third class"
        return cause, "refit with Model(RandomEffects()) and compare the fits"
    if variant.loadings in ("shared", "by_class"):
        cause = "that hard cases affect the classifiers unequally, or form a third class"
        return cause, "refit with Model(RandomEffects('by_classifier')) and compare the fits"
    return "a third class, or dependence of another kind", "run dependence_sensitivity(idata)"


def _lone_pair(design: Design, pairwise: Check) -> tuple[str, str] | None:
    """A pair that is more alike than the model expects, and far more so than any other."""
    if pairwise.passed:
        return None
    ranked = pairwise.table.sort_values("z", ascending=False)
    largest, following = np.append(ranked["z"], 0)[:2]
    pair = ranked.index[0]
    stands_out = ranked["flagged"].iloc[0] and largest > STANDS_OUT * max(following, 0)
    return pair if stands_out and {*pair} <= {*design.layout.classifiers} else None
