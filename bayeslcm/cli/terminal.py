"""An outcome as text or JSON on standard output."""

import json
import os
import sys
import textwrap
from collections.abc import Mapping

import pandas as pd
import xarray as xr

from bayeslcm.cli.advice import as_options
from bayeslcm.cli.outcome import Outcome
from bayeslcm.model.tree import notes, verdict_of, verdicts
from bayeslcm.results import Table
from bayeslcm.theory.tables import SIGN

CLOSED_PIPE = 141  # the exit status that SIGPIPE gives
MOST_ROWS = 20  # of predictions
SECTIONS = {  # each table's title, and the columns that fit a terminal
    "true_accuracy": ("True accuracy", ["latent", "true"]),
    "error_rates": ("Error rates against the latent class", ["median", "lower", "upper"]),
    "prevalence": ("Prevalence in each population", ["median", "lower", "upper"]),
    "invalidity": ("Invalidity", ["latent_rate", "invalidity", "true_rate"]),
    "odds_ratios": ("Odds ratios for prevalence", ["median", "lower", "upper"]),
    "contrasts": ("Contrasts between levels", ["difference", "odds_ratio", "p_positive"]),
    "entropy": ("Separation of the classes", ["value"]),
    "predictions": ("Predictions", None),
    "new_predictions": ("Predictions for the new cases", None),
    "comparison": ("Model comparison", ["elpd_loo", "elpd_diff", "dse", "pareto_k", "largest_shift", "failed_checks"]),
}  # fmt: skip
STUDY_COLUMNS = ["median", "smallest_median", "largest_median", "moved", "moved_most_by"]
STUDIES = {
    "prior_sensitivity": "Other priors",
    "dependence_sensitivity": "Other models of dependence",
    "leave_out_classifier": "Leaving out each classifier",
    "leave_out_population": "Leaving out each population",
}
HEADINGS = {"p_positive": "P(higher)"}


def show(text: str) -> None:
    try:
        print(text, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python fails again on its way out
        sys.exit(CLOSED_PIPE)


def all_tables(outcome: Outcome) -> dict[str, Table]:
    return outcome.tables | {name: study.table for name, study in outcome.studies.items()}


def as_json(idata: xr.DataTree, outcome: Outcome, texts: Mapping[str, str]) -> str:
    found: dict[str, object] = {**texts, "random_seed": int(idata.attrs["random_seed"])}
    for name, frame in all_tables(outcome).items():
        levels = [f"{level}_level" if level in frame.columns else level or "row" for level in frame.index.names]
        found[name] = json.loads(frame.rename_axis(levels).reset_index().to_json(orient="records", date_format="iso"))
    found["verdict"] = verdict_of(idata).word
    found["checks"] = [{"name": c.name, "status": c.status, "message": c.message} for c in verdicts(idata)]
    found["notes"] = list(dict.fromkeys(note for frame in all_tables(outcome).values() for note in frame.notes))
    return json.dumps(found, indent=2)


def as_text(idata: xr.DataTree, outcome: Outcome, texts: Mapping[str, str]) -> str:
    """Each note stands under the first table that has it, and those that all tables share come last."""
    tables = all_tables(outcome)
    shared = notes(idata)
    said = {*shared, tables["true_accuracy"].attrs["assumption"]}  # which is in that table's title
    lines = [*(texts[name] for name in ("title", "description", "source") if name in texts), "", _verdict(idata)]
    for name, frame in tables.items():
        title, columns = SECTIONS.get(name) or (STUDIES[name], STUDY_COLUMNS)
        interval = f" ({frame['interval'].iloc[0]} intervals)" if "interval" in frame and len(frame) else ""
        own = [SIGN] if name == "invalidity" else frame.notes  # the rest are on columns that are not shown
        lines += [
            "",
            textwrap.fill(frame.attrs.get("title", title) + interval, 110, break_on_hyphens=False),
            _table(frame, columns),
            *(_note(note) for note in own if note not in said),
        ]
        said.update(frame.notes)
    return "\n".join([*lines, "", *map(_note, shared), f"Seed {idata.attrs['random_seed']}."])


def _verdict(idata: xr.DataTree) -> str:
    """Above the tables, which mean little without it."""
    verdict = verdict_of(idata)
    return f"{'. '.join(verdict.headings)}. The notes below say more." if verdict.headings else "Checks passed."


def _note(note: str) -> str:
    return textwrap.fill(as_options(note), 110, subsequent_indent="  ", break_on_hyphens=False)


def _table(frame: Table, columns: list[str] | None) -> str:
    if columns is None:
        shown = frame.drop(columns=["interval", "failed_checks", "cautions"], errors="ignore")
        shown = shown.dropna(axis=1, how="all")
        return shown.to_string(float_format="{:.3f}".format, max_rows=MOST_ROWS, max_colwidth=24)
    filled = [name.removesuffix("_lower") for name in frame if frame[name].notna().any() or frame.empty]
    present = [name for name in dict.fromkeys(filled) if name in columns]
    cells = {HEADINGS.get(name, name.replace("_", " ")): _cells(frame, name) for name in present}
    return pd.DataFrame(cells, frame.index).to_string()


def _cells(frame: Table, name: str) -> list[str]:
    """A column's values, each with any interval that belongs to it."""
    parts = []
    if name in frame:
        parts.append([*map(_value, frame[name])])
    if f"{name}_lower" in frame:
        ends = zip(frame[f"{name}_lower"], frame[f"{name}_upper"], strict=True)
        parts.append([f"[{lower:z.3f}, {upper:z.3f}]" for lower, upper in ends])
    return [" ".join(cell).strip() for cell in zip(*parts, strict=True)]


def _value(value: object) -> str:
    """A range has no median, and so a blank."""
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:z.3f}"
    return str(value)
