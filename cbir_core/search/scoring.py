"""Distances before re-ranking: the weighted sum over a method's parts."""

import copy
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..matching import (
    MATCHINGS,
    AsmkScorer,
    CallableScorer,
    CosineProduct,
    PartialMatching,
    TiledScorer,
    compute_candidate_distances,
)
from ..methods import Part
from .explanation import PartExplanation
from .queries import QueryBatch

BATCH_DISTANCES = 2_000_000
"""The number of distances that a batch of queries may hold in memory."""
MIN_PRODUCT_IMAGES = 3000
MIN_PRODUCT_QUERIES = 16
"""With at least this many images and queries, the dense cosine parts are scored by one matrix product."""


@dataclass(frozen=True, eq=False, repr=False)
class Scorer:
    """Computes the distances from queries to every indexed image, for a single part or a fusion.

    Attributes
    ----------
    parts : sequence of Part
    part_scorers : sequence of TiledScorer, CallableScorer or AsmkScorer
    weights : sequence of float
        The factor on each part's distances; 1 for a single part.
    """

    parts: Sequence[Part]
    part_scorers: Sequence[TiledScorer | CallableScorer | AsmkScorer]
    weights: Sequence[float]

    @property
    def image_count(self) -> int:
        return len(self.part_scorers[0].vectors)

    @property
    def key(self) -> str:
        """A cache key that covers every distance between given images."""
        texts = [f"{part} {part.extractor.key} {part.distance_digest}" for part in self.parts]
        texts += [scorer.vocabulary.digest for scorer in self.part_scorers if isinstance(scorer, AsmkScorer)]
        return " ".join(texts)

    @property
    def nbytes(self) -> int:
        return sum(scorer.nbytes for scorer in self.part_scorers)

    def compute_distances(self, queries: QueryBatch) -> np.ndarray:
        """Return distances of shape (query_count, image_count)."""
        if not any(description and description.painted_blocks for description in queries.descriptions):
            return self._compute_batch_distances(queries)
        singles = (queries.take([row]) for row in range(len(queries.member_indices)))
        return np.concatenate(
            [self._restrict_blocks(query)._compute_batch_distances(query) for query in singles]
        )

    def compute_candidate_distances(self, queries: QueryBatch, candidates: np.ndarray) -> np.ndarray:
        """Return the distances to each query's own `candidates`: positions, or -1 for an infinite distance.

        Every part must have an embedding. Only the candidates' feature rows are read.
        """
        distances = self._fuse_distances(
            compute_candidate_distances(
                vectors, scorer.vectors, candidates, part.built_in_distance, MATCHINGS[part.matching]
            )
            for part, scorer, vectors in zip(self.parts, self.part_scorers, queries.vectors, strict=True)
        )
        distances[candidates < 0] = np.inf
        return distances

    def compute_all_distances(self) -> np.ndarray:
        """Return distances of shape (image_count, image_count), with queries as rows."""
        return self._fuse_distances(scorer.compute_all_pairs() for scorer in self.part_scorers)

    def compute_pair_distance(self, first: QueryBatch, second: QueryBatch) -> float:
        """Return the distance between two single queries, which need not be members."""
        scorers = (
            AsmkScorer(target, scorer.vocabulary, scorer.selectivity)
            if isinstance(scorer, AsmkScorer)
            else part.build_scorer(target)
            for part, scorer, target in zip(self.parts, self.part_scorers, second.vectors, strict=True)
        )
        terms = zip(self.weights, scorers, first.vectors, strict=True)
        return sum(weight * scorer.explain(query, 0)[2] for weight, scorer, query in terms)

    def explain_parts(self, query: QueryBatch, position: int) -> list[PartExplanation]:
        """Return each part's term of the distance from a single query to the image at `position`."""
        explanations, restricted = [], self._restrict_blocks(query)
        colors = query.description.colors if query.description else None
        unpainted = [index for index, color in enumerate(colors or ()) if color is None]
        for part, scorer, vectors, weight in zip(
            self.parts, restricted.part_scorers, query.vectors, self.weights, strict=True
        ):
            matrix, pairs, total = scorer.explain(vectors, position)
            blocks = vectors.to_dense()[0], scorer.vectors.take([position]).to_dense()[0]
            matrix[unpainted], blocks[0][unpainted] = np.nan, 0
            explanations.append(PartExplanation(part, matrix, pairs, total, weight * total, *blocks))
        return explanations

    def _restrict_blocks(self, query: QueryBatch) -> Scorer:
        """Return a scorer that ignores the unpainted blocks of a single query. It shares the features."""
        if not (rows := query.description and query.description.painted_blocks):
            return self
        part_scorers = list(map(copy.copy, self.part_scorers))
        for scorer in part_scorers:
            assert not isinstance(scorer, AsmkScorer)  # keypoints answer no colour query
            scorer.matching = PartialMatching.from_matching(scorer.matching, rows)
        return replace(self, part_scorers=part_scorers)

    def _compute_batch_distances(self, queries: QueryBatch) -> np.ndarray:
        is_large = (
            self.image_count >= MIN_PRODUCT_IMAGES and len(queries.member_indices) >= MIN_PRODUCT_QUERIES
        )
        if not (is_large and self._cosine_indices):
            pairs = zip(self.part_scorers, queries.vectors, strict=True)
            return self._fuse_distances(scorer.compute_distances(vectors) for scorer, vectors in pairs)
        others = [index for index in range(len(self.parts)) if index not in self._cosine_indices]
        total = self._cosine_product.compute_distances([queries.vectors[i] for i in self._cosine_indices])
        for index in others:
            distances = self.part_scorers[index].compute_distances(queries.vectors[index])
            total += np.multiply(distances, self.weights[index], out=distances)
        return total

    @property
    def _cosine_indices(self) -> list[int]:
        layouts = (scorer.vectors.layout for scorer in self.part_scorers)
        return [
            index
            for index, (part, layout) in enumerate(zip(self.parts, layouts, strict=True))
            if part.has_embedding
            and part.distance == "cosine"
            and layout.blocks == 1
            and not layout.is_histogram
        ]

    @functools.cached_property
    def _cosine_product(self) -> CosineProduct:
        vectors = [self.part_scorers[index].vectors for index in self._cosine_indices]
        return CosineProduct(vectors, [self.weights[index] for index in self._cosine_indices])

    def _fuse_distances(self, part_distances: Iterator[np.ndarray]) -> np.ndarray:
        """An iterator, so that only one part's matrix is in memory beside the sum."""
        total = next(part_distances)
        if len(self.weights) > 1:
            total *= self.weights[0]
            for weight in self.weights[1:]:
                total += weight * next(part_distances)
        return total
