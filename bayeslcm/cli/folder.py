"""The folder of `--out`, which holds the results of one run."""

from itertools import count
from pathlib import Path

from bayeslcm.errors import LCMError
from bayeslcm.files import atomic

POSTERIOR, REPORT = "posterior.nc", "report.html"
TABLES = (
    "true_accuracy", "error_rates", "prevalence", "invalidity", "odds_ratios", "contrasts", "entropy", "comparison",
    "prior_sensitivity", "dependence_sensitivity", "leave_out_classifier", "leave_out_population", "predictions",
    "new_predictions",
)  # fmt: skip


def require_writable(folder: Path) -> None:
    with atomic(probe := folder / ".writable") as temporary:
        temporary.touch()
    probe.unlink()


def set_aside(folder: Path, inputs: list[Path]) -> Path | None:
    """Move an earlier run's files, except this run's `inputs`, into a new subfolder. Return it, if there were any."""
    paths = [folder / name for name in (POSTERIOR, REPORT, *(f"{name}.csv" for name in TABLES))]
    earlier = [path for path in paths if path.exists() and not any(map(path.samefile, inputs))]
    if not earlier:
        return None
    archive = next(path for number in count(1) if not (path := folder / f"earlier-{number}").exists())
    try:
        archive.mkdir()
        for path in earlier:
            path.rename(archive / path.name)
    except OSError as error:
        raise LCMError(
            f"Cannot move the earlier results in {folder}: {error.strerror}. Choose another --out."
        ) from error
    return archive
