"""What the priors did: which estimates are mostly theirs, and which of them the data contradict."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import logit, ndtri

from bayeslcm.errors import listing
from bayeslcm.model.space import Element, Space
from bayeslcm.model.tree import thinned
from bayeslcm.parts.parameters import PROBABILITY, REAL
from bayeslcm.priors.prior import Pooled, Prior
from bayeslcm.results import Check

DRAWS = 1000
MOSTLY = 0.5  # the prior's share of the information
CONFLICT_LEVEL = 0.01  # over all priors together
LEAST_CONTRACTION = 0.1  # below it, the error in the posterior's variance would dominate a conflict's z
OPEN_END = 0.2  # a prior welcomes values at the end of the range if its density there is this share of the median's
PILED = 0.25  # a posterior is against a prior's limit if it is this much nearer to it than the prior's median
QUANTILES = (np.arange(200) + 0.5) / 200


def prior_share(space: Space, values: np.ndarray) -> Check:
    """The posterior's variance over the prior's, which for normal ones is the prior's share of the information.

    A probability is measured as it is and as a logit, and the smaller share counts: near 0 or 1, data can move one
    of those a long way without narrowing it.
    """
    elements, draws = [space.elements[at] for at in space.estimated], thinned(values, DRAWS)[:, space.estimated]
    kinds = {(element.prior, element.pool): element for element in elements}
    spreads = {kind: _spreads(_prior_sample(space, element)[:, None]) for kind, element in kinds.items()}
    before = np.hstack([spreads[element.prior, element.pool] for element in elements] or [np.ones((2, 0))])
    plain, on_logits = _spreads(draws) / before
    share = np.where([element.support == PROBABILITY for element in elements], np.fmin(plain, on_logits), plain)
    marked = [element for element, part in zip(elements, share, strict=True) if part > MOSTLY]
    frame = pd.DataFrame({"prior_share": share, "mostly_prior": share > MOSTLY}, _index(elements))
    if not marked:
        return Check("prior_share", "pass", "The data say more than the prior about every parameter.", frame)
    message = (
        f"Mostly their priors, and so not findings: {listing(element.name for element in marked)}. The data add "
        "less to these than the prior does; prior_sensitivity shows what else that moves."
    )
    return Check("prior_share", "warn", message, frame, flagged=[[e.block, e.label] for e in marked])


def _prior_sample(space: Space, element: Element) -> np.ndarray:
    if isinstance(element.prior, Pooled) and element.pool:
        rng = np.random.default_rng(0)
        mean, sd = (rng.permutation(_prior_sample(space, space.elements[at])) for at in element.pool)
        return element.prior.draw(mean, sd, rng)
    return element.prior.ppf(QUANTILES) if isinstance(element.prior, Prior) else np.full(len(QUANTILES), element.prior)


def _spreads(draws: np.ndarray) -> np.ndarray:
    """Each column's variance, and that of its logit."""
    return np.array([draws.var(0), logit(draws.clip(1e-12, 1 - 1e-12)).var(0)]) + 1e-300


def prior_conflict(space: Space, values: np.ndarray, errors: Mapping[int, float]) -> list[Check]:
    """One check, or none if no prior says enough to be contradicted. `errors` are the data's own, where known.

    On the scale where a prior is standard normal, a posterior's mean has the variance 1 - the posterior's own
    variance, over data from that prior. Their ratio is the z of the data under the prior.
    """
    places = [at for at in space.free if _says_something(space.elements[at])]
    if not places:
        return []
    elements, draws = [space.elements[at] for at in places], thinned(values, DRAWS)[:, places]
    z = np.array([_conflict_z(space.elements[at], draws[:, n], errors.get(at, 0)) for n, at in enumerate(places)])
    flagged = abs(z) > -ndtri(CONFLICT_LEVEL / 2 / len(z))
    frame = pd.DataFrame({"z": z, "flagged": flagged}, _index(elements))
    if not flagged.any():
        return [Check("prior_conflict", "pass", f"The data agree with {len(z)} informative prior(s).", frame)]
    worst = abs(z).argmax()
    message = (
        f"The data conflict with the prior on {listing(frame.index[flagged])}, so the estimates are a compromise that "
        f"neither supports. For {elements[worst].name}, the data point well {'above' if z[worst] > 0 else 'below'} "
        f"{elements[worst].prior}. Check that the prior describes these cases, and refit with a wider one in "
        "Model(priors=...); prior_sensitivity shows how much it matters."
    )
    return [Check("prior_conflict", "fail", message, frame)]


def _says_something(element: Element) -> bool:
    """Any prior on an unbounded parameter sets its scale, even a default one."""
    return isinstance(element.prior, Prior) and (element.informed or element.support == REAL)


def _conflict_z(element: Element, draws: np.ndarray, error: float) -> float:
    prior = element.prior
    assert isinstance(prior, Prior)
    scores = ndtri(prior.cdf(draws).clip(1e-15, 1 - 1e-15))
    z = float(scores.mean() / np.sqrt(max(1 - scores.var(), LEAST_CONTRACTION)))
    side = int(z > 0)
    end, middle = prior.ends[side], prior.ppf(np.array(0.5))
    at_posterior, at_middle = prior.logpdf(np.array([np.median(draws), middle]))
    if np.isinf(end) or at_posterior - at_middle < np.log(OPEN_END):
        return z
    if end == element.support[side]:
        return 0.0  # the prior welcomes a perfect classifier
    # Data that point z standard errors past a hard limit leave the posterior about 1 / z of one inside it.
    gap = abs(draws - end).mean()
    return float(np.copysign(error / gap, z)) if gap < PILED * abs(middle - end) else 0.0


def _index(elements: list[Element]) -> pd.Index:
    return pd.Index([element.name for element in elements], name="parameter")
