"""The search backends and the re-ranker registry."""

import numpy as np

import cbir_core as cbir
from cbir_core.matching import pruning
from cbir_core.methods import RERANKERS, RerankerEntry
from cbir_core.search.backends import ExhaustiveBackend, PrunedBackend


def test_the_pruned_backend_equals_the_exhaustive_backend(sample, monkeypatch):
    assert isinstance(cbir.build_index(sample).backend, ExhaustiveBackend)
    monkeypatch.setattr(pruning, "MIN_IMAGES", 1)
    index = cbir.build_index(sample)
    assert isinstance(index.backend, PrunedBackend)
    queries = index.encoder.members.take([0, 77, 359])
    for k in (1, 5, 1000):
        distances, positions = index.backend.search(queries, k)
        assert positions.shape == (3, min(k, len(index)))
        assert positions[:, 0].tolist() == [0, 77, 359]
        assert np.array_equal((distances, positions), ExhaustiveBackend(index.scorer).search(queries, k))


def test_one_declaration_adds_a_reranker(sample):
    class HalvingReranker:
        nbytes = 0

        def rerank(self, distances, queries):
            assert len(queries[0]) == len(distances)
            return distances / 2

        def list_contributors(self, distances, position):
            return []

    RERANKERS.register(RerankerEntry("half", "Half", "Halves distances.", lambda context: HalvingReranker()))
    try:
        index = cbir.build_index(sample, cbir.parse_method("color > half"))
    finally:
        RERANKERS.unregister("half")
    baseline = cbir.build_index(sample)
    path, label, distance = baseline.list_results("Lemon/2.jpg")[0]
    assert index.list_results("Lemon/2.jpg")[0] == (path, label, distance / 2)
    assert index.explain("Lemon/2.jpg", path).total == distance / 2
    assert np.array_equal(index.compute_all_distances(), baseline.compute_all_distances() / 2)
