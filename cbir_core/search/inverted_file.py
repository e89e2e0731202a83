"""A textbook inverted file with tf-idf weights. `AsmkScorer` is the one that keypoint search uses."""

import numpy as np
from scipy import sparse

from ..features import FeatureMatrix

WORDS_PER_IMAGE = 100


def count_color_words(histograms: FeatureMatrix) -> np.ndarray:
    """Return counts of shape (image_count, bin_count): a bin occurs once per whole percent of the pixels."""
    return (WORDS_PER_IMAGE * histograms.to_dense().mean(axis=1) + 1e-9).astype(np.int64)


class InvertedFile:
    """One posting list per word, ranked by the cosine similarity of weighted word counts.

    Parameters
    ----------
    counts : ndarray of shape (image_count, word_count)
        The term frequencies.
    use_idf : bool
        Multiply each count by its word's idf.

    Attributes
    ----------
    document_frequencies : ndarray of shape (word_count,)
        The length of each posting list.
    idf : ndarray of shape (word_count,)
        ln(image_count / document frequency), or 0 for a word that no image has.
    """

    def __init__(self, counts: np.ndarray, use_idf: bool = True) -> None:
        self._postings = sparse.csr_array(counts.T)
        self.document_frequencies = frequencies = np.diff(self._postings.indptr)
        self.idf = np.log(len(counts) / np.maximum(frequencies, 1)) * (frequencies > 0)
        self._factors = self.idf if use_idf else np.ones(len(self.idf))
        self._norms = np.linalg.norm(counts * self._factors, axis=1)

    def get_postings(self, word: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the positions of the images that have `word`, and its count in each."""
        entries = slice(*self._postings.indptr[word : word + 2])
        return self._postings.indices[entries], self._postings.data[entries]

    def compute_weights(self, query_counts: np.ndarray) -> np.ndarray:
        """Return the query's weighted vector, of unit length unless it is zero."""
        weights = query_counts * self._factors
        return weights / (np.linalg.norm(weights) or 1)

    def compute_similarities(self, query_counts: np.ndarray) -> np.ndarray:
        """Return similarities in [0, 1] of shape (image_count,), reading only the query words' lists."""
        weights, products = self.compute_weights(query_counts), np.zeros(len(self._norms))
        for word in np.flatnonzero(weights).tolist():
            positions, counts = self.get_postings(word)
            products[positions] += weights[word] * counts * self._factors[word]
        return products / np.where(self._norms > 0, self._norms, 1)
