"""One search with the page's query, and what is known to be relevant to it."""

from dataclasses import dataclass

import numpy as np

import cbir_core as cbir
from cbir_core.datasets import GroundTruth, Topic
from cbir_core.evaluation import QueryJudgments, judge_by_labels, judge_by_topic
from cbir_core.matching import select_top_k
from cbir_core.runtime import hash_content
from cbir_core.search import QueryBatch, SearchResult, search_with_distances

from ..server.resources import get_resources
from ..state.feedback import Verdicts, group_by_verdict
from .context import PageContext
from .queries import Query, get_member_path

MAX_JUNK_RESULTS = 200


@dataclass(frozen=True)
class Search:
    """`judgments` is None if nothing is known of the query.

    `distances` is infinite for excluded images. If `is_sampled`, it covers only the first positions, which
    are a uniform sample. `first_position` is that of a query that counts as its own first result.
    """

    index: cbir.Index
    encoded_query: QueryBatch
    distances: np.ndarray
    results: list[SearchResult]
    judgments: QueryJudgments | None
    has_feedback: bool
    first_position: int | None

    @property
    def is_sampled(self) -> bool:
        return len(self.distances) < len(self.index)

    @property
    def relevant(self) -> np.ndarray | None:
        return self.judgments.grades[: len(self.distances)] > 0 if self.judgments else None

    def list_grades(self) -> list[int | None]:
        positions = [self.index.positions[result.path] for result in self.results]
        return self.judgments.grades[positions].tolist() if self.judgments else [None] * len(positions)

    def count_other_results(self, query: Query) -> int:
        """Count the results without the query itself."""
        own_position = self.index.positions.get(query.path or "")
        return sum(self.index.positions[result.path] != own_position for result in self.results)

    def compute_score(self, measure: str, k: int) -> float:
        """Score the whole ranking as an evaluation would."""
        assert self.judgments
        distances = self.distances
        if self.is_sampled:
            distances = self.index.compute_feedback_distances([self.encoded_query])
            _rank_first(distances, self.first_position)
        order = select_top_k(distances, int(np.isfinite(distances).sum()))
        return self.judgments.compute_score(order, measure, k)


def _rank_first(distances: np.ndarray, position: int | None) -> None:
    if position is not None and position < len(distances):
        distances[position] = -np.finfo(float).tiny  # before any copy at distance 0


def find_topic(ground_truth: GroundTruth, index: cbir.Index, query: Query) -> Topic | None:
    """Return the ground truth's entry for the query's image. Of several, prefer the one with its region."""
    images = ground_truth.queries

    def is_match(topic: Topic) -> bool:
        if not topic.is_external:
            return query.path is not None and index.positions.get(topic.path) == index.positions[query.path]
        assert images is not None
        size = images.files[images.positions[topic.path]].size
        return query.original is not None and (
            size == query.original.byte_count
            and hash_content(images.read(topic.path)) == query.original.digest
        )

    def get_mismatch(topic: Topic) -> tuple[bool, bool]:
        return topic.path != query.name, (topic.region and query.parse_region(topic.region)) != query.region

    return min(filter(is_match, ground_truth.topics), key=get_mismatch, default=None)


def _judge_query(
    index: cbir.Index, query: Query, ground_truth: GroundTruth | None, count_query: bool
) -> QueryJudgments | None:
    position = index.positions[query.path] if query.path else -1
    if ground_truth is None:
        return judge_by_labels(index, query.labels, position, count_query) if query.labels else None
    if (topic := find_topic(ground_truth, index, query)) is None:
        return None
    if query.original and query.original.digest in index.digests:
        position = index.digests.index(query.original.digest)
    return judge_by_topic(index, ground_truth, topic, position, count_query)


def _encode_query(context: PageContext, index: cbir.Index, query: Query) -> QueryBatch:
    """Anything but a whole member would otherwise be encoded again on every click."""
    if query.path and not (query.region or query.description):
        return query.encode(index)
    cache, key = (
        get_resources().thumbnails,
        context.build_cache_key(*query.cache_key, index.method.key),
    )
    if (encoded_query := cache.get(key)) is None:
        encoded_query = query.encode(index)
        cache.put(key, encoded_query, sum(vectors.nbytes for vectors in encoded_query.vectors))
    return encoded_query


def run_search(
    context: PageContext,
    index: cbir.Index,
    query: Query,
    k: int,
    examples: Verdicts | None = None,
    count_query: bool = False,
    ground_truth: GroundTruth | None = None,
    allow_sample: bool = False,
) -> Search:
    """Retrieve `k` images, and the junk among them, which doesn't count towards `k`.

    With `allow_sample`, a large index takes its top-k search, and `distances` covers only a sample.
    """
    judgments = _judge_query(index, query, ground_truth, count_query)
    encoded_query = _encode_query(context, index, query)
    if judgments and not examples:
        encoded_query = encoded_query._replace(member_indices=np.array([judgments.member_index]))
    right, wrong = (
        [index.encoder.encode_image(get_member_path(index, path)) for path in paths]
        for paths in group_by_verdict(examples or {}).values()
    )
    has_junk = bool(judgments and ground_truth)
    results, distances = search_with_distances(
        index, [encoded_query, *right], wrong, k + MAX_JUNK_RESULTS * has_junk, allow_sample
    )
    first_position = index.positions[query.path] if count_query and query.path else None
    if first_position is not None:
        _rank_first(distances, first_position)
        first = SearchResult(index.paths[first_position], index.labels[first_position], 0.0)
        results = [first, *(result for result in results if result.path != first.path)]
    if judgments and has_junk:
        is_scored = judgments.grades[[index.positions[result.path] for result in results]] >= 0
        k = int(np.searchsorted(np.cumsum(is_scored), k)) + 1
    results = [result._replace(distance=max(result.distance, 0.0)) for result in results[:k]]
    return Search(index, encoded_query, distances, results, judgments, bool(examples), first_position)
