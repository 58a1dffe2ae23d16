"""Whether the data can determine the parameters: the rank of the Jacobian of the patterns' probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from bayeslcm.errors import LCMError, listing
from bayeslcm.inference.probe_rows import probe_rows
from bayeslcm.likelihood.form import possible
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design
from bayeslcm.model.strata import Strata
from bayeslcm.parts.parameters import PROBABILITY
from bayeslcm.results import Check

ENUMERATE_UP_TO = 2048  # cells; beyond, a sample of possible rows gives a lower bound on the rank
PROBE_POPULATIONS = 200
INFORMATION_ROWS = 3_000  # at least, in a sample that stands for the observed information
STEP, ZERO = 2e-6, 1e-7  # of the finite differences, and the singular value that counts as none
UNINFORMED = 0.5  # a standard error from which the data say nothing about a probability
INFLATION = 100  # variance inflation from which a parameter is weakly identified


def _null_space(jacobian: np.ndarray) -> np.ndarray:
    """The directions, as rows, in which no probability changes."""
    if not jacobian.size:
        return np.eye(jacobian.shape[1])
    norms = np.linalg.norm(jacobian, axis=0)
    triangle = np.linalg.qr(jacobian / np.where(norms > 1e-6, norms, np.inf), mode="r")
    rank = np.count_nonzero(np.linalg.svd(triangle, compute_uv=False) > ZERO)
    return np.linalg.svd(triangle)[2][rank:] if rank < jacobian.shape[1] else np.zeros((0, rank))


def _involved(null_space: np.ndarray) -> np.ndarray:
    return np.linalg.norm(null_space, axis=0) > 1e-3


class WeightedScores(NamedTuple):
    """Rows that stand for the data's information."""

    rows: Rows
    weight: np.ndarray
    scores: np.ndarray  # the gradient of each row's log probability


