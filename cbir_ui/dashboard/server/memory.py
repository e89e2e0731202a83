"""One memory budget for the whole process, enforced on its resident size."""

import contextlib
import gc
import mmap
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from .allocator import trim_heap
from .caches import LruCache

POLL_SECONDS = 0.2
WORKING_SET_SHARE = 0.4
"""The share of each cache that a small job never evicts. Otherwise every click could rebuild an index."""


def read_resident_bytes() -> int:
    """Linux only."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


@dataclass(eq=False)
class _Reservation:
    size: int
    initial_resident_bytes: int


class MemoryBudget:
    """Keeps the resident size, plus what running jobs may still allocate, within `max_bytes`.

    It first collects garbage, then evicts from `caches` in order, then waits for other jobs. A job of at
    most `small_job_bytes` never waits, so that a sweep doesn't block a search.
    """

    def __init__(
        self,
        max_bytes: int,
        caches: Sequence[LruCache],
        small_job_bytes: int = 0,
        read_usage: Callable[[], int] = read_resident_bytes,
    ) -> None:
        self._max_bytes, self._caches, self._read_usage = max_bytes, caches, read_usage
        self._small_job_bytes = small_job_bytes
        self._reservations: list[_Reservation] = []
        self._condition = threading.Condition()

    @contextlib.contextmanager
    def reserve(self, size: int, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
        """Run the block once `size` bytes fit, or nothing more can be freed. `on_wait` raises to cancel."""
        with self._condition:
            self._reclaim(size)
            while size > self._small_job_bytes and self._reservations and self._get_excess(size) > 0:
                on_wait()
                if self._condition.wait(POLL_SECONDS):
                    self._reclaim(size)
            self._reservations.append(reservation := _Reservation(size, self._read_usage()))
        try:
            yield
        finally:
            with self._condition:
                self._reservations.remove(reservation)
                self._condition.notify_all()

    def _get_excess(self, size: int) -> int:
        usage = self._read_usage()
        # Growth since a job began counts towards its reservation.
        pending = sum(
            max(entry.size - max(usage - entry.initial_resident_bytes, 0), 0) for entry in self._reservations
        )
        return usage + pending + size - self._max_bytes

    def _reclaim(self, size: int) -> None:
        if self._get_excess(size) <= 0:
            return
        retained_share = WORKING_SET_SHARE * (is_small := size <= self._small_job_bytes)
        if not is_small:
            gc.collect()  # compiling kernels leaves reference cycles
            trim_heap()
        for cache in self._caches:
            while (excess := self._get_excess(size)) > 0 and cache.evict_bytes(excess, retained_share):
                trim_heap()
