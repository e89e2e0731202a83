"""Each image's grade for a query: the number of shared labels, or what the ground truth says."""

from collections.abc import Callable, Sequence

import numpy as np

from ..datasets import JUNK, GroundTruth
from ..errors import CbirError
from ..search import Index
from .judged_ranking import GRADE_TYPE

type LabelSets = Sequence[tuple[str, ...]]
type Grader = Callable[[Sequence[int]], np.ndarray]
"""Maps query numbers to a new array of grades, of shape (len(numbers), column_count)."""


def list_label_sets(index: Index) -> list[tuple[str, ...]]:
    """Return the labels of each indexed image."""
    label_sets, positions = index.collection.label_sets, index.collection.positions
    return [label_sets[positions[path]] for path in index.paths]


def build_label_grader(image_labels: LabelSets, query_labels: LabelSets) -> Grader:
    """Grade by the number of shared labels. It never holds more than one batch of grades."""
    return build_posting_grader(build_postings(image_labels), len(image_labels), query_labels)


def build_postings(image_labels: LabelSets) -> dict[str, np.ndarray]:
    """Return the images of each label."""
    images_by_label: dict[str, list[int]] = {}
    for image, labels in enumerate(image_labels):
        for label in labels:
            images_by_label.setdefault(label, []).append(image)
    return {label: np.array(images) for label, images in images_by_label.items()}


def build_posting_grader(
    postings: dict[str, np.ndarray], image_count: int, query_labels: LabelSets
) -> Grader:
    def grade(queries: Sequence[int]) -> np.ndarray:
        rows: dict[tuple[str, ...], int] = {}
        query_rows = [rows.setdefault(query_labels[query], len(rows)) for query in queries]
        grades = np.zeros((len(rows), image_count), GRADE_TYPE)
        for row, labels in zip(grades, rows, strict=True):
            for label in postings.keys() & labels:
                row[postings[label]] += 1
        return grades[query_rows]

    return grade


def list_skipped_files(index: Index) -> list[str]:
    """Return the collection's images that the index lacks. Under ground truth they are further columns."""
    return [path for path in index.collection.paths if path not in index.positions]


def map_columns(index: Index, extra_paths: Sequence[str]) -> dict[str, int]:
    return index.positions | {path: column for column, path in enumerate(extra_paths, len(index))}


def build_judgment_grader(index: Index, ground_truth: GroundTruth, extra_paths: Sequence[str]) -> Grader:
    """Grade the topics of `ground_truth`. An image with several files takes their highest grade."""
    columns_by_path = map_columns(index, extra_paths)
    member_queries = [topic.path for topic in ground_truth.topics if not topic.is_external]
    for path in (*ground_truth.image_paths, *member_queries):
        if path not in columns_by_path:
            raise CbirError(
                f"The ground truth {ground_truth.name} names {path}, which is not in "
                f"{index.collection.name}. Load it for this collection."
            )
    columns = np.array([columns_by_path[path] for path in ground_truth.image_paths])

    def grade(topics: Sequence[int]) -> np.ndarray:
        grades = np.zeros((len(topics), len(index) + len(extra_paths)), GRADE_TYPE)
        for row, topic in zip(grades, topics, strict=True):
            images, values = ground_truth.judgments[topic]
            row[columns[images]] = JUNK
            np.maximum.at(row, columns[images], values.astype(GRADE_TYPE))
        return grades

    return grade


def grade_own_images(grades: np.ndarray, member_indices: np.ndarray, count_query: bool) -> None:
    """Make each query junk for itself or, with `count_query`, relevant: by default with its highest grade."""
    rows = np.flatnonzero(member_indices >= 0)
    cells = rows, member_indices[rows]
    if count_query:
        grades[cells] = np.where(grades[cells] > 0, grades[cells], grades.max(axis=1)[rows])
    else:
        grades[cells] = JUNK
