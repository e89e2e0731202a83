"""Jobs that sessions share. Identical requests compute once, and heavy ones never block light ones.

Each queue runs one job at a time on its own thread, so a job outlives the script run that submitted it.
"""

import contextlib
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any

from cbir_core.runtime import Progress, ProgressTracker

from .allocator import trim_heap

CANCELLATION_DELAY_SECONDS = 1.0
"""A job without subscribers is cancelled after this delay, which lets a page rerun and subscribe again."""


class JobCancelled(BaseException):
    """Not an Exception, so that no handler for bad images or plug-ins catches it."""


@dataclass(eq=False)
class Job:
    key: Hashable
    queue_name: str
    future: Future = field(init=False)
    tracker: ProgressTracker = field(default_factory=ProgressTracker)
    subscriber_count: int = 0
    deadline: float = math.inf


class JobQueue:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._jobs: dict[Hashable, Job] = {}
        self._executors = defaultdict[str, ThreadPoolExecutor](lambda: ThreadPoolExecutor(1, "cbir-job"))

    @contextlib.contextmanager
    def subscribe(self, key: Hashable, queue_name: str, compute: Callable[[Progress], Any]) -> Iterator[Job]:
        """Yield the job for `key`, submitting it if there is none. It isn't cancelled inside the block."""
        with self._lock:
            if (job := self._jobs.get(key)) is None:
                job = self._jobs[key] = Job(key, queue_name)
                job.future = self._executors[queue_name].submit(self._run_job, job, compute)
                self._executors[queue_name].submit(trim_heap)
            job.subscriber_count += 1
        try:
            yield job
        finally:
            with self._lock:
                job.subscriber_count -= 1
                job.deadline = time.monotonic() + CANCELLATION_DELAY_SECONDS

    def list_jobs_ahead(self, job: Job) -> list[Job]:
        with self._lock:
            queue = [other for other in self._jobs.values() if other.queue_name == job.queue_name]
        return queue[: queue.index(job)] if job in queue else []

    def _run_job(self, job: Job, compute: Callable[[Progress], Any]) -> Any:
        def report_progress(stage: str, done: int, total: int) -> None:
            job.tracker.update(stage, done, total)
            with self._lock:
                if not job.subscriber_count and time.monotonic() > job.deadline:
                    self._remove_job(job)  # under the same lock, so that nobody subscribes to it
                    raise JobCancelled

        try:
            report_progress("Starting", 0, 0)
            return compute(report_progress)
        finally:
            with self._lock:
                self._remove_job(job)

    def _remove_job(self, job: Job) -> None:
        if self._jobs.get(job.key) is job:
            del self._jobs[job.key]
