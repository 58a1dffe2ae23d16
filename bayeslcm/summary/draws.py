"""The draws that tables are made from: over the sample, by level, or at given covariates."""

import json
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.design import Design
from bayeslcm.model.layout import covariate_frame, distinct, locate
from bayeslcm.model.quantities import BY_CLASSIFIER, margins_by
from bayeslcm.model.tree import DRAWS, Draws, Fitted, is_fit, marked
from bayeslcm.results import Table, interval_label, tails

LEVEL = "level"
By = str | Sequence[str] | None


def posterior_of(idata: Draws) -> xr.Dataset:
    """From a fit, or from any tree or Dataset that holds alpha, beta and prevalence."""
    found: Any = idata["posterior"] if isinstance(idata, xr.DataTree) and "posterior" in idata.children else idata
    found = found.to_dataset() if isinstance(found, xr.DataTree) else found
    if isinstance(found, xr.Dataset) and "classifier_waves" in found.attrs:
        waves = pd.Series(json.loads(found.attrs["classifier_waves"]))[found["classifier"].to_numpy()]
        found = found.assign_coords(classifier_wave=("classifier", waves.to_list()))
    if is_fit(idata):
        return found
    if (
        not isinstance(found, xr.Dataset)
        or not {"alpha", "beta", "prevalence"} <= found.keys()
        or "draw" not in found.dims
    ):
        raise LCMError(
            "Pass a fit, or a tree or Dataset with 'alpha', 'beta' and 'prevalence' over 'chain' and 'draw'."
        )
    found = found if "chain" in found.dims else found.expand_dims("chain")
    if not all(((found[name] >= 0) & (found[name] <= 1)).all() for name in ("alpha", "beta", "prevalence")):
        raise LCMError("Draws of alpha, beta and prevalence must be probabilities, with none missing.")
    for name in found.keys() & {*BY_CLASSIFIER}:  # samplers call an unnamed dimension alpha_dim_0, beta_dim_0, ...
        if "classifier" not in found[name].dims:
            own = [dim for dim in found[name].dims if dim not in DRAWS]
            found = found.assign(
                {
                    name: found[name].rename({own[-1]: "classifier"})
                    if own
                    else found[name].expand_dims("classifier", -1)
                }
            )
    if "wave" in found["prevalence"].dims and "classifier_wave" not in found.coords:
        if "wave_of_classifier" not in found:
            raise LCMError("Prevalence varies by wave. Add the coordinate 'classifier_wave', or use attach.")
        places = found["wave_of_classifier"].to_numpy()[0, 0].astype(int)
        found = found.assign_coords(classifier_wave=("classifier", found["wave"].to_numpy()[places]))
    return found.assign(sensitivity=1 - found["beta"], specificity=1 - found["alpha"])


def levels(design: Design, by: By) -> tuple[np.ndarray, pd.DataFrame]:
    """Each group's level, and the levels."""
    names = [by] if isinstance(by, str) else list(by or ())
    if names == ["population"] and "population" not in design.groups and design.layout.population_columns:
        names = list(design.layout.population_columns)
    _require_columns(design, names)
    found = distinct(design.groups[names])
    return locate(design.groups, found), found


def _require_columns(design: Design, names: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in design.groups]:
        known = listing(design.groups.columns) or "none"
        raise LCMError(f"{listing(unknown)} is not a population or covariate of this model, which has {known}.")


def rate_draws(idata: Draws, by: By = None, at: Any = None) -> xr.Dataset:
    """With `by` or `at` there is a dimension `level`, and the columns' values are in `attrs["levels"]`."""
    posterior = posterior_of(idata)
    overall = posterior[[name for name in ("prevalence", *BY_CLASSIFIER) if name in posterior]]
    if not by and at is None:
        return overall
    if by and at is not None:
        raise LCMError("Pass by or at, not both.")
    if not is_fit(idata) and isinstance(by, str):
        if by in overall["alpha"].dims:
            return _with_levels(overall, by)
        constant = "A" not in overall or bool(
            (abs(overall.get("least_youden", 9) + overall["alpha"] + overall["beta"] - 1) < 1e-9).all()
        )
        if by == "population" and "population_prevalence" in posterior and constant:
            return _with_levels(overall.assign(prevalence=posterior["population_prevalence"]), by)
    fitted = Fitted.of(idata)
    design = fitted.design
    if design.variant.panel:
        level, found = levels(design, by)
        if at is not None:
            raise LCMError("A panel's rates have no covariates. Use by for its populations.")
        weights = xr.DataArray(
            (level[:, None] == np.arange(len(found))) * design.size[:, None], dims=("population", LEVEL)
        )
        prevalence = xr.dot(posterior["population_prevalence"], weights / weights.sum("population"), dim="population")
        return overall.assign(prevalence=prevalence).assign_attrs(levels=found)
    if by:
        level, found = levels(design, by)
        parts = margins_by(design, fitted.flat, level, fitted.seed)
    else:
        found, parts = _at(fitted, at)
    dims, shape = (*DRAWS, LEVEL, "classifier"), fitted.values.shape[:2]
    variables = {name: (dims[: part.ndim + 1], part.reshape(*shape, *part.shape[1:])) for name, part in parts.items()}
    return xr.Dataset(variables, overall.coords, {"levels": found})


