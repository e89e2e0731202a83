"""Pruning never changes the top k."""

import numpy as np
import pytest
from reference_implementations import build_feature_matrix

import cbir_core as cbir
from cbir_core.matching import pruning
from cbir_core.matching.assignment import MATCHINGS
from cbir_core.matching.distances import DISTANCES
from cbir_core.matching.pairwise import TiledScorer
from cbir_core.matching.ranking import select_top_k


@pytest.fixture(autouse=True)
def prune_small_collections(monkeypatch):
    monkeypatch.setattr(pruning, "MIN_IMAGES", 1)
    monkeypatch.setattr(pruning, "INITIAL_CANDIDATES", 2)


@pytest.mark.parametrize(
    ("distance", "matching", "blocks", "total"),
    [
        ("intersection", "mshp", 4, 16384),
        ("manhattan", "optimal", 4, 49152),
        ("intersection", "aligned", 16, 4096),
        ("intersection", "mshp", 1, 65536),
        ("intersection", "mshp", 4, 3),  # nearly everything ties
    ],
)
def test_pruned_top_k_equals_exhaustive_top_k(distance, matching, blocks, total, monkeypatch):
    rng = np.random.default_rng(0)
    palettes = rng.dirichlet(np.full(40, 0.1), 1100)[:, np.newaxis]
    images = rng.multinomial(total, palettes, (1100, blocks)).astype(np.int32)
    images[:20] = total * np.eye(40, dtype=np.int32)[7]  # identical single-color images
    scorer = TiledScorer(build_feature_matrix(images[:1090]), DISTANCES[distance], MATCHINGS[matching])
    pruner, pruned_count = pruning.Pruning(scorer), 0
    matched_counts, compute = [], scorer.compute_row_distances
    monkeypatch.setattr(
        scorer, "compute_row_distances", lambda *args: matched_counts.append(len(args[1])) or compute(*args)
    )
    for image in [*images[:100:10], *images[1090:]]:
        query = build_feature_matrix([image])
        expected = scorer.compute_distances(query)[0]
        assert (pruner.compute_lower_bounds(query) <= expected).all()
        for k in 1, 10, 2000:
            matched_counts.clear()
            distances, positions = pruner.search(query, k)
            assert np.array_equal(positions, select_top_k(expected, k))
            assert np.array_equal(distances, expected[positions])
            pruned_count += sum(matched_counts) < len(expected) / 2
    assert pruned_count > 30


@pytest.mark.parametrize("settings", [{}, {"distance": "cosine"}, {"descriptor": "moments"}, {"grid": 1}])
def test_search_returns_a_prefix_of_the_evaluated_ranking(sample, settings):
    index = cbir.build_index(sample, cbir.Method(**settings))
    distances = index.compute_all_distances()
    np.fill_diagonal(distances, np.inf)
    for image_index in range(0, len(index), 7):
        assert index.list_results(index.paths[image_index], 3) == index.select_results(
            distances[image_index], 3
        )
