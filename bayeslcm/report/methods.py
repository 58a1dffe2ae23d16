"""The model in words: its assumptions, and a methods paragraph."""

import json
import re
from collections.abc import Mapping

from bayeslcm.model.design import Design
from bayeslcm.model.tree import extension_note, spacing_note
from bayeslcm.parts.parameters import LOGIT
from bayeslcm.priors.prior import Pooled
from bayeslcm.report import prose
from bayeslcm.report.contents import Contents
from bayeslcm.report.findings import check_names, scenarios, several
from bayeslcm.report.tables import shared_priors
from bayeslcm.results import interval_label

MOST_PRIORS = 8  # in the paragraph
GOLD = {
    "indicator": "The gold standard is one more conditionally independent indicator of the latent class.",
    "latent": "The gold standard, where known, is the latent class itself.",
}


def versions(contents: Contents) -> dict[str, str]:
    """Those that made the fit."""
    return json.loads(contents.idata.attrs.get("versions", "{}"))


def assumptions(design: Design) -> list[str]:
    model = design.model
    sentences = [
        "Cases are independent, and each belongs to one of two latent classes"
        + " at each wave" * design.variant.panel
        + "."
    ]
    sentences.append(" ".join([*model.assumptions, *prose.variant_settings(design.variant)]))
    sentences += spacing_note(design)
    if model.population:
        shared = (
            "Populations differ in error rates only through the model's terms"
            if design.rates_vary
            else "All share the error rates"
        )
        sentences.append(
            f"Each of the {len(design.layout.populations)} populations, defined by {prose.series(model.population)}, "
            f"has its own prevalence. {shared}."
        )
    logits = {parameter.name for parameter in model.parameters if parameter.scale is LOGIT}
    for name, part in model.covariates.items():
        for owner, formula in part.items() if isinstance(part, Mapping) else [(None, part)]:
            whose = "" if owner is None else f" of {owner}"
            scale = "logit" if name in logits else "probit"
            sentences.append(f"The {name}{whose} depends on {prose.formula(formula)}, on the {scale} scale.")
    if (design.data.summary()["missing"] > 0).any():
        sentences.append("Missing results are missing at random, and incomplete cases are kept.")
    if design.data.patterns.repeated.any():
        sentences.append(f"A classifier's repeated results on one case are {model.repeats}, given the latent class.")
    if model.gold:
        sentences.append(GOLD[model.gold])
    return [
        *sentences,
        "The classifiers are on average better than chance, which decides which class is the positive one.",
    ]


def methods(contents: Contents, target: str | None, description: str | None) -> str:
    design = contents.design
    names = design.data.classifiers
    opening = (
        f"We estimated the sensitivity and specificity of {several(len(names), 'classifier')} "
        f"({prose.series(names)}) from {design.data.cases:,} cases with a Bayesian "
        f"{prose.variant_name(design.variant)} latent class model, "
        f"fitted with bayeslcm {versions(contents).get('bayeslcm', '')}".strip()
        + "."
    )
    sentences = [opening if contents.has_latent_class else _from_verified_cases(contents)]
    if description and re.search("simulat|reconstruct", description, re.IGNORECASE):
        sentences.append(f"Note on the data: {description.rstrip('.')}.")
    if target:
        sentences.append(f"The target condition was defined as “{target.rstrip('.')}”.")
    if not contents.has_latent_class:
        return " ".join(sentences)
    sentences += [*assumptions(design), *extension_note(contents.idata)]
    sentences += [_priors(design), *_identification(contents), _sampling(contents)]
    return " ".join([*sentences, *_checks(contents), _invalidity(contents), *_studies(contents)])


def _from_verified_cases(contents: Contents) -> str:
    """Where there is no latent class, and so no model of one to describe."""
    data = contents.design.data
    how = "multiple imputation of the unverified cases and a Bayesian bootstrap"
    if data.gold_sampling == "by_class":
        how = "a Bayesian bootstrap, and Rogan and Gladen's correction for the prevalence"
    return (
        f"We estimated the true sensitivity and specificity of {prose.series(data.classifiers)} and the true "
        f"prevalence among {data.cases:,} cases {contents.basis.assumption}. We used {how}, in bayeslcm "
        f"{versions(contents).get('bayeslcm', '')}, and report medians with {interval_label(contents.ci_prob)} "
        "credible intervals."
    )


