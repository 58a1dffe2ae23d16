"""The model in words: its assumptions, and a methods paragraph."""

import json
import re
from collections.abc import Mapping

from bayeslcm.errors import listing
from bayeslcm.model.description import LINK
from bayeslcm.model.design import Design
from bayeslcm.report.contents import Contents
from bayeslcm.report.findings import check_names, resting_on_priors, scenarios, several
from bayeslcm.report.tables import priors
from bayeslcm.results import interval_label

MOST_PRIORS = 8  # in the paragraph
THROUGH_CLASS = "results and covariates depend on the true class only through the latent class"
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
    sentences.append(design.variant.assumption)
    if model.population:
        shared = (
            "Populations differ in error rates only through the model's terms"
            if design.rates_vary
            else "All share the error rates"
        )
        sentences.append(
            f"Each of the {len(design.layout.populations)} populations, defined by {listing(model.population)}, has "
            f"its own prevalence. {shared}."
        )
    for name, part in model.covariates.items():
        for owner, formula in part.items() if isinstance(part, Mapping) else [(None, part)]:
            whose = "" if owner is None else f" of {listing([owner])}"
            sentences.append(
                f"The {name}{whose} depends on {formula}, on the {'logit' if name == 'prevalence' else 'probit'} scale."
            )
    if (design.data.summary()["missing"] > 0).any():
        sentences.append("Missing results are missing at random, and incomplete cases are kept.")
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
        f"({listing(names, 8)}) from {design.data.cases:,} cases with a Bayesian latent class model, "
        f"{design.variant!r} in bayeslcm {versions(contents).get('bayeslcm', '')}".strip()
        + "."
    )
    sentences = [opening]
    if description and re.search("simulat|reconstruct", description, re.IGNORECASE):
        sentences.append(f"Note on the data: {description.rstrip('.')}.")
    if target:
        sentences.append(f"The target condition was defined as “{target.rstrip('.')}”.")
    sentences += [*assumptions(design), _priors(design), *resting_on_priors(contents), _sampling(contents)]
    return " ".join([*sentences, *_checks(contents), _invalidity(contents), *_studies(contents)])


def _priors(design: Design) -> str:
    table = priors(design)
    if len(table) > MOST_PRIORS:
        return "The prior of every parameter is given in the table of priors."
    parts = [
        f"{row['Prior']} for {row['Parameter']}" + ("" if row["Of"] == "all" else f" of {row['Of']}")
        for _, row in table.iterrows()
    ]
    return f"The priors were {'; '.join(parts)}."


def _sampling(contents: Contents) -> str:
    sizes, attrs = contents.idata["posterior"].sizes, contents.idata.attrs
    draws = f"{several(sizes['chain'], 'chain')} of {sizes['draw']:,} draws"
    how = f"We kept {draws} from an external run of the model in PyMC"
    if "runs" in attrs:  # only `fit` records its runs
        how = (
            f"We sampled the posterior with the No-U-Turn sampler of nutpie {versions(contents).get('nutpie', '')}, "
            f"keeping {draws} after tuning (seed {attrs['random_seed']})"
        )
    return f"{how}, and report medians with {interval_label(contents.ci_prob)} credible intervals."


def _checks(contents: Contents) -> list[str]:
    outcomes = {"pass": "Checks that passed", "warn": "Checks that raised a caution", "fail": "Checks that failed"}
    lines = [f"{words}: {names}." for status, words in outcomes.items() if (names := check_names(contents, status))]
    diagnostics = contents.checks["convergence"].details["diagnostics"]
    return [*lines, diagnostics]


def _invalidity(contents: Contents) -> str:
    start = "Invalidity, the error rate against the latent class minus that against the true class (Spencer 2009), was"
    if contents.link:
        missed, spurious = (getattr(contents.link, name) for name in LINK)
        return (
            f"{start} estimated assuming that {THROUGH_CLASS}, with the probability of being truly positive in the "
            f"negative class given as {missed}, and of being truly negative in the positive class as {spurious}."
        )
    endings = {
        "bounds": f"bounded assuming that {THROUGH_CLASS}, and that the two are positively associated",
        "gold": f"estimated from {contents.verified:,} cases with a gold standard, assuming that verification "
        "depended only on the results and the population",
        "indicator": f"estimated from {contents.verified:,} cases with a gold standard, assuming that {THROUGH_CLASS}",
        "latent": "zero by assumption",
    }
    return f"{start} {endings[contents.basis]}."


def _studies(contents: Contents) -> list[str]:
    sentences = []
    if (study := contents.sensitivity) is not None:
        sentences.append(f"We examined sensitivity to {scenarios(study)}.")
    if contents.comparison is not None:
        sentences.append(
            f"We compared {len(contents.comparison)} models by Pareto-smoothed leave-one-case-out cross-validation."
        )
    return sentences
