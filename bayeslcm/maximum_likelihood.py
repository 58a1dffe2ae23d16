"""`fit_ml` and its result."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from bayeslcm import limits
from bayeslcm.checks.testability import why_untestable
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import require_whole
from bayeslcm.inference.identifiability import Identification
from bayeslcm.inference.maximum import BOUNDARY, delta_points, maximise
from bayeslcm.model.contradiction import refuse_contradiction
from bayeslcm.model.design import Design
from bayeslcm.model.model import Model
from bayeslcm.model.quantities import flattened, quantities
from bayeslcm.model.tree import Fitted, sample_note, spacing_note
from bayeslcm.results import Table, table
from bayeslcm.seeds import Seed, as_seed
from bayeslcm.summary.prediction import design_for, latent_table
from bayeslcm.summary.separation import separation

PROBABILITIES = ("alpha", "beta", "sensitivity", "specificity", "prevalence", "population_prevalence", "share")


@dataclass(frozen=True, eq=False, repr=False)
class MaximumLikelihood:
    """`estimates`, `standard_errors` and `boundary` have the posterior's names.

    A standard error is NaN on the boundary, where it has no meaning. The log-likelihood has no multinomial constant.
    `g2` and `df` compare with a perfect fit to the complete table, with any gaps missing at random.
    """

    estimates: xr.Dataset
    standard_errors: xr.Dataset
    boundary: xr.Dataset
    parameters: dict[str, dict[str, float]]  # as `simulate` takes them
    log_likelihood: float
    g2: float
    df: float
    aic: float
    bic: float
    converged: bool
    starts_at_best: int
    notes: list[str]
    fitted: Fitted  # the estimates, as one draw

    def predict(self, data: Ratings | pd.DataFrame | None = None) -> Table:
        """Each case's `probability` of the positive latent class at the estimates. `data` is as in `predict`."""
        tree = xr.DataTree.from_dict({"posterior": self.estimates})
        frame, notes = latent_table(tree, self.fitted, design_for(self.fitted, data), 0.95)
        return table(frame[["probability"]], [*self.notes, *notes])

    def entropy(self) -> Table:
        """As `entropy`, at the estimates."""
        return table(separation(self.fitted), self.notes)

    def table(self) -> Table:
        parts = {"estimate": self.estimates, "standard_error": self.standard_errors, "boundary": self.boundary}
        shown = [name for name in self.estimates.data_vars if name not in ("A", "B", "least_youden")]
        frame = pd.DataFrame({name: flattened(part[shown]).to_pandas() for name, part in parts.items()})
        fit = f"Log-likelihood {self.log_likelihood:.3f}, G² {self.g2:.3f} on {self.df:g} df, "
        fit += f"AIC {self.aic:.2f}, BIC {self.bic:.2f}."
        return table(frame, [fit, *self.notes])

    def __repr__(self) -> str:
        return repr(self.table())

    def _repr_html_(self) -> str:
        return self.table()._repr_html_()


def fit_ml(
    model: Model, data: Ratings, *, starts: int = 50, random_seed: Seed = None, allow_unidentified: bool = False
) -> MaximumLikelihood:
    """Maximise the likelihood that `fit` uses, from random `starts`. Fixed values hold; other priors are ignored."""
    require_whole("starts", starts)
    limits.enforce(starts, limits.STARTS, "starts", "Take fewer.")
    rng, design = np.random.default_rng(as_seed(random_seed)), Design.bind(model, data)
    refuse_contradiction(design)
    identification = Identification(design)
    if not allow_unidentified:
        identification.refuse(bayesian=False)
    best = maximise(design, rng, starts)
    design, space, values = best.design, best.design.space, best.values
    points, along = delta_points(values, best.steps())
    around = quantities(design, np.vstack([values, *points]), ("point",)).drop_vars("point")
    estimates, errors, boundary = xr.Dataset(), xr.Dataset(), xr.Dataset()
    for name, part in around.data_vars.items():
        centre, (up, down) = part[0], np.split(part.to_numpy()[1:], 2)
        if centre.isnull().all():  # a pool's mean and sd are no part of the likelihood
            continue
        lower, upper = (0, 1) if name in PROBABILITIES else model.supports.get(str(name), (-np.inf, np.inf))
        snapped = np.where(centre < lower + BOUNDARY, lower, np.where(centre > upper - BOUNDARY, upper, centre))
        edge = np.isin(snapped, (lower, upper))
        error = np.where(edge, np.nan, np.linalg.norm((up - down).T / (2 * along), axis=-1).T)
        error = np.where(error == 0, np.nan, error)  # fixed, or without effect
        estimates[name], errors[name], boundary[name] = (centre.copy(data=part) for part in (snapped, error, edge))
    saturated, cells = identification.strata.perfect_fit
    free, height = len(space.estimated) - identification.deficiency, best.log_likelihood
    at_best = int(np.count_nonzero(best.modes.height > height - 1e-3))
    notes = [sample_note(data), *spacing_note(design)]
    if identification.deficiency:
        notes.append(f"Not identified: other values of {', '.join(identification.open)} fit equally well.")
    if reason := why_untestable(identification):
        notes.append(f"Caution (testability): {reason}")
    if not best.modes.converged[0]:
        notes.append("FAILED CHECK (convergence): the best search reached its iteration limit.")
    if at_best == 1 < starts:
        notes.append("Only one start reached this maximum. Raise starts to make sure of it.")
    parameters = {b.name: dict(zip(b.labels, values[space.slices[b.name]].tolist(), strict=True)) for b in space.blocks}
    return MaximumLikelihood(
        estimates,
        errors,
        boundary,
        parameters,
        log_likelihood=height,
        g2=float(np.maximum(0, 2 * (saturated - height))),
        df=cells - free,
        aic=2 * (free - height),
        bic=float(free * np.log(data.cases) - 2 * height),
        converged=bool(best.modes.converged[0]),
        starts_at_best=at_best,
        notes=notes,
        fitted=Fitted(design, values[None, None], 0),
    )
