"""The interface and the registry of re-rankers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np

from ..features import FeatureMatrix
from ..runtime import Registry
lazy from .diffusion import Diffusion, get_neighbor_count
lazy from .geometric_reranking import GeometricReranker

if TYPE_CHECKING:
    from .method import Method


class Reranker(Protocol):
    """Adjusts a method's distances. It is fitted to one index, and threads share it."""

    @property
    def nbytes(self) -> int: ...

    def rerank(self, distances: np.ndarray, queries: Sequence[FeatureMatrix], /) -> np.ndarray:
        """Return new distances, none above its input.

        Parameters
        ----------
        distances : ndarray of shape (query_count, image_count)
        queries : sequence of FeatureMatrix
            Each part's query vectors.

        Returns
        -------
        distances : ndarray of shape (query_count, image_count)
        """

    def list_contributors(self, distances: np.ndarray, position: int, /) -> list[tuple[int, float]]:
        """Return (position, share) for the images that reduced `distances[position]`, largest first."""


@dataclass(frozen=True)
class RerankerContext:
    """The data that a re-ranker is fitted to.

    Attributes
    ----------
    method : Method
    vectors : sequence of FeatureMatrix
        Each part's vectors, with image_count rows.
    content_ids : ndarray of shape (image_count,)
        Consecutive ids from 0, equal for byte-identical images.
    find_neighbors : callable
        From a count to each content's nearest other content ids and their distances, both of shape
        (content_count, count).
    """

    method: Method
    vectors: Sequence[FeatureMatrix]
    content_ids: np.ndarray
    find_neighbors: Callable[[int], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class RerankerEntry:
    """The declaration of a re-ranker, for `RERANKERS.register`.

    Attributes
    ----------
    name, label, summary : str
    fit : callable or None
        From a RerankerContext to a Reranker. None leaves the distances unchanged.
    is_cacheable : bool
        Store the fitted re-ranker on disk. The cache key covers only the source of `cbir_core`.
    requires_keypoints : bool
        Whether the method must have a part with local features.
    """

    name: str
    label: str
    summary: str
    fit: Callable[[RerankerContext], Reranker] | None
    is_cacheable: bool = False
    requires_keypoints: bool = False


def _fit_diffusion(context: RerankerContext) -> Reranker:
    neighbors, _ = context.find_neighbors(get_neighbor_count(int(context.content_ids.max()) + 1))
    return Diffusion(neighbors, context.content_ids)


def _fit_geometric(context: RerankerContext) -> Reranker:
    index = context.method.keypoint_part_index
    assert index is not None
    shortlist_size = context.method.parts[index].values["shortlist"]
    return GeometricReranker(context.vectors[index], index, context.content_ids, shortlist_size)


RERANKERS = Registry(
    "re-ranker",
    [
        RerankerEntry("none", "None", "Ranks by the method's distances.", None),
        RerankerEntry(
            "diffusion",
            "Diffusion on the neighbour graph",
            "Lifts the images that the query's neighbours lead to.",
            _fit_diffusion,
            is_cacheable=True,
        ),
        RerankerEntry(
            "geometric",
            "Geometric verification",
            "Lifts the nearest images whose keypoints match the query's under one transform.",
            _fit_geometric,
            requires_keypoints=True,
        ),
    ],
)
