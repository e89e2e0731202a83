"""Ordering and deduplicating images by content, so that names, file order and copies change no score."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..runtime import hash_strings
from .loading import CollectionFeatures


class ContentOrder(NamedTuple):
    """The images of a collection, in content-hash order.

    Attributes
    ----------
    rows : ndarray of shape (image_count,)
        The row of features that represents each image.
    positions : ndarray of shape (row_count,)
        Each row's image.
    content_ids : ndarray of shape (image_count,)
        The rank of each image's digest among the distinct digests.
    """

    rows: np.ndarray
    positions: np.ndarray
    content_ids: np.ndarray


def order_by_content(features: CollectionFeatures, labels: Sequence[str | None]) -> ContentOrder:
    """Sort the rows of `features`, which have these `labels`, by digest.

    Byte-identical files of one label are one image. Other byte-identical files stay separate images,
    ordered by a hash of their category's content, because a category's name must not decide a tie.
    """
    digests = features.digests
    # Integers sort far faster than strings, and only copies and a few collisions share a prefix.
    prefixes = np.array(digests, "S8").view(">u8").astype(np.uint64)
    order = np.argsort(prefixes)
    is_repeat = np.diff(prefixes[order]) == 0
    tied = np.flatnonzero(np.r_[is_repeat, False] | np.r_[False, is_repeat])
    groups: dict[tuple[str, str | int], list[int]] = {}
    for row in sorted(order[tied].tolist()):
        groups.setdefault((digests[row], row if (label := labels[row]) is None else label), []).append(row)

    @functools.cache
    def list_category_digests() -> dict[str | None, list[str]]:
        by_label: dict[str | None, list[str]] = {}
        for digest, label in zip(digests, labels, strict=True):
            by_label.setdefault(label, []).append(digest)
        return by_label

    @functools.cache
    def hash_category(label: str | None) -> str:
        return "" if label is None else hash_strings(*sorted(set(list_category_digests()[label])))

    group_counts = Counter(digest for digest, _ in groups)

    def get_sort_key(rows: list[int]) -> tuple[str, str]:
        digest = digests[rows[0]]
        return digest, hash_category(labels[rows[0]]) if group_counts[digest] > 1 else ""

    starts_image, starts_content = np.ones((2, len(order)), bool)
    slots, previous_digest = iter(tied.tolist()), None
    for rows in sorted(groups.values(), key=get_sort_key):
        if len(rows) > 1:  # precomputed vectors belong to paths, so those of copies can differ
            rows.sort(
                key=lambda row: [matrix[row : row + 1].rows[0].tobytes() for matrix in features.vectors]
            )
        for row, slot in zip(rows, slots, strict=False):
            order[slot], starts_image[slot] = row, row == rows[0]
            starts_content[slot], previous_digest = digests[row] != previous_digest, digests[row]
    positions = np.empty_like(order)
    positions[order] = np.cumsum(starts_image) - 1
    return ContentOrder(order[starts_image], positions, np.cumsum(starts_content[starts_image]) - 1)
