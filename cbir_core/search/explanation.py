"""The decomposition of the distance from a query to one result."""

from dataclasses import dataclass, field

import numpy as np

from ..matching import Geometry
from ..methods import Part
from ..runtime import Displayable
from .context import SearchContext


@dataclass(frozen=True)
class PartExplanation:
    """One part's term of a distance.

    Attributes
    ----------
    part : Part
    matrix : ndarray of shape (block_count, block_count)
        The distance from each query block (row) to each result block (column). The row of a colour
        query's unpainted block is NaN, and is in no pair.
    pairs : list of (row, column)
        The matched cells, in the order of selection.
    total : float
        The sum of the matched cells.
    contribution : float
        `total` times the part's fusion weight.
    query_blocks, result_blocks : ndarray of shape (block_count, bin_count)
        For keypoints, one block without bins.
    """

    part: Part
    matrix: np.ndarray
    pairs: list[tuple[int, int]]
    total: float
    contribution: float
    query_blocks: np.ndarray = field(repr=False)
    result_blocks: np.ndarray = field(repr=False)

    def compute_bin_shares(self, row: int, column: int) -> np.ndarray:
        """Each bin's share of the difference between two blocks. Zeros under a plug-in's distance."""
        return self.part.distance_entry.compute_bin_shares(self.query_blocks[row], self.result_blocks[column])


@dataclass(frozen=True)
class Explanation(Displayable):
    """The result of `Index.explain`. `matrix` and `pairs` are those of the first part.

    Attributes
    ----------
    parts : list of PartExplanation
    fused : float
        The sum of the parts' contributions.
    total : float
        The distance that a search returns: `fused` after re-ranking.
    lifted_by : list of (path, share)
        The query's neighbors through which re-ranking reduced the distance.
    geometry : Geometry or None
        The matching keypoints, if the method has a keypoints part. They affect `total` only under the
        geometric re-ranker, and only for a result on its shortlist.
    """

    parts: list[PartExplanation]
    fused: float
    total: float
    lifted_by: list[tuple[str, float]]
    geometry: Geometry | None = None
    context: SearchContext | None = field(default=None, repr=False, compare=False, kw_only=True)

    @property
    def matrix(self) -> np.ndarray:
        return self.parts[0].matrix

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return self.parts[0].pairs
