"""Distances between images, through the tiles and the matchings."""

import numpy as np
import pytest
from reference_implementations import MATCHED_TOTALS, build_feature_matrix, compute_block_distances

from cbir_core.matching.assignment import MATCHINGS
from cbir_core.matching.distances import DISTANCES
from cbir_core.matching.pairwise import TiledScorer

SIGNED_DISTANCES = [name for name, distance in DISTANCES.items() if not distance.histograms_only]


def generate_histograms(seed, images, blocks, total=16384, used_bins=600):
    """Return counts in 700 bins: a few common, most rare, and those from `used_bins` on empty."""
    rng, shares = np.random.default_rng(seed), 1 / np.arange(1, used_bins + 1) ** 1.2
    counts = np.zeros((images, blocks, 700), np.int32)
    for block in counts.reshape(-1, 700):
        bins = rng.choice(used_bins, 15, replace=False, p=shares / shares.sum())
        block[bins] = rng.multinomial(total, rng.dirichlet(np.ones(15)))
    return counts


def build_scorer(images, distance, matching="mshp"):
    return TiledScorer(build_feature_matrix(images), DISTANCES[distance], MATCHINGS[matching])


def assert_matches_reference(queries, images, distance, matchings=tuple(MATCHINGS), step=1):
    matrices = [
        [compute_block_distances(query, image, distance) for image in images[::-step]] for query in queries
    ]
    for matching in matchings:
        actual = build_scorer(images, distance, matching).compute_distances(build_feature_matrix(queries))
        expected = [list(map(MATCHED_TOTALS[matching], row)) for row in matrices]
        np.testing.assert_allclose(
            actual[:, ::-step], expected, rtol=1e-7 if distance == "hellinger" else 1e-9, atol=1e-12
        )


@pytest.mark.parametrize("distance", DISTANCES)
def test_external_queries_equal_numpy_and_scipy(distance):
    images, queries = generate_histograms(1, 140, 4), generate_histograms(2, 2, 4, used_bins=700)
    queries[0, 0] = np.roll(queries[0, 0], -30)
    tiles = build_scorer(images, distance).tiles
    assert tiles.tile_count > 1 and tiles.common_count > 0 and len(tiles.list_values) > 0
    assert queries[:, :, 600:].any()
    assert_matches_reference(queries, images, distance, step=2)


@pytest.mark.parametrize("distance", ["intersection", "euclidean"])
def test_grid_4_equals_numpy_and_scipy(distance):
    assert_matches_reference(
        generate_histograms(3, 1, 16, 4096), generate_histograms(4, 40, 16, 4096), distance, step=3
    )


@pytest.mark.parametrize("distance", ["intersection", "euclidean", "jensen-shannon"])
@pytest.mark.parametrize("total", [65536, 3 * 65536])
def test_flat_images_at_grid_1_do_not_overflow(distance, total):
    images = generate_histograms(5, 12, 1, total)
    images[:3] = 0
    images[[0, 1, 2], 0, [0, 0, 5]] = total
    assert_matches_reference(images[:4], images, distance, ["mshp"])


@pytest.mark.parametrize("distance", SIGNED_DISTANCES)
@pytest.mark.parametrize(("blocks", "width"), [(1, 1), (1, 130), (4, 9)])
def test_signed_floats_equal_scipy(distance, blocks, width):
    images = np.random.default_rng(6).normal(size=(32, blocks, width)).astype(np.float32)
    assert_matches_reference(images[:2], images[2:], distance)


def test_a_zero_vector_is_at_cosine_distance_1_from_all_but_itself():
    images = np.float32([[[0, 0]], [[3, 4]]])
    assert build_scorer(images, "cosine").compute_all_pairs().tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("distance", DISTANCES)
def test_symmetry_zero_self_distance_and_optimal_at_most_mshp(distance):
    images = generate_histograms(7, 270, 4)
    images[200] = images[3]
    actual = {}
    for matching in MATCHINGS:
        scorer = build_scorer(images, distance, matching)
        actual[matching] = rows = scorer.compute_distances(scorer.vectors)
        assert np.array_equal(rows, rows.T)
        assert np.array_equal(rows, scorer.compute_all_pairs())
        assert not rows.diagonal().any() and rows[3, 200] == 0
        assert np.array_equal(rows[:, 3], rows[:, 200])
    assert (actual["optimal"] <= np.minimum(actual["mshp"], actual["aligned"]) + 1e-12).all()


@pytest.mark.parametrize("matching", MATCHINGS)
def test_explained_pairs_sum_to_the_distance(matching):
    images = generate_histograms(8, 140, 4)
    scorer, query = build_scorer(images, "euclidean", matching), build_feature_matrix(images[:1])
    matrix, pairs, total = scorer.explain(query, 133)
    np.testing.assert_allclose(matrix, compute_block_distances(images[0], images[133], "euclidean"))
    assert total == scorer.compute_distances(query)[0, 133]
    assert total == pytest.approx(sum(matrix[pair] for pair in pairs))


def test_bin_shares_equal_known_values():
    h, g = np.array([0.5, 0.5, 0, 0]), np.array([0.2, 0.4, 0.4, 0])
    assert DISTANCES["intersection"].compute_bin_shares(h, g) == pytest.approx([3 / 8, 1 / 8, 4 / 8, 0])
    assert DISTANCES["euclidean"].compute_bin_shares(h, g) == pytest.approx([9 / 26, 1 / 26, 16 / 26, 0])
    for distance in DISTANCES.values():
        assert distance.compute_bin_shares(h, g).sum() == pytest.approx(1)
        assert not distance.compute_bin_shares(h, h).any()
