"""Covariate formulas. They may come from files, and formulaic evaluates Python, so each is checked first."""

import ast
import math
import re
import warnings
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bayeslcm import limits
from bayeslcm.errors import LCMError, listing

NUMERIC = ("log", "log2", "log10", "exp", "sqrt")
FUNCTIONS = {"C", "I", "center", "scale", "poly", "bs", "Treatment", "contr.treatment", "np.log1p", "np.abs"}
FUNCTIONS |= {*NUMERIC, *(f"np.{name}" for name in NUMERIC)}
ARITHMETIC = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.USub, ast.Lt, ast.LtE, ast.Gt, ast.GtE, ast.Eq, ast.NotEq)
LARGEST_OPTION = 20  # a power, a degree, or a spline's degrees of freedom
QUOTED = re.compile("`([^`]*)`")


@dataclass(frozen=True)
class Factor:
    columns: frozenset[str]
    categorical: bool
    computed: frozenset[str]  # columns in arithmetic, which must hold numbers


def _refusal(formula: str, cause: str) -> LCMError:
    return LCMError(
        f"The formula {formula!r} {cause}. Write the right-hand side only, such as 'age + C(site)', from columns "
        f"(in backticks if their names are not plain), arithmetic, and {listing(sorted(FUNCTIONS), 20)}."
    )


def _term_bound(node: ast.expr) -> float:
    """At least as many terms as the formula expands to."""
    if isinstance(node, ast.UnaryOp):
        return _term_bound(node.operand)
    if not isinstance(node, ast.BinOp):
        return 1
    left, right = _term_bound(node.left), _term_bound(node.right)
    if isinstance(node.op, ast.Pow):
        power = getattr(node.right, "value", None)
        return min(max(left, 2) ** min(power, 30), 1e9) if isinstance(power, int) else 1e9
    return left + right if isinstance(node.op, ast.Add | ast.Sub) else min(left * right + left + right, 1e9)


def _factor(formula: str, code: str) -> Factor:
    """Refuses anything but columns, numbers, arithmetic and the listed functions."""
    quoted = QUOTED.findall(code)
    if re.search(r"_quoted\d", code) or (quoted and re.search("['\"\\\\#]", "".join(quoted) + code.partition("`")[0])):
        raise _refusal(formula, "mixes backticks and quotes; rename the column")
    names = iter(range(len(quoted)))
    tree = ast.parse(QUOTED.sub(lambda _: f"_quoted{next(names)}", code).strip(), mode="eval").body

    def columns(node: ast.expr) -> set[str]:
        match node:
            case ast.Name(name):
                return {quoted[int(name[7:])] if re.fullmatch(r"_quoted\d+", name) else name}
            case ast.Constant(int() | float()):
                return set()
            case ast.BinOp(base, ast.Pow(), ast.Constant(int() | float() as power)) if power <= LARGEST_OPTION:
                if found := columns(base):
                    return found
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if isinstance(op, ARITHMETIC):
                return columns(left) | columns(right)
            case ast.UnaryOp(ast.USub(), operand):
                return columns(operand)
            case ast.Call(function, arguments, keywords) if ast.unparse(function) in FUNCTIONS:
                sized = ast.unparse(function) in ("poly", "bs")
                options = [*arguments[1:], *(keyword.value for keyword in keywords)]
                if ast.unparse(function) == "C" and (codings := [o.id for o in options if isinstance(o, ast.Name)]):
                    raise _refusal(formula, f"asks for the coding {codings[0]}; the only one is Treatment('a level')")
                if not sized or all(
                    isinstance(n := getattr(o, "value", None), int) and n <= LARGEST_OPTION for o in options
                ):
                    label = ast.unparse(function).lower().endswith("treatment")
                    parts = [
                        part for part in (*arguments[:1], *options) if not (label and isinstance(part, ast.Constant))
                    ]
                    return set().union(*map(columns, parts))
        raise _refusal(formula, f"holds {ast.unparse(node)!r}, which is not allowed")

    used = columns(tree)
    computed = set().union(*(columns(node) for node in ast.walk(tree) if isinstance(node, ast.BinOp)))
    categorical = isinstance(tree, ast.Call) and ast.unparse(tree.func) == "C"
    return Factor(frozenset(used), categorical, frozenset(computed))


@lru_cache(256)
def parse(formula: str) -> tuple[Any, list[list[Factor]]]:
    """The checked formula, and the factors of each of its terms."""
    limits.enforce(len(formula), limits.FORMULA_CHARACTERS, "characters in a formula", "Shorten it.")
    import formulaic

    try:
        outline = QUOTED.sub("x", formula).strip(" ~").replace(":", "@").replace("^", "**")
        bound = _term_bound(ast.parse(outline, mode="eval").body)
        limits.enforce(bound, 20 * limits.FORMULA_COLUMNS, "terms in a formula", "Use fewer interactions.")
        parsed = formulaic.Formula(formula)
        terms = [
            [
                _factor(formula, factor.expr)
                if factor.eval_method.value == "python"
                else Factor(frozenset([factor.expr]), False, frozenset())
                for factor in term.factors
                if factor.eval_method.value != "literal"
            ]
            for term in parsed
        ]
    except (SyntaxError, AttributeError, RecursionError, MemoryError, formulaic.errors.FormulaicError) as error:
        raise _refusal(formula, "cannot be read") from error
    if "1" not in map(str, parsed) or not any(terms):
        raise _refusal(formula, "must keep the intercept and name a column")
    return parsed, terms


