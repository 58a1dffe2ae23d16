"""The commands that fit or report one analysis."""

import csv
import json
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from bayeslcm.data.reading import read_ratings
from bayeslcm.errors import LCMError, listing
from bayeslcm.files import atomic
from bayeslcm.fitting import fit
from bayeslcm.model.model import Model
from bayeslcm.model.tree import verdict_of, verdicts
from bayeslcm.priors.prior import to_plain
from bayeslcm.results import Table
from bayeslcm.specification import Analysis, example_path, examples, read_analysis
from bayeslcm.storage import load, save
from bayeslcm.summary.rates import error_rates
from bayeslcm.theory.link import Link
from bayeslcm.theory.tables import invalidity

NOT_CONVERGED = 1  # exit status
HEADINGS = {
    "latent_rate": "latent rate", "true_rate": "true rate", "proposition2": "published bound", "p_condition4": "P(4)",
    "p_condition9": "P(9)", "p_optimism": "P(optimism)",
}  # fmt: skip


@dataclass(frozen=True)
class Output:
    by: str | None
    as_json: bool
    folder: Path | None
    target: str | None = None


def split(text: str) -> list[str]:
    """A list on the command line. A name that holds a comma goes in double quotes."""
    return [part.strip() for part in next(csv.reader([text], skipinitialspace=True), [])]


def described(file: Path, given: dict[str, Any]) -> Analysis:
    if file.suffix.lower() == ".toml":
        if given:
            raise LCMError(f"A specification states its own data and model. Move {listing(given)} into {file.name}.")
        return read_analysis(file)
    plain: dict[str, Any] = {name: given.pop(name) for name in ("variant", "population", "terms") if name in given}
    if "pairs" in given:
        plain["pairs"] = [pair.split(":") for pair in given.pop("pairs")]
    model = Model.from_dict({"variant": "markov" if "wave" in given else "independent"} | plain)
    data = read_ratings(file, keep=[*given.pop("keep", ()), *model.population], **given)
    return Analysis(model, data, {}, None, {})


def example(name: str | None, output: Output, seed: int | None) -> None:
    if name is not None:
        return run(read_analysis(example_path(name)), output, {"random_seed": seed})
    for known, path in examples().items():
        print(f"{known:18}{read_analysis(path).texts['title']}")


def run(analysis: Analysis, output: Output, options: dict[str, Any]) -> None:
    """Refuses what it can before sampling, and saves the posterior before anything else can fail."""
    known = [*analysis.model.columns(analysis.data.classifiers), *["population"] * bool(analysis.model.population)]
    if unknown := [name for name in split(output.by or "") if name not in known]:
        raise LCMError(
            f"--by takes the model's populations and covariates ({listing(known) or 'none'}), not {listing(unknown)}."
        )
    if output.folder is not None:
        with atomic(probe := output.folder / ".writable") as temporary:
            temporary.touch()
        probe.unlink()
    idata = fit(analysis.model, analysis.data, **analysis.options | {k: v for k, v in options.items() if v is not None})
    link = analysis.link and {name: to_plain(prior) for name, prior in vars(analysis.link).items()}
    texts = analysis.texts | ({"target": output.target} if output.target else {})
    idata.attrs["analysis"] = json.dumps({"texts": texts, "link": link})
    if output.folder is not None:
        save(idata, output.folder / "posterior.nc")
    _present(idata, output)


def saved(file: Path, output: Output) -> None:
    _present(load(file), output)


def _present(idata: xr.DataTree, output: Output) -> None:
    stated = json.loads(idata.attrs.get("analysis", '{"texts": {}, "link": null}'))
    link, by = stated["link"] and Link(**stated["link"]), split(output.by or "")
    texts = stated["texts"] | ({"target": output.target} if output.target else {})
    tables = {"error_rates": error_rates(idata, by=by), "invalidity": invalidity(idata, link, by=by)}
    if output.as_json:
        print(json.dumps(_plain(idata, tables, texts), indent=2))
    else:
        print(*(texts[name] for name in ("title", "description", "source") if name in texts), sep="\n")
        print(_verdict_line(idata), _text(tables), f"Seed {idata.attrs['random_seed']}.", sep="\n")
    if output.folder is not None:
        from bayeslcm import export, write_report

        for name, frame in tables.items():
            export(frame, output.folder / f"{name}.csv")
        write_report(idata, output.folder / "report.html", link=link, **texts)
        print(f"Wrote {output.folder / 'report.html'}.", file=sys.stderr)
    if "convergence" in verdict_of(idata).failed:
        sys.exit(NOT_CONVERGED)


def _verdict_line(idata: xr.DataTree) -> str:
    """Above the tables, which mean little without it."""
    verdict = verdict_of(idata)
    return f"\n{'. '.join(verdict.headings)}. The notes below say more." if verdict.headings else "\nChecks passed."


def _plain(idata: xr.DataTree, tables: dict[str, Table], texts: dict[str, str]) -> dict[str, Any]:
    found: dict[str, Any] = {**texts, "random_seed": int(idata.attrs["random_seed"])}
    for name, frame in tables.items():
        index = [f"{level}_level" if level in frame.columns else level for level in frame.index.names]
        found[name] = json.loads(frame.rename_axis(index).reset_index(allow_duplicates=True).to_json(orient="records"))
    found["verdict"] = verdict_of(idata).word
    found["checks"] = [{"name": c.name, "status": c.status, "message": c.message} for c in verdicts(idata)]
    return found | {"notes": _notes(tables)}


def _notes(tables: dict[str, Table]) -> list[str]:
    return list(dict.fromkeys(note for frame in tables.values() for note in frame.notes))


def _text(tables: dict[str, Table]) -> str:
    """Narrow enough for a terminal: each interval is one column."""
    rates, bounds = tables.values()
    shown = bounds.iloc[:, :0].copy()
    for name in (
        "latent_rate",
        "invalidity",
        "true_rate",
        "proposition2",
        "p_condition4",
        "p_condition9",
        "p_optimism",
    ):
        parts = [bounds[name].map("{:.3f}".format)] if name in bounds else []
        if f"{name}_lower" in bounds:
            parts.append(
                [f"[{a:.3f}, {b:.3f}]" for a, b in zip(bounds[f"{name}_lower"], bounds[f"{name}_upper"], strict=True)]
            )
        shown[HEADINGS.get(name, name)] = [" ".join(cell) for cell in zip(*parts, strict=True)]
    interval, notes = rates["interval"].iloc[0], _notes(tables)
    if "true_prevalence" in bounds and bounds["true_prevalence"].nunique() == 1:
        notes.append("True prevalence {:.3f} [{:.3f}, {:.3f}].".format(*bounds.filter(like="true_prevalence").iloc[0]))
    first = rates[["median", "lower", "upper"]].to_string(float_format="{:.3f}".format)
    explained = "\n".join(textwrap.fill(note, 110, subsequent_indent="  ") for note in notes)
    sections = {"Error rates": first, "Invalidity": shown.to_string()}
    return "".join(f"\n{title} ({interval} intervals)\n{text}\n" for title, text in sections.items()) + f"\n{explained}"
