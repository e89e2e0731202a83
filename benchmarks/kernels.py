"""Distances and evaluation, from features in memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import cbir_core as cbir

from . import peers
from .harness import Workspace, time_interleaved
from .table import Row

ALL_PAIRS_CASES: tuple[tuple[str, dict[str, Any], str, int, int], ...] = (
    # What differs from the default method, the peer, how many queries it is timed on, the target.
    ("intersection", {}, "FAISS L1, NumPy MSHP", 1000, 8),
    ("Euclidean", {"distance": "euclidean"}, "BLAS, NumPy MSHP", 1000, 4),
    ("grid 4", {"grid": 4}, "FAISS L1, NumPy MSHP", 100, 2),
    ("optimal matching", {"matching": "optimal"}, "FAISS L1, SciPy assignment", 100, 2),
    ("grid 4, optimal matching", {"grid": 4, "matching": "optimal"}, "FAISS L1, SciPy assignment", 50, 2),
    ("32x32x32 bins", {"bins": 32}, "FAISS L1, NumPy MSHP", 20, 2),
    ("32x32x32 bins, Euclidean", {"bins": 32, "distance": "euclidean"}, "BLAS, NumPy MSHP", 1000, 2),
    ("Manhattan", {"distance": "manhattan"}, "FAISS L1, NumPy MSHP", 1000, 2),
    ("chi-squared", {"distance": "chi-squared"}, "OpenCV compareHist, NumPy MSHP", 10, 2),
    ("Hellinger", {"distance": "hellinger"}, "BLAS on roots, NumPy MSHP", 1000, 2),
    ("Jensen-Shannon", {"distance": "jensen-shannon"}, "SciPy cdist, NumPy MSHP", 10, 2),
    ("cosine", {"distance": "cosine"}, "BLAS, NumPy MSHP", 1000, 2),
)


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    wang = cbir.open_collection(workspace.wang)
    for title, settings, peer, query_count, target in ALL_PAIRS_CASES:
        seconds, peer_seconds = _time_all_pairs(cbir.build_index(wang, cbir.Method(**settings)), query_count)
        row = Row(f"All pairs, {title}", "WANG", "library", seconds, None, peer, peer_seconds)
        yield replace(row, min_speedup=target, is_listed=title in ("intersection", "Euclidean", "Hellinger"))

    index = cbir.build_index(wang)
    features, labels = (
        peers.drop_unused_bins(index.scorer.part_scorers[0].vectors.to_dense()),
        np.unique(np.array(index.labels), return_inverse=True)[1],
    )

    def run_library() -> tuple[float, float]:
        evaluation = cbir.evaluate(index)
        return evaluation.precision, evaluation.map

    def run_peer() -> tuple[float, float]:
        return peers.compute_scores(peers.compute_distances(features, "intersection"), labels)

    np.testing.assert_allclose(run_library(), run_peer(), atol=1e-3)
    seconds, peer_seconds = time_interleaved(run_library, run_peer, rounds=7)
    peer = "FAISS L1, NumPy MSHP and ranking"
    yield Row(
        "Evaluate the default method", "WANG", "library", seconds, None, peer, peer_seconds, min_speedup=12
    )

    data = wang.read("400.jpg")
    member_seconds, external_seconds = time_interleaved(
        lambda: index.search("400.jpg"), lambda: index.search(data), rounds=20
    )
    yield Row("One search", "WANG", "library", member_seconds, max_seconds=0.005)
    yield Row("One search, decoding the query", "WANG", "library", external_seconds, max_seconds=0.005)


def _time_all_pairs(index: cbir.Index, query_count: int) -> tuple[float, float]:
    part, features = (
        index.method.parts[0],
        peers.drop_unused_bins(index.scorer.part_scorers[0].vectors.to_dense()),
    )

    def run_peer() -> np.ndarray:
        return peers.compute_distances(features, part.distance, part.matching, query_count)

    # In float32, MSHP takes another path where two cells nearly tie.
    assert np.isclose(index.compute_all_distances()[:query_count], run_peer(), atol=1e-4).mean() > 0.99
    seconds, peer_seconds = time_interleaved(
        index.compute_all_distances, run_peer, rounds=5 if features.shape[2] < 1000 else 2
    )
    return seconds, peer_seconds * len(index) / query_count
