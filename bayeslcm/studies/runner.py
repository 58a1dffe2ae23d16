"""Run independent tasks on the local cores or a Dask cluster, keeping each finished one on disk if asked."""

import concurrent.futures
import json
import os
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from bayeslcm.errors import LCMError, require_whole
from bayeslcm.files import atomic
from bayeslcm.interrupt import cores, stopping
from bayeslcm.progress import progress
from bayeslcm.seeds import Seed, as_seed

if TYPE_CHECKING:
    from distributed import Client

type Cluster = Client | None
Result = dict[str, np.ndarray]
type Task[R] = Callable[[], R]


def claim(directory: str | os.PathLike[str] | None, description: Any, random_seed: Seed) -> int:
    """The study's seed. A directory belongs to one study, and remembers the seed of one that was given none."""
    seed = as_seed(random_seed)
    if directory is None:
        return seed
    path = Path(directory) / "study.json"
    mine = json.loads(json.dumps({"format": 1, "study": description, "random_seed": seed}, default=str))
    if not path.exists():
        with atomic(path) as temporary:
            temporary.write_text(json.dumps(mine))
        return seed
    with suppress(ValueError, KeyError):
        saved = json.loads(path.read_text())
        if saved == (mine | {"random_seed": saved["random_seed"]} if random_seed is None else mine):
            return int(saved["random_seed"])
    raise LCMError(
        f"{directory} holds a different study. Use the same settings and seed to resume it, or another directory."
    )


def _finished[R](tasks: dict[int, Task[R]], client: Cluster, workers: int) -> Iterator[tuple[int, R]]:
    if client is not None:
        from distributed import as_completed

        remote = {client.submit(task, pure=False): at for at, task in tasks.items()}
        try:
            yield from ((remote[future], future.result()) for future in as_completed(list(remote)))
        finally:
            client.cancel(list(remote))
        return
    # Threads suffice: compiled code releases the GIL.
    with stopping(workers) as pool:
        local = {pool.submit(task): at for at, task in tasks.items()}
        yield from ((local[future], future.result()) for future in concurrent.futures.as_completed(local))


def run[R](
    tasks: Sequence[Task[R]], title: str, *, client: Cluster = None, workers: int | None = None,
    directory: str | os.PathLike[str] | None = None, progressbar: bool = True,
) -> list[R]:  # fmt: skip
    """Results in the tasks' order. Each task seeds itself, so it does not matter where or when it runs.

    With a `directory`, each result is a `Result`, and is kept there.
    """
    require_whole("workers", workers := cores() if workers is None else workers)
    paths = [Path(directory) / f"part-{at:06}.npz" for at in range(len(tasks))] if directory is not None else []
    results: dict[int, Any] = {}
    for at, path in enumerate(paths):
        with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:  # else it is redone
            results[at] = dict(np.load(file))
    remaining = {at: task for at, task in enumerate(tasks) if at not in results}
    with progress(title, len(tasks), progressbar) as update, closing(_finished(remaining, client, workers)) as finished:  # type: ignore[type-var]
        for at, result in finished:
            if paths:
                with atomic(paths[at]) as temporary, temporary.open("wb") as file:
                    np.savez(file, allow_pickle=False, **cast(Result, result))
            results[at] = result
            update(len(results))
    return [results[at] for at in range(len(tasks))]


def stacked(results: Sequence[Result]) -> Result:
    return {name: np.concatenate([result[name] for result in results]) for name in results[0]}
