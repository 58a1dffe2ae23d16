"""Everything that a run is asked for besides the fit itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypedDict

import pandas as pd
import xarray as xr

import bayeslcm as lcm
from bayeslcm.data.patterns import MISSING
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError
from bayeslcm.results import Table
from bayeslcm.specification import Analysis
from bayeslcm.studies.refits import Sensitivity
from bayeslcm.theory.basis import has_latent_class

MOST_SHOWN_RESULTS = 50  # classifiers beside each prediction


@dataclass(frozen=True, eq=False)
class Outcome:
    tables: dict[str, Table] = field(default_factory=dict)  # by the name of their file
    studies: dict[str, Sensitivity] = field(default_factory=dict)  # likewise


class _Interval(TypedDict):
    ci_prob: float
    ci_kind: str


def work_out(idata: xr.DataTree, analysis: Analysis, new_cases: Ratings | None) -> Outcome:
    wanted = analysis.wanted
    tables = {"true_accuracy": lcm.true_accuracy(idata, analysis.link, by=wanted.by, ci_prob=wanted.ci_prob)}
    if has_latent_class(idata):
        tables |= _latent_tables(idata, analysis)
    if wanted.predict:
        tables["predictions"] = _predictions(idata, analysis, None)
    if new_cases is not None:
        tables["new_predictions"] = _predictions(idata, analysis, new_cases)
    if analysis.rivals:
        tables["comparison"] = lcm.compare({main_name(analysis): idata, **_rival_fits(idata, analysis)})
    return Outcome(tables, _studies(idata, analysis))


def _latent_tables(idata: xr.DataTree, analysis: Analysis) -> dict[str, Table]:
    wanted, model, link = analysis.wanted, analysis.model, analysis.link
    interval = _Interval(ci_prob=wanted.ci_prob, ci_kind=wanted.ci_kind)
    tables = {"error_rates": lcm.error_rates(idata, by=wanted.by, **interval)}
    if model.population and not wanted.by:
        by_population = lcm.error_rates(idata, by=model.population, **interval)
        tables["prevalence"] = by_population.xs("prevalence", level=-1)
    tables["invalidity"] = lcm.invalidity(idata, link, by=wanted.by, ci_prob=wanted.ci_prob)
    if "prevalence_slope" in idata["posterior"]:
        tables["odds_ratios"] = lcm.odds_ratios(idata, **interval)
    if wanted.contrast:
        tables["contrasts"] = lcm.contrast_levels(idata, wanted.contrast, **interval)
    tables["entropy"] = lcm.entropy(idata)
    return tables


def main_name(analysis: Analysis) -> str:
    return f"main ({type(analysis.model.variant).__name__})"


def _rival_fits(idata: xr.DataTree, analysis: Analysis) -> Mapping[str, xr.DataTree]:
    options: dict[str, Any] = analysis.options | {"random_seed": int(idata.attrs["random_seed"])}
    fits = {}
    for name, model in analysis.rivals.items():
        try:
            fits[name] = lcm.fit(model, analysis.data, **options)
        except LCMError as error:
            raise LCMError(f"The compared model {name!r} cannot be fitted. {error}") from error
    return fits


def _studies(idata: xr.DataTree, analysis: Analysis) -> dict[str, Sensitivity]:
    wanted, link, ci_prob = analysis.wanted, analysis.link, analysis.wanted.ci_prob
    studies = {}
    if wanted.prior_sensitivity or analysis.scenarios:
        studies["prior_sensitivity"] = lcm.prior_sensitivity(
            idata, analysis.scenarios or None, link=link, ci_prob=ci_prob
        )
    if wanted.dependence_sensitivity:
        studies["dependence_sensitivity"] = lcm.dependence_sensitivity(idata, link=link, ci_prob=ci_prob)
    for what in wanted.leave_out:
        studies[f"leave_out_{what}"] = lcm.leave_out(idata, what, link=link, ci_prob=ci_prob)
    return studies


def _predictions(idata: xr.DataTree, analysis: Analysis, new_cases: Ratings | None) -> Table:
    """Each row's prediction after its own columns, such as IDs, and its results."""
    predicted = lcm.predict(idata, new_cases, link=analysis.link, ci_prob=analysis.wanted.ci_prob)
    data = analysis.data if new_cases is None else new_cases
    described = [data.columns.reset_index(drop=True)]
    if len(data.classifiers) <= MOST_SHOWN_RESULTS and not data.patterns.repeated.any():
        results = pd.DataFrame(data.patterns.dense(len(data.classifiers))[data.pattern], columns=data.classifiers)
        described.append(results.astype("Int8").mask(results == MISSING))
    if (data.count != 1).any():
        described.append(pd.DataFrame({"cases": data.count}))
    waves = len(predicted) // len(data.count)
    rows = pd.concat(described, axis=1).iloc[pd.RangeIndex(len(data.count)).repeat(waves)].set_axis(predicted.index)
    table = Table(
        pd.concat([rows.rename(columns=lambda name: f"input {name}" if name in predicted else name), predicted], axis=1)
    )
    table.attrs = predicted.attrs
    return table
