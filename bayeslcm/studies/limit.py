"""The large-sample limit of an estimate, and the split of its total error."""

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.inference.identifiability import Identification
from bayeslcm.inference.maximum import EXACT_TOLERANCE, Maximum, maximise
from bayeslcm.model.contradiction import refuse_contradiction
from bayeslcm.model.description import Description
from bayeslcm.model.design import Design
from bayeslcm.model.model import Model
from bayeslcm.model.quantities import quantities
from bayeslcm.model.tree import DRAWS, Fitted, is_fit, marked
from bayeslcm.results import Table
from bayeslcm.seeds import Seed, as_seed
from bayeslcm.studies.truth import Population, Truth
from bayeslcm.summary.draws import as_frame
from bayeslcm.theory.draws import invalidity_draws
from bayeslcm.theory.link import by_error

STARTS = 100
LARGE = 1_000_000  # cases in the table of expected counts; only the balance of the groups depends on it


def large_sample_limit(truth: Truth, model: Description) -> Maximum:
    """The model's maximum likelihood fit to the truth's exact expected counts."""
    population = Population(truth, LARGE)
    expected = population.expected(truth.values)
    design = population.bind(model, expected * 1e4 / LARGE)
    refuse_contradiction(design)
    return maximise(design, np.random.default_rng(0), STARTS, EXACT_TOLERANCE)


def _rates(design: Design, values: np.ndarray) -> xr.DataArray:
    found = quantities(design, values, ())
    return by_error(found["alpha"], found["beta"])


def total_error(truth: Truth, fitted: Model | xr.DataTree, *, n: int | None = None, random_seed: Seed = None) -> Table:
    """Split each estimated error rate's distance from the true rate into sampling, non-sampling and invalidity.

    Parameters
    ----------
    truth : Truth
        With a link of fixed numbers.
    fitted : Model or xarray.DataTree
        A fit to data from that truth, whose posterior medians are the estimates; or a model, which is fitted by
        maximum likelihood to `n` simulated cases.

    Returns
    -------
    DataFrame
        `sampling` is `estimate - limit`, `non_sampling` is `limit - latent_rate`, and `invalidity` is
        `latent_rate - true_rate`. They sum to `total`.
    """
    if not isinstance(truth, Truth) or truth.link is None or not truth.link.fixed:
        raise LCMError(
            "total_error needs a Truth whose link is two numbers. Use zeros if the latent class is the truth."
        )
    idata = xr.DataTree() if isinstance(fitted, Model) else fitted
    model = fitted if isinstance(fitted, Model) else Fitted.of(fitted).design.model
    limit = large_sample_limit(truth, model)
    Identification(limit.design).refuse(bayesian=False)
    if is_fit(idata):
        medians = idata["posterior"].to_dataset()[["alpha", "beta"]].median(DRAWS)
        if set(medians["classifier"].to_numpy()) != set(truth.design.layout.classifiers):
            raise LCMError("The fit and the truth have different classifiers. Fit data simulated from this truth.")
        estimate = by_error(medians["alpha"], medians["beta"])
    else:
        population, rng = Population(truth, truth.allocate(n).sum()), np.random.default_rng(as_seed(random_seed))
        whole = population.bind(model, population.expected(truth.values))
        best = maximise(whole.with_counts(population.draw(population.chances(truth.values), rng)), rng, STARTS)
        estimate = _rates(best.design, best.values)
    exact = invalidity_draws(truth.quantities.expand_dims(DRAWS), truth.link).isel(dict.fromkeys(DRAWS, 0), drop=True)
    stages = [estimate, _rates(limit.design, limit.values), exact["latent_rate"], exact["true_rate"]]
    parts = {
        name: a - b for name, a, b in zip(("sampling", "non_sampling", "invalidity"), stages, stages[1:], strict=False)
    }
    columns = dict(zip(("estimate", "limit", "latent_rate", "true_rate"), stages, strict=True)) | parts
    frame = as_frame(columns | {"total": estimate - exact["true_rate"]}, ["classifier", "error"], xr.Dataset())
    note = "The limit is the fit to exact expected counts. Simulated: the truth here is assumed, not observed."
    return marked(frame, idata, [note])
