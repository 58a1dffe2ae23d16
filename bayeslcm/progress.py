"""A progress bar that appears only when the work turns out to be long."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

PATIENCE = 1.0  # seconds


@contextmanager
def progress(title: str, total: int, show: bool) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the amount done so far."""
    began = time.monotonic()
    bar: Any = None

    def update(done: int) -> None:
        nonlocal bar
        if bar is None and show and time.monotonic() - began > PATIENCE:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task(title, total=total)
            bar.start()
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)

    try:
        yield update
    finally:
        if bar is not None:
            bar.stop()
