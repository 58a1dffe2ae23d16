"""`dependence_sensitivity`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, combinations, islice

import numpy as np
import xarray as xr

from bayeslcm.checking import check
from bayeslcm.errors import LCMError, listing
from bayeslcm.inference.identifiability import Identification
from bayeslcm.inference.sampling import sample
from bayeslcm.model.design import Design
from bayeslcm.model.tree import Fitted, as_tree, verdicts
from bayeslcm.model.window import Window
from bayeslcm.parts.layout import CLASSES
from bayeslcm.parts.part import Variant
from bayeslcm.results import Check, Verdict, tails
from bayeslcm.seeds import as_seed
from bayeslcm.studies.refits import BASELINE, Estimates, Sensitivity, assemble
from bayeslcm.studies.runner import Cluster, run
from bayeslcm.studies.scenarios import applied
from bayeslcm.theory.basis import Basis, has_latent_class
from bayeslcm.theory.link import Link
from bayeslcm.variants import Covariance, FiniteMixture, Independent, RandomEffects

SUSPECT_PAIRS = 3
CHECKS_OF_FIT = ("pairwise", "pattern_counts", "agreement", "shared_errors")
OUTCOMES = {"yes": "Fit the data", "no": "Do not fit the data", "untested": "Cannot be tested on these data"}
STRENGTHS = (
    "The data cannot identify the dependence in the models named with a strength, so it is assumed. A strength is a "
    "pair's share of its greatest possible covariance, the correlation of the random effects model's probits, or the "
    "clear cases' share of their greatest possible number."
)
Pair = tuple[str, str]


@dataclass(frozen=True)
class Rival:
    """Another model of dependence, with the pair that it adds if it is a `Covariance`."""

    name: str
    variant: Variant
    pair: Pair | None = None

    def at_strength(self, design: Design, strength: float) -> Design:
        """With its own dependence fixed, and positive."""
        if isinstance(self.variant, Covariance) and self.pair is not None:
            labels = [f"{', '.join(self.pair)}: {name}" for name in CLASSES]
            positive = _with_variant(design, replace(self.variant, sign="positive"))
            return applied(positive, {"relative_covariance": dict.fromkeys(labels, strength)})
        if isinstance(self.variant, RandomEffects):
            return applied(_with_variant(design, self.variant), {"loading": float(np.sqrt(strength / (1 - strength)))})
        return applied(_with_variant(design, self.variant), {"relative_share": strength})


def dependence_sensitivity(
    idata: xr.DataTree,
    pairs: Sequence[Pair] | None = None,
    *,
    strengths: Sequence[float] = (0.1, 0.3, 0.5),
    link: Link | None = None,
    shift: float = 0.02,
    shift_sds: float = 0.5,
    ci_prob: float = 0.95,
    random_seed: int | np.random.Generator | None = None,
    client: Cluster = None,
    progressbar: bool = True,
) -> Sensitivity:
    """Follow prevalence, the rates and invalidity through other models of dependence.

    It refits under independence, random effects, a finite mixture, and a covariance for each suspect pair in turn.
    The other arguments are those of `prior_sensitivity`.

    Parameters
    ----------
    idata : xarray.DataTree
    pairs : list of (str, str), optional
        By default three: a screen with a test that follows it, then those whose association the fit misses most.
    strengths : list of float
        Between 0 and 1. Dependence that the data cannot identify is fixed at each of these instead.

    Returns
    -------
    Sensitivity
        Its `scenarios` table says which models fit. Those that do not are left out of the ranges, unless none fits.
    """
    fitted, _ = Fitted.of(idata), tails(ci_prob)
    design, seed = fitted.design, fitted.seed if random_seed is None else as_seed(random_seed)
    _refuse_undefined(idata, design)
    stated = np.atleast_1d(strengths)
    if stated.dtype.kind != "f" or not stated.size or not ((stated > 0) & (stated < 1)).all():
        raise LCMError(f"strengths are numbers strictly between 0 and 1, such as [0.1, 0.3], not {strengths!r}.")
    posterior = idata["posterior"].to_dataset()
    Basis.of(posterior, link)  # refuses a link that the fit contradicts

    chosen = _suspect_pairs(idata, design) if pairs is None else _checked_pairs(pairs, design)
    designs, notes = _designs(design, list(_rivals(design.variant, chosen)), stated.tolist())
    tasks = [partial(_refit, part, link, ci_prob, (seed, at)) for at, part in enumerate(designs.values())]
    results = {BASELINE: replace(Estimates.of(posterior, link, ci_prob, "fit"), fits=_fits(verdicts(idata)))}
    results |= zip(designs, run(tasks, "Refitting", client=client, progressbar=progressbar), strict=True)

    named = {outcome: [name for name, result in results.items() if result.fits == outcome] for outcome in OUTCOMES}
    rejected = named["no"] if len(named["no"]) < len(results) else []
    lines = [f"{OUTCOMES[outcome]}: {listing(names, 20)}." for outcome, names in named.items() if names]
    lines += ["The shifts of models that do not fit are not counted."] * bool({*rejected} - {BASELINE})
    lines += ["True rates from the verified cases do not rest on these models."] * (Basis.of(idata).source == "gold")
    study = assemble(results, idata, ci_prob, shift, shift_sds, rejected=rejected, own_notes=[*lines, *notes])
    return replace(study, title="Other models of dependence")


def _refuse_undefined(idata: xr.DataTree, design: Design) -> None:
    if design.variant.panel or design.variant.columns(design.layout.classifiers):
        raise LCMError(
            "dependence_sensitivity is not defined for a panel, or for a log-linear model with covariates, which no "
            "other variant can describe. Fit the alternatives yourself, and use compare."
        )
    if not has_latent_class(idata) or len(design.layout.classifiers) < 2:
        raise LCMError(
            "These classifiers are too few for a model of dependence. True rates from verified cases need none."
        )


def _suspect_pairs(idata: xr.DataTree, design: Design) -> list[Pair]:
    """Those that screening hides, then by the pairwise check; or if it tested none, the busiest classifiers'."""
    tested = check(idata)["pairwise"].table
    busiest = design.data.summary()["results"].nlargest(SUSPECT_PAIRS + 1).index
    ordered = tested["z"].abs().sort_values(ascending=False).index if len(tested) else combinations(busiest, 2)
    modelled = [{*pair} for part in getattr(design.variant, "pairs", {}).values() for pair in part]
    distinct = {frozenset(pair): pair for pair in chain(Window(design).screened, ordered)}
    return list(islice((pair for members, pair in distinct.items() if members not in modelled), SUSPECT_PAIRS))


