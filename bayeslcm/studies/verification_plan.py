"""How many of a fit's cases to verify, and which: two-phase sampling, stratified by the results.

An estimate's variance is what it would be with every case verified, plus a term for each stratum that falls as more of
it is verified. Cases are added wherever they most narrow the widest interval.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import ndtri

from bayeslcm.data.patterns import MISSING
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError, listing
from bayeslcm.model.tree import Fitted, marked
from bayeslcm.results import interval_label, tails
from bayeslcm.studies.plan import Plan
from bayeslcm.theory.basis import Basis, has_latent_class
from bayeslcm.theory.link import Link
from bayeslcm.theory.prediction import predict

MOST_PATTERNS, BANDS = 32, 10  # with more patterns, strata are bands of the latent probability
GUESS = Link(true_given_latent_negative=0.1, false_given_latent_positive=0.1)  # until some cases are verified
LEAST_CHANCE = 0.02  # of either true class, so that no stratum is taken to be certain


@dataclass(frozen=True)
class Variances:
    cases: np.ndarray  # by stratum
    all_verified: np.ndarray  # by quantity
    of_one_case: np.ndarray  # by (stratum, quantity)

    def unverified(self, verified: np.ndarray) -> np.ndarray:
        """By stratum. Smoothing is worth about one verified case."""
        return 1 / (verified + 1) - 1 / (self.cases + 1)

    def total(self, verified: np.ndarray) -> np.ndarray:
        return self.all_verified + self.unverified(verified) @ self.of_one_case

    def allocate(self, verified: np.ndarray, wanted: float) -> np.ndarray:
        """The cases to have verified in each stratum, for no variance above `wanted` if that can be reached."""
        planned = verified.copy()
        while (variance := self.total(planned)).max() > wanted and (planned < self.cases).any():
            more = np.minimum(planned + 1 + planned // 100, self.cases)
            gain = (self.unverified(planned) - self.unverified(more)) * self.of_one_case[:, variance.argmax()]
            best = np.where(more > planned, gain / np.maximum(more - planned, 1), -1).argmax()
            planned[best] = more[best]
        return planned


def plan_verification(
    idata: xr.DataTree, width: float, quantities: Sequence[str] | None, link: Link | None = None, ci_prob: float = 0.95
) -> Plan:
    design = Fitted.of(idata).design
    data = design.data
    if design.variant.panel or data.gold_sampling == "by_class":
        raise LCMError(
            "A plan to verify cases by their results is not defined for a panel, or after sampling by class."
        )
    latent, true, source = _probabilities(idata, link)
    verified = 0 if data.gold is None else data.count * (data.gold != MISSING)
    rows = pd.DataFrame({"pattern": data.pattern, "cases": data.count, "verified": verified, "latent": latent})
    rows = rows.assign(positive=data.count * true, doubt=data.count * true * (1 - true))[data.count > 0]
    rows["stratum"], labels = _strata(data, rows)
    strata = rows.groupby("stratum")[["cases", "verified", "positive"]].sum()

    names, variances = _variances(data, rows, quantities)
    reach = 2 * ndtri(tails(ci_prob)[1])
    planned = variances.allocate(strata["verified"].to_numpy(), (width / reach) ** 2)
    widths = reach * np.sqrt(variances.total(planned))
    more = planned - strata["verified"].to_numpy()

    required = int(more.sum()) if widths.max() <= width else None
    statement = f"Verifying about {more.sum():,} more cases gives intervals no wider than {width:g} on average."
    if required == 0:
        statement = f"The intervals should already be no wider than {width:g}, so no more cases need verifying."
    if required is None:
        statement = (
            f"Even with every case verified, the true {names[widths.argmax()]} is {widths.max():.3f} wide. A width of "
            f"{width:g} needs more cases."
        )
    frame = strata[["cases", "verified"]].assign(to_verify=more, true_probability=strata["positive"] / strata["cases"])
    notes = [
        statement,
        f"Choose them at random within each row. Widths are of {interval_label(ci_prob)} intervals, by a normal "
        f"approximation. The plan takes each row's true probability {source}.",
    ]
    study = xr.Dataset({"width": ("quantity", widths)}, {"quantity": names})
    return Plan(marked(frame.set_axis(labels), idata, notes), study, required, statement)


def _probabilities(idata: xr.DataTree, link: Link | None) -> tuple[np.ndarray, np.ndarray, str]:
    """Each input row's latent probability (or true, without a latent class), its true one, and where that is from."""
    basis = Basis.of(idata, link)
    if link is not None and basis.open_sides:
        raise LCMError("A plan needs a link that leaves no side open. Give a best guess for each, or no link.")
    predicted = predict(idata, link=GUESS if basis.source == "bounds" else link)
    true, source = predicted["true_probability"].to_numpy(), "from the link"
    if basis.verification is not None:
        true, source = basis.verification.probability(), "from the cases verified so far"
    elif basis.source == "bounds":
        source = "from a guess that a tenth of each latent class is misplaced, so plan again once some are verified"
    latent = predicted["probability"].to_numpy() if has_latent_class(idata) else true
    return np.nan_to_num(latent, nan=0.5), true.clip(LEAST_CHANCE, 1 - LEAST_CHANCE), source