@dataclass(frozen=True, eq=False)
class Identification:
    """At the values `at`, or by default at a generic point."""

    design: Design
    at: np.ndarray | None = None

    @cached_property
    def strata(self) -> Strata:
        return Strata.of(self.design)

    @property
    def enumerable(self) -> bool:
        return self.strata.cells <= ENUMERATE_UP_TO

    @cached_property
    def _probed_populations(self) -> np.ndarray:
        sizes = np.bincount(self.design.layout.population, self.design.size)
        return np.sort(np.argsort(-sizes, kind="stable")[: None if self.enumerable else PROBE_POPULATIONS])

    @cached_property
    def places(self) -> np.ndarray:
        """The elements examined. Of very many populations, the largest speak for the rest."""
        space, skipped = self.design.space, np.zeros(len(self.design.space.elements), bool)
        populations = len(self.design.layout.populations)
        for block in space.blocks:
            if block.by_population:
                unprobed = ~np.isin(np.arange(populations), self._probed_populations)
                skipped[space.slices[block.name]] = np.repeat(unprobed, len(block.labels) // populations)
        return space.estimated[~skipped[space.estimated]]

    def scores(self, values: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of each possible row's log probability, and that probability (zero if impossible)."""
        lower, upper, unit = self.design.space.ranges[:, self.places]
        centre = values.copy()
        centre[self.places] = np.clip(values[self.places], lower + 1e-4, upper - 1e-4)
        steps = np.zeros((len(unit), len(values)))
        steps[np.arange(len(unit)), self.places] = STEP * unit
        points = np.vstack([centre + steps, centre - steps, centre])
        logs = self.design.evaluate(points, rows).log_probability
        can_occur = possible(logs[-1], rows.patterns.lengths)
        logs = np.where(can_occur, logs, 0)
        chance = np.exp(logs[-1]) * can_occur
        if self.design.variant.models_covariates:
            logs = logs + self.design.log_share(points)[:, rows.group] * can_occur
        return (logs[: len(unit)] - logs[len(unit) : -1]).T / (2 * STEP), chance

    @cached_property
    def _jacobian_and_null(self) -> tuple[np.ndarray, np.ndarray]:
        rng, found = np.random.default_rng(0), []
        for each in (8, 32):  # a second point and a wider probe confirm a deficiency
            values = self.design.space.starts(rng, 1)[0] if self.at is None else self.at
            rows = (
                self.strata.possible
                if self.enumerable
                else probe_rows(self.strata, self._probed_populations, each, rng)
            )
            jacobian = self.scores(values, rows)[0]
            found.append((jacobian, _null_space(jacobian)))
            if not len(found[-1][1]):
                break
        return min(found, key=lambda pair: len(pair[1]))

    @property
    def deficiency(self) -> int:
        return len(self._jacobian_and_null[1]) if len(self.places) else 0

    def _names(self, places: np.ndarray) -> list[str]:
        return [self.design.space.names[at] for at in places]

    @property
    def open(self) -> list[str]:
        """The parameters that the data leave open."""
        return self._names(self.places[_involved(self._jacobian_and_null[1])]) if self.deficiency else []

    @cached_property
    def uncovered(self) -> int:
        """How many open directions no prior of the user's speaks to."""
        if not self.deficiency:
            return 0
        space, jacobian = self.design.space, self._jacobian_and_null[0]
        # Pooled prevalences separate a population's own level from a covariate that is constant within it.
        slopes_covered = any(e.block == "prevalence" and e.pool for e in space.elements)
        by_population = {block.name for block in space.blocks if block.by_population}
        columns: dict[object, np.ndarray] = {}
        for at, column in zip(self.places, jacobian.T, strict=True):
            element = space.elements[at]
            if element.informed or (slopes_covered and element.block == "prevalence_slope"):
                continue
            # A pool speaks for a rater with too few results, so only its members' common level must be determined.
            key = element.pool if element.pool and element.block not in by_population else at
            columns[key] = columns.get(key, 0) + column
        return len(_null_space(np.array(list(columns.values())).T)) if columns else 0

    @property
    def spare(self) -> float:
        """The degrees of freedom that are left to test the model with, or NaN if there are too many to count."""
        if not self.enumerable:
            return np.nan
        return self.strata.perfect_fit.parameters - (len(self.places) - self.deficiency)

    def refuse(self, bayesian: bool) -> None:
        if missing := self.uncovered if bayesian else self.deficiency:
            remedy = (
                f"give informative priors or fixed values to {missing} more of them"
                if bayesian
                else f"fix {missing} of them"
            )
            few = bayesian and len(self.design.layout.classifiers) <= 2 and not self.design.variant.panel
            verified = " Verified cases of both classes (gold=...) give the true rates without any of that." * few
            raise LCMError(
                f"The model is not identified: the data determine only {len(self.places) - self.deficiency} "
                f"combinations of {len(self.places)} parameters, leaving open {listing(self.open)}. {self._cause}Add "
                f"a classifier or a population with another prevalence, simplify the model, {remedy}, or pass "
                f"allow_unidentified=True.{verified}"
            )

    @property
    def _cause(self) -> str:
        """What in the design may have cost the information."""
        layout, window = self.design.layout, self.strata.window
        if len(silent := np.flatnonzero(layout.results == 0)) and not self.design.variant.panel:
            return f"There is no result at all for {listing(layout.classifiers[j] for j in silent)}: leave them out. "
        if self.strata.selected:
            return (
                f"Only cases with certain results got {listing(window.names[window.selected])}, so nothing shows how "
                "the other cases would do: test a random sample of those too. "
            )
        if layout.repeated.any() and self.design.model.repeats == "correlated":
            return (
                "A classifier's repeats on one case may be alike, so they do not stand in for another classifier; if "
                "they are truly independent, say so with Model(repeats='independent'). "
            )
        return ""

    def weighted_scores(self, values: np.ndarray) -> WeightedScores:
        """Of every cell with its expected count where they can be listed, or else of a sample of the rows seen."""
        if self.enumerable and (tables := self.strata.tables):
            scores, chance = self.scores(values, tables.cells)
            return WeightedScores(tables.cells, tables.size[tables.table] * tables.chances(chance), scores)
        seen, most = self.strata.seen, max(INFORMATION_ROWS, 40 * len(self.places))
        if len(seen) > most:
            rng = np.random.default_rng(0)
            count = rng.binomial(seen.count.astype(np.int64), most / seen.count.sum())
            seen = replace(seen, count=1.0 * count).take(np.flatnonzero(count))
        return WeightedScores(seen, seen.count, self.scores(values, seen)[0])

    def standard_errors(self, weighted: WeightedScores) -> tuple[np.ndarray, np.ndarray]:
        """From the data's information, and how far collinearity inflates each variance."""
        scores, weight = weighted.scores, weighted.weight * self.design.size.sum() / weighted.weight.sum()
        information = (scores.T * weight) @ scores
        own = np.sqrt(np.maximum(np.diag(information), 1e-12))
        sizes, directions = np.linalg.eigh(information / own / own[:, None])
        inflation = directions**2 @ (1 / np.maximum(sizes, 1e-14))
        return np.sqrt(inflation) / own, inflation

    def check(self, at_estimate: WeightedScores | None = None) -> Check:
        """With the scores at an estimate, also looks for parameters that the data there barely determine."""
        names, rank = self._names(self.places), len(self.places) - self.deficiency
        frame = pd.DataFrame({"identified": ~np.isin(names, self.open)}, index=pd.Index(names, name="parameter"))
        details = {"parameters": len(names), "rank": rank, "unidentified": self.open, "weak": []}
        message = f"The Jacobian has rank {rank} for {len(names)} parameters."
        if self.deficiency:
            covered = "The priors cover" if not self.uncovered else "No informative prior covers"
            message += f" {covered} what the data leave open; these rest on their priors: {listing(self.open)}."
            return Check("identifiability", "fail" if self.uncovered else "warn", message, frame, details)
        if at_estimate is not None and names:
            errors, inflation = self.standard_errors(at_estimate)
            bounded = np.array([self.design.space.elements[at].support == PROBABILITY for at in self.places])
            confounded = (inflation > INFLATION) & (errors > np.where(bounded, 0.02, 1.0))
            frame = frame.assign(variance_inflation=inflation, weak=confounded | (bounded & (errors > UNINFORMED)))
            if weak := list(frame.index[frame["weak"]]):
                message += (
                    f" But at the fitted values {listing(weak)} are weakly identified: the data say little about "
                    "them, or hardly tell them apart, so their priors matter."
                )
                return Check("identifiability", "warn", message, frame, details | {"weak": weak})
        return Check("identifiability", "pass", message, frame, details)
