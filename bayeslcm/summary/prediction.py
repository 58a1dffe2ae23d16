"""Each case's probability of the positive latent class."""

from collections.abc import Iterator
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
from bayeslcm.model.design import Design
from bayeslcm.model.evaluator import CHUNK
from bayeslcm.model.tree import Fitted
from bayeslcm.results import tails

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
                    f"Column {name!r} holds {str(frame[name].iloc[(decoded == UNKNOWN).argmax()])!r}, which the "
                    "fitted coding does not explain. Use the same codes, or pass the result of read_ratings."
                )
            results[name] = np.where(decoded == MISSING, np.nan, decoded)
    if not results:
        raise LCMError(
            f"The new cases have no column of results from {listing(names)}. Read long data with read_ratings."
        )
    covariates = [name for name in design.groups if name in frame]
    return read_ratings(frame[covariates].assign(**results), classifiers=list(results), keep=covariates, abstain=[])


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


def design_for(fitted: Fitted, data: Ratings | pd.DataFrame | None) -> Design:
    """Of new cases, or else of the fitted ones."""
    return fitted.design if data is None else fitted.design.for_cases(_as_fitted(fitted.design, data))


def latent_chances(fitted: Fitted, design: Design) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The design's rows in pieces, each with P(U = 1 | results) by (row, wave, thinned draw)."""
    values = fitted.thinned(max(FEWEST_DRAWS, MOST_EVALUATIONS // len(design.rows)))
    per_row = len(values) * (len(design.layout.classifiers) if design.variant.panel else 1)
    pieces = min(len(design.rows), 1 + len(design.rows) * per_row // (10 * CHUNK))
    for rows in np.array_split(np.arange(len(design.rows)), pieces):
        yield rows, np.ascontiguousarray(design.evaluate(values, design.rows.take(rows))[1].transpose(1, 2, 0))


def by_input_row(design: Design, pieces: list[np.ndarray]) -> np.ndarray:
    """From values for the design's rows. An input row in no group has place -1, and gets NaN."""
    return np.concatenate([*pieces, np.full_like(pieces[0][:1], np.nan)])[design.row_of]


def latent_table(idata: xr.DataTree, fitted: Fitted, design: Design, ci_prob: float) -> tuple[pd.DataFrame, list[str]]:
    """`predict`'s columns against the latent class, and their notes."""
    ends = tails(ci_prob)
    pieces = [
        np.stack([positive.mean(-1), *np.quantile(positive, ends, axis=-1)], axis=-1)
        for _, positive in latent_chances(fitted, design)
    ]
    index, waves = design.data.columns.index, idata["posterior"].coords.get("wave")
    if waves is not None:
        index = pd.MultiIndex.from_product([index, waves.to_numpy()], names=[index.name, "wave"])
    frame = pd.DataFrame(by_input_row(design, pieces).reshape(-1, 3), index, ["probability", "lower", "upper"])
    notes = []
    if design is not fitted.design:
        used = [design.layout.classifiers[j] for j in np.unique(design.result_rows.patterns.classifier)]
        notes.append(f"Predicted for {len(design.row_of):,} new row(s), from {listing(used)}.")
    if frame.isna().any(axis=None):
        notes.append("NaN marks a row that the model calls impossible, or a population without cases.")
    return frame, notes
