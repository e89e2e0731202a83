"""Neighbours, approximate search and feedback."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

import cbir_core as cbir
from cbir_core.experiments import measure_recall_curve
from cbir_core.features import load_features
from cbir_core.methods.diffusion import MAX_NEIGHBORS, Diffusion
from cbir_core.runtime import ignore_progress, split_batches
from cbir_core.search import compute_projection
from cbir_core.search.approximate_neighbors import find_approximate_neighbors

from .derived_collections import get_thumbnail_directory
from .harness import Workspace, measure_command, measure_seconds, run_in_subprocess, time_command
from .jobs import warm_up
from .table import Row

CHECKED_IMAGES = 1000
JOBS = "Neighbours", "Map, with its neighbours", "Diffusion graph, with its neighbours"


def time_neighbor_jobs(source: Path) -> tuple[list[float], float]:
    """The time of each of JOBS with the neighbours not cached, and their share of the exact top 10."""
    sample = cbir.build_index(cbir.open_collection("sample"))
    find_approximate_neighbors(sample.scorer, sample.encoder.members, 10, ignore_progress)
    compute_projection(sample)
    index = cbir.build_index(cbir.open_collection(source))
    search_seconds = measure_seconds(lambda: index.find_neighbors(MAX_NEIGHBORS))
    neighbors, distances = index.find_neighbors(MAX_NEIGHBORS)
    layout_seconds = measure_seconds(lambda: compute_projection(index))
    graph_seconds = measure_seconds(lambda: Diffusion(neighbors, np.arange(len(index))))
    hits = []
    for batch in split_batches(range(min(CHECKED_IMAGES, len(index))), 50):
        exact = np.partition(index.scorer.compute_distances(index.encoder.members.take(batch)), 10)
        hits.append(distances[batch, :10] <= exact[:, 10:11])
    return [search_seconds + extra for extra in (0, layout_seconds, graph_seconds)], float(
        np.mean(np.vstack(hits))
    )


def time_approximate_search(source: Path) -> tuple[float, float, float]:
    """At the default effort: the recall, the time of a query, and that of an exact one."""
    index = cbir.build_index(cbir.open_collection(source), cbir.Method(search="approximate"))
    curve = measure_recall_curve(index, [index.method.effort or 1])
    return curve.points[0].recall, curve.points[0].seconds, curve.exact_seconds


def time_best_evaluation(source: Path) -> tuple[float, float]:
    """The time of extracting the features, and then of everything else in an evaluation."""
    warm_up("best")
    collection, method = cbir.open_collection(source), cbir.preset("best")
    extraction = measure_seconds(lambda: load_features(collection, [part.extractor for part in method.parts]))
    return extraction, measure_seconds(lambda: cbir.sweep(collection, [method]))


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    corel = workspace.data_directory / "coreldb80.zip"
    indexing = time_command("index", corel).result
    for job in "`pairs`, features cached", "`pairs`, neighbours cached":
        yield Row(
            job,
            corel.name,
            "command",
            *time_command("pairs", corel),
            "`index`, cold",
            indexing,
            min_speedup=2.5,
        )
    yield measure_command(
        "`feedback`, 5 queries a category", corel.name, "feedback", corel, "--per-category", 5, max_seconds=3
    )
    workspace.reset_cache()
    (times, recall), peak = run_in_subprocess(time_neighbor_jobs, corel)
    for job, seconds in zip(JOBS, times, strict=True):
        arguments = job, corel.name, "library", seconds, peak, "`index`, cold", indexing
        yield Row(*arguments, min_speedup=2.5, score=recall, min_score=0.99)

    small, large = (get_thumbnail_directory(workspace, count) for count in (10_000, 100_000))
    small_times, _ = run_in_subprocess(time_neighbor_jobs, small).result
    (times, recall), peak = run_in_subprocess(time_neighbor_jobs, large)
    for job, seconds, small_seconds in zip(JOBS, times, small_times, strict=True):
        arguments = job, "100,000 derived", "library", seconds, peak, "10,000 derived", small_seconds
        yield Row(*arguments, max_slowdown=12, score=recall, min_score=0.99)
    (recall, seconds, exact_seconds), peak = run_in_subprocess(time_approximate_search, large)
    arguments = "One approximate top 10", "100,000 derived", "library", seconds, peak, "Exact", exact_seconds
    yield Row(*arguments, max_seconds=0.01, score=recall, min_score=0.99)

    (extraction, remainder), peak = run_in_subprocess(time_best_evaluation, corel)
    arguments = (
        "Evaluate `best`, cold",
        corel.name,
        "library",
        extraction + remainder,
        peak,
        "Extraction",
        extraction,
    )
    yield Row(*arguments, max_slowdown=1.3)
