"""Whether the data could have shown the model to be wrong. A check that had no power is not a pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayeslcm.inference.identifiability import Identification
from bayeslcm.results import Check

CONSEQUENCE = (
    "If the classifiers err together, the estimates are biased and the intervals too narrow, and no check can show "
    "it. dependence_sensitivity shows how far they could move."
)


def why_untestable(identification: Identification) -> str | None:
    design, seen = identification.design, identification.strata.seen
    if identification.spare <= 0:
        reason = "it has a parameter for every free count, so it fits any table"
    else:
        # Dependence that all share is hidden by two classifiers in any number of groups, and by three in one.
        most = seen.patterns.most_classifiers
        spared = most == len(design.indicators) == 3 and identification.spare > 0  # by fixed values
        if design.variant.panel or most + (len(design.groups) > 1) > 3 or spared:
            return _hidden_by_screening(identification.strata.window.screened)
        reason = f"no case has results from more than {most} classifiers, which is too few to reveal dependence"
    return f"These data cannot test the model: {reason}. {CONSEQUENCE}"


def _hidden_by_screening(pairs: Sequence[tuple[str, str]]) -> str | None:
    if not pairs:
        return None
    screen, follower = pairs[0]
    others = f" The same goes for {len(pairs) - 1} more pair(s)." * (len(pairs) > 1)
    return (
        f"{follower!r} was applied after only one result of {screen!r}, so these data cannot test that pair, and its "
        f"accuracy on the other cases is assumed to be the same.{others} {CONSEQUENCE}"
    )


def with_testability(identification: Identification, checks: Sequence[Check]) -> list[Check]:
    """The checks of fit, followed by one that says whether they had any power."""
    if identification.spare <= 0:
        message = "With no degrees of freedom left, this check has no power."
        checks = [replace(check, status="skipped", message=message) if check.passed else check for check in checks]
    reason = why_untestable(identification)
    if not reason and all(check.status == "skipped" for check in checks):
        reason = f"These data cannot test the model: no check of its fit applies to them. {CONSEQUENCE}"
    spare = identification.spare
    room = f"{spare:g} degrees of freedom" if np.isfinite(spare) else "many more patterns than parameters"
    message = reason or f"The data can test the model, with {room}."
    return [*checks, Check("testability", "warn" if reason else "pass", message, details={"df": spare})]
