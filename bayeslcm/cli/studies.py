"""The commands that run many fits."""

import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from bayeslcm.errors import LCMError, listing
from bayeslcm.files import atomic
from bayeslcm.specification import examples, read_study
from bayeslcm.storage import netcdf_bytes
from bayeslcm.studies.calibration import calibrate
from bayeslcm.studies.simulation import simulation_study


def _client(scheduler: str | None) -> Any:
    if scheduler is None:
        return nullcontext()
    try:
        from distributed import Client

        return Client(scheduler)
    except (ImportError, OSError, ValueError) as error:
        raise LCMError(
            f"Cannot use the cluster: {error}. Check its address, and that the dask extra is installed."
        ) from error


def study(file: str, folder: Path, only: str | None, scheduler: str | None, options: dict[str, Any]) -> None:
    from bayeslcm import export

    studies = read_study(examples("studies").get(file, file))
    if only not in (None, *studies):
        raise LCMError(f"The specification has no model {only!r}. Choose from {listing(studies)}.")
    with _client(scheduler) as client:
        for name in studies if only is None else [only]:
            arguments = studies[name] | {key: value for key, value in options.items() if value is not None}
            found = simulation_study(**arguments, directory=folder / name, client=client)
            with atomic(folder / f"{name}.nc") as temporary:
                temporary.write_bytes(netcdf_bytes(found))
            summary = found.drop_dims("replicate")
            export(summary.to_dataframe(list(summary["bias"].dims)), folder / f"{name}.csv")
            print(
                f"{name}: {found['failed'].size:,} simulated replicates, {int(found['failed'].sum()):,} failed, "
                f"{int((~found['converged']).sum()):,} not converged. Wrote {folder / name}.nc and .csv."
            )


def calibration(scheduler: str | None, options: dict[str, Any]) -> None:
    with _client(scheduler) as client:
        result = calibrate(**options, client=client)
    worst = {"largest_gap": "max", "adjusted_p": "min", "share_not_converged": "max"}
    print(result.table.groupby("design", sort=False).agg(worst).round(3), result.message, sep="\n")
    sys.exit(0 if result.passed else 1)
