"""A million images, with the default method."""

import os
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cbir_core as cbir
from cbir_core.features import FeatureLoader
from cbir_core.search.backends import ExhaustiveBackend

from . import jobs
from .derived_collections import get_thumbnail_directory
from .harness import Workspace, measure_command, measure_job, measure_seconds, run_in_subprocess
from .table import Row

NAME = "1,000,000 derived"
MAX_BYTES = 4e9
QUERY_COUNT = 100
CHECKED_COUNT = 3


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    directory = get_thumbnail_directory(workspace, 1_000_000)
    os.environ["CBIR_CACHE"] = str(workspace.work_directory / "million-cache")  # extraction takes minutes
    if run_in_subprocess(_count_missing, directory).result:
        yield measure_job("Index, cold", NAME, jobs.time_index, directory, max_bytes=MAX_BYTES)
    query = "query", directory, workspace.wang / "400.jpg"
    for title, options in ("", ()), (" --search approximate", ("--search", "approximate")):
        yield measure_command(f"`query{title}`, first", NAME, *query, *options, max_bytes=MAX_BYTES)
        yield measure_command(f"`query{title}`, warm", NAME, *query, *options, max_bytes=MAX_BYTES)

    # No derived image comes from the sample, so its photos have no near-copy to stop the search early.
    for title, has_copies in ("members", True), ("unrelated photos", False):
        (seconds, expected), peak = run_in_subprocess(_time_searches, directory, "exact", has_copies)
        yield Row(
            f"Exact top 10 of {title}", NAME, "library", seconds, peak, max_seconds=0.1, max_bytes=MAX_BYTES
        )
        (seconds, found), peak = run_in_subprocess(_time_searches, directory, "approximate", has_copies)
        recall = statistics.mean(len(a & b) / len(a) for a, b in zip(expected, found, strict=True))
        yield Row(
            f"Approximate top 10 of {title}, and its recall",
            NAME,
            "library",
            seconds,
            peak,
            max_seconds=0.01,
            max_bytes=MAX_BYTES,
            min_score=0.99,
            score=recall,
        )


def _count_missing(directory: Path) -> int:
    return FeatureLoader(cbir.open_collection(directory), [cbir.Part().extractor]).count_missing()


def _time_searches(directory: Path, search: str, has_copies: bool) -> tuple[float, list[set[str]]]:
    """The median time from an encoded query to its results, and each query's results."""
    index = cbir.build_index(cbir.open_collection(directory), cbir.Method(search=search))
    sample = cbir.open_collection("sample")
    images = index.paths[:QUERY_COUNT] if has_copies else map(sample.read, sample.paths[::3][:QUERY_COUNT])
    queries = [index.encoder.encode_image(image) for image in images]
    index.search_backend(queries[-1], 10)
    seconds = statistics.median(
        measure_seconds(partial(index.search_backend, query, 10)) for query in queries
    )
    results = [index.search_backend(query, 10) for query in queries]
    if search == "exact":
        for query, found in zip(queries[:CHECKED_COUNT], results, strict=False):
            distances, _ = ExhaustiveBackend(index.scorer).search(query, 10 + has_copies)
            assert [result.distance for result in found] == distances[0, has_copies:].tolist()
    return seconds, [{result.path for result in found} for found in results]
