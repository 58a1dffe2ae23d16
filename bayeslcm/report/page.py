"""`write_report`."""

import json
import os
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
from bayeslcm.studies.sensitivity import Sensitivity
from bayeslcm.theory.link import Link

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
    sensitivity: Sensitivity | None = None,
    comparison: pd.DataFrame | None = None,
    ci_prob: float = 0.95,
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
    sensitivity : Sensitivity, optional
        From `prior_sensitivity` or `leave_out`.
    comparison : DataFrame, optional
        From `compare`.
    ci_prob : float
    """
    if not all(isinstance(part, str | None) for part in (title, target, description, source)):
        raise LCMError("title, target, description and source are text. Pass strings, or leave them out.")
    if not isinstance(sensitivity, Sensitivity | None):
        raise LCMError("sensitivity takes the result of prior_sensitivity or leave_out.")
    if comparison is not None and not (isinstance(comparison, pd.DataFrame) and "elpd_loo" in comparison):
        raise LCMError("comparison takes the result of compare.")
    contents = Contents(idata, link, sensitivity, comparison, ci_prob)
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
        fit_notes=notes(idata),
        remarks=json.loads(idata.attrs.get("remarks", "[]")),
        interval=interval_label(ci_prob),
    )
    with atomic(path) as temporary:
        temporary.write_text(page, "utf-8", errors="replace")
