"""What every sensitivity study shares: refit under each scenario, and say which estimates moved."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm.model.design import Design
from bayeslcm.model.quantities import Name, flattened, names_of, quantities
from bayeslcm.model.tree import DRAWS, marked
from bayeslcm.results import Table, interval_label, tails
from bayeslcm.theory.basis import Basis
from bayeslcm.theory.link import Link

BASELINE = "baseline"
FOLLOWED = ("prevalence", "population_prevalence", "sensitivity", "specificity")
INVALIDITY = {True: "invalidity", False: "invalidity_bound"}  # by whether a link settles it


@dataclass(frozen=True, eq=False)
class Estimates:
    """One scenario's."""

    names: list[Name]
    summary: pd.DataFrame  # median, lower, upper and sd, by quantity
    method: str
    pareto_k: float = np.nan
    converged: bool = True
    identified: bool = True
    fits: str | None = None  # "yes", "no" or "untested", where the scenario is another model

    @classmethod
    def of(cls, posterior: xr.Dataset, link: Link | None, ci_prob: float, method: str) -> "Estimates":
        dataset = followed(posterior, link)
        draws = flattened(dataset, DRAWS)
        flat = draws.to_numpy().reshape(-1, draws.shape[-1])
        median, lower, upper = np.quantile(flat, (0.5, *tails(ci_prob)), axis=0)
        columns = {"median": median, "lower": lower, "upper": upper, "sd": flat.std(0)}
        return cls(names_of(dataset, DRAWS), pd.DataFrame(columns, draws.indexes["quantity"]), method)

    def without(self, variables: Collection[str]) -> "Estimates":
        kept = [name.variable not in variables for name in self.names]
        return replace(self, names=list(compress(self.names, kept)), summary=self.summary[kept])

    @property
    def description(self) -> str:
        doubts = {
            "not identified without it, so its shifts do not count": self.identified,
            "not converged": self.converged,
        }
        return ", ".join([self.method, *(doubt for doubt, sound in doubts.items() if not sound)])

    def to_dataset(self, quantities: list[str]) -> xr.Dataset:
        found = self.summary.reindex(quantities).to_xarray().assign(method=self.description, pareto_k=self.pareto_k)
        return found if self.fits is None else found.assign(fits=self.fits)


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """`dataset` holds every scenario's estimates, and `table` says for each quantity whether any of them moved it."""

    dataset: xr.Dataset
    table: Table
    names: dict[str, Name]  # of the quantities
    title: str = ""

    @property
    def scenarios(self) -> pd.DataFrame:
        """By scenario: the quantity that it shifted most and how far, and for a model of dependence whether it fits."""
        shift = self.dataset["shift"].to_pandas().iloc[1:]
        most = shift.abs().fillna(-1).idxmax(axis=1)
        columns = {name: self.dataset[name].to_pandas() for name in ("fits", "method") if name in self.dataset}
        largest = pd.Series({name: shift.loc[name, quantity] for name, quantity in most.items()}, dtype=float)
        return pd.DataFrame(columns).assign(shifted_most=most, largest_shift=largest)

    @property
    def moved(self) -> list[str]:
        return list(self.table.index[self.table["moved"]])

    def __repr__(self) -> str:
        return repr(self.table)

    def _repr_html_(self) -> str:
        return self.table._repr_html_()


def followed(posterior: xr.Dataset, link: Link | None) -> xr.Dataset:
    """The draws of what studies follow. Where invalidity is a range, it is followed through the end farther from zero.

    A link that these draws contradict is held at the nearest value that they allow.
    """
    basis = Basis.of(posterior, link, strict=False)
    low, high = basis.span(lambda truth: basis.latent.rate - truth["true_rate"])
    settled = basis.has_link if link is None else link.complete
    farther = low.where(abs(low) >= abs(high), high).transpose(*DRAWS, "classifier", "error")
    return posterior[[kept for kept in FOLLOWED if kept in posterior]].assign({INVALIDITY[settled]: farther})


def refit(design: Design, link: Link | None, ci_prob: float, seed: Sequence[int]) -> Estimates:
    from bayeslcm.inference.sampling import sample  # compiled, which a report that imports this file is not

    done = sample(design, np.random.default_rng(seed))
    posterior = quantities(done.design, done.values, DRAWS, seed[0])
    return replace(Estimates.of(posterior, link, ci_prob, "refit"), converged=done.convergence.passed)


def assemble(
    results: Mapping[str, Estimates],
    idata: xr.DataTree,
    ci_prob: float,
    shift: float,
    shift_sds: float,
    extra: xr.Dataset | None = None,
    rejected: Sequence[str] = (),
    own_notes: Sequence[str] = (),
) -> Sensitivity:
    """The first result is the baseline. The shifts of `rejected` scenarios do not count."""
    names = {str(name): name for result in results.values() for name in result.names}
    parts = [result.to_dataset(list(names)) for result in results.values()]
    found = xr.concat(parts, pd.Index(list(results), name="scenario"))
    found["shift"] = found["median"] - found["median"][0]
    found["moved"] = (abs(found["shift"]) > shift) & (abs(found["shift"]) > shift_sds * found["sd"][0])
    counting = [name == BASELINE or (result.identified and name not in rejected) for name, result in results.items()]
    counts = xr.DataArray(counting, dims="scenario")
    found["moved"] &= counts
    found = found.merge(extra or xr.Dataset(), join="left").assign_attrs(interval=interval_label(ci_prob))
    farthest = abs(found["shift"]).where(counts).fillna(-1).argmax("scenario")
    counted = found[["median", "lower", "upper"]].where(counts)
    columns = {
        "median": found["median"][0], "smallest_median": counted["median"].min("scenario"),
        "largest_median": counted["median"].max("scenario"), "lowest_limit": counted["lower"].min("scenario"),
        "highest_limit": counted["upper"].max("scenario"), "moved": found["moved"].any("scenario"),
        "moved_most_by": found["scenario"][farthest], **(extra or {}),
    }  # fmt: skip
    frame = pd.DataFrame(
        {name: part.to_pandas() for name, part in columns.items()}, index=pd.Index(list(names), name="quantity")
    )
    moved = list(frame.index[frame["moved"]])
    tested, outcome = int(counts.sum()) - 1, f"some moved {', '.join(moved)}" if moved else "none moved any conclusion"
    lines = [
        f"Of {tested} scenario(s), {outcome}."
        if tested
        else f"Nothing was tested: no refit {'fits' if rejected else 'is identified'}.",
        *own_notes,
        f"A median has moved if it shifts by more than both {shift:g} and {shift_sds:g} posterior standard deviations. "
        f"Limits are those of {interval_label(ci_prob)} intervals.",
        *(f"{name}: {own.description}." for name, own in results.items() if not (own.identified and own.converged)),
    ]
    return Sensitivity(found, marked(frame, idata, lines), names)
