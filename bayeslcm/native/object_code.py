"""A compiled function as bytes, and back. This rests on numba's private interfaces."""

from typing import NamedTuple

import llvmlite
import llvmlite.binding as llvm
import numba
from numba.core.ccallback import CFunc
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys


class Loaded(NamedTuple):
    address: int
    owner: object  # of the memory that holds the code


def compiler() -> str:
    """Identifies the compiler and the processor that it compiles for."""
    return repr((numba.__version__, llvmlite.__version__, cpu_target.target_context.codegen().magic_tuple()))


def in_memory(function: CFunc) -> Loaded:
    assert function.address is not None  # it is compiled as it is made
    return Loaded(function.address, function)


def dump(function: CFunc) -> bytes | None:
    """Its symbol and its code, or None if that holds addresses which mean nothing to another process."""
    library = function._library  # type: ignore[attr-defined]
    if library.has_dynamic_globals:
        return None
    return function.native_name.encode() + b"\n" + library._get_compiled_object()


def load(dumped: bytes) -> Loaded | None:
    """None if the code does not define its symbol."""
    symbol, code = dumped.split(b"\n", 1)
    rtsys.initialize(cpu_target.target_context)  # registers the runtime symbols that the code calls
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    address = engine.get_function_address(symbol.decode())
    return Loaded(address, engine) if address else None
