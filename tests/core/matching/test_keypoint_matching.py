"""The vocabulary, ASMK and geometric verification, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.spatial.distance import cdist

from cbir_core.descriptors import Keypoints
from cbir_core.features import VisualVocabulary, vocabulary
from cbir_core.features.matrix import FeatureMatrix, pack_row
from cbir_core.matching import AsmkScorer, GeometricVerifier, geometric
from cbir_core.matching.asmk import convert_to_distances


def generate_keypoints(seed, count=60):
    rng = np.random.default_rng(seed)
    frames = rng.uniform([0, 0, 2, 0], [200, 100, 8, 6], (count, 4)).astype(np.float32)
    return Keypoints((200, 100), frames, rng.integers(12, size=(count, 128), dtype=np.uint8))


def build_matrix(images):
    layouts, rows = zip(*(pack_row(image.to_records()) for image in images), strict=True)
    return FeatureMatrix.from_rows(layouts[0], rows)


def test_the_rotation_is_a_hadamard_transform():
    descriptors = generate_keypoints(0).descriptors
    expected = descriptors * vocabulary._SIGNS.T @ hadamard(128)
    assert np.array_equal(vocabulary.rotate_descriptors(descriptors), expected)


@pytest.mark.parametrize(
    ("count", "max_word_count", "expected"), [(0, 99, 1), (3, 99, 1), (400, 99, 25), (400, 10, 9)]
)
def test_the_word_count_follows_the_sample_and_the_setting(count, max_word_count, expected):
    words = VisualVocabulary(build_matrix([generate_keypoints(0, count)]), max_word_count)
    assert words.word_count == expected
    assert words.encode(generate_keypoints(1).descriptors, 3).words.max() < expected


def encode_by_definition(descriptors, centroids, assignment_count):
    points = vocabulary.rotate_descriptors(descriptors)
    nearest = cdist(points, centroids).argsort(axis=1)[:, :assignment_count]
    masks = {word: (nearest == word).any(axis=1) for word in nearest.ravel()}
    masks |= {word: nearest[:, 0] == word for word in nearest[:, 0]}
    signs = {
        word: np.where((points[mask] - centroids[word]).sum(axis=0) > 0, 1, -1)
        for word, mask in masks.items()
    }
    return signs, len(set(nearest[:, 0]))


def test_similarities_equal_the_kernels_definition():
    # With three branches, the tree's search is exhaustive.
    words = VisualVocabulary(build_matrix([generate_keypoints(9, 400)]), 9)
    centroids = words._centroids[:3].reshape(9, 128)
    images = [generate_keypoints(seed, count) for seed, count in enumerate([4, 5, 30, 0])]
    query = images[2]._replace(descriptors=images[2].descriptors[:6])
    query_signs, query_count = encode_by_definition(query.descriptors, centroids, 3)
    expected = []
    for image in images:
        signs, count = encode_by_definition(image.descriptors, centroids, 1)
        total = sum(max(query_signs[word] @ signs[word] / 128, 0) ** 2 for word in signs.keys() & query_signs)
        expected.append(total / (query_count * count) ** 0.5 if count else 0)
    scorer = AsmkScorer(build_matrix(images), words, 2)
    assert scorer.compute_similarities(query) == pytest.approx(expected)
    assert np.diag(scorer.compute_all_pairs()) == pytest.approx([0, 0, 0, 1])
    assert scorer.compute_distances(build_matrix([images[2].mirror()]))[0, 2] == pytest.approx(0)


def test_the_distance_is_logarithmic():
    assert convert_to_distances(np.array([0, 0.001, 1])) == pytest.approx(
        [1, 1 - np.log(2) / np.log(1001), 0]
    )


def test_matches_are_mutual_nearest_neighbours_that_pass_the_ratio_test():
    images = generate_keypoints(1, 70), generate_keypoints(2, 45)
    distances = cdist(*(np.digitize(image.descriptors, [4, 7]) for image in images), "cityblock")
    nearest, (first, second) = distances.argmin(axis=1), np.sort(distances, axis=1)[:, :2].T
    expected = np.flatnonzero((distances.argmin(axis=0)[nearest] == np.arange(70)) & (first < 0.95 * second))
    rows, columns = geometric._match_signatures(*map(geometric.compute_signatures, images))
    assert len(expected) > 3
    assert (rows.tolist(), columns.tolist()) == (expected.tolist(), nearest[expected].tolist())


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_verification_recovers_a_known_transform(is_mirrored):
    query = generate_keypoints(0)
    source = query.mirror() if is_mirrored else query
    x, y, diameter, angle = source.frames.T
    # A quarter turn clockwise at twice the size, and 20 displaced matches.
    frames = np.column_stack([300 - 2 * y, 50 + 2 * x, 2 * diameter, angle + np.pi / 2])
    frames[40:, :2] = (frames[40:, :2] + np.random.default_rng(1).uniform(100, 400, (20, 2))) % 500
    geometry = GeometricVerifier(query).verify(Keypoints((500, 500), frames, source.descriptors))
    assert geometry.is_mirrored == is_mirrored
    assert geometry.is_inlier.tolist() == [True] * 40 + [False] * 20
    np.testing.assert_allclose(geometry.query_points * [200, 100], query.frames[:, :2], rtol=1e-5)
    corners = np.array([[300, 50], [300, 450], [100, 450], [100, 50]])
    np.testing.assert_allclose(
        500 * geometry.outline, corners[[1, 0, 3, 2]] if is_mirrored else corners, atol=0.01
    )


@pytest.mark.parametrize("counts", [(0, 0), (0, 50), (50, 0), (1, 1), (200, 200)])
def test_unrelated_keypoints_have_no_outline(counts):
    geometry = GeometricVerifier(generate_keypoints(1, counts[0])).verify(generate_keypoints(2, counts[1]))
    assert (geometry.inlier_count, geometry.outline) == (0, None)
