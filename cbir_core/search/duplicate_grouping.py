"""Grouping the copies among an index's images. Every member is verified against its group's original."""

import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..descriptors import Keypoints
from ..descriptors.keypoints import MAX_SIDE, MIN_KEYPOINTS
from ..imaging import get_image_size, load_preview
from ..matching import GeometricVerifier
from ..runtime import Progress, map_in_threads, split_batches
from .duplicate_comparison import Comparison, Picture, Relation, compare_pictures
from .index import Index
from .neighbors import find_neighbors
from .scoring import Scorer

PARTS = "keypoints", "layout"
"""The colour layout proposes candidates for images with few keypoints, such as icons."""
MAX_KEYPOINT_DISTANCE = 0.82
MAX_CANDIDATES = 100
LAYOUT_CANDIDATES = 3
LINKED_CANDIDATES = 4
"""Each image is compared with this many candidates to find which images were made from others."""
MAX_COMPARED_ORIGINALS = 8
MIN_INLIERS = 8
CACHED_PICTURES = 32
BATCH_IMAGES = 64


class Copy(NamedTuple):
    position: int
    comparison: Comparison


class _PairComparer:
    """Compares indexed images, and remembers the results. Only a pair that can be aligned is decoded."""

    def __init__(self, index: Index) -> None:
        self._index, self._records = index, index.encoder.members.vectors[0].rows
        self._load_picture = functools.lru_cache(CACHED_PICTURES)(self._decode_picture)
        self.comparisons: dict[tuple[int, int], Comparison | None] = {}
        self.sizes: dict[int, tuple[int, int]] = {}

    def has_few_keypoints(self, position: int) -> bool:
        return len(Keypoints.from_records(self._records[position]).frames) < MIN_KEYPOINTS

    def compare(self, first: int, second: int) -> Comparison | None:
        """The comparison's `source` and `embedded` are positions."""
        pair = min(first, second), max(first, second)
        if pair not in self.comparisons:
            attempts = (
                compare_pictures(self._load_picture(pair[0]), self._load_picture(pair[1]), transform)
                for transform in self._generate_transforms(*pair)
            )
            if comparison := next(filter(None, attempts), None):
                source, embedded = (None if side is None else pair[side] for side in comparison[2:])
                comparison = comparison._replace(source=source, embedded=embedded)
            self.comparisons[pair] = comparison
        return self.comparisons[pair]

    def _generate_transforms(self, first: int, second: int) -> Iterator[np.ndarray]:
        query, result = (Keypoints.from_records(self._records[position]) for position in (first, second))
        has_same_shape = np.isclose(np.divide(*query.size), np.divide(*result.size), rtol=0.02)
        if has_same_shape and min(len(query.frames), len(result.frames)) < MIN_KEYPOINTS:
            yield np.eye(3)
        geometry = GeometricVerifier(query).verify(result)
        if geometry.inlier_count >= MIN_INLIERS and geometry.transform is not None:
            yield geometry.transform

    def _decode_picture(self, position: int) -> Picture:
        data = self._index.collection.read(self._index.paths[position])
        self.sizes[position] = get_image_size(data)
        return Picture(np.asarray(load_preview(data, MAX_SIDE)), self.sizes[position])


def group_copies(index: Index, progress: Progress) -> dict[int, list[Copy]]:
    """Assign every distinct image to an original, or make it one.

    Parameters
    ----------
    index : Index
        With the parts PARTS.
    progress : callable

    Returns
    -------
    groups : dict of int to list of Copy
        The copies of each original, by its position. Only `catalog.distinct_positions` occur.
    """
    comparer = _PairComparer(index)
    candidates = _find_candidates(index, comparer.has_few_keypoints, progress)
    _compare_nearest(comparer, candidates, progress)
    groups: dict[int, list[Copy]] = {}
    originals: dict[int, int] = {}
    for done, position in enumerate(_sort_originals_first(index, comparer, list(candidates))):
        if done % BATCH_IMAGES == 0:
            progress("Grouping copies", done, len(candidates))
        nearest = dict.fromkeys(originals[other] for other in candidates[position] if other in originals)
        matches = [
            (comparison.correlation, original, comparison)
            for original in list(nearest)[:MAX_COMPARED_ORIGINALS]
            # A collage as the original would join the unrelated pictures in it.
            if (comparison := comparer.compare(original, position)) and comparison.embedded != position
        ]
        if matches:
            _, originals[position], comparison = max(matches)
            groups[originals[position]].append(Copy(position, comparison))
        else:
            originals[position], groups[position] = position, []
    return groups


