"""One query's relevance judgments and scores, as an evaluation has them."""

import weakref
from dataclasses import dataclass

import numpy as np

from ..datasets import GroundTruth, Topic
from ..search import Index
from .measures import parse_measure, score_ranking
from .protocol import Protocol
from .query_selection import select_queries
from .relevance import (
    build_judgment_grader,
    build_posting_grader,
    build_postings,
    grade_own_images,
    list_label_sets,
    list_skipped_files,
)

# Building postings is linear in the collection, which would dominate a top-k search.
_postings = weakref.WeakKeyDictionary[Index, dict[str, np.ndarray]]()


@dataclass(frozen=True, eq=False)
class QueryJudgments:
    """What `judge_by_labels` and `judge_by_topic` return.

    Attributes
    ----------
    grades : ndarray
        For each indexed image, then under ground truth for each skipped file. Negative is junk.
    member_index : int
        The image that is left out or counted first, or -1 if all are ranked by distance.
    """

    index: Index
    protocol: Protocol
    grades: np.ndarray
    member_index: int

    def compute_score(self, order: np.ndarray, measure: str, k: int) -> float:
        """Score the ranking `order` of image indices. It is NaN if no image is relevant.

        The indexed images that `order` omits, such as feedback examples, are neither found nor missed.
        """
        grades, max_relevant_count = np.append(self.grades[order], self.grades[len(self.index) :]), 0
        if parse_measure(measure).name == "anmrr" and (grades > 0).any():  # its window depends on all queries
            selection = select_queries(self.index, self.protocol, use_regions=False)
            counts = (np.count_nonzero(selection.grade(rows) > 0, axis=1) for rows in selection.split_rows())
            max_relevant_count = int(max(map(max, counts)))
        return score_ranking(grades, measure, k, length=len(order), max_relevant_count=max_relevant_count)


def judge_by_labels(
    index: Index, labels: tuple[str, ...], member_index: int = -1, count_query: bool = False
) -> QueryJudgments:
    """Grade each image by the number of `labels` that it shares. `member_index` is the query's own image."""
    if index not in _postings:
        _postings[index] = build_postings(list_label_sets(index))
    grades = build_posting_grader(_postings[index], len(index), [labels])([0])
    grade_own_images(grades, np.array([member_index]), count_query)
    return QueryJudgments(index, Protocol(count_query), grades[0], member_index)


def judge_by_topic(
    index: Index, ground_truth: GroundTruth, topic: Topic, member_index: int = -1, count_query: bool = False
) -> QueryJudgments:
    """As `judge_by_labels`, for one of `ground_truth.topics`."""
    grader = build_judgment_grader(index, ground_truth, list_skipped_files(index))
    grades = grader([ground_truth.topics.index(topic)])
    is_ranked = topic.is_external or (ground_truth.ranks_query and not count_query)
    if member_index >= 0 and grades[0, member_index] > 0 and is_ranked:
        member_index = -1
    grade_own_images(grades, np.array([member_index]), count_query)
    protocol = Protocol(count_query and ground_truth.queries is None, ground_truth=ground_truth)
    return QueryJudgments(index, protocol, grades[0], member_index)


def judge_member(index: Index, path: str, ground_truth: GroundTruth | None = None) -> QueryJudgments | None:
    """Judge the member at `path` under the default protocol. None if it is unlabelled, or not a topic."""
    position = index.catalog.get_position(path)
    if ground_truth is None:
        labels = index.collection.get_labels(path)
        return judge_by_labels(index, labels, position) if labels else None
    topics = (
        topic
        for topic in ground_truth.topics
        if not topic.is_external and index.positions.get(topic.path) == position
    )
    topic = min(topics, key=lambda topic: topic.path != path, default=None)
    return topic and judge_by_topic(index, ground_truth, topic, position)
