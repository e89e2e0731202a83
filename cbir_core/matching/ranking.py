"""Ranking by increasing distance. Ties go to the lower index, which in an Index is content-hash order."""

import numpy as np

from ..runtime import kernel

_MAGNITUDE_MASK = 2**63 - 1
"""All of a float's bits but its sign."""


def select_top_k(distances: np.ndarray, k: int) -> np.ndarray:
    """Return the indices of the `k` smallest distances, without sorting the rest.

    Parameters
    ----------
    distances : ndarray of shape (image_count,)
    k : int

    Returns
    -------
    ndarray of shape (min(k, image_count),)
        Sorted by distance, then by index.
    """
    if k < len(distances):
        candidates = np.flatnonzero(distances <= np.partition(distances, k)[k])
    else:
        candidates = np.arange(len(distances))
    return candidates[np.argsort(distances[candidates], kind="stable")][:k]


@kernel()
def _encode_keys(bits: np.ndarray, index_mask: int, member_indices: np.ndarray, keys: np.ndarray) -> None:
    for query in range(len(keys)):
        for image in range(keys.shape[1]):
            value = bits[query, image]
            keys[query, image] = (value if value >= 0 else -(value & _MAGNITUDE_MASK)) & ~index_mask | image
        if member_indices[query] >= 0:
            keys[query, member_indices[query]] = ~_MAGNITUDE_MASK | member_indices[query]


@kernel()
def _decode_keys(distances: np.ndarray, index_mask: int, keys: np.ndarray, is_misordered: np.ndarray) -> None:
    """Reduce `keys` to image indices, and flag the rows that the overwritten bits would reorder."""
    for query in range(len(keys)):
        order, row = keys[query], distances[query]
        for rank in range(len(order) - 1):
            if order[rank] | index_mask == order[rank + 1] | index_mask:
                is_misordered[query] |= row[order[rank] & index_mask] > row[order[rank + 1] & index_mask]
        for rank in range(len(order)):
            order[rank] &= index_mask


def rank_distances(distances: np.ndarray, member_indices: np.ndarray) -> np.ndarray:
    """Return each query's full ranking.

    It equals a stable argsort, but is several times faster: a float's bits sort as an integer, so with
    the image index in the lowest bits, NumPy's SIMD sort applies.

    Parameters
    ----------
    distances : ndarray of shape (query_count, image_count)
    member_indices : ndarray of shape (query_count,)
        Each query's image index, which is ranked first, or -1 for an external query.

    Returns
    -------
    ndarray of shape (query_count, image_count)
    """
    distances = np.ascontiguousarray(distances, np.float64)
    index_mask = (1 << distances.shape[1].bit_length()) - 1
    keys, is_misordered = np.empty(distances.shape, np.int64), np.zeros(len(distances), np.bool_)
    _encode_keys(distances.view(np.int64), index_mask, member_indices, keys)
    keys.sort(axis=1)
    _decode_keys(distances, index_mask, keys, is_misordered)
    for query in np.flatnonzero(is_misordered):  # a stable sort is fast on nearly sorted input
        order = keys[query, int(member_indices[query] >= 0) :]
        order[:] = order[np.argsort(distances[query, order], kind="stable")]
    return keys