def columns_of(formula: str) -> list[str]:
    return sorted({name for term in parse(formula)[1] for factor in term for name in factor.columns})


def categories_of(formula: str) -> set[str]:
    """The columns inside a C()."""
    return {name for term in parse(formula)[1] for factor in term if factor.categorical for name in factor.columns}


@dataclass(frozen=True, eq=False)
class Terms:
    """A formula's columns, centred on the fitted sample."""

    formula: str
    spec: Any
    names: list[str]
    mean: np.ndarray
    scale: np.ndarray  # the standard deviation of a continuous column, the range of a two-valued one

    @classmethod
    def fit(cls, formula: str, groups: pd.DataFrame, size: np.ndarray) -> "Terms":
        parsed, terms = parse(formula)
        text = {name for name in groups if not pd.api.types.is_numeric_dtype(groups[name])}
        if words := {name for term in terms for factor in term for name in factor.computed} & text:
            raise LCMError(f"The formula {formula!r} does arithmetic on {listing(words)}, which holds text.")
        for name in {
            name for term in terms for factor in term if not factor.categorical for name in factor.columns
        } & text:
            found = pd.Series(groups[name].unique().astype(str))
            words = set(found[pd.to_numeric(found, errors="coerce").isna()])
            if words and len(found) > 4 * len(words) + 2:
                raise LCMError(
                    f"The column {name!r} holds numbers, but also {listing(sorted(words))}. Correct or remove those "
                    f"rows, or write C({name}) to treat every value as a category."
                )

        def levels(factor: Factor) -> int:
            return math.prod(groups[name].nunique() for name in factor.columns if factor.categorical or name in text)

        width = sum(math.prod(map(levels, term)) for term in terms)
        limits.enforce(width, limits.FORMULA_COLUMNS, f"columns from {formula!r}", "Merge levels or use a population.")
        matrix = _evaluate(formula, parsed, groups)
        values = matrix.to_numpy(float)[:, 1:]
        spread = np.ptp(values, axis=0)
        if not len(spread) or not spread.all():
            flat = listing(matrix.columns[1:][spread == 0]) or "its column"
            raise LCMError(f"In the formula {formula!r}, {flat} never varies in the data. Leave it out.")
        if len(extreme := matrix.columns[1:][(spread < 1e-100) | (spread > 1e100)]):
            raise LCMError(f"In the formula {formula!r}, {listing(extreme)} is on too extreme a scale. Rescale it.")
        mean = np.average(values, 0, size)
        two_valued = ((values == values.min(0)) | (values == values.max(0))).all(0)
        scale = np.where(two_valued, spread, _typical_spread(values, size))
        return cls(formula, matrix.model_spec, list(matrix.columns[1:]), mean, scale)

    def matrix(self, groups: pd.DataFrame) -> np.ndarray:
        return _evaluate(self.formula, self.spec, groups).to_numpy(float)[:, 1:] - self.mean


def _typical_spread(values: np.ndarray, size: np.ndarray) -> np.ndarray:
    """The standard deviation, unless a few outliers make most of it: that would shrink the slope's prior to nothing."""

    def deviation(part: np.ndarray) -> np.ndarray:
        return np.sqrt(np.average((part - np.average(part, 0, size)) ** 2, 0, size))

    ends = np.quantile(values, [0.02, 0.98], axis=0, weights=size, method="inverted_cdf")
    whole, core = deviation(values), deviation(np.clip(values, *ends))
    return np.where((whole > 1.5 * core) & (ends[0] < ends[1]), 1.5 * core, whole)


def _evaluate(formula: str, spec: Any, groups: pd.DataFrame) -> Any:
    import formulaic

    frame = groups.apply(lambda column: column.cat.remove_unused_categories() if column.dtype == "category" else column)
    try:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("error", formulaic.errors.DataMismatchWarning)  # a level that the fit never saw
            matrix = spec.get_model_matrix(frame, context={}, na_action="raise")
    except formulaic.errors.DataMismatchWarning as error:
        known = [level for _, state in spec.encoder_state.values() for level in state.get("categories", ())]
        raise LCMError(
            f"The fit of {formula!r} never saw one of these levels. It knows {listing(known, 30)}."
        ) from error
    except (ValueError, TypeError, formulaic.errors.FormulaicError) as error:
        raise LCMError(f"The formula {formula!r} cannot be evaluated on these covariates: {error}") from error
    if not np.isfinite(matrix.to_numpy(float)).all():
        raise LCMError(f"The formula {formula!r} gives infinite values, as log(0) does. Change it or the column.")
    return matrix
