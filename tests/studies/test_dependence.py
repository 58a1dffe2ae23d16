"""`dependence_sensitivity`, on studies simulated in plain NumPy."""

import numpy as np
import pandas as pd
import pytest

import bayeslcm as lcm


def study(tests, n, copied):
    """Sensitivity 0.8 and specificity 0.9. In a share of the cases b copies a, which is then their correlation."""
    rng = np.random.default_rng(1)
    latent = rng.random((n, 1)) < 0.4
    frame = pd.DataFrame(1 * (rng.random((n, tests)) < np.where(latent, 0.8, 0.1)), columns=list("abcde")[:tests])
    frame["b"] = frame["b"].mask(rng.random(n) < copied, frame["a"])
    return lcm.fit(lcm.Model(), lcm.read_ratings(frame), chains=2, draws=500, random_seed=1)


def test_the_dependent_pair_is_found_and_only_its_model_fits(tmp_path):
    idata = study(5, 5000, copied=0.5)
    found = lcm.dependence_sensitivity(idata)
    fits = found.scenarios["fits"]
    assert list(fits.index[fits == "yes"]) == ["a with b"] and len(fits) == 6
    row = found.table.loc["sensitivity[a]"]
    assert row["median"] > 0.83 and row["smallest_median"] == pytest.approx(0.8, abs=0.025)
    assert row["moved"] and set(found.table.loc[found.moved, "moved_most_by"]) == {"a with b"}
    lcm.write_report(idata, tmp_path / "report.html", sensitivity=found)
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "<h3>Other models of dependence</h3>" in page and "Fits the data" in page


def test_three_tests_get_stated_strengths_and_the_right_one_recovers_the_rates():
    found = lcm.dependence_sensitivity(study(3, 20_000, copied=0.4), [("a", "b")], strengths=[0.4])
    assert list(found.scenarios.index[1:]) == [
        f"{name}, strength 0.4" for name in ("random effects", "finite mixture", "a with b")
    ]
    medians = found.dataset["median"].sel(quantity=["sensitivity[a]", "sensitivity[c]", "prevalence"])
    assert list(medians.sel(scenario="a with b, strength 0.4")) == pytest.approx([0.8, 0.8, 0.4], abs=0.02)
    assert medians.sel(scenario="baseline")[0] > 0.85
    assert any("so it is assumed" in note for note in found.table.notes)


@pytest.mark.slow
def test_a_covariance_model_keeps_its_pairs_and_rejects_independence(example_fit):
    found = lcm.dependence_sensitivity(example_fit("hiv"), [("elisa", "ria_ag121")], strengths=[0.1])
    fits = found.scenarios["fits"]
    assert list(fits[["baseline", "independent", "elisa with ria_ag121, strength 0.1"]]) == ["yes", "no", "yes"]
    assert not found.dataset["moved"].sel(scenario="independent").any()


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"strengths": [1.5]}, "between 0 and 1"), ({"pairs": [("test1", "x")]}, "'x'"), ({"pairs": ["test1"]}, "A pair")],
)
def test_bad_input_is_refused(options, cause, example_fit):
    with pytest.raises(lcm.LCMError, match=cause):
        lcm.dependence_sensitivity(example_fit("hearing"), **options)
