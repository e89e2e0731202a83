import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import cbir_core as cbir
from cbir_core.search.neighbors import find_closest_pairs
from cbir_core.search.projection import compute_projection


def compute_projection_precision(index, k):
    points, labels = compute_projection(index).points, np.array(index.labels)
    return (labels[cdist(points, points).argsort()[:, 1 : k + 1]] == labels[:, np.newaxis]).mean()


def test_the_projection_preserves_neighbors_and_is_deterministic(sample):
    index = cbir.build_index(sample)
    assert compute_projection_precision(index, 5) > cbir.evaluate(index, 5).precision - 0.1
    assert np.array_equal(compute_projection(index).points, compute_projection(index).points)


def test_closest_pairs_equal_a_search_of_all_pairs(sample):
    index = cbir.build_index(sample)
    distances = index.compute_all_distances()
    expected = sorted((distances[pair], *pair) for pair in itertools.combinations(range(len(index)), 2))[:30]
    pairs = find_closest_pairs(*index.find_neighbors(30), 30)
    assert [(distance, first, second) for first, second, distance in pairs] == expected


@pytest.mark.parametrize("sample_indices", [[0], [0, 30], [0, 0], [0, 30, 0], [0, 0, 0]])
def test_a_tiny_collection_has_a_projection(sample, sample_indices):
    uploads = [(f"{number}.jpg", sample.read(sample.paths[row])) for number, row in enumerate(sample_indices)]
    index = cbir.build_index(cbir.open_uploads(uploads))
    projection = compute_projection(index)
    sample_indices = [sample_indices[int(path.removesuffix(".jpg"))] for path in index.paths]
    assert projection.points.shape == (len(sample_indices), 2) and np.isfinite(projection.points).all()
    assert len(projection.pairs) == len(sample_indices) * (len(sample_indices) - 1) // 2
    assert all(
        (distance == 0) == (sample_indices[first] == sample_indices[second])
        for first, second, distance in projection.pairs
    )


@pytest.mark.slow
def test_the_projection_of_wang_separates_the_categories(wang_images):
    precision = compute_projection_precision(cbir.build_index(wang_images), 10)
    print(f"P@10 in the projection {precision:.3f}")
    assert precision > 0.68
