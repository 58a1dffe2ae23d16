"""Error rates of binary classifiers without a gold standard, and how far they may be from the truth."""

from importlib import import_module
from typing import Any

# Each name is imported on first use, so that importing the package is instant.
_MODULES = {
    "errors": ["LCMError"],
    "data.reading": ["read_ratings"],
    "data.ratings": ["Ratings"],
    "priors.prior": ["Pooled"],
    "priors.elicit": ["elicit_beta"],
    "variants": ["Independent", "Covariance", "RandomEffects", "FiniteMixture", "LogLinear", "Markov"],
    "model.model": ["Model"],
    "fitting": ["fit", "attach"],
    "maximum_likelihood": ["fit_ml"],
    "checking": ["check", "identifiability"],
    "checks.comparison": ["compare", "with_log_likelihood"],
    "checks.arviz_groups": ["with_predictive"],
    "summary.rates": ["error_rates"],
    "summary.decisions": ["predictive_values", "likelihood_ratios", "combine"],
    "summary.effects": ["odds_ratios", "contrast_levels"],
    "summary.separation": ["entropy"],
    "theory.link": ["Link"],
    "theory.draws": ["invalidity_draws", "check_condition_5"],
    "theory.tables": ["invalidity", "extents"],
    "theory.accuracy": ["true_accuracy"],
    "theory.any_link": ["ranking", "break_even"],
    "theory.contrast": ["contrast"],
    "theory.prediction": ["predict"],
    "theory.tipping": ["tipping_point", "tipping_draws"],
    "studies.truth": ["Truth", "simulate"],
    "studies.limit": ["total_error"],
    "studies.simulation": ["simulation_study"],
    "studies.planning": ["plan_study"],
    "studies.prior_draws": ["prior_predictive"],
    "studies.calibration": ["calibrate"],
    "studies.sensitivity": ["prior_sensitivity"],
    "studies.dependence": ["dependence_sensitivity"],
    "studies.leave_out": ["leave_out"],
    "report.page": ["write_report"],
    "report.export": ["export"],
    "plots.error_rates": ["plot_error_rates"],
    "plots.true_accuracy": ["plot_true_accuracy"],
    "plots.invalidity": ["plot_invalidity"],
    "plots.prior_sensitivity": ["plot_prior_sensitivity"],
    "plots.residual_correlations": ["plot_residual_correlations"],
    "plots.counts": ["plot_counts"],
    "plots.panel": ["plot_panel"],
    "plots.prior_posterior": ["plot_prior_posterior"],
    "plots.link": ["plot_link"],
    "plots.tipping_point": ["plot_tipping_point"],
    "plots.total_error": ["plot_total_error"],
    "plots.simulation": ["plot_simulation"],
    "storage": ["save", "load"],
    "specification": ["example"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
