"""Dates that arrive as text."""

import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

from bayeslcm.errors import LCMError

SHORT_YEARS = [mark.join(parts) for mark in "/.-" for parts in (("%d", "%m", "%y"), ("%m", "%d", "%y"))]
OTHER_FORMATS = [*SHORT_YEARS, "%d-%b-%y", "%b-%y", "%b %Y", "%B %Y", "%m/%Y", "ISO8601"]  # pandas guesses none


def as_dates(column: pd.Series, dayfirst: bool | None) -> pd.Series:
    """The column as dates if one format reads all its text, or else unchanged."""
    if not pd.api.types.is_string_dtype(column) or column.dtype == "category":
        return column
    codes, texts = pd.factorize(column)
    if texts.str.fullmatch(r"\d{1,4}").any():
        return column
    readings = {form: pd.to_datetime(texts, format=form, errors="coerce", utc=True) for form in _formats(texts[0])}
    complete = {form: dates.tz_localize(None) for form, dates in readings.items() if dates.notna().all()}
    if len({tuple(dates) for dates in complete.values()}) > 1:
        if dayfirst is None:
            raise LCMError(
                f"Column {column.name!r} holds dates such as {texts[0]!r}, whose day and month could go either way. "
                "Pass dayfirst=True if the day comes first, or dayfirst=False if the month does."
            )
        complete = {form: dates for form, dates in complete.items() if form.startswith("%d") == dayfirst}
    if not complete:
        return column
    return pd.Series(next(iter(complete.values()))[codes], column.index, name=column.name)


def _formats(example: str) -> list[str]:
    with warnings.catch_warnings(action="ignore"):  # pandas warns where only the other order reads the example
        guesses = [guess_datetime_format(example, dayfirst=dayfirst) for dayfirst in (False, True)]
    # Nobody writes year, day, month.
    return [form for form in guesses if form and not (form.startswith("%Y") and "%d" in form[:5])] + OTHER_FORMATS
