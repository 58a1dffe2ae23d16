"""The findings in plain words."""

import pandas as pd

from bayeslcm.errors import listing
from bayeslcm.model.tree import DRAWS
from bayeslcm.report.contents import Contents
from bayeslcm.results import interval_label
from bayeslcm.studies.refits import Sensitivity
from bayeslcm.summary.draws import posterior_of
from bayeslcm.theory.link import ACCURACY

ONE_BY_ONE = 6  # classifiers; more are summarised
LIKELY = 0.95
BASES = {
    "link": "Under the stated link between the latent and the true class",
    "indicator": "Under the link that the model estimates from the gold-standard cases",
    "gold": "By the gold-standard cases",
}


def percent(share: float) -> str:
    return f"{share:z.2%}" if 0.00005 < min(abs(share), abs(1 - share)) < 0.001 else f"{share:z.1%}"


def several(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def check_names(contents: Contents, status: str) -> str:
    return ", ".join(found.name.replace("_", " ") for found in contents.with_status(status))


def scenarios(study: Sensitivity) -> str:
    return several(study.dataset.sizes["scenario"] - 1, "alternative scenario")


def findings(contents: Contents) -> list[str]:
    latent = (_prevalence, _accuracy, _variation, _worse_than_chance, _invalidity, _priors, _comparison)
    parts = (_trust, _true_accuracy, *(latent if contents.has_latent_class else ()))
    return [sentence for part in parts for sentence in part(contents)]


def _estimate(row: pd.Series) -> str:
    if row["lower"] == row["upper"]:
        return f"{percent(row['median'])} (fixed)"
    return f"{percent(row['median'])} ({percent(row['lower'])} to {percent(row['upper'])})"


def _trust(contents: Contents) -> list[str]:
    failed = check_names(contents, "fail")
    return [f"Read what follows with care: the fit did not pass every check (failed: {failed})."] * bool(failed)


def _prevalence(contents: Contents) -> list[str]:
    rows = contents.rates[contents.rates.index.get_level_values("quantity") == "prevalence"]
    share = _estimate(rows.iloc[0])
    if contents.design.variant.panel:
        posterior = posterior_of(contents.idata)
        waves, by_wave = posterior["wave"].to_numpy(), rows.groupby(posterior["classifier_wave"].to_numpy()).first()
        share = " and ".join(f"{_estimate(by_wave.loc[wave])} at wave {listing([wave])}" for wave in waves[[0, -1]])
    return [
        f"Among the {contents.design.data.cases:,} cases, the prevalence of the positive latent class is {share}. "
        "Estimates are posterior medians, "
        f"with {interval_label(contents.ci_prob, contents.ci_kind)} credible intervals."
    ]


def _variation(contents: Contents) -> list[str]:
    design, sentences = contents.design, []
    if len(design.layout.populations) > 1 and not design.variant.panel:
        medians = contents.idata["posterior"]["population_prevalence"].median(DRAWS).to_series()
        sentences.append(f"Over the {len(medians):,} populations, prevalence {_range(medians)}.")
    if design.rates_vary:
        sentences.append("The error rates vary with the covariates; these are their averages over the cases.")
    return sentences


def _range(medians: pd.Series) -> str:
    low, high = (f"{percent(medians[name])} ({listing([name])})" for name in (medians.idxmin(), medians.idxmax()))
    return f"runs from {low} to {high}"


def _accuracy(contents: Contents) -> list[str]:
    rates = contents.rates
    alike: dict[tuple[float, ...], list[str]] = {}
    for name in contents.design.data.classifiers:  # the waves of a panel may share their rates
        alike.setdefault(tuple(rates.loc[name, "median"][["sensitivity", "specificity"]]), []).append(name)
    if len(alike) <= ONE_BY_ONE:
        return [
            f"Against the latent class, {listing(names, 4)} {'has' if len(names) == 1 else 'share'} sensitivity "
            f"{_estimate(rates.loc[names[0], 'sensitivity'])} and specificity "
            f"{_estimate(rates.loc[names[0], 'specificity'])}."
            for names in alike.values()
        ]
    medians = {rate: rates["median"].xs(rate, level="quantity") for rate in ("sensitivity", "specificity")}
    return [
        f"Against the latent class, the {rate} of the {len(part)} classifiers {_range(part)}."
        for rate, part in medians.items()
    ]


def _worse_than_chance(contents: Contents) -> list[str]:
    better = contents.invalidity["p_condition4"].xs("alpha", level="error")
    worse, unsure = better.index[better < 1 - LIKELY], better.index[better.between(1 - LIKELY, LIKELY, "left")]
    sentences = [f"Worse than chance: {listing(worse)}. Check whether the coding is reversed."] * bool(len(worse))
    return sentences + [f"Not shown to be better than chance: {listing(unsure)}."] * bool(len(unsure))


def _true_value(row: pd.Series) -> str:
    if row["true_lower"] == row["true_upper"]:
        return f"{percent(row['true'])} (by assumption)"
    span = f"{percent(row['true_lower'])} to {percent(row['true_upper'])}"
    return f"somewhere from {span}" if pd.isna(row["true"]) else f"{percent(row['true'])} ({span})"


def _true_accuracy(contents: Contents) -> list[str]:
    """For a link or verified cases."""
    table, names = contents.accuracy, contents.design.data.classifiers
    if contents.basis.source in ("bounds", "latent"):
        return []
    opening = f"{BASES[contents.basis.source]}, the true prevalence is"
    prevalence = _true_value(table.xs("prevalence", level="quantity").iloc[0])
    wave = f" at the wave of {listing(names[:1])}" * contents.design.variant.panel
    sentences = [f"{opening} {prevalence}{wave}. True figures are given {contents.basis.assumption}."]
    if len(names) <= ONE_BY_ONE:
        return sentences + [
            f"Against the truth, {listing([name])} has sensitivity {_true_value(table.loc[name, 'sensitivity'])} "
            f"and specificity {_true_value(table.loc[name, 'specificity'])}."
            for name in names
        ]
    medians = {rate: table["true"].xs(rate, level="quantity") for rate in ("sensitivity", "specificity")}
    return sentences + [
        f"Against the truth, the {rate} of the {len(names)} classifiers {_range(part)}."
        for rate, part in medians.items()
        if part.notna().all()
    ]


def _invalidity(contents: Contents) -> list[str]:
    table, source = contents.invalidity, contents.basis.source
    if source == "latent":
        return ["The model takes the gold standard to be the latent class, so invalidity is zero by assumption."]
    if source == "bounds":
        name, error = table["invalidity_lower"].idxmin()  # type: ignore[misc,str-unpack]
        row, every = table.loc[name, error], (table["p_condition4"] >= LIKELY).all()
        return [
            "The latent class is what the classifiers agree on, and may not be the true condition. If the results "
            "depend on the truth only through that class, the true sensitivity and specificity "
            f"{'are' if every else 'of a classifier that is better than chance are'} at most the latent ones. The data "
            f"cannot say how much lower: the {ACCURACY[error]} of {listing([name])}, estimated at "
            f"{percent(1 - row['latent_rate'])}, could truly be as low as {percent(1 - row['true_rate_upper'])}. "
            "A classifier that is nearer the truth than the latent class is understated instead."
        ]
    if source != "gold":  # the direction then follows from the assumptions
        return []
    optimistic, pessimistic = (table["invalidity_upper"] < 0).sum(), (table["invalidity_lower"] > 0).sum()
    name, error = table["invalidity"].abs().idxmax()  # type: ignore[misc,str-unpack]
    return [
        f"The latent class model understates {optimistic} and overstates {pessimistic} of the {len(table)} error "
        f"rates, counting those whose interval on invalidity excludes zero"
        f"{'' if optimistic + pessimistic == len(table) else '; for the rest the direction is not established'}. "
        f"The largest difference is in the {ACCURACY[error]} of {listing([name])}."
    ]


def resting_on_priors(contents: Contents) -> list[str]:
    details = contents.checks["identifiability"].details
    if names := details.get("unidentified"):
        return [
            f"The data alone do not identify the model, so these parameters rest on their priors: {listing(names)}."
        ]
    if names := details.get("weak"):
        return [f"The data only weakly identify {listing(names, 6)}, so the priors may matter."]
    return []


def _priors(contents: Contents) -> list[str]:
    sentences, space = resting_on_priors(contents), contents.design.space
    if fixed := [element.name for element in space.elements if isinstance(element.prior, float)]:
        sentences.append(f"Fixed by assumption, and not estimated: {listing(fixed)}.")
    for title, study in contents.studies.items():
        outcome = f"these estimates moved: {listing(study.moved, 6)}" if study.moved else "no estimate moved materially"
        sentences.append(f"Across {scenarios(study)}{f' ({title.lower()})' if title else ''}, {outcome}.")
    return sentences


def _comparison(contents: Contents) -> list[str]:
    if (table := contents.comparison) is None or len(table) < 2:
        return []
    best, second = (listing([name]) for name in table.index[:2])
    return [
        f"Of {len(table)} models compared, {best} predicts left-out cases best, ahead of {second} by "
        f"{table['elpd_diff'].iloc[1]:.1f} in log predictive density (standard error {table['dse'].iloc[1]:.1f})."
    ]
