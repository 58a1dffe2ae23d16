"""A model's names and notation as a paper would write them."""

import re
from collections.abc import Iterable

from bayeslcm.model import formulas
from bayeslcm.parts.part import Variant
from bayeslcm.priors.prior import Pooled

VARIANTS = {
    "Independent": "conditional independence",
    "Covariance": "conditional covariance",
    "RandomEffects": "probit random effects",
    "LogLinear": "log-linear",
    "Markov": "Markov",
}
LOADINGS = {
    "shared": "one loading",
    "by_class": "a loading for each class",
    "by_classifier": "a loading for each classifier",
    "free": "a loading for each classifier and class",
}
FUNCTIONS = [  # in order, each applied to one term of a formula
    (r"`|\bnp\.", ""),
    (r"\bC\(([^,()]+)(?:,.*)?\)", r"\1 (as categories)"),
    (r"\bpoly\(([^,]+), *(?:degree *= *)?(\d+)\)", r"a polynomial of degree \2 in \1"),
    (r"\bbs\(([^,)]+)[^)]*\)", r"a B-spline in \1"),
    (r"\bscale\((.+?)\)", r"standardised \1"),
    (r"\bcenter\((.+?)\)", r"centred \1"),
    (r"\bI\((.+)\)", r"\1"),
    (r" ?\*\* ?", "^"),
    (r" ?\* ?", " × "),
]


def series(parts: Iterable[object], most: int = 8) -> str:
    """As in "a, b and c"."""
    names = [str(part) for part in parts]
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def variant_name(variant: Variant) -> str:
    name = type(variant).__name__
    return VARIANTS.get(name, re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def variant_settings(variant: Variant) -> list[str]:
    """What the variant's own arguments say, as sentences."""
    settings, sentences = vars(variant), []
    if pairs := settings.get("pairs"):
        by_class = pairs if hasattr(pairs, "items") else dict.fromkeys(("negative", "positive"), pairs)
        for name, members in by_class.items():
            listed = series((f"{first} with {second}" for first, second in members), 20)
            sentences += [f"The pairs in the {name} class are {listed}."] if members else []
    if terms := settings.get("terms"):
        listed = series((" by ".join("class" if name == "U" else name for name in term) for term in terms), 20)
        sentences.append(f"The further interactions are {listed}.")
    if (loadings := settings.get("loadings")) in LOADINGS:
        sentences.append(f"The random effect has {LOADINGS[loadings]}.")
    if variant.panel:
        steps = "the same at every step" if settings["homogeneous"] else "free at each step"
        constant = {True: "Both error rates are", False: "Neither error rate is"}.get(
            settings["stationary_errors"], f"Only the {settings['stationary_errors']} is"
        )
        sentences.append(
            f"The chain has order {settings['order']}, with transitions {steps}. {constant} constant over the waves."
        )
    return sentences


def formula(text: str) -> str:
    """Such as "age, site (as categories) and age by sex"."""
    terms = []
    for term in formulas.parse(text)[0]:
        factors = [factor.expr for factor in term.factors if factor.expr != "1"]
        for pattern, words in FUNCTIONS:
            factors = [re.sub(pattern, words, factor) for factor in factors]
        terms += [" by ".join(factors)] if factors else []
    return series(terms, 20)


def parameter(name: str, of: str = "all") -> str:
    """Such as "the sensitivity of pcr"."""
    words = "the " + re.sub(r"\bsd$", "standard deviation", re.sub("[_/]", " ", name))
    for pattern, replacement in [*FUNCTIONS[:2], (r"\[(?:T\.)?(.*)\]", r" at level \1")]:
        of = re.sub(pattern, replacement, of)
    return words if of == "all" else f"{words} of {of.replace(' (as categories)', '')}"


def pool(prior: Pooled) -> str:
    outliers = f", mixed with a flat one at a weight of {prior.outliers:g}," if prior.outliers else ""
    return f"a hierarchical logit-normal distribution{outliers}"
