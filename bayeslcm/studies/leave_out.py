"""`leave_out`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.inference.identifiability import Identification
from bayeslcm.model.design import Design
from bayeslcm.model.space import by_element
from bayeslcm.model.tree import Fitted
from bayeslcm.seeds import as_seed
from bayeslcm.studies.runner import Result, run
from bayeslcm.studies.sensitivity import BASELINE, UNIDENTIFIED, Sensitivity, assemble, refit, summarised
from bayeslcm.theory.basis import Basis
from bayeslcm.theory.link import Link


def _rebound(design: Design, data: Any, **changes: Any) -> Design:
    """On reduced data, with the priors of the parameters that remain."""
    bare = Design.bind(replace(design.model, priors=None, **changes), data, design.defaults)
    remaining = {block.name: {*block.labels} for block in bare.space.blocks}
    priors = {}
    for block in (block for block in design.space.blocks if block.name in remaining):
        given = by_element(block, design.model.priors.get(block.name))
        pairs = zip(block.labels, given, strict=True)
        priors[block.name] = {
            label: prior for label, prior in pairs if prior is not None and label in remaining[block.name]
        }
    return bare.with_model(replace(bare.model, priors=priors))


def _without_classifier(design: Design, name: str) -> Design:
    data = design.data
    if design.variant.panel:  # the wave stays in the chain, unobserved
        patterns = data.patterns.keep(data.patterns.classifier != data.classifiers.index(name))
        return Design.bind(design.model, replace(data, patterns=patterns), design.defaults)
    covariates = {
        key: {owner: text for owner, text in part.items() if owner != name} if isinstance(part, Mapping) else part
        for key, part in design.model.covariates.items()
    }
    rest = data.select([other for other in data.classifiers if other != name])
    return _rebound(
        design, rest, variant=design.variant.without(name), covariates={k: v for k, v in covariates.items() if v}
    )


def _without_population(design: Design, number: int) -> Design:
    population = design.layout.population[design.result_rows.group[design.row_of]]
    return _rebound(design, design.data.subset((design.row_of >= 0) & (population != number)))


def _refit(design: Design, link: Link | None, ci_prob: float, seed: tuple[int, int], overall: bool) -> Result:
    uncovered = Identification(design).uncovered
    link_applies = link is None or link.classifiers <= {*design.layout.classifiers}
    method = f"refit, {UNIDENTIFIED}" if uncovered else "refit"
    result = refit(design, link if link_applies else None, ci_prob, seed, method)
    # Without a population, the overall prevalence and what follows from it describe other cases.
    prevalence, invalidity = (np.char.startswith(result["quantity"], name) for name in ("prevalence", "invalidity"))
    kept = (overall | ~prevalence) & ((overall and link_applies) | ~invalidity)
    return {name: part[kept] if part.ndim else part for name, part in result.items()}


def leave_out(
    idata: xr.DataTree,
    what: str = "classifier",
    *,
    link: Link | None = None,
    shift: float = 0.02,
    shift_sds: float = 0.5,
    ci_prob: float = 0.95,
    random_seed: Any = None,
    client: Any = None,
    progressbar: bool = True,
) -> Sensitivity:
    """Refit without each "classifier", or each "population", in turn; otherwise as `prior_sensitivity`.

    Rates that move when a population goes are not shared as Hui and Walter assume. Rates that move when a classifier
    goes point to dependence. A refit that is no longer identified is run and named in the notes, but moves nothing.
    """
    fitted = Fitted.of(idata)
    design, seed = fitted.design, fitted.seed if random_seed is None else as_seed(random_seed)
    names = {"classifier": design.layout.classifiers, "population": design.layout.populations}.get(what, ())
    if len(names) < 2:
        raise LCMError(f"what must be 'classifier' or 'population', and the fit needs at least two; not {what!r}.")
    Basis.of(idata["posterior"].to_dataset(), link)  # refuses a link that the fit contradicts
    baseline = summarised(idata["posterior"].to_dataset(), link, ci_prob, "fit")
    by_classifier = what == "classifier"
    designs = [
        _without_classifier(design, name) if by_classifier else _without_population(design, at)
        for at, name in enumerate(names)
    ]
    tasks = [partial(_refit, part, link, ci_prob, (seed, at), by_classifier) for at, part in enumerate(designs)]
    results = zip(names, run(tasks, "Refitting", client=client, progressbar=progressbar), strict=True)
    return assemble(
        {BASELINE: baseline} | {f"without {name}": result for name, result in results}, idata, ci_prob, shift, shift_sds
    )
