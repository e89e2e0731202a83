"""An inverted file of embedded images in FAISS, which proposes the candidates for a query.

Images are clustered by k-means, and stored in their cluster's list with one byte per axis. A search scans
the lists of the nearest centroids. Every FAISS call has one thread and a batch of fixed size, so the
result doesn't depend on the number of cores.
"""

import math
from collections.abc import Sequence

import numpy as np
lazy import faiss

from ..features import SAMPLE_SIZE, FeatureMatrix, run_kmeans
from ..methods import Part
from ..runtime import Progress, disk_cache, map_in_threads, split_batches
from .catalog import Catalog
from .embedding import Embedding
from .scoring import Scorer

MIN_LIST_LENGTH = 32
"""The mean length of a list in a small collection."""
TRAINING_IMAGES_PER_LIST = 16
BATCH_IMAGES = 2048
STAGE = "Building the candidate index"


def plan_lists(image_count: int) -> tuple[int, int]:
    """Return the number of lists for `image_count` images, and the number of images to learn them on."""
    list_count = max(min(4 * math.isqrt(image_count), image_count // MIN_LIST_LENGTH), 1)
    return list_count, max(TRAINING_IMAGES_PER_LIST * list_count, SAMPLE_SIZE)


class CandidateIndex:
    """The inverted file, built on construction. It can be pickled, and threads may share it.

    Parameters
    ----------
    parts : sequence of Part
    vectors : sequence of FeatureMatrix
        As for `Embedding`.
    progress : callable
    """

    def __init__(self, parts: Sequence[Part], vectors: Sequence[FeatureMatrix], progress: Progress) -> None:
        image_count = len(vectors[0])
        progress(STAGE, 0, image_count)
        self._embedding = Embedding(parts, vectors)
        list_count, sample_size = plan_lists(image_count)
        sample = self._embedding.apply(vectors, slice(sample_size))
        quantizer = faiss.IndexFlatL2(sample.shape[1])
        quantizer.add(run_kmeans(sample, list_count))
        self._lists = faiss.IndexIVFScalarQuantizer(
            quantizer, quantizer.d, list_count, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_L2, False
        )
        self._lists.sq.rangestat_arg = 0.1  # a margin for the values beyond the sample's range
        self._lists.train(sample)

        def encode_batch(start: int) -> np.ndarray:
            faiss.omp_set_num_threads(1)  # applies to the calling thread only
            points = self._embedding.apply(vectors, slice(start, start + BATCH_IMAGES))
            return self._lists.sa_encode(points)

        for starts in split_batches(range(0, image_count, BATCH_IMAGES), 16):
            progress(STAGE, starts[0], image_count)
            for start, codes in zip(starts, map_in_threads(encode_batch, starts), strict=True):
                self._lists.add_sa_codes(codes, np.arange(start, start + len(codes)))

    @property
    def list_count(self) -> int:
        return int(self._lists.nlist)

    def find_candidates(self, queries: Sequence[FeatureMatrix], probe_count: int, count: int) -> np.ndarray:
        """Return the `count` nearest rows in each query's `probe_count` nearest lists.

        Returns
        -------
        candidates : ndarray of shape (query_count, min(count, image_count))
            In increasing order, padded at the start with -1 if the lists are too short.
        """
        faiss.omp_set_num_threads(1)
        parameters = faiss.SearchParametersIVF(nprobe=min(probe_count, self.list_count))
        count = min(count, self._lists.ntotal)
        return np.sort(self._lists.search(self._embedding.apply(queries), count, params=parameters)[1])


def load_candidate_index(catalog: Catalog, scorer: Scorer, progress: Progress) -> CandidateIndex:
    """Return the inverted file of all the images, from the disk cache if it is there."""
    vectors = [part_scorer.vectors for part_scorer in scorer.part_scorers]
    return disk_cache.get_or_compute(
        catalog.collection.location,
        ("candidates", scorer.key, catalog.version_key),
        lambda: CandidateIndex(scorer.parts, vectors, progress),
    )
