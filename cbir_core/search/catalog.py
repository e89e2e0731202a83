"""The images of an index: their paths, labels and content hashes."""

import functools
from pathlib import Path

import numpy as np

from ..datasets import Collection
from ..errors import CbirError
from ..features import CollectionFeatures, order_by_content
from ..runtime import hash_strings
from .query_paths import MemberPath, PathResolver


def _take_items[Item](items: list[Item], indices: np.ndarray) -> list[Item]:
    return np.fromiter(items, object, len(items))[indices].tolist()


class Catalog:
    """The indexed images in content-hash order, which breaks every tie.

    Byte-identical files of one label are one image.

    Attributes
    ----------
    paths, labels, digests : list of length image_count
    feature_rows : ndarray of shape (image_count,)
        Each image's row in the `features` given.
    content_ids : ndarray of shape (image_count,)
        The rank of each image's digest among the distinct digests.
    """

    def __init__(self, collection: Collection, features: CollectionFeatures) -> None:
        self.collection, self.skipped = collection, features.skipped
        self._file_positions = np.array(features.positions)
        order = order_by_content(features, _take_items(collection.labels, self._file_positions))
        self.feature_rows, self._image_positions, self.content_ids = order
        # The first file names an image, so that paths and the fingerprint are equal for all methods.
        self._first_rows = np.full(len(order.rows), len(order.positions))
        np.minimum.at(self._first_rows, order.positions, np.arange(len(order.positions)))
        self.paths: list[str] = _take_items(collection.paths, self._file_positions[self._first_rows])
        self.labels: list[str | None] = _take_items(collection.labels, self._file_positions[self._first_rows])
        self.digests: list[str] = _take_items(features.digests, self._first_rows)

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        """The position of each file's image."""
        paths = _take_items(self.collection.paths, self._file_positions)
        return dict(zip(paths, self._image_positions.tolist(), strict=True))

    @functools.cached_property
    def collection_order(self) -> list[int]:
        """The positions, in the order of their files."""
        return np.argsort(self._first_rows).tolist()

    @functools.cached_property
    def distinct_positions(self) -> np.ndarray:
        """One position per digest. Fitting on these makes it independent of names, labels and copies."""
        return np.flatnonzero(np.diff(self.content_ids, prepend=-1))

    @functools.cached_property
    def version_key(self) -> str:
        """A digest of the images and their paths, in order."""
        return hash_strings("\0".join(self.paths), "".join(self.digests))

    @functools.cached_property
    def fingerprint(self) -> str:
        """A digest of the images, their paths and their labels, equal on every machine."""
        columns = self.paths, self.digests, self.labels
        texts = (column[position] or "" for column in columns for position in self.collection_order)
        return hash_strings(*texts)[:16]

    @property
    def path_resolver(self) -> PathResolver:
        return PathResolver(self.collection, lambda member: self.digests[self.get_position(member)])

    def get_position(self, member: str) -> int:
        """Return the position for an exact member path, or raise CbirError if that file was skipped."""
        if member not in self.positions:
            raise CbirError(f"{member} was skipped: {dict(self.skipped)[member]}")
        return self.positions[member]

    def find_position(self, path: str | Path) -> int | None:
        """Return the position of the member that `path` resolves to, or None for any other path."""
        target = self.path_resolver.resolve_path(path)
        return self.get_position(target) if isinstance(target, MemberPath) else None

    def list_duplicates(self) -> list[list[str]]:
        """Return the paths of each group of byte-identical files."""
        groups: dict[str, list[str]] = {}
        for path, position in self.positions.items():
            groups.setdefault(self.digests[position], []).append(path)
        return [group for group in groups.values() if len(group) > 1]
