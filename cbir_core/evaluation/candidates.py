"""The images that could be queries under a protocol, before sampling, and how each is graded."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ..datasets import (
    LABELING_HINT,
    Collection,
    GroundTruth,
    Skipped,
    Topic,
    format_label_set,
    label_by_directory,
)
from ..errors import CbirError, UnlabeledError
from ..features import CollectionFeatures, load_features, order_by_content
from ..runtime import Progress, format_count
from ..search import Index, QueryBatch
from .protocol import Protocol
from .relevance import Grader, LabelSets, build_judgment_grader, build_label_grader, list_skipped_files


@dataclass(frozen=True)
class Candidates:
    """Possible queries in file order. The first four attributes have one entry for each.

    Attributes
    ----------
    queries : QueryBatch
        Whole images. `member_indices` names the image that is left out or counted first, or is -1.
    rows : list of int
        The candidates that have a relevant image.
    grade : callable
        From candidate numbers to grades, before the query's own image is left out.
    extra_paths : list of str
        The files behind the columns of grades that follow the indexed images.
    excluded_counts : (int, int, int)
        Candidates with no label, no other image of their label, or a label that the index lacks.
    """

    topics: list[Topic]
    label_sets: LabelSets
    digests: list[str]
    queries: QueryBatch
    rows: list[int]
    grade: Grader
    skipped: list[Skipped]
    extra_paths: list[str] = field(default_factory=list)
    excluded_counts: tuple[int, int, int] = (0, 0, 0)
    notes: list[str] = field(default_factory=list)


def list_labeled_candidates(
    index: Index, image_labels: LabelSets, protocol: Protocol, progress: Progress
) -> Candidates:
    """List the candidates for relevance by shared labels, or raise UnlabeledError if none has a match."""
    skipped: list[Skipped] = []
    if isinstance(protocol.queries, Collection):
        features = _load_query_features(index, protocol.queries, progress)
        topics, label_sets, digests, queries = _encode_labeled_queries(index, protocol.queries, features)
        skipped = features.skipped
    else:
        images = index.collection_order
        if protocol.queries is not None:
            listed = _resolve_listed_queries(index, protocol.queries)
            images = [image for image in images if image in listed]
        topics, label_sets = [Topic(index.paths[i]) for i in images], [image_labels[i] for i in images]
        digests, queries = [index.digests[i] for i in images], index.encoder.members.take(images)

    label_sizes = Counter(label for labels in image_labels for label in labels)
    largest = {labels: max(map(label_sizes.__getitem__, labels), default=0) for labels in set(label_sets)}
    sizes = np.array([largest[labels] for labels in label_sets])
    rows = np.flatnonzero(sizes > (queries.member_indices >= 0)).tolist()
    unmatched_labels = [labels[0] for labels in label_sets if labels and not largest[labels]]
    if not rows:
        hint = LABELING_HINT
        if unmatched_labels and index.collection.categories:
            hint = (
                f"It has no images of the queries' category {unmatched_labels[0]!r}; its categories include "
                f"{', '.join(index.collection.categories[:5])}."
            )
        raise UnlabeledError(f"No query has a relevant image in {index.collection.name}. {hint}")
    unlabeled_count = label_sets.count(())
    singleton_count = len(label_sets) - unlabeled_count - len(unmatched_labels) - len(rows)
    excluded_counts = unlabeled_count, singleton_count, len(unmatched_labels)
    grade = build_label_grader(image_labels, label_sets)
    return Candidates(topics, label_sets, digests, queries, rows, grade, skipped, [], excluded_counts)


def list_judged_candidates(
    index: Index, ground_truth: GroundTruth, protocol: Protocol, progress: Progress
) -> Candidates:
    """List the topics of `ground_truth` whose images are usable, or raise UnlabeledError if none scores."""
    extra_paths, topics = list_skipped_files(index), ground_truth.topics
    grade_topics = build_judgment_grader(index, ground_truth, extra_paths)
    numbers = [
        number
        for number, topic in enumerate(topics)
        if topic.path in index.positions and not topic.is_external
    ]
    lost_paths = [topic.path for topic in topics if not (topic.is_external or topic.path in index.positions)]
    unjudged_paths = []
    if not isinstance(protocol.queries, Collection | None):
        listed = _resolve_listed_queries(index, protocol.queries)
        numbers, lost_paths = (
            [number for number in numbers if index.positions[topics[number].path] in listed],
            [],
        )
        judged = {index.positions[topics[number].path] for number in numbers}
        unjudged_paths = sorted(index.paths[image] for image in listed - judged)
    images = [index.positions[topics[number].path] for number in numbers]
    digests, queries = [index.digests[image] for image in images], index.encoder.members.take(images)
    label_sets = [index.collection.get_labels(topics[number].path) for number in numbers]
    skipped = []
    if (source := ground_truth.queries) is not None and any(topic.is_external for topic in topics):
        features = _load_query_features(index, source, progress)
        feature_rows = {source.paths[position]: row for row, position in enumerate(features.positions)}
        external = {number: topic.path for number, topic in enumerate(topics) if topic.is_external}
        lost_paths += [path for path in external.values() if path not in feature_rows]
        external = {number: path for number, path in external.items() if path in feature_rows}
        rows, skipped = [feature_rows[path] for path in external.values()], features.skipped
        if rows:
            copies = {digest: image for image, digest in enumerate(index.digests)}
            member_indices = np.array([copies.get(features.digests[row], -1) for row in rows])
            batch = _encode_rows(index, features, rows)._replace(member_indices=member_indices)
            queries = QueryBatch.concatenate([queries, batch]) if numbers else batch
            numbers, digests = numbers + list(external), digests + [features.digests[row] for row in rows]
            label_sets += [source.get_labels(path) for path in external.values()]

    member_indices, rows = queries.member_indices.copy(), []
    self_judged_paths, unscored_paths, lost_images = [], [], set[int]()
    for row, number in enumerate(numbers):
        topic, (grades,), own = topics[number], grade_topics([number]), member_indices[row]
        if own >= 0 and grades[own] > 0:
            if topic.is_external or (ground_truth.ranks_query and not protocol.count_query):
                member_indices[row] = -1
            else:
                grades[own] = 0
                self_judged_paths += [topic.path] * (not protocol.count_query)
        if (grades > 0).any():
            rows.append(row)
            lost_images.update(np.flatnonzero(grades[len(index) :] > 0).tolist())
        else:
            unscored_paths.append(topic.path)
    notes = [
        f"{description}: {describe_paths(paths)}."
        for description, paths in {
            "Not queries, because their images were skipped": lost_paths,
            "Not queries, because the ground truth lacks them": unjudged_paths,
            "Not queries, because no other image is relevant to them": unscored_paths,
            "Judged relevant to themselves, but left out of their own rankings": self_judged_paths,
            "Relevant but skipped, so no method retrieves them": [
                extra_paths[i] for i in sorted(lost_images)
            ],
        }.items()
        if paths
    ]
    if not rows:
        raise UnlabeledError(" ".join([f"No query of {ground_truth.name} can be scored.", *notes]))
    return Candidates(
        [topics[number] for number in numbers],
        label_sets,
        digests,
        queries._replace(member_indices=member_indices),
        rows,
        lambda candidates: grade_topics([numbers[candidate] for candidate in candidates]),
        skipped,
        extra_paths,
        notes=ground_truth.notes + notes,
    )


def describe_paths(paths: Sequence[str]) -> str:
    """Return the count and the first of `paths`, as in "3 images, first a.jpg"."""
    return paths[0] if len(paths) == 1 else f"{format_count(len(paths), 'image')}, first {paths[0]}"


def _resolve_listed_queries(index: Index, paths: Sequence[str | Path]) -> set[int]:
    images = set()
    for path in paths:
        if (member := index.catalog.path_resolver.resolve_member(path)) is None:
            raise CbirError(f"The query {path} is not in the collection.")
        images.add(index.catalog.get_position(member))
    return images


def _load_query_features(index: Index, images: Collection, progress: Progress) -> CollectionFeatures:
    extractors = [part.extractor for part in index.method.parts]
    return load_features(images, extractors, progress, cache_owner=index.collection)


def _encode_rows(index: Index, features: CollectionFeatures, rows: Sequence[int]) -> QueryBatch:
    # Whitened in content order, since a matrix product's rounding can depend on the row.
    order = np.argsort([features.digests[row] for row in rows], kind="stable")
    sorted_rows = [rows[position] for position in order]
    queries = index.encoder.encode_features([vectors.take(sorted_rows) for vectors in features.vectors])
    return queries.take(np.argsort(order).tolist())


def _encode_labeled_queries(
    index: Index, images: Collection, features: CollectionFeatures
) -> tuple[list[Topic], list[tuple[str, ...]], list[str], QueryBatch]:
    """Return the topics, labels, digests and vectors of the distinct query images."""
    paths = [images.paths[position] for position in features.positions]
    label_sets = [images.label_sets[position] for position in features.positions]
    if images.label_source == "folders" and not any(label_sets):  # the queries are all of one category
        names = label_by_directory([f"{images.name}/{path}" for path in paths], "")
        label_sets = [(name,) if name else () for name in names]
    known_labels = set(index.collection.categories)
    labels_by_casefold = {name.casefold(): name for name in index.collection.categories}

    def match_label(label: str) -> str:
        return label if label in known_labels else labels_by_casefold.get(label.casefold(), label)

    label_sets = [tuple(sorted(set(map(match_label, labels)))) for labels in label_sets]
    labels = list(map(format_label_set, label_sets))
    rows = sorted(order_by_content(features, labels).rows.tolist())
    # A query that is a copy of a relevant member would retrieve itself, so that member is excluded.
    index_by_content = {pair: i for i, pair in enumerate(zip(index.digests, index.labels, strict=True))}
    member_indices = np.array(
        [index_by_content.get((features.digests[row], labels[row]), -1) for row in rows]
    )
    return (
        [Topic(paths[row], True) for row in rows],
        [label_sets[row] for row in rows],
        [features.digests[row] for row in rows],
        _encode_rows(index, features, rows)._replace(member_indices=member_indices),
    )
