"""A navigable small-world graph (Malkov et al., 2014) whose searches are traced, for teaching.

It is one layer of HNSW. Its edges come from exact distances, so it suits small collections only.
"""

import bisect
import heapq
from typing import NamedTuple

import numpy as np

from ..matching import select_top_k
from ..runtime import check_positive_integer


class GraphWalk(NamedTuple):
    """The trace of one search.

    Attributes
    ----------
    expanded : list of int
        The nodes whose neighbors were compared with the query, in order.
    compared : list of list of int
        For each of `expanded`, the neighbors that were compared for the first time.
    results : list of int
        Every compared node, the entry node included, nearest first.
    """

    expanded: list[int]
    compared: list[list[int]]
    results: list[int]

    def compute_recall(self, exact_results: np.ndarray) -> float:
        """Return the fraction of `exact_results` that the search found."""
        return float(np.isin(exact_results, self.results).mean())


class SmallWorldGraph:
    """Links each image to its `link_count` nearest predecessors, in both directions.

    The first images have few predecessors, so their edges are long and connect the clusters.

    Parameters
    ----------
    distances : ndarray of shape (image_count, image_count)
    link_count : int

    Attributes
    ----------
    neighbors : list of list of int
    """

    def __init__(self, distances: np.ndarray, link_count: int = 3) -> None:
        check_positive_integer("link_count", link_count)
        self.neighbors: list[list[int]] = [[] for _ in distances]
        for node in range(1, len(distances)):
            for neighbor in select_top_k(distances[node, :node], link_count).tolist():
                self.neighbors[node].append(neighbor)
                self.neighbors[neighbor].append(node)

    def search(self, distances: np.ndarray, beam_width: int = 1, entry: int = 0) -> GraphWalk:
        """Expand the nearest unexpanded node until none is among the `beam_width` nearest so far.

        Parameters
        ----------
        distances : ndarray of shape (image_count,)
            From the query. Only those of the compared nodes are read.
        beam_width : int
            1 is a greedy walk. HNSW calls it efSearch.
        entry : int
            The first node.
        """
        check_positive_integer("beam_width", beam_width)
        ranked = [(float(distances[entry]), entry)]
        frontier, visited, expanded, compared = ranked.copy(), {entry}, [], []
        while frontier and frontier[0] <= ranked[:beam_width][-1]:
            _, node = heapq.heappop(frontier)
            unvisited = [neighbor for neighbor in self.neighbors[node] if neighbor not in visited]
            visited.update(unvisited)
            expanded.append(node)
            compared.append(unvisited)
            for candidate in zip(distances[unvisited].tolist(), unvisited, strict=True):
                heapq.heappush(frontier, candidate)
                bisect.insort(ranked, candidate)
        return GraphWalk(expanded, compared, [node for _, node in ranked])
