"""Which queue a request goes to, and whether a shared server accepts it."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cbir_core as cbir
from cbir_core import limits
from cbir_core.experiments import Cost, System, get_indexing_method
from cbir_core.runtime import format_duration

from ..server import access
from .context import PageContext
from .job_progress import get_or_compute, job_peak_bytes
from .model_downloads import require_download_consent

MAX_HOSTED_SECONDS = 180
KEYPOINT_PEAK_BYTES = 80 * limits.MB
"""What detecting keypoints adds even for a few images: OpenCV, FAISS and an image pyramid."""
QUEUE_LIMITS = {"instant": 1500, "light": 5000}
"""The largest image count times relative cost in each queue. Anything larger is heavy."""


class Workload(NamedTuple):
    """`command` runs the same work locally."""

    methods: Sequence[System]
    k: int
    protocol: cbir.Protocol
    command: str
    measures: Sequence[str] = ()


class HostedLimitError(cbir.LimitError):
    def __init__(self, message: str, command: str) -> None:
        super().__init__(message)
        self.command = command


def select_queue(context: PageContext, methods: Sequence[System]) -> str:
    relative_cost = sum(
        sum(part.entry.relative_cost + 2 * part.whiten for part in method.parts)
        + 3 * (method.rerank != "none")
        for method in map(get_indexing_method, methods)
    )
    size = len(context.collection) * relative_cost
    return next((name for name, limit in QUEUE_LIMITS.items() if size <= limit), "heavy")


def _get_min_peak_bytes(workload: Workload) -> int:
    has_keypoints = any(
        get_indexing_method(method).keypoint_part_index is not None for method in workload.methods
    )
    return max(job_peak_bytes.get(), KEYPOINT_PEAK_BYTES * has_keypoints)


def estimate_cost(context: PageContext, workload: Workload) -> Cost:
    collection, (methods, k, protocol, _, measures) = context.collection, workload
    key = context.build_cache_key("cost", k, protocol.key, *measures, *(method.key for method in methods))
    with job_peak_bytes.set(_get_min_peak_bytes(workload)):
        return get_or_compute(
            key, "estimates", lambda _: cbir.estimate(collection, methods, k, protocol, measures=measures)
        )


def is_admissible(cost: Cost) -> bool:
    return access.is_local() or (
        cost.seconds <= MAX_HOSTED_SECONDS and cost.peak_bytes <= limits.current.index_bytes
    )


def check_cost(cost: Cost, command: str) -> None:
    if not is_admissible(cost):
        allowed = (
            f"{format_duration(MAX_HOSTED_SECONDS)} and {limits.format_size(limits.current.index_bytes)}"
        )
        required = f"{format_duration(cost.seconds)} and {limits.format_size(cost.peak_bytes)}"
        raise HostedLimitError(
            f"This would take about {required}; this shared server allows {allowed}.", command
        )


@contextlib.contextmanager
def enforce_cost_limit(context: PageContext, workload: Workload) -> Iterator[None]:
    """On a shared host, refuse a large workload before it starts, with the command that runs it locally.

    Jobs that the block submits reserve the estimated memory.
    """
    require_download_consent(workload.methods)
    peak_bytes = _get_min_peak_bytes(workload)
    if not access.is_local() and select_queue(context, workload.methods) != "instant":
        check_cost(cost := estimate_cost(context, workload), workload.command)
        peak_bytes = max(peak_bytes, cost.peak_bytes)
    try:
        with job_peak_bytes.set(peak_bytes):
            yield
    except cbir.LimitError as error:
        raise (error if access.is_local() else HostedLimitError(str(error), workload.command)) from None