def _checked_pairs(pairs: Sequence[Pair], design: Design) -> list[Pair]:
    if not len(pairs):
        return []
    _with_variant(design, variant := Covariance(pairs))  # refuses unknown names
    return [(first, second) for first, second in variant.pairs["positive"]]


def _rivals(own: Variant, pairs: Sequence[Pair]) -> Iterator[Rival]:
    whole = {"independent": Independent(), "random effects": RandomEffects(), "finite mixture": FiniteMixture()}
    yield from (Rival(name, variant) for name, variant in whole.items() if type(variant) is not type(own))
    for pair in pairs:
        kept = own.pairs if isinstance(own, Covariance) else dict.fromkeys(CLASSES, ())
        joined = {name: [*(old for old in part if {*old} != {*pair}), pair] for name, part in kept.items()}
        yield Rival(" with ".join(pair), Covariance(joined, getattr(own, "sign", "any")), pair)


def _with_variant(design: Design, variant: Variant) -> Design:
    """With the priors that still apply."""
    supports = replace(design.model, variant=variant, priors=None).supports
    priors = {name: prior for name, prior in design.model.priors.items() if name in supports}
    return Design.bind(replace(design.model, variant=variant, priors=priors), design.data, design.defaults)


def _designs(design: Design, rivals: Sequence[Rival], strengths: list[float]) -> tuple[dict[str, Design], list[str]]:
    """By name, with notes on those that are assumed or impossible."""
    already_open, designs, notes = Identification(design).deficiency, {}, []
    for rival in rivals:
        try:
            free = _with_variant(design, rival.variant)
            identified = Identification(free).deficiency <= already_open
        except LCMError as error:
            notes.append(f"{rival.name!r} was not fitted. {error}")
            continue
        if identified or isinstance(rival.variant, Independent):
            designs[rival.name] = free
        else:
            designs |= {f"{rival.name}, strength {size:g}": rival.at_strength(design, size) for size in strengths}
            notes.append(STRENGTHS)
    return designs, list(dict.fromkeys(notes))


def _fits(checks: Sequence[Check]) -> str:
    verdict = Verdict.of(checks)
    return "no" if {*verdict.failed} & {*CHECKS_OF_FIT} else "untested" if "testability" in verdict.cautions else "yes"


def _refit(design: Design, link: Link | None, ci_prob: float, seed: tuple[int, int]) -> Estimates:
    done = sample(design, np.random.default_rng(seed))
    tree = as_tree(done.design, done.values, seed[0], done.statistics)
    estimates = Estimates.of(tree["posterior"].to_dataset(), link, ci_prob, "refit")
    return replace(estimates, converged=done.convergence.passed, fits=_fits(list(check(tree).values())))
