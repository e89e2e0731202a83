"""Parallel maps."""

import threading

import joblib
import pytest

from cbir_core import limits
from cbir_core.runtime import parallel


def collect_thread_ids():
    return set(parallel.map_tasks(threading.get_ident, [()] * 20))


def test_default_uses_all_cores_concurrently():
    barrier = threading.Barrier(parallel.count_workers(), timeout=30)
    assert sorted(parallel.map_tasks(barrier.wait, [()] * barrier.parties)) == list(range(barrier.parties))


def test_joblib_config_and_hosted_limits_restrict_tasks_to_one_thread():
    with joblib.parallel_config(n_jobs=1):
        assert collect_thread_ids() == {threading.get_ident()}
    limits.use(limits.HOSTED)
    assert collect_thread_ids() == {threading.get_ident()}


@pytest.mark.filterwarnings("error")
def test_results_are_ordered_and_closing_does_not_warn():
    results = parallel.map_tasks(pow, [(number, 2) for number in range(1000)])
    assert [next(results) for _ in range(4)] == [0, 1, 4, 9]
    results.close()
