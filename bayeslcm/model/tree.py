"""A fit as an ArviZ DataTree that carries its own model and data."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm.data.patterns import Patterns
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError, listing
from bayeslcm.model.design import Design
from bayeslcm.model.formats import describe, described
from bayeslcm.model.layout import label
from bayeslcm.model.quantities import quantities
from bayeslcm.results import Check, Table, Verdict, table

type Draws = xr.DataTree | xr.Dataset  # a fit, or draws of alpha, beta and prevalence from elsewhere

DRAWS = ("chain", "draw")


@dataclass(frozen=True, eq=False)
class Fitted:
    """What a tree says, ready to compute with."""

    design: Design
    values: np.ndarray  # (chain, draw, element)
    seed: int

    @classmethod
    def of(cls, idata: Draws) -> "Fitted":
        if not is_fit(idata):
            raise LCMError(
                "The first argument must be the result of fit or load. For draws from to_pymc, use attach. "
                "A result of fit_ml has its own table, predict and entropy methods."
            )
        design = described(idata.attrs, _read_data(idata["constant_data"]))
        if idata.attrs.get("sampler") == "pymc":
            design = design.uncompiled()
        values = idata["parameters"]["value"].transpose(*DRAWS, "parameter")
        if list(values["parameter"].to_numpy()) != design.space.names:  # names, not positions, are the format
            values = values.sel(parameter=design.space.names)
        return cls(design, np.ascontiguousarray(values.to_numpy()), seed_of(idata))

    @property
    def flat(self) -> np.ndarray:
        return self.values.reshape(-1, self.values.shape[-1])

    def thinned(self, most: int) -> np.ndarray:
        return thinned(self.flat, most)


def thinned(values: np.ndarray, most: int) -> np.ndarray:
    """At most that many draws, evenly spread."""
    return values[np.linspace(0, len(values) - 1, min(most, len(values))).astype(int)]


def is_fit(idata: Draws) -> bool:
    return isinstance(idata, xr.DataTree) and "bayeslcm_format" in idata.attrs


def seed_of(idata: Draws) -> int:
    """What makes functions of a fit repeatable."""
    return int(idata.attrs["random_seed"]) if is_fit(idata) else 0


def as_tree(
    design: Design,
    values: np.ndarray,
    seed: int,
    statistics: dict[str, np.ndarray],
    posterior: xr.Dataset | None = None,
) -> xr.DataTree:
    """`parameters` holds the sampled values themselves; there a rate is the one at the covariates' mean."""
    posterior = quantities(design, values, DRAWS, seed) if posterior is None else posterior
    if "classifier_wave" in posterior.coords:  # az.summary fails on a coordinate that is not a dim
        waves = json.dumps(posterior["classifier_wave"].to_series().to_dict())
        posterior = posterior.drop_vars("classifier_wave").assign_attrs(classifier_waves=waves)
    draws = {dim: posterior[dim].variable for dim in DRAWS}
    groups = {
        "posterior": posterior,
        "parameters": xr.Dataset({"value": ((*DRAWS, "parameter"), values)}, draws | {"parameter": design.space.names}),
        "sample_stats": xr.Dataset({name: (DRAWS, column) for name, column in statistics.items()}, draws),
        "constant_data": _write_data(design.data),
    }
    attrs = describe(design) | {"random_seed": str(seed)}
    return xr.DataTree(xr.Dataset(attrs=attrs), {name: xr.DataTree(group) for name, group in groups.items()})


def record_checks(tree: xr.DataTree, checks: Iterable[Check]) -> None:
    tree.attrs["checks"] = json.dumps([check.record() for check in checks])


def verdicts(idata: Draws) -> list[Check]:
    """The checks that `fit` ran, without their tables."""
    return [Check(**record) for record in json.loads(idata.attrs.get("checks", "[]"))] if is_fit(idata) else []


def verdict_of(idata: Draws) -> Verdict:
    return Verdict.of(verdicts(idata))


