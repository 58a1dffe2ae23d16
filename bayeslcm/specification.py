"""Analyses and studies as TOML files, and the examples that ship with the package."""

import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from inspect import signature
from pathlib import Path
from typing import Any

import pandas as pd

from bayeslcm.data.ratings import Ratings
from bayeslcm.data.reading import read_ratings
from bayeslcm.data.table import as_list
from bayeslcm.errors import LCMError, listing
from bayeslcm.fitting import fit
from bayeslcm.model.model import Model
from bayeslcm.results import interval_label, tails
from bayeslcm.theory.link import Link

TEXTS = ("title", "description", "source", "target")
ONE_FILE_ONLY = ("gold", "gold_positive", "gold_sampling", "sheet", "header", "skip_rows", "keep")  # not for new cases


@dataclass(frozen=True)
class Wanted:
    """A specification's [report] table: what to work out besides the fit."""

    by: Sequence[str] = ()
    contrast: Sequence[str] = ()
    leave_out: Sequence[str] = ()
    prior_sensitivity: bool = False
    dependence_sensitivity: bool = False
    predict: bool = False
    new_cases: str | Path | None = None
    ci_prob: float = 0.95
    ci_kind: str = "eti"

    def __post_init__(self) -> None:
        for name in ("by", "contrast", "leave_out"):
            object.__setattr__(self, name, as_list(getattr(self, name)))
        if wrong := [
            part.name for part in fields(self) if part.type is bool and not isinstance(getattr(self, part.name), bool)
        ]:
            raise LCMError(f"In [report], {listing(wrong)} must be true or false.")
        if unknown := [what for what in self.leave_out if what not in ("classifier", "population")]:
            raise LCMError(f"One can leave out each 'classifier' or each 'population', not {listing(unknown)}.")
        tails(self.ci_prob)
        interval_label(self.ci_prob, self.ci_kind)


@dataclass(frozen=True, eq=False)
class Analysis:
    model: Model
    data: Ratings
    options: dict[str, Any]  # for `fit`
    link: Link | None
    texts: dict[str, str]
    reading: dict[str, Any] = field(default_factory=dict)  # the keywords that also read new cases
    wanted: Wanted = field(default_factory=Wanted)
    rivals: dict[str, Model] = field(default_factory=dict)  # to compare with `model`
    scenarios: dict[str, Any] = field(default_factory=dict)  # for `prior_sensitivity`
    data_file: Path | None = None

    def __post_init__(self) -> None:
        known = [*self.model.columns(self.data.classifiers), *["population"] * bool(self.model.population)]
        if unknown := [name for name in (*self.wanted.by, *self.wanted.contrast) if name not in known]:
            raise LCMError(
                "Tables are split or contrasted by the model's populations and covariates "
                f"({listing(known) or 'none'}), not by {listing(unknown)}."
            )
        if "population" in self.wanted.leave_out and not self.model.population:
            raise LCMError("The model has no populations to leave out. Name their column with population=.")

    @property
    def files(self) -> list[Path]:
        return [Path(file) for file in (self.data_file, self.wanted.new_cases) if file is not None]

    def with_rivals(self, tables: Mapping[str, Any]) -> "Analysis":
        return replace(self, rivals=self.rivals | _rivals(self.model, tables))

    def read_new_cases(self) -> Ratings | None:
        if self.wanted.new_cases is None:
            return None
        if as_list(self.reading.get("abstain")):
            raise LCMError(
                "New cases may be too few to show which way each classifier votes. Add them to the data and predict "
                "for all, or recode the abstentions in both files."
            )
        reading: dict[str, Any] = self.reading | {"keep": self.model.columns(self.data.classifiers)}
        if not {"rater", "wave"} & reading.keys():
            reading |= {"classifiers": self.data.classifiers, "abstain": []}
        return read_ratings(self.wanted.new_cases, **reading)


def _rivals(main: Model, tables: Mapping[str, Any]) -> dict[str, Model]:
    return {name: _rival(main, name, stated) for name, stated in tables.items()}


def _rival(main: Model, name: str, stated: Any) -> Model:
    """A model that is like the main one wherever its own table is silent."""
    if not isinstance(stated, Mapping):
        raise LCMError(f"[models.{name}] must be a table, written like [model].")
    inherited = main.to_dict()
    priors = inherited.pop("priors", {})
    if "variant" in stated:
        inherited = {key: part for key, part in inherited.items() if key not in vars(main.variant)}
    bare = Model.from_dict(inherited | {key: part for key, part in stated.items() if key != "priors"})
    shared = {key: prior for key, prior in priors.items() if key in bare.supports}
    return Model.from_dict(bare.to_dict() | {"priors": shared | stated.get("priors", {})})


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
    return None if plain is None else Link(**_only(plain, [part.name for part in fields(Link)], "[link]"))


def read_analysis(path: str | os.PathLike[str]) -> Analysis:
    """Read a specification and the data file that it names, relative to itself."""
    return analysis_of(
        _read(path, ("data", "model", "fit", "link", "models", "scenarios", "report")), Path(path).parent
    )


def analysis_of(plain: Mapping[str, Any], folder: Path) -> Analysis:
    """From a specification's tables. Files are relative to `folder`."""
    reading = _only(plain.get("data", {}), ["file", *_keywords(read_ratings)], "[data]")
    if not isinstance(file := reading.pop("file", None), str):
        raise LCMError('The specification needs a [data] table with file = "...".')
    model = Model.from_dict(plain.get("model", {}))
    model = model.for_panel() if "wave" in reading else model
    options = _only(plain.get("fit", {}), _keywords(fit, "progressbar"), "[fit]")
    wanted = _only(plain.get("report", {}), [part.name for part in fields(Wanted)], "[report]")
    if "new_cases" in wanted:
        wanted["new_cases"] = folder / str(wanted["new_cases"])
    rivals = _rivals(model, plain.get("models", {}))
    covariates = [name for part in (model, *rivals.values()) for name in _covariate_columns(part)]
    covariates = [name for name in covariates if name not in as_list(reading.get("classifiers"))]
    reading["keep"] = [*as_list(reading.get("keep")), *covariates]
    data = read_ratings(folder / file, **reading)
    return Analysis(
        model,
        data,
        options,
        _link(plain.get("link")),
        texts={name: plain[name] for name in TEXTS if name in plain},
        reading={name: value for name, value in reading.items() if name not in ONE_FILE_ONLY or value is False},
        wanted=Wanted(**wanted),
        rivals=rivals,
        scenarios={name: _scenario(part) for name, part in plain.get("scenarios", {}).items()},
        data_file=folder / file,
    )


def _scenario(plain: Any) -> Any:
    return plain | {"link": _link(plain["link"])} if isinstance(plain, dict) and "link" in plain else plain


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
