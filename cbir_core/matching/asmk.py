"""The aggregated selective match kernel ASMK* (Tolias, Avrithis and Jégou, 2013) on an inverted file."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..descriptors.keypoints import DIMENSION, Keypoints
from ..features import Codes, FeatureMatrix, VisualVocabulary
from ..runtime import kernel, map_in_threads
from .hamming import count_bits

QUERY_ASSIGNMENTS = 3
"""Words per query descriptor, since its counterpart may have been assigned to a neighbouring word."""
CHANCE_SIMILARITY = 1e-3
"""About the similarity of unrelated photographs. The distance is logarithmic in larger similarities."""


class CodeBatch(NamedTuple):
    """The primary codes of several images, concatenated. `counts` has each image's number of codes."""

    counts: np.ndarray
    words: np.ndarray
    signs: np.ndarray

    @staticmethod
    def encode(vectors: FeatureMatrix, vocabulary: VisualVocabulary) -> CodeBatch:
        """Encode the keypoints of one or more images."""
        codes = map_in_threads(
            lambda row: vocabulary.encode(Keypoints.from_records(row).descriptors), vectors.rows
        )
        words, signs, counts = zip(*codes, strict=True)
        return CodeBatch(np.array(counts, np.int64), np.concatenate(words), np.concatenate(signs))

    def split(self) -> list[Codes]:
        """Return a view of each image's codes."""
        ends = np.cumsum(self.counts).tolist()
        return [
            Codes(self.words[end - count : end], self.signs[end - count : end], count)
            for end, count in zip(ends, self.counts.tolist(), strict=True)
        ]


class AsmkScorer:
    """Computes the distances from queries' keypoints to one collection's images.

    Two codes of one word with the Hamming distance h contribute max(1 - h / 64, 0) ** selectivity. The sum
    over the shared words, divided by the geometric mean of the two images' word counts, is a cosine
    similarity s. The higher s of the query and its mirror image gives the distance
    1 - log(1 + s / CHANCE_SIMILARITY) / log(1 + 1 / CHANCE_SIMILARITY), which is 1 without keypoints.

    Parameters
    ----------
    vectors : FeatureMatrix
        The collection's keypoints.
    vocabulary : VisualVocabulary
    selectivity : float
    codes : sequence of Codes, optional
        Each image's codes under `vocabulary`, if they are known.
    """

    tiles = None

    def __init__(
        self,
        vectors: FeatureMatrix,
        vocabulary: VisualVocabulary,
        selectivity: float,
        codes: Sequence[Codes] | None = None,
    ) -> None:
        self.vectors, self.vocabulary, self.selectivity = vectors, vocabulary, selectivity
        codes = codes or CodeBatch.encode(vectors, vocabulary).split()
        self._contributions = np.maximum(1 - 2 * np.arange(DIMENSION + 1) / DIMENSION, 0) ** selectivity
        self._word_counts = np.array([max(image.primary_count, 1) for image in codes])
        list_lengths = np.zeros(vocabulary.word_count, np.int64)
        for image in codes:
            list_lengths[image.words] += 1
        # The entries of word w are from _starts[w] to _starts[w + 1].
        self._starts = np.concatenate([[0], np.cumsum(list_lengths)])
        self._images = np.empty(self._starts[-1], np.uint32)
        self._signs = np.empty((self._starts[-1], 2), np.uint64)
        cursors = self._starts.copy()
        for position, image in enumerate(codes):
            _append_codes(position, image.words, image.signs, cursors, self._images, self._signs)

    @property
    def nbytes(self) -> int:
        return self.vectors.nbytes + self.vocabulary.nbytes + self._images.nbytes + self._signs.nbytes

    def compute_distances(self, queries: FeatureMatrix) -> np.ndarray:
        """Return the distances in [0, 1], of shape (query_count, image_count)."""
        distances, rows = np.empty((len(queries), len(self.vectors))), queries.rows

        def fill_row(index: int) -> None:
            keypoints = Keypoints.from_records(rows[index])
            similarities = np.maximum(*map(self.compute_similarities, (keypoints, keypoints.mirror())))
            distances[index] = convert_to_distances(similarities)

        map_in_threads(fill_row, range(len(rows)))
        return distances

    def compute_all_pairs(self) -> np.ndarray:
        """Return the distances of shape (image_count, image_count), with queries as rows."""
        return self.compute_distances(self.vectors)

    def compute_similarities(self, query: Keypoints) -> np.ndarray:
        """Return the similarities in [0, 1] to the unmirrored `query`, of shape (image_count,)."""
        words, signs, word_count = self.vocabulary.encode(query.descriptors, QUERY_ASSIGNMENTS)
        sums = np.zeros(len(self.vectors))
        _sum_matches(words, signs, self._starts, self._images, self._signs, self._contributions, sums)
        return np.minimum(sums / np.sqrt(max(word_count, 1) * self._word_counts), 1)

    def explain(self, query: FeatureMatrix, index: int) -> tuple[np.ndarray, list[tuple[int, int]], float]:
        """Return the distance to image `index` as `TiledScorer.explain` does for one block."""
        distance = float(self.compute_distances(query)[0, index])
        return np.array([[distance]]), [(0, 0)], distance


def convert_to_distances(similarities: np.ndarray) -> np.ndarray:
    """Map similarities from 0 to 1 to distances from 1 to 0."""
    return np.maximum(1 - np.log1p(similarities / CHANCE_SIMILARITY) / np.log1p(1 / CHANCE_SIMILARITY), 0)


@kernel()
def _append_codes(
    position: int,
    words: np.ndarray,
    signs: np.ndarray,
    cursors: np.ndarray,
    list_images: np.ndarray,
    list_signs: np.ndarray,
) -> None:
    for code in range(len(words)):
        entry = cursors[words[code]]
        list_images[entry], list_signs[entry, 0], list_signs[entry, 1] = (
            position,
            signs[code, 0],
            signs[code, 1],
        )
        cursors[words[code]] += 1


@kernel(count_bits)
def _sum_matches(
    words: np.ndarray,
    signs: np.ndarray,
    starts: np.ndarray,
    list_images: np.ndarray,
    list_signs: np.ndarray,
    contributions: np.ndarray,
    sums: np.ndarray,
) -> None:
    for code in range(len(words)):
        low, high, word = signs[code, 0], signs[code, 1], np.int64(words[code])
        for entry in range(np.uint64(starts[word]), np.uint64(starts[word + 1])):
            distance = count_bits(low ^ list_signs[entry, 0]) + count_bits(high ^ list_signs[entry, 1])
            sums[list_images[entry]] += contributions[distance]
