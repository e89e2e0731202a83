import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from cbir_ui.dashboard.server import jobs
from cbir_ui.dashboard.server.caches import LruCache
from cbir_ui.dashboard.server.jobs import JobQueue


class BlockingTask:
    """Work that reports progress until it is released."""

    def __init__(self):
        self.release, self.started, self.calls = threading.Event(), threading.Event(), 0

    def __call__(self, progress):
        self.calls += 1
        self.started.set()
        while not self.release.wait(0.002):
            progress("Working", 1, 2)
        return "done"


@pytest.fixture(autouse=True)
def no_cancellation_delay(monkeypatch):
    monkeypatch.setattr(jobs, "CANCELLATION_DELAY_SECONDS", 0)


def test_identical_requests_compute_once():
    queue, task, barrier = JobQueue(), BlockingTask(), threading.Barrier(30)

    def request_job(_):
        with queue.subscribe("key", "queue", task) as job:
            barrier.wait()
            task.release.set()
            return job.future.result()

    with ThreadPoolExecutor(30) as visitors:
        assert set(visitors.map(request_job, range(30))) == {"done"}
    assert task.calls == 1


def test_heavy_work_queues_and_light_work_passes_it():
    queue, task = JobQueue(), BlockingTask()
    with queue.subscribe(1, "heavy", task) as first, queue.subscribe(2, "heavy", lambda _: 2) as second:
        with queue.subscribe(3, "light", lambda _: 3) as light:
            assert light.future.result() == 3
        assert (queue.list_jobs_ahead(first), queue.list_jobs_ahead(second)) == ([], [first])
        task.release.set()
        assert second.future.result() == 2


def test_a_job_continues_while_any_subscriber_remains():
    queue, task = JobQueue(), BlockingTask()
    subscription = queue.subscribe("key", "heavy", task)
    subscription.__enter__()
    with queue.subscribe("key", "heavy", task) as job:
        subscription.__exit__(None, None, None)
        assert not wait([job.future], 0.05).done
        task.release.set()
        assert (job.future.result(), task.calls) == ("done", 1)


def test_a_job_without_subscribers_is_cancelled_and_can_be_resubmitted():
    queue, task = JobQueue(), BlockingTask()
    with queue.subscribe("key", "heavy", task) as cancelled:
        task.started.wait()
    assert isinstance(cancelled.future.exception(), jobs.JobCancelled)
    task.release.set()
    with queue.subscribe("key", "heavy", task) as job:
        assert (job.future.result(), task.calls) == ("done", 2)


def test_a_failure_reaches_its_subscribers_and_the_queue_continues():
    queue = JobQueue()
    with (
        queue.subscribe(1, "queue", lambda _: 1 / 0) as failing,
        queue.subscribe(2, "queue", lambda _: 2) as job,
    ):
        with pytest.raises(ZeroDivisionError):
            failing.future.result()
        assert job.future.result() == 2


def test_cache_evicts_the_least_recently_used_value():
    cache = LruCache(10)
    cache.put(("a", 1), "first", 4)
    cache.put(("b", 2), "second", 4)
    cache.get(("a", 1))
    cache.put(("b", 3), "third", 4)
    assert [cache.get(key) for key in (("a", 1), ("b", 2), ("b", 3))] == ["first", None, "third"]
    cache.invalidate("b")
    assert cache.size == 4
