"""Parallel maps: on a thread pool for short tasks, through joblib for long ones."""

import contextlib
import functools
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import current_thread
from typing import Any

lazy import joblib

from .. import limits


@functools.cache
def _count_machine_cores() -> int:
    return int(joblib.cpu_count())


def count_workers() -> int:
    """Return the number of cores, capped at `limits.current.workers`."""
    return min(_count_machine_cores(), limits.current.workers)


@functools.cache
def _get_thread_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_count_machine_cores(), thread_name_prefix="cbir-kernel")


def map_in_threads[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Map `function` over `items` in order, for tasks so short that joblib's start-up would dominate."""
    is_nested = current_thread().name.startswith("cbir-kernel")  # waiting on the same pool could deadlock
    if is_nested or len(items) < 2 or count_workers() == 1:
        return [function(item) for item in items]
    return list(_get_thread_pool().map(function, items))


def _inspect_backend() -> tuple[bool, int]:
    """Return whether joblib's backend shares memory, and its job count, by default one per core.

    This is the only use of joblib's undocumented API. The public `effective_n_jobs` returns 1 both by
    default and for `parallel_config(n_jobs=1)`.
    """
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    _, configured_jobs = joblib.parallel.get_active_backend()  # with `prefer`, it is always 1
    return getattr(backend, "supports_sharedmem", False), backend.effective_n_jobs(configured_jobs or -1)


def has_thread_backend() -> bool:
    """Return whether joblib's workers are threads of this process, as they are by default."""
    return _inspect_backend()[0]


def map_tasks[Result](
    function: Callable[..., Result], tasks: Iterable[tuple[Any, ...]], max_workers: int = 1024
) -> Generator[Result]:
    """Yield `function(*task)` for each task in order, on threads unless `joblib.parallel_config` is set.

    Closing the generator cancels the remaining tasks.
    """
    workers = min(_inspect_backend()[1], limits.current.workers, max_workers)
    with joblib.Parallel(workers, prefer="threads", return_as="generator", batch_size=1) as parallel:
        results = parallel(joblib.delayed(function)(*task) for task in tasks)
        for result in results:
            try:
                yield result
            except GeneratorExit:  # closing `results` would warn about unused results
                with contextlib.suppress(CancelledError):
                    results.throw(CancelledError())
                raise


def split_batches[Item](items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    """Return consecutive slices of `items` with at most `size` items each."""
    return [items[start : start + size] for start in range(0, len(items), size)]