def _with_levels(draws: xr.Dataset, dim: str) -> xr.Dataset:
    found = pd.DataFrame({dim: draws[dim].to_numpy()})
    return draws.drop_vars(dim, errors="ignore").rename({dim: LEVEL}).assign_attrs(levels=found)


def _at(fitted: Fitted, at: Any) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The given columns are set for every case; the others keep their values in the sample."""
    design = fitted.design
    if isinstance(at, Mapping):
        at = pd.DataFrame(list(product(*map(np.atleast_1d, at.values()))), columns=list(at))
    if not isinstance(at, pd.DataFrame) or at.empty:
        raise LCMError('at takes covariate values, such as {"age": [30, 60]}, or a DataFrame of them.')
    _require_columns(design, list(at.columns))
    points, parts = covariate_frame(at, list(at.columns), np.ones(len(at), bool)).reset_index(drop=True), []
    for row in range(len(points)):
        moved = design.for_frame(design.groups.assign(**{name: points[name][row] for name in points}), design.size)
        level = 1 * (moved.size == 0)  # a log-linear model keeps all its groups, and weights them itself
        parts.append({name: part[:, 0] for name, part in margins_by(moved, fitted.flat, level, None).items()})
    return points, {name: np.stack([part[name] for part in parts], axis=1) for name in parts[0]}


def own_prevalence(draws: xr.Dataset) -> xr.DataArray:
    """The prevalence that each classifier faces: in a panel, its wave's."""
    prevalence = draws["prevalence"]
    return prevalence.sel(wave=draws["classifier_wave"]).drop_vars("wave") if "wave" in prevalence.dims else prevalence


def quantile(draws: xr.DataArray, q: float, exact: bool = False) -> xr.DataArray:
    """`exact` picks an actual draw, which infinite values need."""
    return draws.reduce(np.quantile, DRAWS, q=q, method="inverted_cdf" if exact else "linear")


def describe(
    draws: xr.DataArray, ci_prob: float, prefix: str = "", exact: bool = False, ci_kind: str = "eti"
) -> dict[str, xr.DataArray]:
    """The median and the interval, as columns."""
    low, high = tails(ci_prob)
    names = (prefix, f"{prefix}_lower", f"{prefix}_upper") if prefix else ("median", "lower", "upper")
    found = np.quantile(
        draws.transpose(*DRAWS, ...), (0.5, low, high), (0, 1), method="inverted_cdf" if exact else "linear"
    )
    if ci_kind == "hdi":
        found[1:] = _shortest(draws.transpose(*DRAWS, ...).to_numpy().reshape(-1, *found.shape[1:]), ci_prob)
    shape = draws.isel(dict.fromkeys(DRAWS, 0), drop=True)
    return {name: shape.copy(data=part) for name, part in zip(names, found, strict=True)}


def _shortest(draws: np.ndarray, ci_prob: float) -> np.ndarray:
    """The ends of the highest-density interval, over the first axis."""
    from arviz_stats.base import array_stats

    return np.moveaxis(array_stats.hdi(draws, ci_prob, axis=0), -1, 0)


def as_frame(columns: Mapping[str, xr.DataArray], order: Sequence[str], source: xr.Dataset) -> pd.DataFrame:
    """Columns over the same dimensions, indexed by the levels of `source` and then by `order`."""
    found = xr.Dataset(columns).reset_coords(drop=True)
    if "levels" in source.attrs and LEVEL not in found.dims:
        found = found.expand_dims({LEVEL: len(source.attrs["levels"])})
    dims = [dim for dim in dict.fromkeys([LEVEL, *order, *found.dims]) if dim in found.dims]
    frame = found.to_dataframe(dims) if dims else pd.DataFrame({name: [part.item()] for name, part in found.items()})
    if LEVEL not in dims:
        return frame
    index = frame.index.to_frame(index=False)
    named = source.attrs["levels"].iloc[index.pop(LEVEL)].reset_index(drop=True)
    named = named.rename(columns={name: f"{name}_level" for name in index})  # a population named "classifier"
    return frame.set_axis(pd.MultiIndex.from_frame(pd.concat([named, index], axis=1)))


def publish(
    frame: pd.DataFrame, idata: Draws, ci_prob: float, own_notes: Sequence[str] = (), ci_kind: str = "eti"
) -> Table:
    """Label the interval and the fit's verdict in every row, so that no export loses either."""
    return marked(frame.assign(interval=interval_label(ci_prob, ci_kind)), idata, own_notes)
