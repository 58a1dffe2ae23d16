"""The commands that fit or report one analysis."""

import json
import sys
from dataclasses import replace
from pathlib import Path

import xarray as xr

from bayeslcm.cli import folder, options, terminal
from bayeslcm.cli.options import Given
from bayeslcm.cli.outcome import Outcome, work_out
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError, listing
from bayeslcm.fitting import fit
from bayeslcm.model.tree import Fitted, verdict_of
from bayeslcm.specification import Analysis, analysis_of, example_path, examples, read_analysis
from bayeslcm.storage import load, save
from bayeslcm.theory.link import Link

NOT_CONVERGED = 1  # exit status


def example(name: str | None, given: Given) -> None:
    if name is not None:
        return fit_file(example_path(name), given)
    terminal.show("\n".join(f"{known:18}{read_analysis(path).texts['title']}" for known, path in examples().items()))


def fit_file(file: Path, given: Given) -> None:
    """Refuses what it can before sampling, and saves the posterior before anything else can fail."""
    analysis = _amended(_described(file, given), given)
    new_cases = analysis.read_new_cases()
    if out := given.get("out"):
        folder.require_writable(Path(out))
    idata = fit(analysis.model, analysis.data, **analysis.options)
    link = analysis.link and analysis.link.to_dict()
    idata.attrs["analysis"] = json.dumps(
        {"texts": analysis.texts, "link": link, "reading": analysis.reading}, default=str
    )
    if out:
        _set_aside(Path(out), [file, *analysis.files])
        save(idata, Path(out) / folder.POSTERIOR)
    _present(idata, analysis, new_cases, given)


def saved(file: Path, given: Given) -> None:
    idata = load(file)
    stated, design = json.loads(idata.attrs.get("analysis", "{}")), Fitted.of(idata).design
    link = Link(**stated["link"]) if stated.get("link") else None
    analysis = Analysis(design.model, design.data, {}, link, stated.get("texts", {}), stated.get("reading", {}))  # type: ignore[arg-type]
    analysis = _amended(analysis, given)
    new_cases = analysis.read_new_cases()
    if out := given.get("out"):
        _set_aside(Path(out), [file, *analysis.files])
    _present(idata, analysis, new_cases, given)


def _described(file: Path, given: Given) -> Analysis:
    if file.suffix.lower() != ".toml":
        data = options.data_table(given) | {"file": str(file)}
        tables = {"data": data, "model": options.model_table(given), "models": options.compared_tables(given)}
        return analysis_of(tables, Path())
    for_rivals = ("pairs", "terms") if "compare" in given else ()
    if stated := [name for name in options.STATED_IN_A_SPECIFICATION if name in given and name not in for_rivals]:
        raise LCMError(f"A specification states its own data and model. Move {listing(stated)} into {file.name}.")
    return read_analysis(file)


def _amended(analysis: Analysis, given: Given) -> Analysis:
    """With the options that apply to any analysis, however it was described."""
    sampling = {
        "random_seed": "seed",
        "draws": "draws",
        "sampler": "sampler",
        "allow_unidentified": "allow_unidentified",
    }
    return replace(
        analysis.with_rivals(options.compared_tables(given)),
        options=analysis.options | {keyword: given[name] for keyword, name in sampling.items() if name in given},
        texts=analysis.texts | ({"target": given["target"]} if "target" in given else {}),
        wanted=replace(analysis.wanted, **options.report_table(given)),
    )


def _set_aside(out: Path, inputs: list[Path]) -> None:
    if archive := folder.set_aside(out, inputs):
        print(f"Moved the earlier results to {archive}.", file=sys.stderr)


def _present(idata: xr.DataTree, analysis: Analysis, new_cases: Ratings | None, given: Given) -> None:
    """Files come first, so that they are written even if nobody reads the output."""
    outcome = work_out(idata, analysis, new_cases)
    if out := given.get("out"):
        _write(idata, analysis, outcome, Path(out))
    terminal.show((terminal.as_json if "json" in given else terminal.as_text)(idata, outcome, analysis.texts))
    if out:
        print(f"Wrote {Path(out) / folder.REPORT}.", file=sys.stderr)
    if "convergence" in verdict_of(idata).failed:
        sys.exit(NOT_CONVERGED)


def _write(idata: xr.DataTree, analysis: Analysis, outcome: Outcome, out: Path) -> None:
    from bayeslcm import export, write_report

    tables = terminal.all_tables(outcome)
    for name in (name for name in folder.TABLES if name in tables):
        if any((out / f"{name}.csv").resolve() == file.resolve() for file in analysis.files):
            raise LCMError(f"{name}.csv is this run's input, and would be overwritten. Choose another --out.")
        export(tables[name], out / f"{name}.csv")
    write_report(
        idata,
        out / folder.REPORT,
        link=analysis.link,
        sensitivity={terminal.STUDIES[name]: study for name, study in outcome.studies.items()},
        comparison=tables.get("comparison"),
        contrasts=tables.get("contrasts"),
        predictions=tables.get("new_predictions", tables.get("predictions")),
        ci_prob=analysis.wanted.ci_prob,
        ci_kind=analysis.wanted.ci_kind,
        **analysis.texts,
    )
