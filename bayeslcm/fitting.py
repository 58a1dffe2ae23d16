"""`fit`: check, sample, check again, and return a tree."""

import json
from collections.abc import Callable, Mapping
from functools import cache, partial
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
import xarray as xr

from bayeslcm import limits
from bayeslcm.checking import run_checks
from bayeslcm.checks.gold_standard import rests_on_gold
from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError, listing, require_whole, starting_compiled_code
from bayeslcm.inference.identifiability import Identification
from bayeslcm.inference.runs import Sample, statistics_of
from bayeslcm.interrupt import serial_blas
from bayeslcm.model.contradiction import refuse_contradiction
from bayeslcm.model.design import Design
from bayeslcm.model.in_pymc.naming import read_values
from bayeslcm.model.in_pymc.quadrature import fine_enough, for_pymc
from bayeslcm.model.model import Model
from bayeslcm.model.tree import Fitted, as_tree, extension_note, record_checks, sample_note, spacing_note
from bayeslcm.parts.responses import RATES
from bayeslcm.results import Check
from bayeslcm.seeds import as_seed

PACKAGES = {"compiled": ("nutpie", "numba"), "pymc": ("pymc", "pytensor")}  # by sampler, whose versions a fit records


@serial_blas()
def fit(
    model: Model,
    data: Ratings,
    *,
    draws: int = 1000,
    chains: int = 4,
    tune: int | None = None,
    retries: int = 3,
    random_seed: Any = None,
    progressbar: bool = True,
    allow_unidentified: bool = False,
    sampler: Literal["compiled", "pymc"] = "compiled",
    **options: object,
) -> xr.DataTree:
    """Sample a model's posterior.

    Parameters
    ----------
    model : Model
    data : Ratings
    draws, chains : int
        Draws kept in each chain, and chains.
    tune : int, optional
        Tuning steps in the first run. By default 300, or 100 where the posterior is near normal; 1000 in PyMC.
    retries : int
        How often to run again, with smaller steps or three times as long, while convergence checks fail.
    random_seed : int or numpy.random.Generator, optional
    progressbar : bool
        Shown only once a run has taken a second.
    allow_unidentified : bool
        Sample even where neither the data nor informative priors determine the parameters.
    sampler : {"compiled", "pymc"}
        "pymc" goes through `pm.sample`. It is slower, and uses none of this package's compiled code.
    **options
        With `sampler="pymc"`, passed on to `pm.sample`: for instance `nuts_sampler="numpyro"`.

    Returns
    -------
    xarray.DataTree
        An ArviZ tree that also carries the model, the data that it used, and the outcome of its checks.
    """
    for name, value, least in (("draws", draws, 10), ("chains", chains, 1), ("retries", retries, 0)):
        require_whole(name, value, least)
    if tune is not None:
        require_whole("tune", tune, 50)
    sample = _sampler(sampler, options)
    seed, design = as_seed(random_seed), Design.bind(model, data)
    if sampler == "pymc":
        design = for_pymc(design)
    limits.enforce_draws(chains * (draws + (tune or 0)), len(design.space.elements))
    refuse_contradiction(design)
    identification = Identification(design)
    if not allow_unidentified and not rests_on_gold(identification):
        identification.refuse(bayesian=True)
    run = sample(design, np.random.default_rng(seed), draws, chains, tune, retries, progressbar)
    tree = as_tree(run.design, run.values, seed, run.statistics)
    tree.attrs["sampler"] = sampler
    if not data.classifiers_given and not rests_on_gold(identification):
        _refuse_passers_by(design, tree)
    _finish(tree, Fitted(run.design, run.values, seed), identification, run.convergence)
    tree.attrs["runs"] = run.attempts
    settings = {"tune": tune, "retries": retries, "allow_unidentified": allow_unidentified}
    tree.attrs["sampling"] = json.dumps(settings | options, default=str)
    return tree


