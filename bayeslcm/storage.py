"""Save and load fits as netCDF, followed by a checksum that netCDF readers ignore."""

import hashlib
import io
import os
from pathlib import Path

import numpy as np
import xarray as xr

from bayeslcm.checking import check
from bayeslcm.errors import LCMError
from bayeslcm.files import atomic
from bayeslcm.model.formats import FORMAT, describe
from bayeslcm.model.tree import Fitted, is_fit, record_checks

CHECKSUM = "bayeslcm_checksum"  # the attribute that says a checksum follows, so that losing it does not go unnoticed
SEAL = b"\nbayeslcm sha256 "
TRAILER = len(SEAL) + hashlib.sha256().digest_size


def save(idata: xr.DataTree, path: str | os.PathLike[str]) -> None:
    """Write a fit with its model and data. The file appears whole or not at all, and holds no code."""
    if not is_fit(idata):
        raise LCMError("save takes the result of fit, then a path. For other trees use their to_netcdf method.")
    sealed = idata.copy()
    sealed.attrs = idata.attrs | {CHECKSUM: "sha256"}
    content = netcdf_bytes(sealed)
    with atomic(path) as temporary, temporary.open("wb") as file:
        file.write(content)
        file.write(SEAL + hashlib.sha256(content).digest())


def netcdf_bytes(data: xr.DataTree | xr.Dataset) -> bytes:
    """Made in memory, because HDF5 crashes when a disk fills up. Copied, because a view kept by a traceback does."""
    return bytes(data.to_netcdf(engine="h5netcdf"))


def load(path: str | os.PathLike[str]) -> xr.DataTree:
    """Read a fit that `save` wrote, verifying its checksum and its contents."""
    name = os.fspath(path)
    try:
        tree = _read(Path(path).expanduser().read_bytes())
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else "it is damaged or is not netCDF"
        raise LCMError(f"Cannot load {name}: {cause}. Give a file that save wrote.") from error
    if not is_fit(tree):
        raise LCMError(f"{name} was not written by bayeslcm. Open it with xarray.open_datatree.")
    if tree.attrs["bayeslcm_format"] > FORMAT:
        raise LCMError(f"{name} has format {tree.attrs['bayeslcm_format']}, newer than {FORMAT}. Upgrade bayeslcm.")
    if {"parameters", "constant_data"} <= tree.children.keys():  # a user may have kept the posterior alone
        _verify_contents(tree, name)
        if tree.attrs["bayeslcm_format"] < FORMAT:
            _migrate(tree)
    return tree


def _read(content: bytes) -> xr.DataTree:
    """The checksum is verified before HDF5 sees a byte."""
    body, trailer = memoryview(content)[:-TRAILER], content[-TRAILER:]
    is_sealed = trailer.startswith(SEAL)
    if is_sealed and trailer != SEAL + hashlib.sha256(body).digest():
        raise ValueError("The checksum does not match.")
    if not is_sealed and CHECKSUM.encode() in content:
        raise ValueError("The checksum is lost.")
    with xr.open_datatree(io.BytesIO(content), engine="h5netcdf") as opened:
        tree = opened.load()
    tree.attrs.pop(CHECKSUM, None)
    return tree


def _verify_contents(tree: xr.DataTree, name: str) -> None:
    try:
        draws = Fitted.of(tree).flat
    except (ValueError, LookupError, TypeError) as error:
        raise LCMError(f"Cannot load {name}: it is damaged. {error}") from error
    if not np.isfinite(draws).all() or not draws.any(axis=1).all():
        raise LCMError(f"Cannot load {name}: it is damaged, for some draws are blank. Use a copy, or fit again.")


def _migrate(tree: xr.DataTree) -> None:
    """Spell out the defaults that the fit rests on. Format 1 recorded only some checks, so all are run now."""
    tree.attrs["first_format"] = tree.attrs["bayeslcm_format"]
    tree.attrs |= describe(Fitted.of(tree).design)
    record_checks(tree, check(tree).values())
