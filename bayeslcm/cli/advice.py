"""Messages speak of Python's keywords. On the command line they must speak of its options."""

import ast
import re
import shlex

LISTS = (
    "classifiers", "population", "keep", "missing", "missing_results", "positive", "negative", "gold_positive",
    "abstain", "cells", "merge_labels", "exact_labels", "skip_rows",
)  # fmt: skip
SINGLE = (
    "count", "gold", "gold_sampling", "item", "rater", "label", "person", "wave", "sheet", "header", "separator",
    "encoding", "draws",
)  # fmt: skip
PHRASES = {
    "allow_unidentified=True": "--allow-unidentified",
    'sampler="pymc"': "--sampler pymc",
    "header=False": "--no-header",
    "dayfirst=True": "--dayfirst",
    "dayfirst=False": "--monthfirst",
    "abstain=[]": "--no-abstain",
    "read_ratings(gold=...)": "--gold",
    "gold='indicator'": "--gold-mode indicator",
    "Model(gold=None)": "no --gold-mode",
    "Model(repeats='correlated')": "--repeats correlated",
    "Model(repeats='independent')": "--repeats independent",
    "Model(RandomEffects()) and compare the fits": "--compare random-effects",
    "Model(covariates=...)": "--covariates",
    "Model(priors=...)": "[model.priors] of a specification",
    "leave_out(idata, 'population')": "--leave-out population",
    "Link(direct=...)": "direct under [link] in a specification",
    "in a Link": "under [link] in a specification",
    "gold='latent'": "--gold-mode latent",
    "cells={'both': (1, 1), ...}": "--cells both=11,...",
}
CALLS = {
    "prior_sensitivity": "--prior-sensitivity",
    "dependence_sensitivity": "--dependence-sensitivity",
    "leave_out": "--leave-out",
}
VALUE = r"""\[(?:'[^']*'|"[^"]*"|[^\]])*\]|'[^']*'|"[^"]*"|-?\d+|\.\.\.|(?![^\s,.])"""
CALL = re.compile(rf"(?:lcm\.)?\b({'|'.join(CALLS)})\b(?:\(idata\))?")
COVARIANCE = re.compile(r"Model\(Covariance\((\[.*?\])\)\)")
KEYWORD = re.compile(rf"(?<![\w(-])({'|'.join([*LISTS, *SINGLE])})=({VALUE})")


def as_options(message: str) -> str:
    """Rewrite keywords, such as classifiers=['a', 'b'], as options."""
    for phrase, option in PHRASES.items():
        message = message.replace(phrase, option)
    message = COVARIANCE.sub(_covariance, message)
    return KEYWORD.sub(_option, CALL.sub(lambda call: CALLS[call[1]], message))


def _covariance(match: re.Match[str]) -> str:
    try:
        pairs = ",".join(":".join(pair) for pair in ast.literal_eval(match[1]))
    except (ValueError, SyntaxError):
        return match[0]
    return f"--variant covariance --pairs {shlex.quote(pairs)}"


def _option(match: re.Match[str]) -> str:
    option = "--" + match[1].replace("_", "-")
    try:
        value = ast.literal_eval(match[2])
    except (ValueError, SyntaxError):
        return f"{option} {match[2]}".strip()
    parts = ["..." if part is ... else str(part) for part in (value if isinstance(value, list) else [value])]
    listed = ",".join(f'"{part}"' if "," in part and match[1] in LISTS else part for part in parts)
    return f"{option} {shlex.quote(listed)}"
