"""The process' memory budget, with simulated usage: a baseline plus the cache's size."""

import sys
import threading

import numpy as np
import pytest

from cbir_ui.dashboard.server.caches import LruCache
from cbir_ui.dashboard.server.memory import MemoryBudget, read_resident_bytes


class Process:
    def __init__(self):
        self.baseline, self.cache = 50, LruCache(50)
        self.budget = MemoryBudget(100, [self.cache], 5, lambda: self.baseline + self.cache.size)
        for name in "abc":
            self.cache.put((name,), name, 10)

    def list_cached(self):
        return "".join(self.cache.get((name,)) or "" for name in "abc")


def raise_timeout():
    raise TimeoutError


@pytest.mark.parametrize(("size", "expected"), [(20, "abc"), (21, "ac"), (40, "a"), (500, "")])
def test_a_reservation_evicts_only_what_it_needs_least_recently_used_first(size, expected):
    process = Process()
    process.cache.get(("a",))
    with process.budget.reserve(size, raise_timeout):
        assert process.list_cached() == expected


def test_a_job_that_does_not_fit_beside_another_starts_after_it():
    process, events, is_waiting = Process(), [], threading.Event()

    def run_second_job():
        with process.budget.reserve(30, is_waiting.set):
            events.append("second")

    with process.budget.reserve(30):
        (thread := threading.Thread(target=run_second_job)).start()
        assert is_waiting.wait(60)
        events.append("first")
    thread.join(60)
    assert events == ["first", "second"]


def test_a_small_job_never_waits_and_retains_the_working_set():
    process = Process()
    with process.budget.reserve(10):
        process.baseline = 200
        with process.budget.reserve(5, raise_timeout):
            assert process.list_cached() == "bc"


def test_allocated_memory_counts_once_and_a_cancelled_job_reserves_nothing():
    process = Process()
    with process.budget.reserve(10):
        process.baseline += 10
        with process.budget.reserve(10, raise_timeout):
            assert process.list_cached() == "abc"
        with pytest.raises(TimeoutError), process.budget.reserve(60, raise_timeout):
            pytest.fail("60 bytes fit beside a baseline of 60")
    with process.budget.reserve(60, raise_timeout):
        assert process.list_cached() == ""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_eviction_lowers_the_real_resident_size():
    cache, size = LruCache(10**9), 64_000_000
    cache.put(("array",), np.ones(size, np.uint8), size)
    resident_bytes = read_resident_bytes()
    with MemoryBudget(resident_bytes, [cache]).reserve(10**9):
        assert cache.size == 0 and read_resident_bytes() < resident_bytes - size // 2
