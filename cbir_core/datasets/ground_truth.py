"""Relevance judgments for listed queries, independent of the file format that they came in."""

import functools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..errors import CbirError
from ..imaging import Region
from ..runtime import hash_content, hash_strings
from .collection import Collection
from .identifiers import ImageTable, find_image, find_image_under_root

JUNK = -1
MAX_GRADE = 10_000


class Topic(NamedTuple):
    """One query of a ground truth.

    Attributes
    ----------
    path : str
    is_external : bool
        Whether `path` is in `GroundTruth.queries` rather than in the collection.
    name : str
        Its name in an Oxford directory, otherwise empty.
    region : Region or None
    """

    path: str
    is_external: bool = False
    name: str = ""
    region: Region | None = None


@dataclass(frozen=True, eq=False)
class GroundTruth:
    """Each query's relevant and junk images. `load_ground_truth` creates one.

    Attributes
    ----------
    name : str
    topics : list of Topic
    image_paths : list of str
        The judged images.
    judgments : list of ndarray of shape (2, judged_count)
        For each topic, indices into `image_paths`, and their grades: positive, or JUNK.
    queries : Collection or None
        The external query images.
    is_benchmark : bool
        Whether the official score is the mean over queries, whatever their labels.
    ranks_query : bool
        Whether a query that is judged relevant to itself is ranked and scored like any other image.
    notes : list of str
        Remarks on the files, for the report.
    """

    name: str
    topics: list[Topic] = field(repr=False)
    image_paths: list[str] = field(repr=False)
    judgments: list[np.ndarray] = field(repr=False)
    queries: Collection | None = field(default=None, repr=False)
    is_benchmark: bool = False
    ranks_query: bool = False
    notes: list[str] = field(default_factory=list, repr=False)

    @property
    def query_paths(self) -> list[str]:
        return [topic.path for topic in self.topics]

    @property
    def regions(self) -> dict[str, Region]:
        """The box of each query image that has one. An image with several has its first."""
        return {topic.path: topic.region for topic in reversed(self.topics) if topic.region}

    @functools.cached_property
    def key(self) -> str:
        """A digest of the queries and their judgments, equal on every machine and for any order of lines."""
        return hash_strings(
            repr((list(map(tuple, self.topics)), self.image_paths, self.is_benchmark, self.ranks_query)),
            *(hash_content(entry.astype("<i4").tobytes()) for entry in self.judgments),
        )[:16]


def find_topic(identifier: str, collection: Collection, queries: Collection | None) -> Topic:
    """Return the query that `identifier` names, or raise CbirError. `queries` precede the members."""
    sources = [(collection, False)] if queries is None else [(queries, True), (collection, False)]
    # `train/1.jpg` names a member of train, although its tail also matches the query image 1.jpg.
    for find_path in functools.partial(find_image, exact=True), find_image_under_root, find_image:
        for source, is_external in sources:
            if path := find_path(identifier, source):
                return Topic(path, is_external)
    names = " or ".join(source.name for source, _ in sources)
    hint = " If it lies outside the collection, give its directory as the queries." * (queries is None)
    raise CbirError(f"the query {identifier[:200]!r} is no image of {names}.{hint}")


class GroundTruthBuilder:
    """Collects judgments. Its errors lack a location, which the parser adds."""

    def __init__(self, collection: Collection, queries: Collection | None) -> None:
        self._collection, self._queries = collection, queries
        self._images = ImageTable(collection)
        self._grades: dict[Topic, dict[int, int]] = {}
        self._topics: dict[str, Topic] = {}

    def find_topic(self, identifier: str) -> Topic:
        if identifier not in self._topics:
            self._topics[identifier] = find_topic(identifier, self._collection, self._queries)
        return self._topics[identifier]

    def add_topic(self, topic: Topic) -> dict[int, int]:
        return self._grades.setdefault(topic, {})

    def add_judgment(self, topic: Topic, identifier: str, grade: int) -> None:
        grade = max(grade, JUNK)
        previous = self.add_topic(topic).setdefault(self._images.get_index(identifier), grade)
        if previous != grade:
            raise CbirError(
                f"{identifier} has the grades {previous} and {grade} for the query "
                f"{topic.name or topic.path}. Keep one."
            )

    def build(self, name: str, *, is_benchmark: bool = False, ranks_query: bool = False) -> GroundTruth:
        if not any(grade > 0 for grades in self._grades.values() for grade in grades.values()):
            raise CbirError(f"The ground truth {name} has no relevant image: no grade is above 0.")
        image_paths = sorted(self._images.indices)
        sorted_indices = {self._images.indices[path]: index for index, path in enumerate(image_paths)}

        def get_file_order(topic: Topic) -> tuple[bool, int, str]:
            source = self._queries if self._queries is not None and topic.is_external else self._collection
            return topic.is_external, source.positions[topic.path], topic.name

        topics = sorted(self._grades, key=get_file_order)
        pairs = (
            sorted((sorted_indices[image], grade) for image, grade in self._grades[topic].items() if grade)
            for topic in topics
        )
        judgments = [np.array(entry, np.int32).reshape(-1, 2).T for entry in pairs]
        return GroundTruth(name, topics, image_paths, judgments, self._queries, is_benchmark, ranks_query)
