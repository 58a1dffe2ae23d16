"""Which rows of a table a plot shows, and what it calls them."""

from collections.abc import Callable, Sequence
from typing import Any

import pandas as pd

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.layout import label
from bayeslcm.model.quantities import Name

ERRORS = {"alpha": "False positive rate", "beta": "False negative rate"}
ACCURACIES = {"beta": "Sensitivity", "alpha": "Specificity"}  # by the error that each complements
Names = Sequence[str] | None
KINDS = {"alpha": "false positive", "beta": "false negative"}
WORDS = {"population_prevalence": "prevalence", "invalidity_bound": "far end of invalidity"}


def table_of(source: Any, make: Callable[..., pd.DataFrame], column: str, *args: Any, **options: Any) -> pd.DataFrame:
    """`make`'s table from a fit, unless `source` is that table already, as its `column` shows."""
    if not isinstance(source, pd.DataFrame):
        return make(source, *args, **options)
    if column not in source or "classifier" not in source.index.names:
        raise LCMError(f"This table is not from {make.__name__}. Pass that function's result.")
    return source


def chosen(wanted: Names, known: Sequence[str], what: str) -> list[str]:
    """The names wanted; by default all."""
    names = list(known) if wanted is None else [wanted] if isinstance(wanted, str) else list(wanted)
    if not names or any(name not in known for name in names):
        raise LCMError(f"Choose {what} from {listing(known, 40)}, not {wanted!r}.")
    return list(dict.fromkeys(names))


def by_error(
    table: pd.DataFrame, level: str, classifiers: Names, rates: Sequence[str] = tuple(ERRORS)
) -> dict[str, pd.DataFrame]:
    """The rows of each of two rates, with each classifier's together."""
    parts = {error: pd.DataFrame(table[table.index.get_level_values(level) == error]) for error in rates}
    if any(part.empty for part in parts.values()):
        raise LCMError(f"The table needs its rows for both {' and '.join(rates)}. Pass it whole, and use classifiers=.")
    owners = parts[rates[0]].index.get_level_values("classifier")
    names = chosen(classifiers, list(owners.unique()), "classifiers")
    order = [row for name in names for row in (owners == name).nonzero()[0]]
    return {error: part.iloc[order].droplevel(level) for error, part in parts.items()}


def row_labels(index: pd.Index) -> list[str]:
    """Such as "antibody, week 2"."""
    levels = sorted(enumerate(index.names), key=lambda level: level[1] not in ("classifier", "pattern"))
    columns = [
        [label(value) if name in ("classifier", "pattern") else f"{name} {label(value)}" for value in values]
        for at, name in levels
        for values in [index.get_level_values(at)]
    ]
    return [", ".join(parts) for parts in zip(*columns, strict=True)]


def in_words(name: Name) -> str:
    """A title: the quantity on one line, and whose it is on the next."""
    owners = [KINDS[label] if dim == "error" else label for dim, label in name.labels.items()]
    return f"{WORDS.get(name.variable, name.variable).replace('_', ' ').capitalize()}\n{', '.join(owners)}".strip()