def _find_candidates(
    index: Index, has_few_keypoints: Callable[[int], bool], progress: Progress
) -> dict[int, list[int]]:
    """Return each distinct image's possible copies, by the better of the ranks that two give each other.

    A screenshot is nearest to other screenshots, but it is the nearest image of the photograph in it.
    """
    positions = index.catalog.distinct_positions.tolist()
    members = index.encoder.members.take(positions)

    def search_part(part_index: int, count: int) -> tuple[np.ndarray, np.ndarray]:
        scorer = Scorer([index.method.parts[part_index]], [index.scorer.part_scorers[part_index]], [1.0])
        part_members = members._replace(vectors=[members.vectors[part_index]])
        return find_neighbors(index.catalog, scorer, part_members, count, progress)

    neighbors, distances = search_part(0, MAX_CANDIDATES)
    is_plain = list(map(has_few_keypoints, positions))
    layout_neighbors = search_part(1, LAYOUT_CANDIDATES)[0] if any(is_plain) else neighbors[:, :0]
    ranks: dict[int, dict[int, int]] = {position: {} for position in positions}
    for node, position in enumerate(positions):
        nearest = neighbors[node, distances[node] <= MAX_KEYPOINT_DISTANCE].tolist()
        if is_plain[node]:
            nearest = list(dict.fromkeys(nearest + sorted(layout_neighbors[node].tolist())))[:MAX_CANDIDATES]
        for rank, other in enumerate(map(positions.__getitem__, nearest)):
            ranks[position][other] = ranks[other][position] = min(rank, ranks[position].get(other, rank))
    return {position: sorted(row, key=row.__getitem__) for position, row in ranks.items()}


def _compare_nearest(comparer: _PairComparer, candidates: dict[int, list[int]], progress: Progress) -> None:
    """Compare each image with its nearest candidates, in parallel and while their pictures are cached."""
    pairs: dict[tuple[int, int], None] = {}
    unvisited, stack = set(candidates), list(candidates)
    while stack:  # depth first
        if (position := stack.pop()) in unvisited:
            unvisited.remove(position)
            nearest = candidates[position][:LINKED_CANDIDATES]
            pairs |= dict.fromkeys((min(position, other), max(position, other)) for other in nearest)
            stack += reversed(nearest)
    for index, batch in enumerate(split_batches(list(pairs), BATCH_IMAGES)):
        progress("Comparing candidates", index * BATCH_IMAGES, len(pairs))
        map_in_threads(lambda pair: comparer.compare(*pair), batch)


def _sort_originals_first(index: Index, comparer: _PairComparer, positions: Sequence[int]) -> list[int]:
    """Images that were made from another come last; then by pixel count, unedited copies and file size."""
    derived, copy_counts = set[int](), Counter[int]()
    for pair, comparison in comparer.comparisons.items():
        if comparison and comparison.relation in (Relation.RESIZED, Relation.CROPPED):
            copy_counts.update(pair)
        if comparison and comparison.source is not None:
            derived |= set(pair) - {comparison.source}

    def get_sort_key(position: int) -> tuple[float, ...]:
        width, height = comparer.sizes.get(position, (0, 0))
        file = index.collection.files[index.collection.positions[index.paths[position]]]
        return position in derived, -width * height, -copy_counts[position], -file.size, position

    return sorted(positions, key=get_sort_key)
