"""The compile cache: one file of object code for each compiled function.

Numba's own cache cannot hold the generated entry points, and does not recover from a damaged file. A file here is
run as machine code, so it is loaded only if nobody else could have written it, and its checksum, which covers its
key, shows that it is whole and is the function that was asked for. Any other file is compiled again.
"""

import hashlib
import os
import stat
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import platformdirs

from bayeslcm.errors import LCMError, starting_compiled_code
from bayeslcm.files import atomic
from bayeslcm.native import object_code
from bayeslcm.native.object_code import CFunc, Loaded

CHECKSUM_BYTES = hashlib.sha256().digest_size

_loaded: dict[str, Loaded] = {}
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
    return repr((own, sys.version, object_code.compiler()))


def address(key: str, build: Callable[[], CFunc]) -> int:
    """The address of the C function that `build` compiles, from memory or disk where possible."""
    with _lock:
        if key not in _loaded:
            with starting_compiled_code():
                _loaded[key] = _load_or_build(key, build)
        return _loaded[key].address


def _load_or_build(key: str, build: Callable[[], CFunc]) -> Loaded:
    path = directory() / f"{hashlib.sha256((key + platform()).encode()).hexdigest()[:32]}.bin"
    usable = _usable(path.parent)
    if usable and (loaded := _load(path)):
        return loaded
    function = build()
    if usable and (dumped := object_code.dump(function)):
        with suppress(LCMError), atomic(path) as temporary:  # a read-only cache only costs time
            temporary.touch(0o644)
            temporary.write_bytes(_checksum(path, dumped) + dumped)
    return object_code.in_memory(function)


def _checksum(path: Path, dumped: bytes) -> bytes:
    """The file's name stands for its key."""
    return hashlib.sha256(path.name.encode() + dumped).digest()


def _private(status: os.stat_result, writers: int) -> bool:
    """Whether it belongs to this user or to root, and those `writers` lack permission. Windows has neither notion."""
    if sys.platform == "win32":
        return True
    return status.st_uid in (os.geteuid(), 0) and not status.st_mode & writers


def _usable(folder: Path) -> bool:
    """Its group may write to it, as many systems arrange: each file's own owner is checked too."""
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
        private = _private(folder.stat(), stat.S_IWOTH)
    except OSError:
        return False
    if not private:
        warnings.warn(
            f"Other users can write to {folder}, so compiled code is not kept there and every start is slow. "
            "Set BAYESLCM_CACHE_DIR to a folder of your own.",
            stacklevel=1,
        )
    return private


def _load(path: Path) -> Loaded | None:
    try:
        with path.open("rb") as file:
            if not _private(os.fstat(file.fileno()), stat.S_IWGRP | stat.S_IWOTH):
                return None
            checksum, dumped = file.read(CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    return object_code.load(dumped) if checksum == _checksum(path, dumped) else None
