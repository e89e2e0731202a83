"""Waiting for a shared job on a page: its progress, its queue position and a Stop button."""

import concurrent.futures
import contextvars
import pickle
from collections.abc import Callable
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from cbir_core.runtime import Progress
from cbir_core.search import Index

from ..server.caches import CacheKey
from ..server.jobs import Job
from ..server.resources import SMALL_JOB_BYTES, get_resources
from ..state.session import get_session
from ..state.streamlit_internals import is_rerun_pending

type PartialRenderer = Callable[[DeltaGenerator], None]

PROGRESS_POLL_SECONDS = 0.3
job_peak_bytes = contextvars.ContextVar("job_peak_bytes", default=SMALL_JOB_BYTES)
"""The memory that a job submitted from this thread reserves on a shared server."""


class PageStopped(Exception):
    """The rest of the page needs a job that the user has stopped, or not yet started."""


def store_result(key: CacheKey, value: Any) -> None:
    size = value.nbytes if isinstance(value, Index) else len(pickle.dumps(value))
    get_resources().results.put(key, value, size)


def cache_result[Value](key: CacheKey, compute: Callable[[Progress], Value]) -> Callable[[Progress], Value]:
    """Wrap `compute` as a job that stores its value, or returns the one stored meanwhile."""

    def compute_and_store(progress: Progress) -> Value:
        if (value := get_resources().results.get(key)) is None:
            store_result(key, value := compute(progress))
        return value

    return compute_and_store


def get_or_compute[Value](
    key: CacheKey,
    queue_name: str,
    compute: Callable[[Progress], Value],
    render_partial: PartialRenderer | None = None,
) -> Value:
    """Return the cached value, or compute it once for all sessions that request it."""
    cached = get_resources().results.get(key)
    return (
        wait_for_job(key, queue_name, cache_result(key, compute), render_partial)
        if cached is None
        else cached
    )


def wait_for_job[Value](
    key: CacheKey,
    queue_name: str,
    compute: Callable[[Progress], Value],
    render_partial: PartialRenderer | None = None,
) -> Value:
    """`compute` runs on another thread, so only `render_partial` can call Streamlit."""
    if get_session().stopped_job_key == key:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.info("Stopped. What was finished is kept.", icon=":material/pause:")
            st.button("Resume", type="primary", on_click=_set_stopped_job, args=(None,))
        if render_partial:
            render_partial(st.empty())
        raise PageStopped
    with get_resources().jobs.subscribe(key, queue_name, _reserve_memory(compute)) as job:
        if not _poll_job(job):
            _render_progress(job, render_partial)
        return job.future.result()


def _reserve_memory[Value](compute: Callable[[Progress], Value]) -> Callable[[Progress], Value]:
    if (budget := get_resources().memory) is None:
        return compute
    size = job_peak_bytes.get()

    def compute_within_budget(progress: Progress) -> Value:
        with budget.reserve(size, lambda: progress("Waiting for memory", 0, 0)):
            return compute(progress)

    return compute_within_budget


def _set_stopped_job(key: CacheKey | None) -> None:
    get_session().stopped_job_key = key


def _poll_job(job: Job) -> bool:
    return bool(concurrent.futures.wait([job.future], PROGRESS_POLL_SECONDS).done)


def _render_progress(job: Job, render_partial: PartialRenderer | None) -> None:
    progress_slot, partial_slot = st.empty(), st.empty()
    with progress_slot.container(horizontal=True, vertical_alignment="bottom"):
        bar = st.empty()
        st.button("Stop", key=f"stop:{hash(job.key)}", on_click=_set_stopped_job, args=(job.key,))
    while not job.future.done():
        if is_rerun_pending():
            st.rerun()
        if ahead := get_resources().jobs.list_jobs_ahead(job):
            running = ahead[0].tracker.text
            bar.progress(0.0, f"Waiting: you are number {len(ahead)} in line. Now running: {running}")
        else:
            bar.progress(job.tracker.fraction, job.tracker.text)
        if render_partial:
            render_partial(partial_slot)
        _poll_job(job)
    progress_slot.empty()
    partial_slot.empty()
