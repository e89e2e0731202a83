"""A collection: image files in a fixed order, with their labels."""

import dataclasses
import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .. import limits
from ..errors import CbirError
from ..runtime import Displayable, hash_strings
from . import wang
from .archives import strip_archive_suffix
from .directories import File, Listing, Skipped, describe_read_error
from .labels import Labels, LabelSets, format_label_set, parse_label_table
from .path_finder import PathFinder
from .paths import get_natural_sort_key, split_path


@dataclass(frozen=True, eq=False)
class Collection(Displayable):
    """Image files in natural path order, with their labels. `open_collection` creates one.

    Attributes
    ----------
    name : str
    location : Path or None
        None for uploads and subsets, which bypass the disk cache.
    listing : Listing
    files : list of File
    labels : list of str or None
        One per file; None means unlabelled. Several labels are joined by "; ", and listed in `label_sets`.
    label_source : {"folders", "csv", "wang", "none"}
    is_wang : bool
    unmatched_rows : list of Skipped
        The rows of labels.csv that labelled no image.
    confined : bool
        Whether messages must not reveal the server's files.
    multiple_labels : list of tuple of str, or None
        The `label_sets`, if any file has more than one label.
    """

    name: str
    location: Path | None
    listing: Listing = field(repr=False)
    files: list[File] = field(repr=False)
    labels: Labels = field(repr=False)
    label_source: str
    is_wang: bool = False
    unmatched_rows: list[Skipped] = field(default_factory=list, repr=False)
    confined: bool = False
    multiple_labels: LabelSets | None = field(default=None, repr=False)

    def __len__(self) -> int:
        return len(self.files)

    @functools.cached_property
    def paths(self) -> list[str]:
        return [file.path for file in self.files]

    @functools.cached_property
    def positions(self) -> dict[str, int]:
        return {path: index for index, path in enumerate(self.paths)}

    @functools.cached_property
    def path_finder(self) -> PathFinder:
        return build_path_finder(self)

    @functools.cached_property
    def label_sets(self) -> LabelSets:
        """Each file's labels."""
        return self.multiple_labels or [(label,) if label else () for label in self.labels]

    @functools.cached_property
    def categories(self) -> list[str]:
        names = {label for labels in self.label_sets for label in labels}
        if names == set(wang.CATEGORIES):
            return list(wang.CATEGORIES)
        return sorted(names, key=get_natural_sort_key)

    @functools.cached_property
    def version_key(self) -> str:
        """Changes whenever a file or a label may have."""
        signatures = (file.signature for file in self.files)
        labels = self.multiple_labels or self.labels
        return hash_strings(str(self.location), *signatures, repr(labels), repr(self.listing.skipped))

    def get_labels(self, path: str) -> tuple[str, ...]:
        return self.label_sets[self.positions[path]]

    def read(self, path: str) -> bytes:
        """Return the content of the file at `path`, one of `paths`."""
        file = self.files[self.positions[path]]
        limits.check_size_limit("The file takes", file.size, limits.current.file_bytes)
        try:
            return self.listing.read(file)
        except OSError as error:
            raise CbirError(describe_read_error(error)) from error

    def select_subset(self, positions: Iterable[int]) -> Collection:
        """Return the files at `positions` as a collection that bypasses the disk cache."""
        indices = sorted(positions)
        files = [self.files[index] for index in indices]
        subset = dataclasses.replace(self, location=None, files=files, is_wang=False)
        return subset._replace_labels([self.label_sets[index] for index in indices])

    def with_labels(self, name: str, data: bytes, directory: str = "") -> Collection:
        """Return the collection with the labels of a table in place of its own.

        Parameters
        ----------
        name : str
            The table's file name, for messages.
        data : bytes
        directory : str
            The prefix of `paths` that the table's paths are relative to: "", or ending in a slash.
        """
        limits.check_size_limit(f"{name} takes", len(data), limits.current.table_bytes)
        label_sets, unmatched = parse_label_table(data, name, build_path_finder(self, directory))
        labeled = dataclasses.replace(self, label_source="csv", unmatched_rows=unmatched)
        return labeled._replace_labels(label_sets)

    def _replace_labels(self, label_sets: LabelSets) -> Collection:
        has_several = any(len(labels) > 1 for labels in label_sets)
        labels = list(map(format_label_set, label_sets))
        return dataclasses.replace(self, labels=labels, multiple_labels=label_sets if has_several else None)


def build_path_finder(collection: Collection, directory: str = "") -> PathFinder:
    """A finder for paths relative to `directory`, which is "" or ends in a slash."""
    paths = [path.removeprefix(directory) for path in collection.paths]
    root_name = split_path(directory)[-1] if directory else strip_archive_suffix(collection.name)
    # A visitor's table must not reveal which files the server has.
    if collection.location is None or collection.confined:
        return PathFinder(paths, root_name)
    root = collection.location / directory
    return PathFinder(
        paths, root_name, functools.partial(_is_other_file, root, collection.listing, collection.files)
    )


def _is_other_file(root: Path, listing: Listing, files: list[File], table_path: str, index: int) -> bool:
    """Whether `table_path` exists outside the collection and is neither that image nor a copy of it."""
    if not (os.path.isabs(table_path) or table_path.startswith("..")) or not os.path.isfile(
        path := root / table_path
    ):
        return False
    file = files[index]
    try:
        if isinstance(file.handle, str) and path.samefile(file.handle):
            return False
        return path.stat().st_size != file.size or path.read_bytes() != listing.read(file)
    except OSError, CbirError:
        return True
