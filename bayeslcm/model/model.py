"""The public `Model`."""

import tomllib
from typing import TYPE_CHECKING

import pandas as pd

from bayeslcm.data.ratings import Ratings
from bayeslcm.errors import LCMError
from bayeslcm.model.description import Description
from bayeslcm.model.design import Design
from bayeslcm.model.in_pymc.quadrature import for_pymc

if TYPE_CHECKING:
    import pymc as pm
    from pytensor.tensor import TensorVariable


class Model(Description):
    """An immutable, data-free description of a latent class model.

    Parameters
    ----------
    variant : Variant
        How the classifiers depend on each other. By default `Independent()`, or `Markov()` for data that were
        read by person and wave.
    population : str or list of str, optional
        Columns whose combinations each get a prevalence (the Hui-Walter design).
    covariates : dict, optional
        A formula under "prevalence", "sensitivity" or "specificity". The rates also take a dictionary by classifier.
    priors : dict, optional
        Under each parameter's name, a PreliZ distribution, `Pooled()`, a number that fixes it, or a dictionary of
        those by classifier or population. `prior_table` lists them all.
    gold : {"indicator", "latent"}, optional
        Puts the data's gold standard in the likelihood: as one more indicator of the latent class, which estimates
        the link under condition (5), or as the latent class itself. By default only `invalidity` reads it.
    repeats : {"correlated", "independent"}
        How a classifier's repeated results on one case relate. By default the fit estimates how strongly they agree.
    responses : Response or dict, optional
        A response type of your own, for all classifiers or by name. By default each has a sensitivity and specificity.
    """

    def to_pymc(self, data: Ratings) -> "pm.Model":
        """An ordinary `pm.Model`: named parameters, and each case's observed `results`, its class summed out."""
        from bayeslcm.model.in_pymc.building import build

        return build(for_pymc(Design.bind(self, data)))

    def class_probability(self, data: Ratings) -> "TensorVariable":
        """Inside `with model.to_pymc(data):`, each case's probability of the positive class given its results.

        It is by case, and in a panel by (case, wave). As the weight of a `pm.Mixture`, it adds an outcome that depends
        on the latent class.
        """
        from bayeslcm.model.in_pymc.building import class_probability

        return class_probability(for_pymc(Design.bind(self, data)))

    def prior_table(self, data: Ratings) -> pd.DataFrame:
        """Every parameter's prior, marked default or given."""
        return Design.bind(self, data).space.table()

    def to_toml(self) -> str:
        import tomli_w

        return tomli_w.dumps({"model": self.to_dict()})

    @classmethod
    def from_toml(cls, text: str) -> "Model":
        try:
            return cls.from_dict(tomllib.loads(text).get("model", {}))
        except tomllib.TOMLDecodeError as error:
            raise LCMError(f"The specification is not valid TOML: {error}") from error
