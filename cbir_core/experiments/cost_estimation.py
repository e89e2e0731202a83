"""Estimating a sweep's time and memory by timing a sample on this machine."""

import time
import timeit
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..datasets import Collection
from ..descriptors import FeatureExtractor, Keypoints
from ..errors import CbirError
from ..evaluation import (
    WHOLE_MATRIX_IMAGES,
    MeasureNames,
    Protocol,
    build_protocol,
    has_categories,
    resolve_measures,
)
from ..features import (
    SAMPLE_SIZE,
    FeatureLoader,
    FeatureMatrix,
    Layout,
    VisualVocabulary,
    estimate_index_bytes,
    extract_features,
)
from ..imaging import WorkingImage
from ..limits import MB
from ..matching import AsmkScorer, GeometricVerifier, rank_distances
from ..methods import Method, Part
from ..runtime import count_workers
from .sweeps import System, get_indexing_method, is_cached

PROBE_IMAGES = 8
MODEL_PROBE_IMAGES = 3
WHITENED_WIDTH = 128
NOMINAL_MODEL_WIDTH = 768
SECONDS_PER_RELATIVE_COST = 0.0016
"""On one core of the benchmark's machine. It stands in for the timing of a model that is not downloaded."""
KEYPOINT_WORKSPACE_BYTES = 65 * MB
"""Per worker: SIFT's image pyramid or the vocabulary's training set, with OpenCV's and FAISS's code."""


class Cost(NamedTuple):
    """Estimated time and memory. `extraction_seconds` is an upper bound, since features may be cached."""

    extraction_seconds: float
    evaluation_seconds: float
    peak_bytes: int

    @property
    def seconds(self) -> float:
        return self.extraction_seconds + self.evaluation_seconds


class _KeypointTimes(NamedTuple):
    """The seconds to encode one image, to score one pair in the inverted file, and to verify one pair."""

    encoding: float
    pair: float
    verification: float


def count_queries(collection: Collection, protocol: Protocol) -> int:
    """Return about how many queries `protocol` selects, including those without a relevant image."""
    if protocol.text_queries:
        return len(collection.categories)
    source = protocol.queries if isinstance(protocol.queries, Collection) else collection
    if ground_truth := protocol.ground_truth:
        owners = ((source if topic.is_external else collection, topic.path) for topic in ground_truth.topics)
        label_sets = [
            owner.label_sets[owner.positions[path]] for owner, path in owners if path in owner.positions
        ]
    else:
        label_sets = list(filter(None, source.label_sets))
    sizes = Counter(label_sets).values() if has_categories(protocol, label_sets) else [len(label_sets)]
    count = sum(min(size, protocol.per_category or size) for size in sizes)
    return count if isinstance(protocol.queries, Collection | None) else min(count, len(protocol.queries))


def estimate(
    collection: Collection,
    methods: Sequence[System],
    k: int = 10,
    protocol: Protocol | None = None,
    *,
    measures: MeasureNames = None,
    **options: Any,
) -> Cost:
    """Estimate the cost of `sweep` with these arguments. Methods whose results are cached cost nothing."""
    entries, protocol = resolve_measures(measures), build_protocol(collection, protocol, **options)
    methods = [method for method in methods if not is_cached(collection, method, k, protocol, entries)]
    probe_images, image_seconds = _load_probe_images(collection) if methods else ([], 0.0)
    probe_features: dict[FeatureExtractor, FeatureMatrix] = {}
    pair_seconds: dict[Part, float] = {}
    build_seconds: dict[Part, float] = {}
    keypoint_times: dict[Part, _KeypointTimes] = {}
    for part in dict.fromkeys(part for method in methods for part in get_indexing_method(method).parts):
        if (extractor := part.extractor) not in probe_features and probe_images:
            try:
                probe_features[extractor], seconds = _time_extraction(part, collection, probe_images)
            except CbirError:
                continue
            image_seconds += seconds
        if extractor in probe_features and part.entry.is_local:
            keypoint_times[part] = times = _time_keypoints(part, probe_features[extractor], len(collection))
            build_seconds[part], pair_seconds[part] = times.encoding, times.pair
        elif extractor in probe_features:
            build_seconds[part], pair_seconds[part] = _time_scoring(part, probe_features[extractor])

    image_count, query_count = len(collection), count_queries(collection, protocol)
    symmetry_factor = 0.6 if image_count <= WHOLE_MATRIX_IMAGES and query_count > 0.7 * image_count else 1
    ranking_seconds = _time_ranking() if methods else 0
    evaluation_seconds, peak_bytes = 0.0, 0  # the seconds are per image, on one core
    for method in methods:
        if not isinstance(method, Method):
            evaluation_seconds += query_count * ranking_seconds
            continue
        parts, index_bytes = [part for part in method.parts if part in pair_seconds], 0
        distance_seconds = sum(pair_seconds[part] for part in parts)
        evaluation_seconds += query_count * (symmetry_factor * distance_seconds + ranking_seconds)
        if method.rerank not in ("none", "geometric"):
            evaluation_seconds += image_count * distance_seconds + query_count * 10 * ranking_seconds
        for part in parts:
            evaluation_seconds += build_seconds[part]
            probe = probe_features[part.extractor]
            index_bytes += estimate_index_bytes(
                probe.nbytes / len(probe), image_count, not part.whiten, part.entry.is_local
            )
        for part in filter(keypoint_times.__contains__, parts):
            times, shortlist_size = keypoint_times[part], min(part.values["shortlist"], image_count)
            encoded_count = query_count + image_count * (method.rerank == "diffusion")
            verified_count = query_count * shortlist_size * (method.rerank == "geometric")
            # A query is encoded as given and mirrored. Learning words costs about as much as encoding.
            encoded_count = 2 * encoded_count + min(image_count, SAMPLE_SIZE)
            evaluation_seconds += (
                encoded_count * times.encoding + verified_count * times.verification
            ) / image_count
        if keypoint_times.keys() & parts:
            index_bytes += KEYPOINT_WORKSPACE_BYTES * count_workers()
        peak_bytes = max(peak_bytes, index_bytes)
    images_per_worker = image_count / count_workers()
    return Cost(images_per_worker * image_seconds, images_per_worker * evaluation_seconds, peak_bytes)


