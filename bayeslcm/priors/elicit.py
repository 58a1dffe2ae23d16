"""Beta priors from what an expert, or an earlier study, says."""

from collections.abc import Mapping, Sequence
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from scipy.special import betainc, betaincinv, expit

from bayeslcm.errors import LCMError, listing
from bayeslcm.priors.prior import Belief, Pooled, Prior, as_prior, from_numbers

LOG_SIZES = np.linspace(-14, 33, 400)  # the prior sample sizes searched


def elicit_beta(
    *,
    mode: float | None = None,
    above: float | None = None,
    below: float | None = None,
    interval: Sequence[float] | None = None,
    probability: float = 0.95,
    successes: float | None = None,
    trials: float | None = None,
    discount: float = 1.0,
) -> Any:
    """A Beta prior from one of three kinds of statement.

    Parameters
    ----------
    mode, above, below : float
        The most likely value, and a value that the parameter lies above (or below) with `probability`.
    interval : (float, float)
        An equal-tailed interval that holds the parameter with `probability`.
    probability : float
    successes, trials : float
        An earlier study's counts, added to a flat prior.
    discount : float
        The weight of those counts, above 0 and at most 1.

    Returns
    -------
    preliz.Beta
    """
    import preliz

    return preliz.Beta(*_shapes(mode, above, below, interval, probability, successes, trials, discount))


def _shapes(
    mode: float | None = None,
    above: float | None = None,
    below: float | None = None,
    interval: Sequence[float] | None = None,
    probability: float = 0.95,
    successes: float | None = None,
    trials: float | None = None,
    discount: float = 1.0,
) -> tuple[float, float]:
    stated = {"mode": mode, "above": above, "below": below, "successes": successes, "trials": trials}
    given: dict[str, Any] = {name: value for name, value in stated.items() if value is not None}
    ends = list(interval) if isinstance(interval, Sequence | np.ndarray) else []
    if not all(isinstance(value, Real) for value in (*given.values(), *ends, probability, discount)):
        raise LCMError("An elicited prior takes numbers only.")
    if not 0 < probability < 1:
        raise LCMError(f"probability must lie strictly between 0 and 1, not {probability}.")
    if interval is None and given.keys() == {"successes", "trials"}:
        hits, total = given["successes"], given["trials"]
        if not (0 <= hits <= total < np.inf and 0 < discount <= 1):
            raise LCMError("Counts need 0 <= successes <= trials, and a discount above 0 and at most 1.")
        return 1 + discount * hits, 1 + discount * (total - hits)
    if discount == 1 and interval is None and given.keys() in ({"mode", "above"}, {"mode", "below"}):
        side = "above" if "above" in given else "below"
        return _from_mode(given["mode"], side, given[side], probability)
    if discount == 1 and len(ends) == 2 and not given:
        return _from_interval(ends[0], ends[1], probability)
    raise LCMError(
        "State one of: mode with above or below; interval=(low, high); successes and trials with a discount."
    )


def _last_root(miss: Any, log_sizes: np.ndarray) -> float | None:
    from scipy.optimize import brentq

    crossings = np.flatnonzero(np.diff(np.sign([miss(size) for size in np.exp(log_sizes)])))
    if not len(crossings):
        return None
    return float(np.exp(brentq(lambda x: miss(np.exp(x)), *log_sizes[crossings[-1] :][:2], xtol=1e-13)))


def _from_mode(mode: float, side: str, cut: float, probability: float) -> tuple[float, float]:
    if not (0 <= mode <= 1 and 0 < cut < 1):
        raise LCMError(f"mode must lie in [0, 1], and {side} strictly between 0 and 1.")
    under = probability if side == "below" else 1 - probability
    size = _last_root(lambda n: betainc(1 + mode * n, 1 + (1 - mode) * n, cut) - under, LOG_SIZES)
    if size is None:
        raise LCMError(
            f"No Beta distribution with mode {mode} lies {side} {cut} with probability {probability}: a flat one "
            f"gives {cut if side == 'below' else 1 - cut:.3g}. Check the side, or change the value or the probability."
        )
    return 1 + mode * size, 1 + (1 - mode) * size


def _from_interval(low: float, high: float, probability: float) -> tuple[float, float]:
    from scipy.optimize import brentq

    if not 0 < low < high < 1:
        raise LCMError(
            "interval must be (low, high) with 0 < low < high < 1. For one end, state mode and above or below."
        )
    tail = (1 - probability) / 2

    def shapes(size: float) -> tuple[float, float]:
        odds = brentq(lambda x: betainc(size * expit(x), size * expit(-x), low) - tail, -60, 60, xtol=1e-14)
        return float(size * expit(odds)), float(size * expit(-odds))

    near = np.log(max(low * (1 - low), high * (1 - high)) / (high - low) ** 2)
    size = _last_root(lambda n: betaincinv(*shapes(n), 1 - tail) - high, max(near, 0) + np.linspace(-8, 6, 15))
    if size is None:
        raise LCMError(f"No Beta distribution has {probability} between {low} and {high}. Change the statement.")
    return shapes(size)


def is_plain_prior(value: Any) -> bool:
    """Whether a table from TOML is one prior, rather than priors by name."""
    return isinstance(value, Mapping) and isinstance(value.get("distribution"), str)


def read_prior(value: Any) -> Belief:
    """A prior from Python or from TOML, where a Beta may be stated in any way that `elicit_beta` takes."""
    if not is_plain_prior(value):
        return as_prior(value)
    family, plain = value["distribution"], {key: part for key, part in value.items() if key != "distribution"}
    if family == "Pooled":
        if unknown := plain.keys() - {"mean", "sd", "outliers"}:
            raise LCMError(f"A Pooled prior takes 'mean', 'sd' and 'outliers', not {listing(unknown)}.")
        priors: dict[str, Any] = {key: read_prior(part) for key, part in plain.items()}
        return Pooled(**priors)
    if family == "Beta" and plain and plain.keys() <= signature(_shapes).parameters.keys():
        return Prior("Beta", _shapes(**plain))
    return from_numbers(family, plain)
