"""Every image's nearest neighbors, in a time that is almost linear in the number of images.

The first round scores the nearest images in the embedding. The second scores the neighbors' neighbors, as
NN-Descent does (Dong, Charikar and Li, 2011), which finds most of what the first missed.
"""

from collections.abc import Callable

import numpy as np
lazy import faiss

from ..features import run_kmeans
from ..runtime import Progress, count_workers, kernel, map_in_threads, split_batches
from .candidate_index import plan_lists
from .embedding import Embedding
from .queries import QueryBatch
from .scoring import Scorer

GROUP_IMAGES = 1024
"""FAISS compares this many queries by a matrix product, which is several times faster than scanning lists."""
POOL_IMAGES = 36_000
"""The images that a group of similar queries is compared with in the embedding."""
VOTED_LISTS = 8
FIRST_EXTRA_CANDIDATES = 120
"""The first round scores this many candidates more than the neighbors that it keeps."""
SECOND_CANDIDATES = 40
LINK_COUNT = 20
"""The second round follows this many of each image's edges in either direction."""


def find_approximate_neighbors(
    scorer: Scorer, members: QueryBatch, count: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """See `find_neighbors`; `count` must be less than the number of `members`."""
    positions, shape = members.member_indices, (len(members.member_indices), count)
    progress("Finding neighbours", 0, len(positions))
    embedding, starts = Embedding(scorer.parts, members.vectors), range(0, len(positions), GROUP_IMAGES)
    points = np.concatenate(
        map_in_threads(
            lambda start: embedding.apply(members.vectors, slice(start, start + GROUP_IMAGES)), starts
        )
    )
    groups, select_pool = _group_points(points)
    first_candidates = np.empty((len(points), min(count + FIRST_EXTRA_CANDIDATES, len(points))), np.int32)
    neighbors, distances = np.full(shape, -1, np.int32), np.full(shape, np.inf)

    def merge_candidates(rows: np.ndarray, candidates: np.ndarray) -> None:
        queries = QueryBatch([matrix[rows] for matrix in members.vectors], positions[rows])
        targets = np.where((candidates < 0) | (candidates == rows[:, np.newaxis]), -1, positions[candidates])
        scores = np.hstack([distances[rows], scorer.compute_candidate_distances(queries, targets)])
        candidates = np.hstack([neighbors[rows], candidates])
        order = np.lexsort((candidates, scores))[:, :count]
        neighbors[rows] = np.take_along_axis(candidates, order, axis=1)
        distances[rows] = np.take_along_axis(scores, order, axis=1)

    def search_embedding(rows: np.ndarray) -> None:
        pool = select_pool(rows, max(POOL_IMAGES, first_candidates.shape[1]))
        first_candidates[rows] = pool[_find_nearest(points[rows], points[pool], first_candidates.shape[1])]
        merge_candidates(rows, first_candidates[rows])

    def search_graph(rows: np.ndarray) -> None:
        merge_candidates(rows, _select_linked(links, first_candidates, rows, SECOND_CANDIDATES))

    def run_round(round_index: int, search: Callable[[np.ndarray], None]) -> None:
        done = round_index * len(points)
        for batch in split_batches(groups, 6 * count_workers()):
            progress("Finding neighbours", done // 2, len(points))
            map_in_threads(search, batch)
            done += sum(map(len, batch))

    run_round(0, search_embedding)
    links = _add_reverse_edges(neighbors[:, :LINK_COUNT].copy())
    run_round(1, search_graph)
    return neighbors, distances


def _find_nearest(queries: np.ndarray, points: np.ndarray, count: int) -> np.ndarray:
    faiss.omp_set_num_threads(1)  # for the calling thread, so that no result depends on the core count
    return faiss.knn(queries, points, min(count, len(points)))[1]


def _group_points(points: np.ndarray) -> tuple[list[np.ndarray], Callable[[np.ndarray, int], np.ndarray]]:
    """Return groups of similar rows, and a function from a group and a size to the rows to compare it with.

    The rows are clustered into lists. Each query votes for its nearest lists, and the pool consists of those
    with the most votes per image.
    """
    group_count = max(len(points) // GROUP_IMAGES, 1)
    groups = np.array_split(np.arange(len(points)), group_count)
    if len(points) <= POOL_IMAGES:
        return groups, lambda rows, size: np.arange(len(points))
    list_count, sample_size = plan_lists(len(points))
    centroids = run_kmeans(points[:sample_size], list_count)
    nearest = np.concatenate(
        map_in_threads(lambda rows: _find_nearest(points[rows], centroids, VOTED_LISTS), groups)
    )
    lengths = np.bincount(nearest[:, 0], minlength=list_count)
    rows_by_list = np.split(np.argsort(nearest[:, 0], kind="stable"), np.cumsum(lengths)[:-1])
    clusters = _find_nearest(centroids, run_kmeans(centroids, group_count), 1)[:, 0]
    order = np.concatenate([rows_by_list[index] for index in np.argsort(clusters, kind="stable")])

    def select_pool(rows: np.ndarray, size: int) -> np.ndarray:
        weights = np.tile(1 / np.arange(1, nearest.shape[1] + 1), len(rows))
        votes = np.bincount(nearest[rows].ravel(), weights, list_count) / np.maximum(lengths, 1)
        lists = np.argsort(-votes, kind="stable")
        lists = lists[: np.searchsorted(np.cumsum(lengths[lists]), size) + 1]
        return np.sort(np.concatenate([rows_by_list[index] for index in lists]))

    return np.array_split(order, group_count), select_pool


@kernel()
def _add_reverse_edges(neighbors: np.ndarray) -> np.ndarray:
    """Append to each row the images that have it as a neighbor, at their lowest ranks, padded with -1."""
    image_count, count = neighbors.shape
    links, lengths = np.full((image_count, 2 * count), -1, np.int32), np.full(image_count, count)
    for rank in range(count):
        for image in range(image_count):
            other = links[image, rank] = neighbors[image, rank]
            if lengths[other] < 2 * count:
                links[other, lengths[other]] = image
                lengths[other] += 1
    return links


@kernel()
def _select_linked(links: np.ndarray, excluded: np.ndarray, images: np.ndarray, count: int) -> np.ndarray:
    """Return for each of `images` the `count` others on the most two-link paths, except its `excluded`."""
    out = np.full((len(images), count), -1, np.int32)
    link_count = links.shape[1]
    max_votes = 2 * link_count
    votes, reached = np.zeros(len(links), np.int16), np.empty(link_count * (link_count + 1), np.int32)
    offsets = np.empty(max_votes + 2, np.int64)
    for row in range(len(out)):
        image, reached_count = images[row], 0
        for first in range(link_count):
            middle = links[image, first]
            if middle < 0:
                break
            for second in range(-1, link_count):
                other = middle if second < 0 else links[middle, second]
                if other < 0:
                    break
                reached[reached_count] = other
                reached_count += votes[other] == 0
                votes[other] += link_count if second < 0 else 1
        votes[image] = 0
        for other in excluded[image]:
            votes[other] = 0
        offsets[:] = 0  # a counting sort by decreasing votes
        for other in reached[:reached_count]:
            offsets[max_votes - min(votes[other], max_votes) + 1] += 1
        for bucket in range(max_votes):
            offsets[bucket + 1] += offsets[bucket]
        for other in reached[:reached_count]:
            bucket = max_votes - min(votes[other], max_votes)
            if votes[other] and offsets[bucket] < count:
                out[row, offsets[bucket]] = other
            offsets[bucket] += 1
            votes[other] = 0
    return out
