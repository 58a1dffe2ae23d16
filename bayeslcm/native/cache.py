"""The compile cache: one checksummed file of object code for each compiled function.

Numba's own cache cannot hold the generated entry points, and does not recover from a damaged file.
"""

import hashlib
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm
import numba
import platformdirs
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from bayeslcm.errors import LCMError
from bayeslcm.files import atomic

_loaded: dict[str, tuple[int, Any]] = {}  # the address, and the object that owns its memory
_lock = threading.RLock()


def directory() -> Path:
    return Path(os.environ.get("BAYESLCM_CACHE_DIR") or platformdirs.user_cache_dir("bayeslcm"))


@cache
def source_digest(*paths: str) -> str:
    """Identifies the code behind a compiled function."""
    return hashlib.sha256(b"".join(Path(path).read_bytes() for path in paths)).hexdigest()


@cache
def platform() -> str:
    """Identifies what all compiled functions rest on."""
    own = source_digest(*sorted(map(str, Path(__file__).parent.glob("*.py"))))
    return repr((own, sys.version, numba.__version__, cpu_target.target_context.codegen().magic_tuple()))


def address(key: str, build: Callable[[], Any]) -> int:
    """The address of the C function that `build` compiles, from memory or disk where possible."""
    with _lock:
        if key not in _loaded:
            path = directory() / f"{hashlib.sha256((key + platform()).encode()).hexdigest()[:32]}.bin"
            _loaded[key] = _load(path) or _store(path, build())
        return _loaded[key][0]


def _store(path: Path, function: Any) -> tuple[int, Any]:
    library = function._library
    if not library.has_dynamic_globals:  # addresses in this process mean nothing to the next
        body = function.native_name.encode() + b"\n" + library._get_compiled_object()
        with suppress(LCMError), atomic(path) as temporary:  # a read-only cache only costs time
            temporary.write_bytes(hashlib.sha256(body).digest() + body)
    return function.address, function


def _load(path: Path) -> tuple[int, Any] | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    if hashlib.sha256(content[32:]).digest() != content[:32]:
        return None
    name, code = content[32:].split(b"\n", 1)
    rtsys.initialize(cpu_target.target_context)  # registers the runtime symbols that the code calls
    machine = llvm.Target.from_default_triple().create_target_machine(jit=True)
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address(name.decode()), engine
