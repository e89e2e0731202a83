"""A few images that stand for a set of them."""

from collections.abc import Iterable

import numpy as np

from ..errors import CbirError
from ..runtime import check_positive_integer
from .index import Index

REFERENCE_COUNT = 32


def select_representatives(index: Index, paths: Iterable[str], count: int) -> list[str]:
    """Select the most central of `paths`, followed by a uniform sample of the others.

    Parameters
    ----------
    index : Index
    paths : iterable of str
        Members of the index, in any order.
    count : int
        The maximum length of the result.

    Returns
    -------
    representatives : list of str
        The first is the medoid, estimated from 32 of the images if there are more.
    """
    check_positive_integer("count", count)
    paths = list(paths)
    if unknown_paths := [path for path in paths if path not in index.positions]:
        raise CbirError(f"{unknown_paths[0]} is not in the index.")
    # Positions are in content-hash order, so any prefix is a reproducible random sample.
    positions = sorted({index.positions[path] for path in paths})
    if not positions:
        raise CbirError("paths is empty. Select at least one image.")
    references = positions[:REFERENCE_COUNT]
    distances = index.scorer.compute_distances(index.encoder.members.take(references))[:, positions]
    is_other = np.not_equal.outer(references, positions)
    mean_distances = distances.sum(axis=0, where=is_other) / np.maximum(is_other.sum(axis=0), 1)
    medoid = positions.pop(int(mean_distances.argmin()))
    return [index.paths[position] for position in [medoid, *positions[: count - 1]]]
