"""Recall against time: what an approximate search loses and saves at each effort."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..errors import CbirError
from ..evaluation import get_provenance
from ..methods import EFFORT, SUGGESTED_EFFORTS, Method
from ..runtime import Progress, check_positive_integer, ignore_progress, show_notebook_progress
from ..search import (
    ApproximateBackend,
    Index,
    QueryBatch,
    SearchBackend,
    load_candidate_index,
)

TIE_TOLERANCE = 1e-6
"""Relative. The exact and the approximate search may round a distance differently."""


class RecallPoint(NamedTuple):
    """An approximate search with one effort.

    Attributes
    ----------
    effort : int
    recall : float
        The mean share of the exact top k that it returns. An image that ties with the k-th counts.
    seconds : float
        The median time of one query.
    candidate_count : float
        The mean number of images that it scores.
    """

    effort: int
    recall: float
    seconds: float
    candidate_count: float


@dataclass(frozen=True)
class RecallCurve:
    """The result of `measure_recall_curve`. Only the times vary from run to run.

    Attributes
    ----------
    points : list of RecallPoint
        By increasing effort.
    exact_seconds : float
        The median time of one exact query.
    k, query_count, image_count : int
    list_count : int
        The number of lists in the inverted file.
    provenance : dict
    """

    points: list[RecallPoint]
    exact_seconds: float
    k: int
    query_count: int
    image_count: int
    list_count: int
    provenance: dict[str, Any]


@show_notebook_progress
def measure_recall_curve(
    index: Index,
    efforts: Iterable[int] | None = None,
    k: int = 10,
    query_count: int = 100,
    *,
    progress: Progress = ignore_progress,
) -> RecallCurve:
    """Compare approximate searches with the exact one, before re-ranking. It needs no labels.

    Parameters
    ----------
    index : Index
        Its own `search` and `effort` are ignored.
    efforts : iterable of int, optional
        By default the powers of 2 up to 128, or up to the first that scores every image.
    k : int
    query_count : int
        The queries are the first members in content-hash order. Each is excluded from its own results.
    progress : callable, optional

    Returns
    -------
    RecallCurve

    Raises
    ------
    SettingError
        If the method can't have an approximate search.
    """
    check_positive_integer("k", k)
    check_positive_integer("query_count", query_count)
    Method(parts=index.method.parts, search="approximate")  # raises SettingError if it doesn't apply
    if len(index) < 2:
        raise CbirError(f"Measuring recall needs at least 2 images, but {index.collection.name} has 1.")
    values = sorted(
        {EFFORT.parse_value(effort) for effort in (SUGGESTED_EFFORTS if efforts is None else efforts)}
    )
    k = min(k, len(index) - 1)
    queries = [index.encoder.members.take([position]) for position in range(min(query_count, len(index)))]
    candidate_index = load_candidate_index(index.catalog, index.scorer, progress)
    progress("Measuring recall", 0, len(values) + 1)
    exact_backend = (
        index.backend.exact_backend if isinstance(index.backend, ApproximateBackend) else index.backend
    )
    exact_distances, exact_seconds = _time_searches(exact_backend, queries, k)
    thresholds = exact_distances[:, -1:] * (1 + TIE_TOLERANCE) + 1e-12
    points = []
    for done, effort in enumerate(values, 1):
        progress("Measuring recall", done, len(values) + 1)
        backend = ApproximateBackend(index.scorer, candidate_index, effort, exact_backend)
        distances, seconds = _time_searches(backend, queries, k)
        counts = [np.count_nonzero(backend.find_candidates(query) >= 0) for query in queries]
        recall = float(np.mean(distances <= thresholds))
        points.append(RecallPoint(effort, recall, seconds, float(np.mean(counts))))
        if efforts is None and min(counts) == len(index):
            break
    protocol = f"{len(queries):,} queries, approximate against exact top {k}, before re-ranking"
    method = Method(parts=index.method.parts)
    provenance = get_provenance(method, protocol, k, index.collection.name, index.fingerprint, "")
    return RecallCurve(
        points, exact_seconds, k, len(queries), len(index), candidate_index.list_count, provenance
    )


def _time_searches(backend: SearchBackend, queries: Sequence[QueryBatch], k: int) -> tuple[np.ndarray, float]:
    """Return each query's `k` smallest distances to other images, padded with inf, and the median time."""
    nearest, seconds = np.full((len(queries), k), np.inf), []
    for _ in range(2):  # untimed, because kernels and lookup tables load on first use
        backend.search(queries[0], k + 1)
    for row, query in zip(nearest, queries, strict=True):
        start_time = time.perf_counter()
        distances, positions = backend.search(query, k + 1)
        seconds.append(time.perf_counter() - start_time)
        others = distances[positions != query.member_indices[0]][:k]
        row[: len(others)] = others
    return nearest, float(np.median(seconds))