def sample_note(data: Ratings) -> str:
    return f"{data.cases:,} cases; classifiers {listing(data.classifiers)}."


def spacing_note(design: Design) -> list[str]:
    """One sentence if a panel's waves are unevenly spaced."""
    waves = design.structure.waves
    if (np.diff(waves.steps) == 1).all():
        return []
    steps = ", ".join(map(str, waves.steps[:12])) + " and so on" * (len(waves.steps) > 12)
    return [f"The waves {listing(waves.labels)} are at steps {steps} of the chain, and a transition is one step."]


def extension_note(idata: xr.DataTree) -> list[str]:
    """What a user added to the model in PyMC, if anything."""
    return [idata.attrs["extension"]] if "extension" in idata.attrs else []


def notes(idata: Draws) -> list[str]:
    """What every table from this fit must say."""
    marks = {"fail": "FAILED CHECK", "warn": "Caution"}
    raised = [f"{marks[c.status]} ({c.name}): {c.message}" for c in verdicts(idata) if c.status in marks]
    return raised + (json.loads(idata.attrs.get("remarks", "[]")) if is_fit(idata) else [])


def marked(frame: pd.DataFrame, idata: Draws, own_notes: Sequence[str] = ()) -> Table:
    """A table of results from this fit, with the fit's verdict and notes."""
    return table(frame, [*notes(idata), *own_notes], verdict_of(idata))


def _plain(values: Any) -> np.ndarray:
    """Numbers or text: all that netCDF holds."""
    array = np.asarray(values)
    return array if array.dtype.kind in "iuf" else np.array([label(value) for value in values], object)


def _write_data(data: Ratings) -> xr.Dataset:
    """Columns are numbered, because netCDF restricts the names of variables."""
    variables = {
        "pattern_start": ("pattern_edge", data.patterns.start),
        "entry_classifier": ("entry", data.patterns.classifier),
        "entry_result": ("entry", data.patterns.result),
        "pattern": ("row", data.pattern),
        "count": ("row", data.count),
        **{f"column_{at}": ("row", _plain(data.columns[name])) for at, name in enumerate(data.columns)},
    }
    if data.gold is not None:
        variables["gold"] = ("row", data.gold)
    if not data.columns.index.equals(pd.RangeIndex(len(data.count))):
        variables["row_label"] = ("row", _plain(data.columns.index))
    names: dict[str, Any] = {"classifiers": data.classifiers, "columns": list(data.columns), "notes": data.notes}
    names |= {"codes": data.codes, "missing_codes": data.missing_codes, "gold_sampling": data.gold_sampling}
    names["panel"] = data.panel
    names["levels"] = {
        name: list(part.cat.categories) for name, part in data.columns.items() if part.dtype == "category"
    }
    names["index"] = None if data.columns.index.name is None else str(data.columns.index.name)
    return xr.Dataset(variables, attrs={"names": json.dumps(names)})


def _read_data(group: Any) -> Ratings:
    names, arrays = json.loads(group.attrs["names"]), {name: part.to_numpy() for name, part in group.data_vars.items()}
    index = pd.Index(arrays.get("row_label", range(len(arrays["count"]))), name=names["index"])
    columns = pd.DataFrame({name: arrays[f"column_{at}"] for at, name in enumerate(names["columns"])}, index=index)
    columns = columns.astype({name: pd.CategoricalDtype(levels) for name, levels in names["levels"].items()})
    patterns = Patterns(arrays["pattern_start"], arrays["entry_classifier"], arrays["entry_result"])
    rows = arrays["pattern"], arrays["count"], columns, arrays.get("gold")
    data = Ratings(
        tuple(names["classifiers"]),
        patterns,
        *rows,
        notes=tuple(names["notes"]),
        codes=names["codes"],
        gold_sampling=names.get("gold_sampling"),
        missing_codes=tuple(names.get("missing_codes", ())),
        panel=names.get("panel", False),
    )
    data.require_consistent()
    return data
