"""What draws from `pm.sample` reveal about the model that they came from."""

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError
from bayeslcm.model.design import Design
from bayeslcm.model.in_pymc.building import build
from bayeslcm.model.in_pymc.naming import DIGEST, OTHER_MODEL, digest
from bayeslcm.model.in_pymc.observations import Observations


def require_same_model(idata: xr.DataTree, design: Design) -> None:
    observed, stated = _group(idata, "observed_data").get("results"), _group(idata, "constant_data").get(DIGEST)
    if observed is not None and not np.array_equal(observed, Observations.of(design).results):
        raise LCMError(OTHER_MODEL.format("they observed other results"))
    if stated is not None and stated.item() != digest(design):
        raise LCMError(OTHER_MODEL.format("they had other priors or options"))


def additions(idata: xr.DataTree, design: Design) -> list[str]:
    """The user's own variables, sampled or observed."""
    names = [str(name) for group in ("posterior", "observed_data") for name in _group(idata, group).data_vars]
    ours = build(design).named_vars
    return [name for name in names if name not in ours and not name.endswith("__")]  # PyMC's transformed values


def _group(idata: xr.DataTree, name: str) -> xr.Dataset:
    return idata[name].to_dataset() if name in idata.children else xr.Dataset()
