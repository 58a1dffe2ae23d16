"""`leave_out`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import xarray as xr

from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError
from bayeslcm.inference.identifiability import Identification
from bayeslcm.model.design import Design
from bayeslcm.model.space import by_element
from bayeslcm.model.tree import Fitted
from bayeslcm.seeds import Seed, as_seed
from bayeslcm.studies.refits import BASELINE, INVALIDITY, Estimates, Sensitivity, assemble, refit
from bayeslcm.studies.runner import Cluster, run
from bayeslcm.theory.basis import Basis
from bayeslcm.theory.link import Link


def _rebound(design: Design, data: Ratings, **changes: Any) -> Design:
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
    responses = design.model.responses
    if isinstance(responses, Mapping):
        responses = {owner: response for owner, response in responses.items() if owner != name}
    rest = data.select([other for other in data.classifiers if other != name])
    return _rebound(
        design,
        rest,
        variant=design.variant.without(name),
        responses=responses,
        covariates={k: v for k, v in covariates.items() if v},
    )


def _without_population(design: Design, number: int) -> Design:
    population = design.layout.population[design.result_rows.group[design.row_of]]
    return _rebound(design, design.data.subset((design.row_of >= 0) & (population != number)))


def _refit(design: Design, link: Link | None, ci_prob: float, seed: tuple[int, int], overall: bool) -> Estimates:
    link_applies = link is None or link.classifiers <= {*design.layout.classifiers}
    estimates = refit(design, link if link_applies else None, ci_prob, seed)
    if not overall:  # without a population, the overall prevalence and what follows from it describe other cases
        estimates = estimates.without(["prevalence"])
    if not (overall and link_applies):
        estimates = estimates.without(INVALIDITY.values())
    return replace(estimates, identified=not Identification(design).uncovered)


def leave_out(
    idata: xr.DataTree,
    what: str = "classifier",
    *,
    link: Link | None = None,
    shift: float = 0.02,
    shift_sds: float = 0.5,
    ci_prob: float = 0.95,
    random_seed: Seed = None,
    client: Cluster = None,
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
    baseline = Estimates.of(idata["posterior"].to_dataset(), link, ci_prob, "fit")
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
