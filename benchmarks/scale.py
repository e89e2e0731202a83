"""Large collections, with the default method."""

import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import cbir_core as cbir
from cbir_core.runtime.parallel import split_batches

from . import jobs, peers
from .derived_collections import get_thumbnail_directory
from .harness import (
    ROOT,
    Workspace,
    measure_command,
    measure_job,
    run_in_subprocess,
    time_command,
    time_interleaved,
)
from .table import Row

GB = 1e9


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    seconds, peak = time_command("evaluate", workspace.data_directory / "coreldb80.zip")
    yield Row("`evaluate`, cold", "coreldb80.zip", "command", seconds, peak, max_seconds=30, max_bytes=GB)
    seconds, import_seconds = _time_query_and_imports(
        workspace.data_directory / "coreldb80.zip", workspace.wang / "400.jpg"
    )
    peer = "Importing NumPy, numba, joblib, Pillow"
    yield Row(
        "`query`, warm", "coreldb80.zip", "command", seconds, None, peer, import_seconds, max_slowdown=2
    )

    small_directory, large_directory, name = (
        get_thumbnail_directory(workspace, 10_000),
        get_thumbnail_directory(workspace, 100_000),
        "100,000 derived",
    )
    for title, job in (
        ("Index, cold", jobs.time_index),
        ("Index, warm", jobs.time_index),
        ("One search", jobs.time_search),
    ):
        seconds, peak = run_in_subprocess(job, small_directory)
        yield Row(title, "10,000 derived", "library", seconds, peak)
        yield Row(
            title,
            name,
            "library",
            *run_in_subprocess(job, large_directory),
            "ten times 10,000",
            10 * seconds,
            is_listed=title == "Index, cold",
        )

    seconds, peer_seconds = _time_top_10(large_directory)
    peer = "FAISS flat L1, NumPy MSHP"
    yield Row(
        "Exact top 10", name, "library", seconds, None, peer, peer_seconds, max_seconds=0.02, min_speedup=10
    )
    yield measure_job(
        "Evaluate 10 queries a category", name, jobs.time_evaluate, large_directory, "default", 10
    )
    seconds, peak = time_command("query", large_directory, workspace.wang / "400.jpg", rounds=5)
    yield Row("`query`, warm", name, "command", seconds, peak, max_seconds=1.5)
    shutil.copy(workspace.wang / "0.jpg", added := large_directory / "added.jpg")
    try:
        query = "query", large_directory, workspace.wang / "400.jpg"
        yield measure_command("`query`, after adding a file", name, *query, is_listed=True)
    finally:
        added.unlink()


def _time_query_and_imports(*arguments: Path) -> list[float]:
    commands = ["-m", "cbir_ui", "query", *arguments], ["-c", "import numpy, numba, joblib, PIL.Image"]
    run = partial(subprocess.run, cwd=ROOT, check=True, capture_output=True)
    return time_interleaved(*(partial(run, [sys.executable, *command]) for command in commands), rounds=7)


def _time_top_10(directory: Path) -> list[float]:
    """The median times of 20 queries."""
    index = cbir.build_index(cbir.open_collection(directory))
    vectors, times = index.scorer.part_scorers[0].vectors, []
    features = np.concatenate(
        [
            vectors.take(group).to_dense().astype(np.float32)
            for group in split_batches(range(len(index)), 1000)
        ]
    )
    for query in range(0, len(index), len(index) // 20):
        path = index.paths[query]
        assert index.search(path).path[0] == index.paths[peers.search_top_10(features, query)[0]]
        functions = (
            (lambda path=path: index.search(path)),
            (lambda query=query: peers.search_top_10(features, query)),
        )
        times.append(time_interleaved(*functions, rounds=2))
    return [statistics.median(column) for column in zip(*times, strict=True)]
