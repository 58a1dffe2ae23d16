import pytest
from scipy import stats

import bayeslcm as lcm


def shapes(**statement):
    prior = lcm.elicit_beta(**statement)
    return prior.alpha, prior.beta


def test_betabusters_example():
    assert shapes(mode=0.9, above=0.75, probability=0.8) == pytest.approx((9.875, 1.986), abs=2e-3)


@pytest.mark.parametrize(
    ("mode", "side", "cut"), [(0.999, "above", 0.9989), (0.5, "below", 0.5001), (1, "above", 0.9), (0, "below", 0.01)]
)
def test_a_mode_and_a_tail(mode, side, cut):
    a, b = shapes(mode=mode, **{side: cut})
    assert (a - 1) / (a + b - 2) == pytest.approx(mode)
    assert stats.beta(a, b).cdf(cut) == pytest.approx(0.95 if side == "below" else 0.05, abs=1e-8)


@pytest.mark.parametrize("interval", [(0.6, 0.9), (0.9990, 0.9991), (0.001, 0.999), (1e-6, 0.2)])
def test_an_interval(interval):
    assert stats.beta(*shapes(interval=interval, probability=0.9)).cdf(interval) == pytest.approx(
        [0.05, 0.95], abs=1e-7
    )


def test_counts_and_toml():
    assert shapes(successes=45, trials=50, discount=0.2) == pytest.approx((10, 2))
    text = '[model.priors]\nsensitivity = { distribution = "Beta", mode = 0.9, above = 0.75, probability = 0.8 }'
    assert lcm.Model.from_toml(text) == lcm.Model(
        priors={"sensitivity": lcm.elicit_beta(mode=0.9, above=0.75, probability=0.8)}
    )


@pytest.mark.parametrize(
    "statement",
    [
        {"mode": 0.5, "above": 0.9},
        {"mode": 1.2, "above": 0.5},
        {"interval": (0.9, 0.6)},
        {"successes": 9, "trials": 5},
        {"mode": 0.9},
        {},
    ],
)
def test_impossible_statements_are_refused(statement):
    with pytest.raises(lcm.LCMError):
        lcm.elicit_beta(**statement)
