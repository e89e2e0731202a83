"""Fitting the keypoints' scorer, with a vocabulary and codes that outlast changes to the collection."""

from pathlib import Path

import numpy as np

from ..features import SAMPLE_SIZE, Codes, FeatureMatrix, VisualVocabulary
from ..matching import AsmkScorer, CodeBatch
from ..methods import Part
from ..runtime import Progress, disk_cache, split_batches
from .catalog import Catalog

MIN_TRAINED_SHARE = 0.5
"""A cached vocabulary is used while it was learned on this share of the current sample."""
BATCH_IMAGES = 256


def fit_keypoint_scorer(
    catalog: Catalog, part: Part, vectors: FeatureMatrix, progress: Progress
) -> AsmkScorer:
    """Return the scorer for `vectors`, the keypoints of the catalog's images under `part`."""
    vocabulary = _load_vocabulary(catalog, part, vectors, progress)
    codes = _load_codes(catalog.collection.location, catalog.digests, part, vectors, vocabulary, progress)
    return AsmkScorer(vectors, vocabulary, part.values["selectivity"], codes)


def _load_vocabulary(
    catalog: Catalog, part: Part, vectors: FeatureMatrix, progress: Progress
) -> VisualVocabulary:
    """Learning again would change every image's codes, so it waits until the collection has doubled."""
    sample, max_word_count = catalog.distinct_positions[:SAMPLE_SIZE], part.values["words"]
    digests = {catalog.digests[position] for position in sample}
    key = "vocabulary", part.extractor.key, str(max_word_count)
    namespace = disk_cache.get_result_namespace(catalog.collection.location, *key)
    entries = dict(namespace.read_entries())
    for trained_digests, vocabulary in entries.values():
        if len(digests & trained_digests) >= MIN_TRAINED_SHARE * len(digests):
            return vocabulary
    progress("Learning visual words", 0, 1)
    vocabulary = VisualVocabulary(vectors[sample], max_word_count)
    namespace.remove(list(entries))
    namespace.add((digests, vocabulary))
    return vocabulary


def _load_codes(
    location: Path | None,
    digests: list[str],
    part: Part,
    vectors: FeatureMatrix,
    vocabulary: VisualVocabulary,
    progress: Progress,
) -> list[Codes]:
    namespace = disk_cache.get_result_namespace(location, "codes", part.extractor.key, vocabulary.digest)
    positions = {digest: position for position, digest in enumerate(digests)}
    codes: dict[str, Codes] = {}
    for name, (batch_digests, batch) in namespace.read_entries():
        if any(digest in positions and digest not in codes for digest in batch_digests):
            codes.update(zip(batch_digests, batch.split(), strict=True))
        else:
            namespace.remove([name])
    missing_digests = [digest for digest in positions if digest not in codes]
    for index, batch_digests in enumerate(split_batches(missing_digests, BATCH_IMAGES)):
        progress("Assigning visual words", index * BATCH_IMAGES, len(missing_digests))
        batch = CodeBatch.encode(
            vectors[np.array([positions[digest] for digest in batch_digests])], vocabulary
        )
        namespace.add((batch_digests, batch))
        codes.update(zip(batch_digests, batch.split(), strict=True))
    if missing_digests and location:
        disk_cache.evict_entries()
    return [codes[digest] for digest in digests]
