"""Compare fits by leave-one-case-out cross-validation."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import logsumexp

from bayeslcm import limits
from bayeslcm.errors import LCMError, listing
from bayeslcm.inference.diagnostics import diagnose
from bayeslcm.model.evaluator import CHUNK
from bayeslcm.model.in_pymc.observations import by_case
from bayeslcm.model.quantities import flattened
from bayeslcm.model.tree import DRAWS, Fitted, sample_note, verdict_of
from bayeslcm.results import Table, table

GOOD_K = 0.7


def _pointwise(fitted: Fitted, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For pieces of the rows: log P(results | covariates), and log P(covariates) where modelled; by (row, draw)."""
    design, values = fitted.design, fitted.flat
    log_share = design.log_share(values)
    for piece in np.array_split(rows, 1 + len(rows) * len(values) // (10 * CHUNK)):
        yield design.evaluate(values, design.rows.take(piece))[0].T, log_share[:, design.result_rows.group[piece]].T


def _loo(fitted: Fitted) -> pd.DataFrame:
    """For one case of each input row. Cases of one row leave out alike, so counts weight these values."""
    from arviz_stats.base import array_stats

    design = fitted.design
    seen, pieces = np.flatnonzero(design.rows.count), []
    efficiency = diagnose(fitted.values[..., design.space.free])["ess_bulk"].mean() / len(fitted.flat)
    for results, covariates in _pointwise(fitted, seen):
        varies = np.ptp(results + covariates, axis=1) > 1e-12  # a case without results has the same value in every draw
        weights, k = np.full(results.shape, -np.log(results.shape[1])), np.zeros(len(results))
        if varies.any():
            weights[varies], k[varies] = array_stats.psislw((results + covariates)[varies], r_eff=efficiency, axis=-1)
        elpd = logsumexp(weights + results, axis=1)
        pieces.append(np.column_stack([elpd, logsumexp(results, axis=1) - np.log(results.shape[1]) - elpd, k]))
    by_row = pd.DataFrame(np.vstack(pieces), seen, ["elpd", "p", "k"])
    return by_row.loc[design.row_of[design.data.count > 0]].reset_index(drop=True)


def _same_cases(a: Fitted, b: Fitted) -> bool:
    first, second = a.design.data, b.design.data
    arrays = [(d.count, d.pattern, d.patterns.start, d.patterns.classifier, d.patterns.result) for d in (first, second)]
    alike = first.classifiers == second.classifiers and bool(a.design.model.gold) == bool(b.design.model.gold)
    return alike and all(map(np.array_equal, *arrays))


def compare(fits: Mapping[str, xr.DataTree]) -> Table:
    """Rank fits to the same data by PSIS leave-one-case-out, best first, beside each one's median error rates.

    `elpd_diff` is the loss against the best and `dse` its standard error. `pareto_k` is the largest of any case;
    above 0.7 that case's value is unreliable. The prediction is always of the results given the covariates.
    """
    if not isinstance(fits, Mapping) or not fits:
        raise LCMError('compare takes fits by name, such as {"independent": first, "random effects": second}.')
    fitted = {name: Fitted.of(idata) for name, idata in fits.items()}
    first = next(iter(fitted.values()))
    if others := [name for name, part in fitted.items() if not _same_cases(first, part)]:
        raise LCMError(
            f"{listing(others)} and {next(iter(fits))!r} fit different data. Fit each model to the same ratings."
        )
    count = first.design.data.count[first.design.data.count > 0]

    def total_and_error(values: pd.Series) -> tuple[float, float]:
        return count @ values, np.sqrt(count @ (values - np.average(values, weights=count)) ** 2)

    loos = dict(
        sorted(((name, _loo(part)) for name, part in fitted.items()), key=lambda item: -count @ item[1]["elpd"])
    )
    best, rows = next(iter(loos.values())), {}
    for rank, (name, loo) in enumerate(loos.items()):
        (elpd, se), (loss, dse) = total_and_error(loo["elpd"]), total_and_error(best["elpd"] - loo["elpd"])
        rows[name] = {
            "rank": rank, "elpd_loo": elpd, "se": se, "p_loo": count @ loo["p"], "elpd_diff": loss, "dse": dse,
            "pareto_k": loo["k"].max(), "unreliable_cases": int(count @ (loo["k"] > GOOD_K)),
            **verdict_of(fits[name]).columns,
        }  # fmt: skip
    medians = [
        flattened(fits[name].posterior.dataset[["prevalence", "alpha", "beta"]].median(DRAWS)).to_pandas()
        for name in rows
    ]
    frame, rates = pd.DataFrame.from_dict(rows, "index"), pd.DataFrame(medians, index=list(rows))
    shift = (rates - rates.iloc[0]).abs()
    notes = [sample_note(first.design.data)]
    notes += [f"{name!r}: {heading}." for name in rows for heading in verdict_of(fits[name]).headings]
    for name in frame.index[1:]:
        close = frame.loc[name, "elpd_diff"] < max(4, 2 * frame.loc[name, "dse"])
        moved = shift.loc[name].idxmax()
        notes.append(
            f"{name!r} predicts {'about as well as' if close else 'worse than'} {frame.index[0]!r}; the estimate that "
            f"differs most is {moved}: {rates.loc[name, moved]:.3f} against {rates.iloc[0][moved]:.3f}."
        )
    return table(frame.assign(largest_shift=shift.max(axis=1)).join(rates).rename_axis("model"), notes)


def with_log_likelihood(idata: xr.DataTree) -> xr.DataTree:
    """A copy with a `log_likelihood` group of one value for each case and draw, as `az.loo` needs."""
    fitted = Fitted.of(idata)
    design = fitted.design
    limits.enforce(design.data.cases * len(fitted.flat), limits.STORED_VALUES, "log-likelihood values", "Use compare.")
    by_row = np.vstack(
        [results + covariates for results, covariates in _pointwise(fitted, np.arange(len(design.rows)))]
    )
    of_cases = by_row[by_case(design)].T.reshape(*fitted.values.shape[:2], -1)
    tree = idata.copy()
    tree["log_likelihood"] = xr.Dataset(
        {"results": ((*DRAWS, "case"), of_cases)}, {dim: idata.posterior[dim] for dim in DRAWS}
    )
    return tree
