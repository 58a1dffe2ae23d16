"""Analyses and studies as TOML files, and the examples that ship with the package."""

import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from bayeslcm.data.ratings import Ratings
from bayeslcm.data.reading import read_ratings
from bayeslcm.errors import LCMError, listing
from bayeslcm.fitting import fit
from bayeslcm.model.description import LINK
from bayeslcm.model.model import Model
from bayeslcm.theory.link import Link

TEXTS = ("title", "description", "source", "target")


@dataclass(frozen=True, eq=False)
class Analysis:
    model: Model
    data: Ratings
    options: dict[str, Any]  # for `fit`
    link: Link | None
    texts: dict[str, str]


def _read(path: str | os.PathLike[str], tables: tuple[str, ...]) -> dict[str, Any]:
    try:
        plain = tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise LCMError(
            f"Cannot read the specification {os.fspath(path)}: {getattr(error, 'strerror', None) or error}."
        ) from error
    _only(plain, (*TEXTS, *tables), "the specification")
    if wrong := [name for name, part in plain.items() if not isinstance(part, str if name in TEXTS else dict)]:
        raise LCMError(
            f"In the specification, {listing(TEXTS)} are text and the rest are [tables]; check {listing(wrong)}."
        )
    return plain


def _only(plain: Any, known: Any, where: str) -> dict[str, Any]:
    if not isinstance(plain, Mapping):
        raise LCMError(f"{where} must be a table with keys from {listing(known, 30)}.")
    if unknown := [name for name in plain if name not in known]:
        raise LCMError(f"Unknown key {listing(unknown)} in {where}. It takes {listing(known, 30)}.")
    return dict(plain)


def _keywords(function: Callable[..., Any], *excluded: str) -> list[str]:
    return [
        name
        for name, part in signature(function).parameters.items()
        if part.kind == part.KEYWORD_ONLY and name not in excluded
    ]


def _link(plain: Any) -> Link | None:
    if plain is not None and len(_only(plain, LINK, "[link]")) < len(LINK):
        raise LCMError(f"[link] needs both {listing(LINK)}.")
    return None if plain is None else Link(**plain)


def read_analysis(path: str | os.PathLike[str]) -> Analysis:
    """Read a specification and the data file that it names, relative to itself."""
    plain = _read(path, ("data", "model", "fit", "link"))
    reading = _only(plain.get("data", {}), ["file", *_keywords(read_ratings)], "[data]")
    if not isinstance(file := reading.pop("file", None), str):
        raise LCMError('The specification needs a [data] table with file = "...".')
    model = Model.from_dict(plain.get("model", {}))
    if "classifiers" not in reading:
        reading.setdefault("keep", _covariate_columns(model))
    options = _only(plain.get("fit", {}), _keywords(fit, "progressbar"), "[fit]")
    data = read_ratings(Path(path).parent / file, **reading)
    return Analysis(
        model, data, options, _link(plain.get("link")), {name: plain[name] for name in TEXTS if name in plain}
    )


def _covariate_columns(model: Model) -> list[str]:
    """The columns that are surely not classifiers. A log-linear term may name either kind."""
    return [name for name in model.columns(()) if name in model.population or name not in model.variant.columns(())]


def read_study(path: str | os.PathLike[str]) -> dict[str, dict[str, Any]]:
    """The arguments of `simulation_study` for each model in a study's specification."""
    from bayeslcm.studies.simulation import simulation_study
    from bayeslcm.studies.truth import Truth

    plain = _read(path, ("truth", "models", "grid", "study"))
    given = _only(plain.get("truth", {}), ("model", "parameters", "classifiers", "cases", "link"), "[truth]")
    try:
        cases = pd.DataFrame(given["cases"]) if "cases" in given else None
    except ValueError as error:
        raise LCMError("[truth.cases] holds lists of equal length, one for each column.") from error
    model = Model.from_dict(given.get("model", {}))
    truth = Truth(
        model,
        given.get("parameters", {}),
        classifiers=given.get("classifiers"),
        cases=cases,
        link=_link(given.get("link")),
    )
    options = _only(
        plain.get("study", {}), _keywords(simulation_study, "grid", "directory", "client", "progressbar"), "[study]"
    )
    models = {name: Model.from_dict(part) for name, part in plain.get("models", {}).items()} or {"model": model}
    if odd := [name for name in models if not name.replace("-", "_").isidentifier()]:
        raise LCMError(f"A model's name becomes a file name, so use letters, digits, - and _; not {listing(odd)}.")
    return {
        name: {"truth": truth, "model": part, "grid": plain.get("grid", {}), **options} for name, part in models.items()
    }


def examples(kind: str = "") -> dict[str, Path]:
    """The specifications that ship with the package; `kind` may be "studies"."""
    package = Path(__file__).parent
    folder = package / "examples" if (package / "examples").is_dir() else package.parent / "models"  # in a checkout
    return {path.stem: path for path in sorted((folder / kind).glob("*.toml"))}


def example_path(name: str) -> Path:
    if name not in examples():
        raise LCMError(f"There is no example {name!r}. Choose from {listing(examples(), 30)}.")
    return examples()[name]


def example(name: str) -> tuple[Model, Ratings]:
    """The model and data of an analysis that ships with the package. An unknown name lists them all."""
    analysis = read_analysis(example_path(name))
    return analysis.model, analysis.data
