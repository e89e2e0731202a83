import math

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cbir_core.features.matrix import FeatureMatrix, pack_row
from cbir_core.search import InvertedFile, count_color_words

COUNTS = np.array([[2, 1, 0, 0], [1, 0, 3, 0], [1, 0, 0, 0], [4, 2, 0, 0]])


def test_hand_worked_postings_and_similarities():
    inverted_file = InvertedFile(COUNTS)
    assert [array.tolist() for array in inverted_file.get_postings(1)] == [[0, 3], [1, 2]]
    assert inverted_file.document_frequencies.tolist() == [4, 2, 1, 0]
    assert inverted_file.idf == pytest.approx([0, math.log(2), math.log(4), 0])
    # The weighted query is (0, 1, 2, 0) * ln 2. Image 2 has only the word with idf 0.
    expected = np.array([1, 2, 0, 1]) / math.sqrt(5)
    assert inverted_file.compute_similarities(np.array([5, 1, 1, 7])) == pytest.approx(expected)


@pytest.mark.parametrize("use_idf", [False, True])
def test_similarities_equal_the_dense_cosine(use_idf):
    counts = np.random.default_rng(0).poisson(0.4, (50, 40))
    weighted = counts * np.log(50 / (counts > 0).sum(axis=0)) if use_idf else counts
    actual = list(map(InvertedFile(counts, use_idf).compute_similarities, counts))
    np.testing.assert_allclose(actual, 1 - cdist(weighted, weighted, "cosine"), atol=1e-12)


def test_a_query_without_indexed_words_matches_nothing():
    assert InvertedFile(COUNTS).compute_similarities(np.array([0, 0, 0, 3])).tolist() == [0] * 4


def test_a_word_is_one_whole_percent_of_all_blocks():
    layout, row = pack_row(np.array([[58, 41, 1], [0, 100, 0]], np.uint32))
    assert count_color_words(FeatureMatrix.from_rows(layout, [row])).tolist() == [[29, 70, 0]]