def _strata(data: Ratings, rows: pd.DataFrame) -> tuple[np.ndarray, pd.Index]:
    """Each row's stratum, and the strata's labels."""
    patterns, stratum = np.unique(rows["pattern"], return_inverse=True)
    if len(patterns) <= MOST_PATTERNS and not data.patterns.repeated.any():
        results = data.patterns.take(patterns).dense(len(data.classifiers))
        shown = np.where(results == MISSING, "missing", results.astype(str))
        return stratum, pd.MultiIndex.from_arrays(list(shown.T), names=data.classifiers)
    bands, stratum = np.unique((rows["latent"] * BANDS).astype(int).clip(upper=BANDS - 1), return_inverse=True)
    return stratum, pd.Index([f"{band / BANDS:g} to {(band + 1) / BANDS:g}" for band in bands], name="probability")


def _variances(data: Ratings, rows: pd.DataFrame, quantities: Sequence[str] | None) -> tuple[list[str], Variances]:
    """By the delta method. A quantity's pull is how far it moves, times the cases, if one case turns truly positive."""
    units = rows.groupby(["stratum", "pattern"], as_index=False)[["cases", "positive", "doubt"]].sum()
    total, positive = units["cases"].sum(), units["positive"].to_numpy()
    prevalence = positive.sum() / total
    kinds, names = ["prevalence"], ["prevalence"]
    pulls, all_verified = [np.ones((len(units), 1))], [[prevalence * (1 - prevalence) / total]]

    patterns = data.patterns.take(units["pattern"].to_numpy())
    if np.count_nonzero(~patterns.repeated) == len(units) * len(data.classifiers):
        results = patterns.dense(len(data.classifiers))
        classes = {
            "sensitivity": (results, positive),
            "specificity": (1 - results, units["cases"].to_numpy() - positive),
        }
        for kind, (right, members) in classes.items():
            rate = members @ right / members.sum()
            kinds += [kind] * len(rate)
            names += [f"{kind}[{name}]" for name in data.classifiers]
            pulls.append((right - rate) * total / members.sum())
            all_verified.append(rate * (1 - rate) / members.sum())

    wanted = {*(quantities or kinds)}
    if unknown := wanted - {*kinds, *names}:
        raise LCMError(
            f"Cannot plan for {listing(sorted(unknown))}. Choose from {listing(names, 30)}; a plan for the rates needs "
            "every classifier's result for every case."
        )
    chosen = [bool({kind, name} & wanted) for kind, name in zip(kinds, names, strict=True)]
    spread = pd.DataFrame(np.hstack(pulls)[:, chosen] ** 2).mul(units["doubt"], axis=0).groupby(units["stratum"]).sum()
    cases = units.groupby("stratum")["cases"].sum().to_numpy()
    variances = Variances(cases, np.concatenate(all_verified)[chosen], spread.to_numpy() * cases[:, None] / total**2)
    return [name for name, kept in zip(names, chosen, strict=True) if kept], variances
