"""The variants, one in each file. Importing a variant makes its name known to specifications."""

from bayeslcm.parts.dependence import Independent
from bayeslcm.variants.covariance import Covariance
from bayeslcm.variants.finite_mixture import FiniteMixture
from bayeslcm.variants.log_linear import LogLinear
from bayeslcm.variants.markov import Markov
from bayeslcm.variants.random_effects import RandomEffects

__all__ = ["Covariance", "FiniteMixture", "Independent", "LogLinear", "Markov", "RandomEffects"]
