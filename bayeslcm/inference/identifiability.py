"""Whether the data can determine the parameters: the rank of the Jacobian of the patterns' probabilities."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayeslcm.errors import LCMError, listing
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design
from bayeslcm.model.strata import Strata
from bayeslcm.priors.prior import Pooled
from bayeslcm.results import Check

ENUMERATE_UP_TO = 2048  # cells; beyond, a sample of possible rows gives a lower bound on the rank
PROBE_LENGTH = 12  # results in a sampled row
PROBE_POPULATIONS = 200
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


@dataclass(frozen=True, eq=False)
class Identification:
    """At the values `at`, or by default at a generic point."""

    design: Design
    at: np.ndarray | None = None

    @cached_property
    def strata(self) -> Strata:
        return Strata(self.design)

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
            if block.name in ("prevalence", "transition"):
                unprobed = ~np.isin(np.arange(populations), self._probed_populations)
                skipped[space.slices[block.name]] = np.repeat(unprobed, len(block.labels) // populations)
        return space.estimated[~skipped[space.estimated]]

    def _probe(self, rng: np.random.Generator, each: int) -> Rows:
        """Possible rows that reach every classifier, population and covariate column."""
        design, seen = self.design, self.strata.seen
        group = seen.group % len(design.groups)
        eligible = np.isin(design.layout.population[group], self._probed_populations)
        rows, group = seen.take(np.flatnonzero(eligible)), group[eligible]
        patterns = rows.patterns

        def pick(owner: np.ndarray, row: np.ndarray, number: int) -> np.ndarray:
            """Members of each owner: half at random, half its fullest, which say most."""
            order = np.argsort(owner * 64 + np.minimum(patterns.lengths[row], 63), kind="stable")
            sizes = np.bincount(owner)
            ends, sizes = np.cumsum(sizes)[sizes > 0, None], sizes[sizes > 0, None]
            reach = np.where(np.arange(number) % 2, sizes, np.minimum(sizes, number))
            return order[ends - 1 - rng.integers(reach)].ravel()

        entries = pick(patterns.classifier.astype(np.int64), patterns.row, each)
        everyone = np.arange(len(rows))
        others = [pick(design.layout.population[group], everyone, 4 * each), rng.integers(len(rows), size=20 * each)]
        for name, matrix in design.constants.items():
            if name.endswith("_design"):
                others.append(
                    np.repeat([matrix[group].argmin(0), matrix[group].argmax(0)], each * len(design.layout.classifiers))
                )
        probe = rows.take(np.concatenate([patterns.row[entries], *others]))
        wanted = np.concatenate([patterns.classifier[entries], np.full(len(probe) - len(entries), -1)])
        full = probe.patterns
        kept = full.keep(
            (rng.random(len(full.row)) * full.lengths[full.row] < PROBE_LENGTH) | (full.classifier == wanted[full.row])
        )
        return replace(probe, patterns=replace(kept, result=rng.integers(2, size=len(kept.result), dtype=np.int8)))

    def scores(self, values: np.ndarray, rows: Rows) -> tuple[np.ndarray, np.ndarray]:
        """The gradient of each possible row's log probability, and that probability (zero if impossible)."""
        lower, upper, unit = self.design.space.ranges[:, self.places]
        centre = values.copy()
        centre[self.places] = np.clip(values[self.places], lower + 1e-4, upper - 1e-4)
        steps = np.zeros((len(unit), len(values)))
        steps[np.arange(len(unit)), self.places] = STEP * unit
        points = np.vstack([centre + steps, centre - steps, centre])
        logs = self.design.evaluate(points, rows)[0]
        possible = logs[-1] > (-100 if rows.patterns.lengths.max() < 20 else -np.inf)
        logs = np.where(possible, logs, 0)
        chance = np.exp(logs[-1]) * possible
        if self.design.variant.models_covariates:
            logs = logs + self.design.log_share(points)[:, rows.group % len(self.design.groups)] * possible
        return (logs[: len(unit)] - logs[len(unit) : -1]).T / (2 * STEP), chance

    @cached_property
    def _jacobian_and_null(self) -> tuple[np.ndarray, np.ndarray]:
        rng, found = np.random.default_rng(0), []
        for each in (8, 32):  # a second point and a wider probe confirm a deficiency
            values = self.design.space.starts(rng, 1)[0] if self.at is None else self.at
            jacobian = self.scores(values, self.strata.table[0] if self.enumerable else self._probe(rng, each))[0]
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
        elements = self.design.space.elements
        # Pooled prevalences separate a population's own level from a covariate that is constant within it.
        pooled = any(e.block == "prevalence" and isinstance(e.prior, Pooled) for e in elements)
        bare = [
            not (elements[at].informed or (pooled and elements[at].block == "prevalence_slope")) for at in self.places
        ]
        return len(_null_space(self._jacobian_and_null[0][:, bare]))

    def refuse(self, bayesian: bool) -> None:
        if missing := self.uncovered if bayesian else self.deficiency:
            remedy = (
                f"give informative priors or fixed values to {missing} more of them"
                if bayesian
                else f"fix {missing} of them"
            )
            raise LCMError(
                f"The model is not identified: the data determine only {len(self.places) - self.deficiency} "
                f"combinations of {len(self.places)} parameters, leaving open {listing(self.open)}. Add a classifier "
                f"or a population with another prevalence, simplify the model, {remedy}, or pass "
                "allow_unidentified=True."
            )

    def standard_errors(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From the data's information at `values`, and how far collinearity inflates each variance."""
        if self.enumerable:
            rows, stratum = self.strata.table
            scores, chance = self.scores(values, rows)
            weight = self.strata.size[stratum] * chance
        else:
            seen = self.strata.seen
            rows = seen.take(
                np.random.default_rng(0).permutation(len(seen))[: max(2000, 10_000_000 // len(self.places))]
            )
            scores, weight = self.scores(values, rows)[0], rows.count * seen.count.sum() / rows.count.sum()
        information = (scores.T * weight) @ scores
        own = np.sqrt(np.maximum(np.diag(information), 1e-12))
        sizes, directions = np.linalg.eigh(information / own / own[:, None])
        inflation = directions**2 @ (1 / np.maximum(sizes, 1e-14))
        return np.sqrt(inflation) / own, inflation

    def check(self, estimate: np.ndarray | None = None) -> Check:
        """With an `estimate`, also looks for parameters that the data there barely determine."""
        names, rank = self._names(self.places), len(self.places) - self.deficiency
        frame = pd.DataFrame({"identified": ~np.isin(names, self.open)}, index=pd.Index(names, name="parameter"))
        details = {"parameters": len(names), "rank": rank, "unidentified": self.open, "weak": []}
        message = f"The Jacobian has rank {rank} for {len(names)} parameters."
        if self.deficiency:
            covered = "The given priors cover" if not self.uncovered else "No informative prior covers"
            message += f" {covered} what the data leave open; these rest on their priors: {listing(self.open)}."
            return Check("identifiability", "fail" if self.uncovered else "warn", message, frame, details)
        if estimate is not None and names:
            errors, inflation = self.standard_errors(estimate)
            bounded = np.array([self.design.space.elements[at].support == (0, 1) for at in self.places])
            confounded = (inflation > INFLATION) & (errors > np.where(bounded, 0.02, 1.0))
            frame = frame.assign(variance_inflation=inflation, weak=confounded | (bounded & (errors > UNINFORMED)))
            if weak := list(frame.index[frame["weak"]]):
                message += (
                    f" But at the fitted values {listing(weak)} are weakly identified: the data say little about "
                    "them, or hardly tell them apart, so their priors matter."
                )
                return Check("identifiability", "warn", message, frame, details | {"weak": weak})
        return Check("identifiability", "pass", message, frame, details)
