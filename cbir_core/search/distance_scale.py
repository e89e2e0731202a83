"""The range and the median of a search's distances."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..matching import CallableDistance
from ..methods import Part
from .index import Index, SearchResult


class DistanceScale(NamedTuple):
    """`upper_bound` is the method's, or None. The rest describe one query against all the ranked images.

    With a `sample_size`, `median` and `maximum` are those of a uniform sample.
    """

    upper_bound: float | None
    minimum: float
    median: float
    maximum: float
    sample_size: int | None

    def _describe_bounds(self) -> str:
        bound = ", with no upper bound" if self.upper_bound is None else f" to {self.upper_bound:.4g}"
        return f"Distances run from 0{bound}."

    def __str__(self) -> str:
        if self.sample_size:
            return (
                f"{self._describe_bounds()} For this query they start at {self.minimum:.4f}. A sample of "
                f"{self.sample_size:,} images has a median of {self.median:.4f}, "
                f"and reaches {self.maximum:.4f}."
            )
        return (
            f"{self._describe_bounds()} For this query they span {self.minimum:.4f} "
            f"to {self.maximum:.4f}, with a median of {self.median:.4f}."
        )


class _UnboundedScale(DistanceScale):
    def _describe_bounds(self) -> str:
        return "A plug-in's distances have no known bounds."


def measure_scale(
    index: Index, results: Sequence[SearchResult], distances: np.ndarray, has_feedback: bool
) -> DistanceScale | None:
    """Summarize one query's distances.

    Parameters
    ----------
    index : Index
    results, distances
        From `search_with_distances`.
    has_feedback : bool
        Whether `distances` were learned from several examples.

    Returns
    -------
    scale : DistanceScale or None
        None without results, or if only an approximate search's candidates have a re-ranked distance.
    """
    ranked = distances[distances < np.inf]
    if not (results and len(ranked)) or (index.method.effort and index.reranker and not has_feedback):
        return None
    # Re-ranking only reduces distances, so it leaves the bound valid.
    pairs = zip(index.method.parts, index.scorer.weights, strict=True)
    bound = 1.0 if has_feedback else float(sum(weight * _get_upper_bound(part) for part, weight in pairs))
    is_non_negative = has_feedback or not any(part.distance_digest for part in index.method.parts)
    scale_type = DistanceScale if is_non_negative else _UnboundedScale
    median, maximum = np.quantile(ranked, [0.5, 1]).tolist()
    sample_size = len(distances) if len(distances) < len(index) else None
    return scale_type(bound if bound < math.inf else None, results[0].distance, median, maximum, sample_size)


def _get_upper_bound(part: Part) -> float:
    if part.entry.is_local:
        return 1.0
    if isinstance(distance := part.distance_entry, CallableDistance):
        return math.inf
    if part.entry.histogram and not part.whiten:  # the farthest histograms fill one bin each
        norm = distance.overlap(1.0, 1.0)
        return part.blocks * distance.finalize_distance(0.0, norm, norm) / distance.scale(1)
    return 2.0 * (1 if part.whiten else part.blocks) if part.distance == "cosine" else math.inf
