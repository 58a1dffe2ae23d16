"""Links in specifications, saved analyses, the terminal and plots."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import bayeslcm as lcm

MODELS = Path(__file__).parents[2] / "models"
LINK = """
[link]
latent_negative_given_true = [0, 0.3]
true_specificity = { test1 = { distribution = "Beta", alpha = 234, beta = 157 } }
"""


def test_a_specifications_link_leads_the_terminal_and_is_saved(command, tmp_path):
    shutil.copy(MODELS / "hearing.csv", tmp_path)
    (file := tmp_path / "linked.toml").write_text((MODELS / "hearing.toml").read_text("utf-8") + LINK, "utf-8")
    status, out, _ = command("fit", file, "--out", tmp_path / "out")
    text = " ".join(out.split())
    assert status == 0 and text.index("True accuracy, assuming that the latent class misses 0% to 30%") < text.index(
        "Error"
    )
    assert "To narrow the true sensitivity," in text and "is understated" in text
    assert not [phrase for phrase in ("optimism", "P(4)", "A = B", "nan") if phrase in text]
    assert command("report", tmp_path / "out" / "posterior.nc")[1] == out
    rows = json.loads(command("report", tmp_path / "out" / "posterior.nc", "--json")[1])["true_accuracy"]
    assert rows[0]["true"] is None and rows[1]["true"] == pytest.approx(234 / 391, abs=0.01)
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert "Published bound" in page and "Probability of optimism" not in page and "is understated" in page


def test_the_plot_of_true_accuracy_draws_its_table(example_fit):
    table = lcm.true_accuracy(example_fit("hearing"), lcm.Link(latent_positive_given_false=0.2))
    figure = lcm.plot_true_accuracy(table)
    for ax, quantity in zip(figure.axes, ("sensitivity", "specificity"), strict=True):
        ends = [(bar.get_x(), bar.get_x() + bar.get_width()) for bar in ax.patches]
        np.testing.assert_allclose(ends, table.xs(quantity, level="quantity")[["true_lower", "true_upper"]])
    assert "includes 20% of true negatives" in figure.legends[0].get_title().get_text()


def test_other_plots_can_show_sensitivity_and_specificity(example_fit):
    idata = example_fit("hearing")
    rates = lcm.error_rates(idata)["median"]
    sensitivity = lcm.plot_error_rates(idata, accuracy=True).axes[0]
    assert sensitivity.get_title() == "Sensitivity"
    np.testing.assert_allclose(sensitivity.lines[0].get_xdata(), rates.xs("sensitivity", level="quantity"))

    curve = lcm.plot_link(idata, vary="latent_negative_given_true", up_to=0.9, accuracy=True).axes[0]
    missed, true = curve.lines[1].get_data()
    assert missed[-1] == pytest.approx(1 - rates["all", "prevalence"], abs=0.005)
    assert true[[0, 6]] == pytest.approx(
        rates["test1", "sensitivity"] - missed[[0, 6]] * (rates["test1", "sensitivity"] - rates["test1", "alpha"]),
        abs=0.005,
    )
