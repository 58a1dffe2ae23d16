"""The result of `plan_study`."""

from dataclasses import dataclass

import xarray as xr

from bayeslcm.results import Table


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """`required` is the number of cases that reaches the wanted width, or None; `statement` says so in words."""

    table: Table
    study: xr.Dataset
    required: int | None
    statement: str

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()
