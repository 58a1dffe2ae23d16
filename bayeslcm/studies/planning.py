"""`plan_study`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayeslcm.errors import LCMError, listing
from bayeslcm.model.model import Model
from bayeslcm.model.tree import is_fit
from bayeslcm.results import table
from bayeslcm.seeds import Seed, as_seed
from bayeslcm.studies.plan import Plan
from bayeslcm.studies.replicates import tracked_names
from bayeslcm.studies.simulation import simulation_study
from bayeslcm.studies.truth import Truth
from bayeslcm.studies.verification_plan import plan_verification


def plan_study(
    truth: Truth | xr.DataTree,
    model: Model | None = None,
    *,
    width: float | None = None,
    quantities: Sequence[str] | None = None,
    sizes: Sequence[int] = (100, 400, 1600),
    largest: int = 100_000,
    replicates: int = 50,
    method: str = "mcmc",
    random_seed: Seed = None,
    **options: Any,
) -> Plan:
    """Interval width and coverage against sample size, and the size at which intervals are as narrow as wanted.

    Given a fit instead of a truth: how many more of its cases to verify, and with which results, for true figures of
    that `width`. That takes only `width`, `quantities`, `ci_prob`, and a `link` as a guess before any is verified.

    Parameters
    ----------
    truth : Truth or xarray.DataTree
        The planned design with plausible values, or a fit.
    model : Model, optional
        The planned analysis with its priors; by default the truth's model.
    width : float, optional
        The wanted mean width of the widest interval. Sizes grow fourfold until it is reached, up to `largest`.
    quantities : list of str, optional
        Names ("sensitivity") or elements ("sensitivity[pcr]"). By default the rates and the prevalence.
    **options
        For `simulation_study`, such as `client` or `ci_prob`.
    """
    if width is not None and not 0 < width < 1:
        raise LCMError(f"width must lie strictly between 0 and 1, not {width!r}.")
    quantities = [quantities] if isinstance(quantities, str) else quantities
    if isinstance(truth, xr.DataTree) and is_fit(truth):
        if width is None or model is not None or options.keys() - {"link", "ci_prob"}:
            raise LCMError("A plan to verify a fit's cases needs width=, and takes only quantities, link and ci_prob.")
        return plan_verification(truth, width, quantities, **options)
    if not isinstance(truth, Truth) or not len(sizes) or "directory" in options:
        raise LCMError("plan_study takes a fit; or a Truth and at least one sample size, and no directory.")
    known = {str(name): name.variable for name in tracked_names(truth.design)}
    wanted = list(quantities or ("sensitivity", "specificity", "prevalence"))
    if unknown := set(wanted) - {*known, *known.values()}:
        raise LCMError(f"Unknown quantity {listing(sorted(unknown))}. Choose from {listing(known, 30)}.")
    chosen, seed = [name for name in known if {name, known[name]} & set(wanted)], as_seed(random_seed)
    pending = sorted(sizes)
    studies: list[xr.Dataset] = []
    while pending:
        found = simulation_study(
            truth,
            model,
            grid={"n": pending},
            replicates=replicates,
            method=method,
            random_seed=seed + len(studies),
            **options,
        )
        studies.append(found.sel(quantity=[name for name in chosen if name in found["quantity"]]))
        short = width is not None and not (studies[-1]["width"].max("quantity") <= width).any()
        pending = [min(4 * pending[-1], largest)] if short and pending[-1] < largest else []
    study = xr.concat(studies, "n", data_vars="minimal", compat="override", coords="minimal")
    required, statement = _required(study, width)
    columns = ["width", "width_mcse", "coverage", "coverage_mcse", "bias", "share_not_converged"]
    note = f"From {replicates} simulated studies of each size; {study.attrs['interval']} intervals."
    return Plan(table(study[columns].to_dataframe(["n", "quantity"]), [statement, note]), study, required, statement)


def _required(study: xr.Dataset, width: float | None) -> tuple[int | None, str]:
    sizes, widest = study["n"].to_numpy(), study["width"].max("quantity").to_numpy()
    if width is None:
        return None, "No wanted width was given."
    if not (widest <= width).any():
        worst = study["width"].isel(n=-1).idxmax("quantity").item()
        return (
            None,
            f"No size up to {sizes[-1]:,} reaches a width of {width:g}: {worst} is still {widest[-1]:.3f} wide there.",
        )
    at = int((widest <= width).argmax())
    if at == 0:
        return int(sizes[0]), f"{sizes[0]:,} cases, the fewest tried, already give intervals no wider than {width:g}."
    size = round(float(np.exp(np.interp(np.log(width), np.log(widest[[at, at - 1]]), np.log(sizes[[at, at - 1]])))))
    return size, f"About {size:,} cases give intervals no wider than {width:g} on average."