def _priors(design: Design) -> str:
    shared = shared_priors(design)
    if len(shared) > MOST_PRIORS:
        return "The prior of every parameter is given in the table of priors."
    parts = [
        f"{prose.pool(element.prior) if isinstance(element.prior, Pooled) else text} for "
        f"{prose.parameter(element.block, prose.series(labels))}"
        for element, labels, text in shared
    ]
    return f"The priors were {'; '.join(parts)}."


def _identification(contents: Contents) -> list[str]:
    details, sentences = contents.checks["identifiability"].details, []
    words = {element.name: prose.parameter(element.block, element.label) for element in contents.design.space.elements}
    if names := details.get("unidentified"):
        listed = prose.series(words[name] for name in names)
        sentences.append(
            f"The data alone do not identify the model, so these parameters rest on their priors: {listed}."
        )
    elif names := details.get("weak"):
        sentences.append(f"The data only weakly identify {prose.series(words[name] for name in names)}.")
    if flagged := contents.checks["prior_share"].flagged:
        listed = prose.series(prose.parameter(*element) for element in flagged)
        sentences.append(f"The prior contributes more than the data to {listed}.")
    if "testability" in contents.checks.verdict.cautions:
        sentences.append("The design does not allow the model's assumptions on dependence to be tested.")
    return sentences


def _sampling(contents: Contents) -> str:
    sizes, attrs = contents.idata["posterior"].sizes, contents.idata.attrs
    draws = f"{several(sizes['chain'], 'chain')} of {sizes['draw']:,} draws"
    how = f"We kept {draws} from an external run of the model in PyMC"
    if "runs" in attrs:  # only `fit` records its runs
        used = versions(contents)
        program = f"nutpie {used.get('nutpie', '')}"
        if attrs.get("sampler") == "pymc":
            nuts = json.loads(attrs["sampling"]).get("nuts_sampler", "pymc")
            program = f"PyMC {used['pymc']}" if nuts == "pymc" else f"{nuts}, through PyMC {used['pymc']}"
        how = (
            f"We sampled the posterior with the No-U-Turn sampler of {program}, "
            f"keeping {draws} after tuning (seed {attrs['random_seed']})"
        )
    return f"{how}, and report medians with {interval_label(contents.ci_prob, contents.ci_kind)} credible intervals."


def _checks(contents: Contents) -> list[str]:
    outcomes = {"pass": "Checks that passed", "warn": "Checks that raised a caution", "fail": "Checks that failed"}
    lines = [f"{words}: {names}." for status, words in outcomes.items() if (names := check_names(contents, status))]
    convergence, divergent = contents.checks["convergence"], int(contents.idata["sample_stats"]["diverging"].sum())
    sizes = convergence.table[["ess_bulk", "ess_tail"]]
    return [
        *lines,
        *["The chains did not converge."] * (not convergence.passed),
        f"The largest R-hat was {convergence.table['r_hat'].max():.3f} and the smallest effective sample size "
        f"{sizes.min(axis=None):.0f}, with {several(divergent, 'divergent transition')}.",
    ]


def _invalidity(contents: Contents) -> str:
    start = "Invalidity, the error rate against the latent class minus that against the true class (Spencer 2009), was"
    if contents.basis.source == "latent":
        return f"{start} zero by assumption."
    return f"{start} {'bounded' if contents.basis.open_sides else 'estimated'} {contents.basis.assumption}."


def _studies(contents: Contents) -> list[str]:
    sentences = []
    for title, study in contents.studies.items():
        sentences.append(f"We examined sensitivity to {title.lower() + ', in ' if title else ''}{scenarios(study)}.")
    if contents.comparison is not None:
        sentences.append(
            f"We compared {len(contents.comparison)} models by Pareto-smoothed leave-one-case-out cross-validation."
        )
    return sentences
