"""A score test for the commonest failure of independence: cases that are hard for all classifiers at once.

The checks of counts spread their power over every way of failing, and so miss a mild third class or random effect
that still biases the rates. This one looks in a single direction: a small random effect in one class, or in both.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from bayeslcm.inference.identifiability import WeightedScores
from bayeslcm.likelihood.rows import Rows
from bayeslcm.model.design import Design
from bayeslcm.parts.layout import CLASSES
from bayeslcm.results import Check
from bayeslcm.variants import Independent

LEVEL = 0.02  # over the three directions together
CASES_EACH = 30  # for each parameter, where the rows seen stand for the information; fewer give false alarms
LEAST_LEFT = 1e-4  # the share of a direction's variance that the model's own parameters must leave unexplained


def shared_errors(design: Design, estimate: np.ndarray, at_estimate: WeightedScores | None) -> list[Check]:
    """One check, or none where the model has dependence of its own, or there are no scores."""
    if at_estimate is None or not isinstance(design.variant, Independent):
        return []
    rows, weight, scores = at_estimate
    if rows.patterns.most_classifiers < 3:
        return [Check("shared_errors", "skipped", "Between two classifiers, shared errors look like any other misfit.")]
    if np.array_equal(weight, rows.count) and weight.sum() < CASES_EACH * scores.shape[1]:
        return [Check("shared_errors", "skipped", "There are too few cases for each parameter.")]
    by_class = _effect_scores(design, estimate, rows)
    directions = np.column_stack([by_class, by_class.sum(1)])

    # What the parameters could mimic is no evidence. Removing it also makes up for not being at the maximum.
    root = np.sqrt(weight)[:, None]
    left = directions - scores @ np.linalg.lstsq(root * scores, root * directions, rcond=1e-6)[0]
    testable = weight @ left**2 > LEAST_LEFT * (weight @ directions**2)
    if not testable.any():
        return [Check("shared_errors", "skipped", "In this design, errors that all share look just like other rates.")]
    variance = np.maximum(weight @ left**2, rows.count @ left**2)  # one rare pattern must not decide
    z = (rows.count @ left)[testable] / np.sqrt(variance[testable])
    p_value = float(min(1, len(z) * ndtr(-z.max())))
    frame = pd.DataFrame({"z": z}, pd.Index(np.array([*CLASSES, "both"])[testable], name="latent_class"))
    if p_value < LEVEL:
        message = f"The classifiers tend to err on the same cases (p = {p_value:.2g}), which flatters their rates."
        return [Check("shared_errors", "fail", message, frame, {"p_value": p_value})]
    message = f"No sign that the classifiers all err on the same cases (p = {p_value:.2f})."
    return [Check("shared_errors", "pass", message, frame, {"p_value": p_value})]


def _effect_scores(design: Design, estimate: np.ndarray, rows: Rows) -> np.ndarray:
    """The slope of each row's log probability in the variance of a probit effect, by (row, class)."""
    positive = np.nan_to_num(design.evaluate(estimate[None], rows).positive[0, :, 0])
    entries = rows.patterns.keep(rows.patterns.classifier < len(design.layout.classifiers))
    p = design.evaluator.rates(estimate[None]).p[0].clip(1e-9, 1 - 1e-9)
    p = p[rows.group[entries.row] % len(p), entries.classifier]  # by (entry, class)
    surprise = np.exp(-(ndtri(p) ** 2) / 2) * (entries.result[:, None] - p) / (p * (1 - p))

    # A classifier's repeats count as one result, their mean.
    judgement = np.cumsum(~entries.repeated) - 1
    row = entries.row[~entries.repeated]
    over_pairs = []
    for in_class in surprise.T:
        mean = np.bincount(judgement, in_class, len(row)) / np.bincount(judgement, minlength=len(row))
        over_pairs.append(np.bincount(row, mean, len(rows)) ** 2 - np.bincount(row, mean**2, len(rows)))
    return np.column_stack([1 - positive, positive]) * np.column_stack(over_pairs)
