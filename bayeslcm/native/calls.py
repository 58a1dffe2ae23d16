"""One calling convention for all compiled code: `double f(int64 *table)`.

The table holds the address of a counter of failures, then each argument's address and shape. So one compiled function
serves data of any size, and Python (without the GIL), nutpie and other compiled functions can all call it.
"""

import ctypes
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bayeslcm.errors import LCMError
from bayeslcm.native import cache

ONE = np.uint64(1)  # unsigned indices skip the check for negative ones
_FAILURES = np.zeros(1, np.int64)
_PROTOTYPE = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)

# Infinities and NaN keep their meaning: they mark impossible parameters.
_njit = partial(
    numba.njit,
    fastmath={"arcp", "contract", "reassoc", "nsz"},
    error_model="numpy",
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)
jit = _njit()
inline = _njit(forceinline=True, _nrt=False)  # for inner loops: it counts no references, so it cannot allocate


@intrinsic
def pointer(typing_context: Any, location: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(types.int64), generate


@intrinsic
def call(typing_context: Any, function: Any, table: Any) -> Any:
    """Run a `Call` from compiled code, given the two numbers of its `handle`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(ir.DoubleType(), [ir.IntType(64)])
        return builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), [arguments[1]])

    return types.float64(types.int64, types.int64), generate


@intrinsic(prefer_literal=True)
def stack_space(typing_context: Any, numbers: Any) -> Any:
    """Room for a constant count of doubles, which the compiler can then keep in registers."""
    if not isinstance(numbers, types.IntegerLiteral):
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, ir.DoubleType(), numbers.literal_value)

    return types.CPointer(types.float64)(numbers), generate


@_njit(forceinline=True)
def onwards(array: np.ndarray, first: int) -> np.ndarray:
    """`array[first:]` without a slice's checks, which take longer than a short loop."""
    return numba.carray(pointer(np.int64(array.ctypes.data) + first * array.itemsize), len(array) - first, array.dtype)


def switch(functions: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    """A compiled function that passes its other arguments to the one whose number is the first."""
    first = inline(functions[0])
    if len(functions) == 1:
        return inline(lambda number, *arguments: first(*arguments))
    rest = switch(functions[1:])
    return inline(lambda number, *arguments: rest(number - 1, *arguments) if number else first(*arguments))


def failures() -> int:
    """How often compiled code has failed to allocate memory in this process. It cannot raise, so it counts."""
    return int(_FAILURES[0])


def raise_failures(since: int) -> None:
    if failures() > since:
        raise LCMError(
            "The likelihood ran out of memory. Free some, or use fewer cases, classifiers or covariate values."
        )


def c_function(signature: Any, function: Callable[..., Any]) -> Any:
    return numba.cfunc(signature, error_model="numpy")(function)


_ENTRY = """
def entry(table):
    try:
        return function({arguments})
    except Exception:
        carray(pointer(table[0]), 1, np.int64)[0] += 1
        return np.nan
"""


def _entry(function: Callable[..., float], arrays: Sequence[np.ndarray]) -> Any:
    arguments, at = [], 1
    for array in arrays:
        shape = "".join(f"table[{at + 1 + axis}], " for axis in range(array.ndim))
        arguments.append(f"carray(pointer(table[{at}]), ({shape}), np.{array.dtype.name})")
        at += 1 + array.ndim
    scope = {"function": jit(function), "carray": numba.carray, "pointer": pointer, "np": np, "__name__": __name__}
    exec(_ENTRY.format(arguments=", ".join(arguments)), scope)
    return c_function(types.float64(types.CPointer(types.int64)), scope["entry"])


class Call:
    """A compiled function bound to its arrays. It may write to those that are contiguous, and returns a number."""

    def __init__(self, key: str, function: Callable[..., float], *arrays: np.ndarray) -> None:
        self.arrays: list[Any] = [np.ascontiguousarray(array) for array in arrays]
        kinds = "".join([f"{array.dtype.str}{array.ndim}" for array in self.arrays])
        address = cache.address(key + kinds, lambda: _entry(function, self.arrays))
        described = [number for array in self.arrays for number in (array.ctypes.data, *array.shape)]
        self._table = np.array([_FAILURES.ctypes.data, *described], np.int64)
        self._run = _PROTOTYPE(address)
        self.handle = np.array([address, self._table.ctypes.data], np.int64)

    def __call__(self) -> float:
        before = failures()
        result = float(self._run(int(self.handle[1])))
        raise_failures(since=before)
        return result


def kernel(function: Callable[..., float], variant: str = "", uses: Sequence[str] = ()) -> Callable[..., Call]:
    """Decorate a numba function of arrays: `function(*arrays)` then binds it, and calling the result runs it.

    The cache is keyed by its name, the `variant` of a closure, its file, and the other files that it `uses`.
    """
    return partial(
        Call, function.__qualname__ + variant + cache.source_digest(inspect.getfile(function), *uses), function
    )
