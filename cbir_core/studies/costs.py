"""The size of a method's features, and the time of one query from its file's bytes to the results."""

import statistics
import time
from typing import NamedTuple

from ..datasets import Collection
from ..methods import Method
from ..runtime import Progress, disk_cache, hash_strings
from ..search import Index, build_index

MIN_TIMED_QUERIES = 3
MAX_TIMED_QUERIES = 20
MAX_TIMING_SECONDS = 1.0


class MethodCost(NamedTuple):
    """The cost of one method on one collection.

    Attributes
    ----------
    feature_values : int or None
        The number of values that describe one image, after any whitening. None if it varies by image.
    feature_bytes : float
        Their mean size as stored. A histogram stores only its non-zero bins.
    query_ms : float
        The median wall-clock time to decode an image, describe it, search and re-rank.
    """

    feature_values: int | None
    feature_bytes: float
    query_ms: float


def get_method_cost(collection: Collection, method: Method, k: int, progress: Progress) -> MethodCost:
    """Return the cached cost, or measure it. Labels and ground truth are not part of the cache key."""
    key = "cost", hash_strings(*(file.signature for file in collection.files)), method.key, str(k)
    return disk_cache.get_or_compute(
        collection.location, key, lambda: _measure_cost(build_index(collection, method, progress=progress), k)
    )


def _measure_cost(index: Index, k: int) -> MethodCost:
    matrices = index.encoder.members.vectors
    stored_bytes = sum(
        int((matrix.ends - matrix.starts).sum()) * matrix.values.itemsize for matrix in matrices
    )
    durations: list[float] = []
    # `paths` is in content-hash order, so its first entries are a sample that is equal for all methods.
    paths = index.paths[:MAX_TIMED_QUERIES]
    _time_query(index, paths[-1], k)  # loads compiled kernels and models
    for path in paths:
        durations.append(_time_query(index, path, k))
        if len(durations) >= MIN_TIMED_QUERIES and sum(durations) > MAX_TIMING_SECONDS:
            break
    # The bin that marks an empty block is internal, and not one of the descriptor's values.
    value_count = sum(
        matrix.layout.size - matrix.layout.blocks * (part.empty_bin is not None)
        for part, matrix in zip(index.method.parts, matrices, strict=True)
    )
    has_fixed_size = all(matrix.layout.size for matrix in matrices)
    return MethodCost(
        value_count if has_fixed_size else None,
        stored_bytes / len(index),
        1000 * statistics.median(durations),
    )


def _time_query(index: Index, path: str, k: int) -> float:
    # Precomputed vectors exist only for members, so those queries are not decoded or described.
    reads_pixels = all(part.entry.reads_pixels for part in index.method.parts)
    query = index.collection.read(path) if reads_pixels else path
    start_time = time.perf_counter()
    index.list_results(query, k)
    return time.perf_counter() - start_time
