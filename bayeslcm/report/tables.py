"""The report's tables, headed in words."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import xarray as xr

from bayeslcm.data.ratings import Ratings
from bayeslcm.model.design import Design
from bayeslcm.model.quantities import BY_CLASSIFIER, flattened
from bayeslcm.model.space import Element
from bayeslcm.model.tree import DRAWS
from bayeslcm.plots.selection import ERRORS
from bayeslcm.report.cells import text
from bayeslcm.report.contents import Contents
from bayeslcm.summary.draws import describe
from bayeslcm.summary.effects import odds_ratios
from bayeslcm.summary.rates import error_rates
from bayeslcm.summary.separation import entropy

MOST_CROSSED = 12  # classifiers in a cross-tabulation
MOST_ACROSS = 8  # its columns of counts
MOST_LEVELS = 12  # of a covariate that gets a table of rates
BANDS = ["Up to 5%", "5% to 50%", "50% to 95%", "Over 95%"]
RATES = {"sensitivity": "Sensitivity", "specificity": "Specificity"} | ERRORS


def _spans(lower: pd.Series, upper: pd.Series) -> pd.Series:
    return lower.map(text) + " to " + upper.map(text)


def _estimates(frame: pd.DataFrame, name: str = "") -> pd.Series:
    """From the columns that `describe` makes."""
    median, lower, upper = (name, f"{name}_lower", f"{name}_upper") if name else ("median", "lower", "upper")
    spans = _spans(frame[lower], frame[upper])
    if median not in frame:
        return spans
    return (frame[median].map(text) + " (" + spans + ")").where(frame[median].notna(), spans)


def classifiers(data: Ratings) -> pd.DataFrame:
    words = {
        "cases": "Cases",
        "missing": "Missing",
        "results": "Results",
        "positives": "Positive",
        "share_positive": "Share positive",
    }
    return data.summary()[list(words)].rename(columns=words).rename_axis("Classifier")


def crosstabs(design: Design) -> dict[str, pd.DataFrame]:
    """By caption; nothing where patterns are too long to list. Populations are kept apart if they fit the page."""
    data, columns = design.data, list(design.layout.population_columns)
    if len(data.classifiers) > MOST_CROSSED or data.patterns.repeated.any():
        return {}
    caption, few = "Cases with each pattern of results (1 is positive)", len(design.layout.populations) <= MOST_ACROSS
    if not columns or not (few or len(data.patterns) <= MOST_ACROSS):
        return {caption: data.crosstab().set_axis(["Cases"], axis=1)}
    table, caption = data.crosstab(columns).sort_index(axis=1), f"{caption}, by {' and '.join(columns)}"
    table = table.loc[:, table.any()]
    return {caption: table} if few else {f"{caption}. A pattern reads {', '.join(data.classifiers)}": table.T}


class SharedPrior(NamedTuple):
    element: Element  # the first that has it
    labels: list[str]  # of those that do, or "all"
    text: str


def shared_priors(design: Design) -> list[SharedPrior]:
    space, sharing = design.space, defaultdict(list)
    for element, prior in zip(space.elements, space.table()["prior"], strict=True):
        sharing[element.block, prior, element.given].append(element)
    sizes = Counter(element.block for element in space.elements)
    return [
        SharedPrior(elements[0], ["all"] if len(elements) == sizes[block] else [e.label for e in elements], text)
        for (block, text, _), elements in sharing.items()
    ]


def priors(design: Design) -> pd.DataFrame:
    """Every prior; elements of a parameter that share one share a row."""
    rows = [
        (element.block, "; ".join(labels), text, "given" if element.given else "default")
        for element, labels, text in shared_priors(design)
    ]
    return pd.DataFrame(rows, columns=["Parameter", "Of", "Prior", "Source"])


def rates(table: pd.DataFrame) -> pd.DataFrame:
    estimates = _estimates(table)
    columns = {words: estimates.xs(name, level="quantity") for name, words in RATES.items()}
    return pd.DataFrame(columns).rename_axis(index={"classifier": "Classifier"})


def rates_by_covariate(contents: Contents) -> dict[str, pd.DataFrame]:
    """For each covariate of the rates that has few levels."""
    design = contents.design
    on_rates = {name: part for name, part in design.model.covariates.items() if name != "prevalence"}
    names = replace(design.model, population=(), priors=None, covariates=on_rates).columns(design.data.classifiers)
    return {
        name: rates(error_rates(contents.idata, by=name, ci_prob=contents.ci_prob, ci_kind=contents.ci_kind))
        for name in names
        if design.groups[name].nunique() <= MOST_LEVELS
    }


def _described(draws: xr.Dataset, contents: Contents) -> pd.DataFrame:
    columns = describe(flattened(draws, DRAWS), contents.ci_prob, ci_kind=contents.ci_kind)
    frame = pd.DataFrame({name: part.to_pandas() for name, part in columns.items()})
    return _estimates(frame).rename_axis("Quantity").to_frame("Estimate")


def parameters(contents: Contents) -> dict[str, pd.DataFrame]:
    """The prevalences, and whatever else the model has besides error rates."""
    posterior = contents.idata["posterior"].to_dataset().drop_vars([*BY_CLASSIFIER, "population_flow"], errors="ignore")
    prevalences = [name for name in ("prevalence", "population_prevalence") if name in posterior]
    parts = {
        "Prevalence of the positive latent class": posterior[prevalences],
        "Other parameters": posterior.drop_vars(prevalences),
    }
    return {title: _described(part, contents) for title, part in parts.items() if part.data_vars}


def effects(contents: Contents) -> dict[str, pd.DataFrame]:
    """By caption: the odds ratios of any covariates on prevalence, and any contrasts. Each keeps its notes."""
    found = {}
    if "prevalence_slope" in contents.idata["posterior"]:
        ratios = odds_ratios(contents.idata, ci_prob=contents.ci_prob, ci_kind=contents.ci_kind)
        found["Odds ratios for the positive latent class"] = _with_notes({"Odds ratio": _estimates(ratios)}, ratios)
    if (contrasts := contents.contrasts) is not None and len(contrasts):
        columns = {
            "Difference": _estimates(contrasts, "difference"),
            "Odds ratio": _estimates(contrasts, "odds_ratio"),
            "Probability of being higher": contrasts["p_positive"],
        }
        found["Contrasts between levels"] = _with_notes(columns, contrasts)
    separation = entropy(contents.idata)
    return found | {"Separation of the classes": _with_notes({"Value": separation["value"]}, separation)}


def _with_notes(columns: dict[str, pd.Series], source: pd.DataFrame) -> pd.DataFrame:
    frame = pd.DataFrame(columns)
    frame.attrs["notes"] = source.attrs.get("notes", [])
    return frame


def predictions(table: pd.DataFrame) -> pd.DataFrame:
    """The rows in each band of probability, and their cases where a row has several."""
    true = "true_probability" in table
    bands = pd.cut(
        table["true_probability" if true else "probability"], [0, 0.05, 0.5, 0.95, 1], labels=BANDS, include_lowest=True
    )
    counts = {"Rows": bands.value_counts(sort=False)}
    if "cases" in table and pd.api.types.is_integer_dtype(table["cases"]):
        counts["Cases"] = table["cases"].groupby(bands.array, observed=False).sum()
    return pd.DataFrame(counts).rename_axis(
        f"Probability of {'being truly positive' if true else 'the positive latent class'}"
    )


def true_accuracy(table: pd.DataFrame) -> pd.DataFrame:
    """In the table's own order of columns."""
    words = {"latent": "Against the latent class", "true": "Against the truth"}
    shown = [name for name in table if name in words and table[f"{name}_lower"].notna().any()]
    return pd.DataFrame({words[name]: _estimates(table, name) for name in shown}).rename_axis(
        ["Classifier", "Quantity"]
    )


