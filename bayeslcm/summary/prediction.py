"""`predict`."""

from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm.data.coding import UNKNOWN, Coding
from bayeslcm.data.patterns import MISSING, Patterns
from bayeslcm.data.ratings import Ratings
from bayeslcm.data.reading import read_ratings
from bayeslcm.data.table import tidy
from bayeslcm.errors import LCMError, listing
from bayeslcm.model.design import CHUNK, Design
from bayeslcm.model.tree import Fitted
from bayeslcm.results import Table, tails
from bayeslcm.summary.draws import publish

MOST_EVALUATIONS = 40_000_000  # rows times draws; beyond, fewer draws, down to FEWEST_DRAWS
FEWEST_DRAWS = 500


def _read_like(design: Design, frame: pd.DataFrame) -> Ratings:
    """With the classifiers and the coding of the fitted data."""
    names, codes = design.layout.classifiers, design.data.codes
    absent = {name.casefold(): name for name in names if name not in frame}
    for column in (column for column in frame if column not in (*names, *design.groups)):
        if close := get_close_matches(column.casefold(), absent, 1, 0.85):
            raise LCMError(f"Is the column {column!r} the classifier {absent[close[0]]!r}? Rename it, or drop it.")
    results, coding = {}, Coding(codes, frozenset(codes))
    for name in (name for name in names if name in frame and frame[name].notna().any()):
        results[name] = frame[name].array
        if codes:
            decoded = coding.attempt(frame[name])
            if (decoded == UNKNOWN).any():
                raise LCMError(
                    f"Column {name!r} holds {frame[name].iloc[(decoded == UNKNOWN).argmax()]!r}, which the fitted "
                    "coding does not explain. Use the same codes, or pass the result of read_ratings."
                )
            results[name] = np.where(decoded == MISSING, np.nan, decoded)
    if not results:
        raise LCMError(
            f"The new cases have no column of results from {listing(names)}. Read long data with read_ratings."
        )
    return read_ratings(
        frame[[name for name in design.groups if name in frame]].assign(**results), classifiers=list(results)
    )


def _as_fitted(design: Design, data: Any) -> Ratings:
    """New cases, with their classifiers numbered as in the fit. Some may be absent."""
    names = design.layout.classifiers
    if isinstance(data, pd.DataFrame):
        data = _read_like(design, data.rename(columns=tidy))
    if not isinstance(data, Ratings):
        raise LCMError("Pass new cases as a DataFrame, or as the result of read_ratings.")
    if unknown := [name for name in data.classifiers if name not in names]:
        raise LCMError(
            f"The fit knows nothing of {listing(unknown)}. Read the new cases with classifiers from {listing(names)}."
        )
    replace(data, missing_codes=data.missing_codes + design.data.missing_codes).refuse_doubtful(list(design.groups))
    old = data.patterns
    classifier = pd.Index(names).get_indexer(pd.Index(data.classifiers))[old.classifier]
    return replace(data, classifiers=names, patterns=Patterns.from_entries(len(old), old.row, classifier, old.result))


def predict(idata: xr.DataTree, data: Ratings | pd.DataFrame | None = None, *, ci_prob: float = 0.95) -> Table:
    """Each case's probability of being in the positive latent class, in the order and with the labels of the input.

    Parameters
    ----------
    idata : xarray.DataTree
    data : Ratings or DataFrame, optional
        The fitted cases by default. New cases need the model's populations and covariates, but not every classifier.
        A DataFrame is read with the coding of the fitted data.
    ci_prob : float

    Returns
    -------
    DataFrame
        `probability` (the posterior mean), `lower` and `upper`. A panel has a row for each case and wave.
    """
    fitted, ends = Fitted.of(idata), tails(ci_prob)
    design = fitted.design if data is None else fitted.design.for_cases(_as_fitted(fitted.design, data))
    values, pieces = fitted.thinned(max(FEWEST_DRAWS, MOST_EVALUATIONS // len(design.rows))), []
    waves = idata["posterior"].coords.get("wave")
    per_row = len(values) * (1 if waves is None else len(waves))
    for rows in np.array_split(np.arange(len(design.rows)), 1 + len(design.rows) * per_row // (10 * CHUNK)):
        positive = np.ascontiguousarray(design.evaluate(values, design.rows.take(rows))[1].transpose(1, 2, 0))
        pieces.append(np.stack([positive.mean(-1), *np.quantile(positive, ends, axis=-1)], axis=-1))
    by_row = np.concatenate([*pieces, np.full_like(pieces[0][:1], np.nan)])  # a row in no group has place -1
    index = design.data.columns.index
    if waves is not None:
        index = pd.MultiIndex.from_product([index, waves.to_numpy()], names=[index.name, "wave"])
    frame = pd.DataFrame(by_row[design.row_of].reshape(-1, 3), index, ["probability", "lower", "upper"])
    notes = []
    if data is not None:
        used = [design.layout.classifiers[j] for j in np.unique(design.rows.patterns.classifier)]
        notes.append(f"Predicted for {len(design.row_of):,} new row(s), from {listing(used)}.")
    if design.data.gold is not None and not design.model.gold:
        notes.append("These are chances of the latent class, from the results alone: the gold standard is not used.")
    if frame.isna().any(axis=None):
        notes.append("NaN marks a row that the model calls impossible, or a population without cases.")
    return publish(frame, idata, ci_prob, notes)
