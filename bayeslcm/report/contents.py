"""The results that a report presents, each computed once."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd
import xarray as xr

from bayeslcm.checking import check
from bayeslcm.model.design import Design
from bayeslcm.model.tree import Fitted, verdicts
from bayeslcm.results import Check, Checks, Table
from bayeslcm.studies.refits import Sensitivity
from bayeslcm.summary.rates import error_rates
from bayeslcm.theory.accuracy import accuracy_on
from bayeslcm.theory.basis import Basis, has_latent_class
from bayeslcm.theory.link import Link
from bayeslcm.theory.tables import invalidity_on


@dataclass(frozen=True, eq=False)
class Contents:
    idata: xr.DataTree
    link: Link | None
    studies: Mapping[str, Sensitivity]  # by title
    comparison: pd.DataFrame | None
    contrasts: pd.DataFrame | None
    predictions: pd.DataFrame | None
    ci_prob: float
    ci_kind: str  # of the latent estimates

    @cached_property
    def design(self) -> Design:
        return Fitted.of(self.idata).design

    @property
    def verified(self) -> int:
        return self.design.verified

    @cached_property
    def checks(self) -> Checks:
        """With the tables behind them. What the fit recorded stands, so that no two outputs disagree."""
        recorded = {found.name: found for found in verdicts(self.idata)}
        checks = check(self.idata)
        for name, found in recorded.items():
            checks[name] = replace(checks.get(name, found), status=found.status, message=found.message)
        return checks

    def with_status(self, status: str) -> list[Check]:
        return [found for found in self.checks.values() if found.status == status]

    @cached_property
    def rates(self) -> Table:
        return error_rates(self.idata, ci_prob=self.ci_prob, ci_kind=self.ci_kind)

    @cached_property
    def basis(self) -> Basis:
        """What the true rates rest on."""
        return Basis.of(self.idata, self.link)

    @property
    def has_latent_class(self) -> bool:
        return has_latent_class(self.idata)

    @cached_property
    def accuracy(self) -> Table:
        return accuracy_on(self.basis, self.ci_prob)

    @cached_property
    def invalidity(self) -> Table:
        return invalidity_on(self.basis, self.ci_prob)