def invalidity(table: pd.DataFrame, verified: bool) -> pd.DataFrame:
    """Without verified cases, the probability of optimism would only repeat the assumption."""
    columns = {
        "Latent rate": table["latent_rate"],
        "True rate": _estimates(table, "true_rate"),
        "Invalidity": _estimates(table, "invalidity"),
        "Published bound": table["proposition2"],
    }
    if verified:
        columns["Probability of optimism"] = table["p_optimism"]
    words = {error: name.removesuffix(" rate") for error, name in ERRORS.items()}
    return pd.DataFrame(columns).rename(index=words, level="error").rename_axis(["Classifier", "Error"])


def link(table: pd.DataFrame) -> pd.DataFrame | None:
    """The link both ways round, for the two are easily confused. In a panel, at the first classifier's wave."""
    words = {
        "true_prevalence": "True prevalence",
        "true_given_latent_negative": "Truly positive, among the negative latent class",
        "false_given_latent_positive": "Truly negative, among the positive latent class",
        "latent_positive_given_false": "In the positive latent class, among the truly negative",
        "latent_negative_given_true": "In the negative latent class, among the truly positive",
    }
    medians = {phrase: table[name].iloc[0] for name, phrase in words.items() if name in table}
    return pd.Series(medians).rename_axis("Share").to_frame("Median") if medians else None


def sensitivity(table: pd.DataFrame) -> pd.DataFrame:
    columns = {
        "Median": table["median"],
        "Medians in all scenarios": _spans(table["smallest_median"], table["largest_median"]),
        "Widest limits": _spans(table["lowest_limit"], table["highest_limit"]),
        "Moved": table["moved"],
        "Moved most by": table["moved_most_by"],
    }
    return pd.DataFrame(columns).rename_axis("Quantity")


def models_of_dependence(scenarios: pd.DataFrame) -> pd.DataFrame:
    words = {"fits": "Fits the data", "shifted_most": "Shifted most", "largest_shift": "By"}
    return scenarios[list(words)].rename(columns=words).rename_axis("Model")


def comparison(table: pd.DataFrame) -> pd.DataFrame:
    words = {
        "elpd_loo": "Log predictive density", "elpd_diff": "Loss against the best", "dse": "Its standard error",
        "pareto_k": "Largest Pareto k", "largest_shift": "Largest shift in a rate", "failed_checks": "Failed checks",
    }  # fmt: skip
    return pd.DataFrame(table)[list(words)].rename(columns=words).rename_axis("Model")
