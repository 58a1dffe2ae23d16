"""Our threads. They must stop promptly, but Ctrl-C reaches only the main thread, and never compiled code."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

MOST_THREADS = 4  # of `in_parallel`; each holds an item's work in memory

_local = threading.local()
_libraries = cache(ThreadpoolController)
_limits: list[Any] = []  # one for each block that is open in any thread
_lock = threading.Lock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def stop_flag() -> np.ndarray:
    """One number, which compiled code can watch: nonzero once this thread's work is no longer wanted."""
    return getattr(_local, "flag", np.zeros(1))


def in_worker() -> bool:
    return hasattr(_local, "flag")


def checkpoint() -> None:
    if stop_flag()[0]:
        raise CancelledError


@contextmanager
def serial_blas() -> Iterator[None]:
    """After each product, BLAS's threads spin on the cores that ours need. The last block to end restores them."""
    with _lock:
        _limits.append(_libraries().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            _limits.pop().restore_original_limits()


@contextmanager
def stopping(workers: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose threads are told to stop when the block ends, however it ends."""
    flag = np.zeros(1)
    pool = ThreadPoolExecutor(workers, initializer=setattr, initargs=(_local, "flag", flag))
    with serial_blas():
        try:
            yield pool
        finally:
            flag[0] = 1
            pool.shutdown(cancel_futures=True)


def in_parallel[T, R](function: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """On a few threads, unless this is one already."""
    if len(items) < 2 or in_worker():
        return [function(item) for item in items]
    with stopping(min(cores(), MOST_THREADS)) as pool:
        return list(pool.map(function, items))
