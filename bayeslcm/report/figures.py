"""The report's figures, as images to embed."""

import base64
import io
import warnings

import matplotlib as mpl
from matplotlib.figure import Figure

from bayeslcm.plots.canvas import mark
from bayeslcm.plots.counts import plot_counts
from bayeslcm.plots.error_rates import plot_error_rates
from bayeslcm.plots.invalidity import plot_invalidity
from bayeslcm.plots.panel import plot_panel
from bayeslcm.plots.prior_sensitivity import plot_prior_sensitivity
from bayeslcm.plots.residual_correlations import plot_residual_correlations
from bayeslcm.plots.true_accuracy import plot_true_accuracy
from bayeslcm.report.contents import Contents

MOST_CLASSIFIERS = 40  # in a figure, which then fits a page


def figures(contents: Contents) -> dict[str, str]:
    """The address of each figure that this fit has."""
    results = contents.design.data.summary()["results"]
    busiest = list(results.index[results.rank(method="first", ascending=False) <= MOST_CLASSIFIERS])
    checks = contents.checks
    drawn = {
        "true_accuracy": plot_true_accuracy(contents.accuracy, classifiers=busiest),
        "error_rates": plot_error_rates(contents.rates, classifiers=busiest),
        "invalidity": plot_invalidity(contents.invalidity, classifiers=busiest),
    }
    if len(checks["pairwise"].table) > 1:
        drawn["pairs"] = plot_residual_correlations(checks["pairwise"])
    if any(len(checks[name].table) for name in ("pattern_counts", "agreement")):
        drawn["counts"] = plot_counts(checks)
    if contents.design.variant.panel:
        drawn["panel"] = plot_panel(contents.idata, ci_prob=contents.ci_prob)
    for title, study in contents.studies.items():
        drawn[f"sensitivity {title}"] = plot_prior_sensitivity(study)
    return {name: _address(mark(figure, checks.verdict)) for name, figure in drawn.items()}


def _address(figure: Figure) -> str:
    """Text stays text, so the browser supplies any letters that matplotlib's font lacks."""
    image = io.BytesIO()
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bayeslcm"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"
