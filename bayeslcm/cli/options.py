"""From the command line's options to the tables of a specification."""

import csv
from typing import Any

from bayeslcm.cli.advice import LISTS, SINGLE
from bayeslcm.errors import LCMError, listing

Given = dict[str, Any]  # options by name, without those that were left out
READING = [name for name in (*LISTS, *SINGLE, "dayfirst") if name not in ("population", "draws")]
MODELLING = ["variant", "population", "pairs", "terms", "covariates", "gold_mode", "repeats"]
STATED_IN_A_SPECIFICATION = [*READING, *MODELLING, "no_header", "no_abstain"]


def split(text: str) -> list[str]:
    """A list on the command line. A name that holds a comma goes in double quotes."""
    return [part.strip() for part in next(csv.reader([text], skipinitialspace=True), None) or [""]]


def data_table(given: Given) -> dict[str, Any]:
    table = {name: split(given[name]) if name in LISTS else given[name] for name in READING if name in given}
    if "skip_rows" in table:
        table["skip_rows"] = [int(row) if row.isdecimal() else row for row in table["skip_rows"]]
    if "=" in given.get("cells", ""):
        pairs = (cell.rpartition("=") for cell in table["cells"])
        table["cells"] = {name: [{"0": 0, "1": 1}.get(digit, digit) for digit in digits] for name, _, digits in pairs}
    if "no_header" in given:
        table["header"] = False
    if "no_abstain" in given:
        table["abstain"] = []
    return table


def model_table(given: Given) -> dict[str, Any]:
    table = variant_table(given.get("variant", "markov" if "wave" in given else "independent"), given)
    if unused := [
        name for name in ("pairs", "terms") if name in given and name not in table and "compare" not in given
    ]:
        raise LCMError(f"--pairs is for --variant covariance, and --terms for log-linear; check {listing(unused)}.")
    if "population" in given:
        table["population"] = split(given["population"])
    if "gold_mode" in given:
        table["gold"] = given["gold_mode"]
    if "repeats" in given:
        table["repeats"] = given["repeats"]
    if "covariates" in given:
        table["covariates"] = dict(map(_covariate, given["covariates"]))
    return table


def _covariate(text: str) -> tuple[str, str]:
    quantity, equals, formula = text.partition("=")
    if not equals:
        raise LCMError(f"Write --covariates as QUANTITY=FORMULA, as in 'prevalence=age + sex', not {text!r}.")
    return quantity.strip(), formula.strip()


def variant_table(variant: str, given: Given) -> dict[str, Any]:
    table: dict[str, Any] = {"variant": variant}
    if variant.lower() == "covariance":
        if "pairs" not in given:
            raise LCMError("The covariance variant needs its pairs of classifiers, as in --pairs a:b,c:d.")
        table["pairs"] = [pair.split(":") for pair in split(given["pairs"])]
    if variant.lower().startswith("log") and "terms" in given:
        table["terms"] = split(given["terms"])
    return table


def compared_tables(given: Given) -> dict[str, dict[str, Any]]:
    """Each entry of --compare is another variant, or other covariates."""
    return {
        entry: {"covariates": dict([_covariate(entry)])} if "=" in entry else variant_table(entry, given)
        for entry in (split(given["compare"]) if "compare" in given else ())
    }


def report_table(given: Given) -> dict[str, Any]:
    lists = {name: split(given[name]) for name in ("by", "leave_out", "contrast") if name in given}
    names = ("prior_sensitivity", "dependence_sensitivity", "predict", "new_cases", "ci_prob")
    return (
        lists | {name: given[name] for name in names if name in given} | ({"ci_kind": "hdi"} if "hdi" in given else {})
    )
