"""Save and load fits as netCDF."""

import os

import xarray as xr

from bayeslcm.checking import check
from bayeslcm.errors import LCMError
from bayeslcm.files import atomic
from bayeslcm.model.formats import FORMAT, describe
from bayeslcm.model.tree import Fitted, is_fit, record_checks


def save(idata: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write a fit with its model and data. The file appears whole or not at all, and holds no code."""
    if not is_fit(idata):
        raise LCMError("save takes the result of fit, then a path. For other trees use their to_netcdf method.")
    with atomic(path) as temporary:
        idata.to_netcdf(temporary, engine="h5netcdf")


def load(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a fit that `save` wrote."""
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, ValueError) as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else "it is damaged or is not netCDF"
        raise LCMError(f"Cannot load {os.fspath(path)}: {cause}. Give a file that save wrote.") from error
    if not is_fit(tree):
        raise LCMError(f"{os.fspath(path)} was not written by bayeslcm. Open it with xarray.open_datatree.")
    if tree.attrs["bayeslcm_format"] > FORMAT:
        raise LCMError(
            f"{os.fspath(path)} has format {tree.attrs['bayeslcm_format']}, newer than {FORMAT}. Upgrade bayeslcm."
        )
    if tree.attrs["bayeslcm_format"] < FORMAT:
        _migrate(tree)
    return tree


def _migrate(tree: xr.DataTree) -> None:
    """Spell out the defaults that the fit rests on. Format 1 recorded only some checks, so all are run now."""
    tree.attrs["first_format"] = tree.attrs["bayeslcm_format"]
    tree.attrs |= describe(Fitted.of(tree).design)
    record_checks(tree, check(tree).values())