def _load_probe_images(collection: Collection) -> tuple[list[WorkingImage], float]:
    """Return evenly spaced images, and the median seconds to decode one."""
    probe_images, seconds = [], []
    for index in np.linspace(0, len(collection) - 1, PROBE_IMAGES).astype(int):
        path, start_time = collection.paths[index], time.perf_counter()
        try:
            probe_images.append(WorkingImage.decode(collection.read(path), path))
        except CbirError:
            continue
        seconds.append(time.perf_counter() - start_time)
    return probe_images, float(np.median(seconds or [0]))


def _time_extraction(
    part: Part, collection: Collection, images: list[WorkingImage]
) -> tuple[FeatureMatrix, float]:
    """Return sample features, and the seconds per image of `collection` on one core."""
    extractor, scale = part.extractor, 1.0
    if part.entry.weights:
        # A model is too slow to count for cached images, and an estimate must not download it.
        missing_fraction = FeatureLoader(collection, [extractor]).count_missing() / len(collection)
        if not missing_fraction or part.entry.get_download_bytes(**part.values):
            seconds = missing_fraction * part.entry.relative_cost * SECONDS_PER_RELATIVE_COST
            return _build_dense_probe(NOMINAL_MODEL_WIDTH), seconds
        images, scale = images[:MODEL_PROBE_IMAGES], missing_fraction * count_workers()  # it uses every core
    extract_features(extractor, images[0])  # excludes compilation and loading from the timing
    start_time = time.perf_counter()
    rows = [extract_features(extractor, image) for image in images]
    return FeatureMatrix.concatenate(rows), scale * (time.perf_counter() - start_time) / len(images)


def _build_dense_probe(width: int) -> FeatureMatrix:
    return FeatureMatrix.from_rows(Layout(1, width, 0), [np.linspace(-1, 1, width)])


def _time_scoring(part: Part, probe: FeatureMatrix) -> tuple[float, float]:
    """Return the seconds to add one image to an index, and to compare one pair."""
    if part.whiten:
        probe = _build_dense_probe(WHITENED_WIDTH)
    sample = probe.take(np.arange(max(512 // probe.layout.blocks, 16)) % len(probe))
    part.build_scorer(probe).compute_distances(probe[:1])  # compiles
    start_time = time.perf_counter()
    scorer = part.build_scorer(sample)
    build_end_time = time.perf_counter()
    pair_count = scorer.compute_distances(sample[:16]).size
    return (build_end_time - start_time) / len(sample), (time.perf_counter() - build_end_time) / pair_count


def _time_keypoints(part: Part, probe: FeatureMatrix, image_count: int) -> _KeypointTimes:
    # The probe's own vocabulary is small, and encoding takes time in proportion to the root of its size.
    vocabulary = VisualVocabulary(probe, part.values["words"])
    word_count = min(part.values["words"], max(vocabulary.word_count * image_count / len(probe), 1))
    word_ratio = word_count / vocabulary.word_count
    images = [Keypoints.from_records(row) for row in probe.rows]
    codes = [vocabulary.encode(image.descriptors) for image in images]
    scorer = AsmkScorer(probe[np.arange(256 * len(probe)) % len(probe)], vocabulary, 1, codes * 256)
    verifier = GeometricVerifier(images[0])

    def time_per_image(function: Callable[[Keypoints], object]) -> float:
        function(images[0])  # compiles
        return timeit.timeit(lambda: list(map(function, images)), number=1) / len(images)

    encoding = time_per_image(lambda image: vocabulary.encode(image.descriptors))
    pair = 2 * max(time_per_image(scorer.compute_similarities) - encoding, 0) / len(scorer.vectors)
    return _KeypointTimes(encoding * word_ratio**0.5, pair, time_per_image(verifier.verify))


def _time_ranking() -> float:
    """Return the seconds per distance to rank and score."""
    distances, member_indices = np.random.default_rng(0).random((32, 2000)), np.arange(32)
    rank_distances(distances, member_indices)
    start_time = time.perf_counter()
    rank_distances(distances, member_indices)
    return 2 * (time.perf_counter() - start_time) / distances.size  # scoring costs about as much again
