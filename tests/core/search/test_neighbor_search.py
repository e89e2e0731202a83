"""The neighbor search and its kernels, against exhaustive distances."""

import dataclasses
from unittest import mock

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import cbir_core as cbir
from cbir_core import limits
from cbir_core.features import FeatureMatrix, Layout
from cbir_core.matching import CosineProduct
from cbir_core.runtime import ignore_progress
from cbir_core.search import approximate_neighbors, is_search_exact, neighbors, scoring


@pytest.fixture
def small_pools(monkeypatch):
    """Scale the approximate search down, so that it sees only a part of the sample."""
    settings = {"GROUP_IMAGES": 16, "POOL_IMAGES": 150, "FIRST_EXTRA_CANDIDATES": 10, "SECOND_CANDIDATES": 15}
    for name, value in settings.items():
        monkeypatch.setattr(approximate_neighbors, name, value)


def search_approximately(index, members=None):
    members = members or index.encoder.members
    return approximate_neighbors.find_approximate_neighbors(index.scorer, members, 10, ignore_progress)


@pytest.mark.parametrize(
    "text",
    [
        "color",
        "color grid=4 distance=hellinger",
        "color grid=1 distance=euclidean",
        "color matching=aligned + lbp whiten=yes weight=3",
    ],
)
def test_approximate_neighbors_have_exact_distances_and_high_recall(sample, small_pools, text):
    index = cbir.build_index(sample, cbir.parse_method(text))
    found, distances = search_approximately(index)
    expected = index.scorer.compute_all_distances()
    np.fill_diagonal(expected, np.inf)
    np.testing.assert_allclose(distances, np.take_along_axis(expected, found, axis=1), atol=1e-6)
    assert all(len(set(row)) == 10 for row in found.tolist())
    assert (np.diff(distances) >= 0).all()
    assert np.mean(distances <= np.sort(expected)[:, 9:10] + 1e-6) > 0.85  # 0.1 for random candidates


def test_neighbors_of_a_subset_are_its_rows(sample, small_pools):
    index = cbir.build_index(sample)
    members = index.encoder.members.take(range(1, len(index), 2))
    found, distances = search_approximately(index, members)
    expected = index.scorer.compute_distances(members)[:, 1::2]
    assert np.array_equal(distances, np.take_along_axis(expected, found, axis=1))


def test_neighbors_depend_on_neither_workers_nor_names(sample, small_pools):
    expected = search_approximately(cbir.build_index(sample))
    files = [(f"{number}.jpg", sample.read(path)) for number, path in enumerate(reversed(sample.paths))]
    limits.use(dataclasses.replace(limits.LOCAL, workers=1))
    assert np.array_equal(search_approximately(cbir.build_index(cbir.open_uploads(files))), expected)


def test_identical_vectors_get_distinct_neighbors(sample, small_pools):
    found, distances = search_approximately(cbir.build_index(sample, cbir.Method(bins=1)))
    assert not distances.any()
    assert all(len(set(row) - {image}) == 10 for image, row in enumerate(found.tolist()))


def test_only_large_collections_with_embeddings_are_approximate(sample):
    cbir.register_distance(lambda queries, candidates: cdist(queries, candidates), name="own")
    built_in, plugin = (
        cbir.build_index(sample, cbir.Method(distance=name)).scorer for name in ("cosine", "own")
    )
    assert is_search_exact(built_in, 3000)
    assert not is_search_exact(built_in, 3001)
    assert is_search_exact(plugin, 1_000_000)


def test_requests_share_one_cache_entry_per_method(sample, monkeypatch):
    expected = cbir.build_index(sample).find_neighbors(15)[0]
    search = mock.Mock(wraps=neighbors.find_exact_neighbors)
    monkeypatch.setattr(neighbors, "find_exact_neighbors", search)
    assert np.array_equal(cbir.build_index(sample).find_neighbors(12)[0], expected[:, :12])
    assert search.call_count == 0
    assert not np.array_equal(
        cbir.build_index(sample, cbir.Method(bins="3x5x2")).find_neighbors(15)[0], expected
    )


def test_the_cosine_product_equals_scipy():
    rng = np.random.default_rng(0)
    parts = [rng.normal(size=(30, width)).astype(np.float32) for width in (5, 9)]
    expected = 2 * cdist(parts[0], parts[0], "cosine") + 0.5 * cdist(parts[1], parts[1], "cosine")
    for values in parts:
        values[-2:] = 0
    expected[-2:], expected[:, -2:] = 2.5, 2.5
    expected[-2:, -2:] = 0
    vectors = [FeatureMatrix.from_rows(Layout(1, values.shape[1], 0), list(values)) for values in parts]
    distances = CosineProduct(vectors, [2, 0.5]).compute_distances(vectors)
    np.testing.assert_allclose(distances, expected, atol=1e-6)
    assert np.array_equal(distances, distances.T)


def test_a_large_fusion_has_the_same_distances(sample, monkeypatch):
    index = cbir.build_index(sample, cbir.parse_method("lbp whiten=yes + color + color whiten=yes weight=3"))
    expected = index.scorer.compute_distances(index.encoder.members)
    monkeypatch.setattr(scoring, "MIN_PRODUCT_IMAGES", 1)
    np.testing.assert_allclose(index.scorer.compute_distances(index.encoder.members), expected, atol=1e-6)


def test_explaining_a_result_does_not_rerank_again(sample):
    index = cbir.build_index(sample, cbir.Method(rerank="diffusion"))
    with mock.patch.object(index.reranker, "rerank", wraps=index.reranker.rerank) as rerank:
        for query in "Lemon/2.jpg", "Banana/1.jpg":
            for result in index.list_results(query, 3):
                assert index.explain(query, result.path).total == result.distance
    assert rerank.call_count == 2


def test_feedback_does_not_depend_on_the_memory_for_rows(sample, monkeypatch):
    index = cbir.build_index(sample)
    expected = cbir.simulate_feedback(index, k=5, per_category=2)
    monkeypatch.setattr("cbir_core.experiments.feedback_simulation.MAX_ROW_BYTES", 4 * len(index) * 40)
    assert cbir.simulate_feedback(index, k=5, per_category=2) == expected
