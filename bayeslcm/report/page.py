"""`write_report`."""

import json
import os
from collections.abc import Iterable, Mapping
from importlib.metadata import version

import jinja2
import pandas as pd
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.files import atomic
from bayeslcm.model.tree import notes
from bayeslcm.report import cells, figures, methods, tables
from bayeslcm.report.contents import Contents
from bayeslcm.report.findings import check_names, findings
from bayeslcm.results import interval_label
from bayeslcm.studies.refits import Sensitivity
from bayeslcm.theory.link import Link
from bayeslcm.theory.tables import ASSUMED_OPTIMISM

MOST_ROWS = 1000  # of a table


def write_report(
    idata: xr.DataTree,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    target: str | None = None,
    description: str | None = None,
    source: str | None = None,
    link: Link | None = None,
    sensitivity: Sensitivity | Mapping[str, Sensitivity] | None = None,
    comparison: pd.DataFrame | None = None,
    contrasts: pd.DataFrame | None = None,
    predictions: pd.DataFrame | None = None,
    ci_prob: float = 0.95,
    ci_kind: str = "eti",
) -> None:
    """Write one HTML file that works offline: findings, data, model, priors, estimates, invalidity and checks.

    Parameters
    ----------
    idata : xarray.DataTree
        From `fit` or `load`. Nothing is sampled again.
    path : path
    title : str, optional
    target : str, optional
        Your definition of the target condition.
    description, source : str, optional
        What the data are, and whom to credit. A description that calls them simulated or reconstructed is repeated
        in the methods paragraph.
    link : Link, optional
        As in `invalidity`.
    sensitivity : Sensitivity or dict, optional
        From `prior_sensitivity`, `dependence_sensitivity` or `leave_out`, or several such results by title.
    comparison : DataFrame, optional
        From `compare`.
    contrasts : DataFrame, optional
        From `contrast_levels`.
    predictions : DataFrame, optional
        From `predict`. The report counts the cases by their probability, and names none.
    ci_prob : float
    ci_kind : {"eti", "hdi"}
        Equal-tailed or highest-density intervals for the estimates against the latent class.
    """
    if not all(isinstance(part, str | None) for part in (title, target, description, source)):
        raise LCMError("title, target, description and source are text. Pass strings, or leave them out.")
    studies = {sensitivity.title: sensitivity} if isinstance(sensitivity, Sensitivity) else sensitivity or {}
    if not isinstance(studies, Mapping) or not all(isinstance(study, Sensitivity) for study in studies.values()):
        raise LCMError("sensitivity takes the result of prior_sensitivity, dependence_sensitivity or leave_out.")
    _require_table("comparison", comparison, "elpd_loo", "compare")
    _require_table("contrasts", contrasts, "odds_ratio", "contrast_levels")
    _require_table("predictions", predictions, "probability", "predict")
    contents = Contents(idata, link, studies, comparison, contrasts, predictions, ci_prob, ci_kind)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"cells": cells, "tables": tables, "most_rows": MOST_ROWS}
    environment.globals |= {"design": contents.design, "failed": check_names(contents, "fail")}
    page = environment.get_template("report.html").render(
        title=title or "Latent class analysis",
        target=target,
        description=description,
        source=source,
        contents=contents,
        findings=findings(contents),
        assumptions=methods.assumptions(contents.design),
        methods=methods.methods(contents, target, description),
        versions=methods.versions(contents),
        writer=version("bayeslcm"),
        figures=figures.figures(contents),
        most_classifiers=figures.MOST_CLASSIFIERS,
        on_optimism=ASSUMED_OPTIMISM,
        unsaid=_Unsaid(notes(idata)),
        remarks=json.loads(idata.attrs.get("remarks", "[]")),
        interval=interval_label(ci_prob),
        latent_interval=interval_label(ci_prob, ci_kind),
    )
    with atomic(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")


def _require_table(name: str, given: object, column: str, maker: str) -> None:
    if given is not None and not (isinstance(given, pd.DataFrame) and column in given):
        raise LCMError(f"{name} takes the result of {maker}.")


class _Unsaid:
    """Passes each note once."""

    def __init__(self, said: Iterable[str]) -> None:
        self.said = set(said)

    def __call__(self, table: pd.DataFrame) -> list[str]:
        new = [note for note in table.attrs.get("notes", []) if note not in self.said]
        self.said.update(new)
        return new
