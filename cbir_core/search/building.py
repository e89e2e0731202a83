"""Building an index: all fitting and caching of its components."""

import functools
from collections.abc import Callable

import numpy as np

from ..datasets import Collection
from ..features import (
    MIN_MAPPED_ROWS,
    SAMPLE_SIZE,
    CollectionFeatures,
    FeatureMatrix,
    Whitening,
    load_features,
)
from ..matching import Pruning, TiledScorer, Tiles
from ..methods import RERANKERS, Method, Part, Reranker, RerankerContext
from ..runtime import Progress, disk_cache, hash_strings, ignore_progress, show_notebook_progress
from .backends import ApproximateBackend, ExhaustiveBackend, PrunedBackend, SearchBackend
from .candidate_index import load_candidate_index
from .catalog import Catalog
from .index import Index
from .keypoint_indexing import fit_keypoint_scorer
from .neighbors import find_neighbors
from .queries import QueryBatch, QueryEncoder
from .scoring import Scorer

FUSION_SAMPLE_SIZE = 256


@show_notebook_progress
def build_index(
    collection: Collection,
    method: Method | None = None,
    *,
    rebuild: bool = False,
    progress: Progress = ignore_progress,
) -> Index:
    """Extract the features that are not cached, and assemble an index.

    Parameters
    ----------
    collection : Collection
    method : Method, optional
    rebuild : bool
        First clear the collection's cache, including the features of its external query images.
        For file systems whose metadata doesn't reflect changes.
    progress : callable, optional
        Called with (stage, done, total).

    Returns
    -------
    index : Index
    """
    method = method or Method()
    if rebuild and collection.location:
        disk_cache.clear_entries(collection.location)
    features = load_features(collection, [part.extractor for part in method.parts], progress)
    return assemble_index(collection, method, features, progress)


def assemble_index(
    collection: Collection,
    method: Method,
    features: CollectionFeatures,
    progress: Progress = ignore_progress,
    tiles: Tiles | None = None,
) -> Index:
    """Fit an index to extracted features, without reading any image file.

    Parameters
    ----------
    collection : Collection
    method : Method
    features : CollectionFeatures
        One matrix per part of `method`.
    progress : callable, optional
    tiles : Tiles, optional
        Reused from another index with the same single, unwhitened part's features.

    Returns
    -------
    index : Index
    """
    catalog = Catalog(collection, features)
    encoder = _fit_encoder(catalog, method, features, progress)
    scorer = _fit_scorer(catalog, method, encoder.members, tiles, progress)
    reranker = _fit_reranker(catalog, method, encoder.members, scorer, progress)
    backend = _select_backend(catalog, scorer)
    if method.effort:
        backend = ApproximateBackend(
            scorer, load_candidate_index(catalog, scorer, progress), method.effort, backend
        )
    return Index(method, catalog, encoder, scorer, backend, reranker)


def _load_component[Value](catalog: Catalog, name: str, part: Part, compute: Callable[[], Value]) -> Value:
    """Return arrays derived from every image's features. A large collection's are stored and mapped."""
    if len(catalog.paths) < MIN_MAPPED_ROWS:
        return compute()
    key = name, part.extractor.key
    return disk_cache.get_or_replace(catalog.collection.location, key, catalog.version_key, compute)


def _fit_encoder(
    catalog: Catalog, method: Method, features: CollectionFeatures, progress: Progress
) -> QueryEncoder:
    whitenings, member_vectors = [], []
    for part_index, (part, file_vectors) in enumerate(zip(method.parts, features.vectors, strict=True)):
        whitening, vectors = None, file_vectors.take(catalog.feature_rows)
        if part.whiten:
            progress("Whitening", part_index, len(method.parts))
            whitening = _fit_whitening(catalog, part, vectors)
            vectors = _load_component(catalog, "whitened", part, functools.partial(whitening.apply, vectors))
        whitenings.append(whitening)
        member_vectors.append(vectors)
    members = QueryBatch(member_vectors, np.arange(len(catalog.paths)))
    return QueryEncoder(catalog, method, whitenings, members)


def _fit_whitening(catalog: Catalog, part: Part, vectors: FeatureMatrix) -> Whitening:
    sample = catalog.distinct_positions[:SAMPLE_SIZE].tolist()
    key = "whitening", part.extractor.key, hash_strings(*(catalog.digests[position] for position in sample))
    return disk_cache.get_or_compute(
        catalog.collection.location, key, lambda: Whitening(vectors.take(sample))
    )


def _fit_scorer(
    catalog: Catalog, method: Method, members: QueryBatch, tiles: Tiles | None, progress: Progress
) -> Scorer:
    part_scorers = [
        fit_keypoint_scorer(catalog, part, vectors, progress)
        if part.entry.is_local
        else part.build_scorer(vectors, tiles)
        for part, vectors in zip(method.parts, members.vectors, strict=True)
    ]
    if len(part_scorers) == 1:
        return Scorer(method.parts, part_scorers, [1.0])
    # Dividing by each part's mean distance makes the parts' weights comparable.
    sample = catalog.distinct_positions[:FUSION_SAMPLE_SIZE].tolist()
    total_weight, weights = sum(part.weight for part in method.parts), []
    for part, scorer in zip(method.parts, part_scorers, strict=True):
        # The keypoints' distance is near 1 between unrelated images of any collection.
        mean_distance = (
            1 if part.entry.is_local else _compute_mean_distance(part, scorer.vectors.take(sample))
        )
        weights.append(part.weight / total_weight / (mean_distance or 1))
    return Scorer(method.parts, part_scorers, weights)


def _compute_mean_distance(part: Part, sample: FeatureMatrix) -> float:
    distances = part.build_scorer(sample).compute_all_pairs()
    distances -= distances.min(initial=0)  # a negative mean would reverse a plug-in's ranking
    return distances.sum() / max(distances.size - len(sample), 1)


def _fit_reranker(
    catalog: Catalog, method: Method, members: QueryBatch, scorer: Scorer, progress: Progress
) -> Reranker | None:
    entry = RERANKERS[method.rerank]
    if (fit := entry.fit) is None:
        return None

    def find_content_neighbors(count: int) -> tuple[np.ndarray, np.ndarray]:
        return find_neighbors(
            catalog, scorer, members.take(catalog.distinct_positions.tolist()), count, progress
        )

    context = RerankerContext(method, members.vectors, catalog.content_ids, find_content_neighbors)
    location = catalog.collection.location if entry.is_cacheable else None
    key = "reranker", method.key, hash_strings(*catalog.digests)
    return disk_cache.get_or_compute(location, key, lambda: fit(context))


def _select_backend(catalog: Catalog, scorer: Scorer) -> SearchBackend:
    first, *others = scorer.part_scorers
    if not others and isinstance(first, TiledScorer):
        pruning = Pruning(first, functools.partial(_load_component, catalog, "histograms", scorer.parts[0]))
        if pruning.is_applicable:
            return PrunedBackend(pruning)
    return ExhaustiveBackend(scorer)
