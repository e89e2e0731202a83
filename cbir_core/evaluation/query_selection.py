"""The queries that a protocol selects, with their categories and grades."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ..datasets import GroundTruth, Skipped, Topic, get_natural_sort_key
from ..errors import CbirError
from ..runtime import Progress, hash_strings, ignore_progress, split_batches
from ..search import BATCH_DISTANCES, Index, MemberPath, QueryBatch
from .candidates import list_judged_candidates, list_labeled_candidates
from .protocol import Protocol
from .relevance import Grader, grade_own_images, list_label_sets
from .text_queries import list_text_candidates

ALL_QUERIES = "All queries"


@dataclass(frozen=True)
class QuerySelection:
    """The queries in file order, and what is relevant to each.

    Attributes
    ----------
    queries : QueryBatch
        `member_indices` names the image that is left out or counted first, or is -1.
    category_names : list of str
        Only ALL_QUERIES, unless each query has exactly one label.
    categories : ndarray of shape (query_count,)
        Indices into `category_names`.
    image_categories : ndarray of shape (image_count,), or None
        Indices into `category_names`, or -1. None with ALL_QUERIES.
    grade : callable
        From rows to grades of shape (len(rows), len(image_paths)), in which a query left out is junk.
    image_paths : list of str
        The indexed images, then under ground truth the skipped files, which stay relevant.
    description : str
        The protocol, with the kind of mean unless every image has at most one label.
    unlabeled_count, singleton_count, unmatched_category_count : int
        Candidates excluded for having no label, no other image of their label, or a label not in the index.
    notes : list of str
        What else was excluded or ignored.
    are_members : bool
        Whether every query is the whole image of its `member_indices`.
    """

    topics: list[Topic]
    labels: list[tuple[str, ...]]
    queries: QueryBatch
    category_names: list[str]
    categories: np.ndarray
    image_categories: np.ndarray | None
    grade: Grader
    image_paths: list[str]
    description: str
    unlabeled_count: int
    singleton_count: int
    unmatched_category_count: int
    skipped: list[Skipped]
    notes: list[str]
    are_members: bool

    @property
    def paths(self) -> list[str]:
        return [topic.path for topic in self.topics]

    @property
    def identifiers(self) -> list[str]:
        """Each query's path, or its name if the image is the query of several topics."""
        counts = Counter(self.paths)
        return [topic.name if counts[topic.path] > 1 and topic.name else topic.path for topic in self.topics]

    def split_rows(self) -> list[Sequence[int]]:
        """Return consecutive batches of rows, of about BATCH_DISTANCES distances each."""
        return split_batches(range(len(self.topics)), max(BATCH_DISTANCES // len(self.image_paths), 16))


def has_categories(protocol: Protocol, label_sets: Iterable[tuple[str, ...]]) -> bool:
    """Return whether queries with these labels are averaged by category, rather than as ALL_QUERIES."""
    is_benchmark = protocol.ground_truth and protocol.ground_truth.is_benchmark
    return not is_benchmark and all(len(labels) == 1 for labels in label_sets)


def select_queries(
    index: Index, protocol: Protocol, progress: Progress = ignore_progress, *, use_regions: bool = True
) -> QuerySelection:
    """Select the queries of `protocol` that have a relevant image, or raise UnlabeledError if none has.

    Callers that compute no distances can skip encoding query boxes and texts with `use_regions=False`.
    """
    image_labels, ground_truth = list_label_sets(index), protocol.ground_truth
    if ground_truth:
        candidates = list_judged_candidates(index, ground_truth, protocol, progress)
    elif protocol.text_queries:
        candidates = list_text_candidates(index, image_labels, encode=use_regions)
    else:
        candidates = list_labeled_candidates(index, image_labels, protocol, progress)
    label_sets = candidates.label_sets
    is_grouped = has_categories(protocol, (label_sets[row] for row in candidates.rows))
    groups: dict[str, list[int]] = {}
    for row in candidates.rows:
        groups.setdefault(label_sets[row][0] if is_grouped else ALL_QUERIES, []).append(row)
    category_names = [name for name in index.collection.categories if name in groups]
    category_names += sorted(groups.keys() - category_names, key=get_natural_sort_key)

    if protocol.per_category:  # the sample depends on the seed and the contents, not on names or file order
        for group in groups.values():
            group.sort(key=lambda row: hash_strings(str(protocol.seed), candidates.digests[row]))
    category_by_row = {
        row: category
        for category, name in enumerate(category_names)
        for row in groups[name][: protocol.per_category]
    }
    rows = sorted(category_by_row)
    topics, queries = [candidates.topics[row] for row in rows], candidates.queries.take(rows)
    member_indices, notes = queries.member_indices, candidates.notes
    if use_regions and ground_truth and any(topic.region for topic in topics):
        if all(part.entry.reads_pixels for part in index.method.parts):
            queries = _encode_regions(index, ground_truth, topics, progress)._replace(
                member_indices=member_indices
            )
        else:
            notes = [
                *notes,
                f'The method "{index.method}" has precomputed vectors, so it ignores the query boxes.',
            ]

    def grade(selected_rows: Sequence[int]) -> np.ndarray:
        grades = candidates.grade([rows[row] for row in selected_rows])
        grade_own_images(grades, member_indices.take(selected_rows), protocol.count_query)
        return grades

    category_by_labels: dict[tuple[str, ...], int] = {
        (name,): category for category, name in enumerate(category_names)
    }
    image_categories = np.array([category_by_labels.get(labels, -1) for labels in image_labels], np.int32)
    description = str(protocol)
    if ground_truth or index.collection.multiple_labels or not is_grouped:
        description += ", mean of categories" if is_grouped else ", mean over queries"
    return QuerySelection(
        topics,
        [label_sets[row] for row in rows],
        queries,
        category_names,
        np.array([category_by_row[row] for row in rows]),
        image_categories if is_grouped else None,
        grade,
        index.paths + candidates.extra_paths,
        description,
        *candidates.excluded_counts,
        candidates.skipped,
        notes,
        bool((member_indices >= 0).all()) and not any(topic.is_external or topic.region for topic in topics),
    )


def _encode_regions(
    index: Index, ground_truth: GroundTruth, topics: Sequence[Topic], progress: Progress
) -> QueryBatch:
    batches, source = [], ground_truth.queries
    for row, topic in enumerate(topics):
        progress("Describing query boxes", row, len(topics))
        try:
            image = source.read(topic.path) if source and topic.is_external else MemberPath(topic.path)
            batches.append(index.encoder.encode_image(image, topic.region))
        except CbirError as error:
            raise CbirError(f"{topic.name}_query.txt, line 1 ({topic.path}): {error}") from error
    return QueryBatch.concatenate(batches)
