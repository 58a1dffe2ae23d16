"""Parameters, results and derived quantities, put together."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.exceptions import NotConstantValueError
from pymc.pytensorf import constant_fold

from bayeslcm import limits
from bayeslcm.data.patterns import MISSING
from bayeslcm.errors import LCMError
from bayeslcm.likelihood import symbolic
from bayeslcm.likelihood.backend import Tensor, Values
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design
from bayeslcm.model.in_pymc.naming import DIGEST, block_variables, digest
from bayeslcm.model.in_pymc.observations import Observations, by_case
from bayeslcm.model.in_pymc.parameters import Parameters, add_dims
from bayeslcm.model.quantities import derived

COMPLEMENTS = {"alpha": "specificity", "beta": "sensitivity"}
NARROW_POOL = 0.2  # the sd to choose coordinates for: pm.sample does not try again, and a funnel is the worse risk


def build(design: Design) -> pm.Model:
    """The model that `to_pymc` returns."""
    _require_short_chain(design)
    observations = Observations.of(design)
    with pm.Model() as model:
        Parameters(design, typical=np.full(len(design.space.elements), NARROW_POOL)).declare()
        _declare_results(design, observations)
        _declare_derived(design)
        pm.Data(DIGEST, digest(design))
    return model


def build_counted(parameters: Parameters) -> pm.Model:
    """The same posterior, for `fit`: identical cases are counted and not listed, and nothing is derived."""
    design = parameters.design
    _require_short_chain(design)
    with pm.Model() as model:
        parameters.declare()
        pm.Potential("results", (design.rows.count * _log_probability(design, _by_block(design), design.rows)).sum())
    return model


def class_probability(design: Design) -> Tensor:
    """P(U = 1 | results) by case, and in a panel by wave, from the variables of the current model."""
    by_block, structure = _by_block(design), design.structure
    form = structure.form(symbolic, by_block, structure.rates(symbolic, by_block), design.evaluator.index)
    positive = form.evaluate_in(symbolic).positive[by_case(design)]
    return positive if design.variant.panel else positive[:, 0]


def _require_short_chain(design: Design) -> None:
    remedy = "PyTensor would compile each one. Use the default sampler, or Markov(spacing='even')."
    limits.enforce(design.structure.waves.steps[-1], limits.PYMC_STEPS, "steps of the chain", remedy)


def _by_block(design: Design) -> Values:
    """The current model's parameters, each as a vector."""
    model, variables = pm.Model.get_context(error_if_none=False), block_variables(design)
    if model is None or any(variable.name not in model.named_vars for variable in variables.values()):
        raise LCMError("Call this inside `with model.to_pymc(data):`, with the same model and data.")
    return {block: model[name].reshape((len(places),)) for block, (name, _, places) in variables.items()}


def _log_probability(design: Design, by_block: Values, rows: Rows) -> Tensor:
    """Of each row, together with its covariates if the model includes them."""
    structure = design.structure
    rates = structure.rates(symbolic, by_block)
    given_group = structure.form(symbolic, by_block, rates, structure.index(rows)).log_probability(symbolic)
    return given_group if rates.share is None else given_group + pt.log(rates.share)[rows.group]


def _declare_results(design: Design, observations: Observations) -> None:
    """One multivariate observation for each case. Its first input says which of its results exist."""
    seen = observations.results != MISSING
    simulator = design.evaluator.on(observations.rows(observations.results))

    def logp(results: Tensor, exists: Tensor, values: Tensor) -> Tensor:
        rows, place = observations.distinct(_numbers(results))
        return _log_probability(design, design.space.split(values.reshape((design.space.size,))), rows)[place]

    def draw(
        exists: np.ndarray, values: np.ndarray, *, rng: np.random.Generator, size: tuple[int, ...] | None
    ) -> np.ndarray:
        results = np.full(seen.shape, MISSING, np.int8)
        results[seen] = simulator.simulate(values.ravel(), rng).result
        return results

    pm.modelcontext(None).add_coords({"case": np.arange(len(seen)), **observations.axis})
    pm.CustomDist(
        "results",
        seen,
        pt.concatenate(list(_by_block(design).values())),
        logp=logp,
        random=draw,
        signature="(r),(n)->(r)",
        dtype="int64",
        class_name=type(design.variant).__name__,
        observed=observations.results,
        dims=("case", *observations.axis),
    )


def _numbers(results: Tensor) -> np.ndarray:
    """The likelihood's graph is built for the distinct rows, so it must see them."""
    try:
        return np.asarray(constant_fold([results])[0])
    except NotConstantValueError as error:
        raise LCMError("results must be observed as a fixed array. Give pm.observe one, and not pm.Data.") from error


def _declare_derived(design: Design) -> None:
    """Whatever else a fit's posterior holds."""
    model, by_block = pm.modelcontext(None), _by_block(design)
    rates = design.structure.rates(symbolic, by_block)
    weight = pt.as_tensor(design.size) if rates.share is None else rates.share
    found = derived(symbolic, design, by_block, rates, weight)
    for name, quantity in found.items():
        if name not in model.named_vars and name not in COMPLEMENTS:
            pm.Deterministic(name, quantity.value, dims=add_dims(quantity))
    for name, accuracy in COMPLEMENTS.items():
        pm.Deterministic(name, 1 - model[accuracy], dims="classifier")
    if design.variant.panel:
        pm.Deterministic("wave_of_classifier", pt.as_tensor(design.structure.waves.of_classifier), dims="classifier")