def _sampler(name: str, options: Mapping[str, object]) -> Callable[..., Sample]:
    """Each is imported only when asked for, so that neither needs the other to work."""
    if name not in PACKAGES:
        raise LCMError(f"sampler must be one of {listing(PACKAGES)}, not {name!r}.")
    if name == "pymc":
        from bayeslcm.inference import through_pymc

        return partial(through_pymc.sample, options=options)
    if options:
        raise LCMError(
            f'fit has no argument {listing(options)}. Check the spelling; options for pm.sample need sampler="pymc".'
        )
    with starting_compiled_code():
        from bayeslcm.inference.sampling import sample
    return sample


def attach(idata: xr.DataTree, model: Model, data: Ratings, *, random_seed: Any = 0) -> xr.DataTree:
    """Turn draws from `pm.sample` on `model.to_pymc(data)`, extended or not, into a fit that every function takes."""
    from bayeslcm.model.in_pymc.attaching import additions, require_same_model

    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise LCMError("The first argument must be the result of pm.sample.")
    design = for_pymc(Design.bind(model, data))
    values = read_values(design, idata["posterior"].to_dataset())
    require_same_model(idata, design)
    if (finer := fine_enough(design, values)) is not design:
        raise LCMError(
            f"The quadrature was too coarse for these draws. Sample again with {finer.variant} in the model, or use "
            'fit(..., sampler="pymc"), which refines it as needed.'
        )
    fitted = Fitted(design, values, as_seed(random_seed))
    tree = as_tree(design, values, fitted.seed, statistics_of(idata))
    tree.attrs["sampler"] = "pymc"
    if own := additions(idata, design):
        tree.attrs["extension"] = (
            f"The model was extended in PyMC with {listing(own)}. The estimates allow for that; the checks, "
            "predictions and refits do not, and the convergence of those variables was not checked."
        )
    _finish(tree, fitted, Identification(design))
    return tree


def _finish(tree: xr.DataTree, fitted: Fitted, identification: Identification, mixed: Check | None = None) -> None:
    design, data = fitted.design, fitted.design.data
    remarks = [sample_note(data), *data.notes, *spacing_note(design), *extension_note(tree)]
    names, patterns = np.array(data.classifiers, object), design.result_rows.patterns
    for result, remark in ((1, "Never positive"), (0, "Never negative")):
        cases = np.bincount(
            patterns.classifier, design.rows.count[patterns.row] * (patterns.result == result), len(names)
        )
        remarks += [f"{remark}: {listing(names[cases == 0])}."] if not cases.all() else []
    if (worse := (_youden(tree) < 0).mean(0) > 0.95).any():
        remarks.append(f"Worse than chance, so condition (4) fails: {listing(names[worse])}. Is the coding reversed?")
    record_checks(tree, run_checks(tree, fitted, identification, mixed).values())
    tree.attrs["remarks"] = json.dumps(remarks)
    tree.attrs["versions"] = _versions(tree.attrs["sampler"])


@cache
def _versions(sampler: str) -> str:
    return json.dumps({name: version(name) for name in ("bayeslcm", *PACKAGES[sampler], "numpy")})


def _youden(tree: xr.DataTree) -> np.ndarray:
    alpha, beta = (tree["posterior"][name].to_numpy() for name in ("alpha", "beta"))
    return (1 - alpha - beta).reshape(-1, alpha.shape[-1])


def _refuse_passers_by(design: Design, tree: xr.DataTree) -> None:
    """A 0/1 covariate can pass for a classifier. One that the model names is meant as a classifier."""
    parts = [keyed.get(rate) for keyed in (design.model.priors, design.model.covariates) for rate in RATES]
    named = {name for part in parts if isinstance(part, Mapping) for name in part}
    unproven = (_youden(tree) <= 0).mean(0) > 0.01
    names = design.layout.classifiers
    if doubtful := [name for name, weak in zip(names, unproven, strict=True) if weak and name not in named]:
        raise LCMError(
            f"{listing(doubtful)} did not prove better than chance, and may not be a classifier at all. Name the "
            f"classifiers, for instance classifiers={[name for name in names if name not in doubtful] or list(names)}, "
            "checking that each is a test and not a covariate. Naming a column keeps it, however it does."
        )
