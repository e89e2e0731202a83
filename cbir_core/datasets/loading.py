"""Opening a directory, an archive, uploads or a built-in collection."""

import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterable
from pathlib import Path

from .. import limits
from ..errors import CbirError, SettingError
from ..runtime import (
    Progress,
    get_choice,
    get_data_path,
    ignore_progress,
    normalize_key,
    show_notebook_progress,
)
from . import wang
from .archives import list_archive, list_uploads
from .collection import Collection
from .csv_parsing import read_file
from .directories import LABELS_FILE, Listing, Skipped, is_labels_file, list_directory
from .labels import LABEL_SOURCES, Labels, find_common_directory, label_by_directory
from .paths import argsort_naturally, format_stat_signature, normalize_filename, parse_user_path

SAMPLE_DIRECTORY = get_data_path("sample")
BUILT_IN_COLLECTIONS = ("sample", "wang")


@show_notebook_progress
def open_collection(
    source: str | Path,
    labels: str | Path = "auto",
    *,
    confined: bool = False,
    progress: Progress = ignore_progress,
) -> Collection:
    """List a collection's images and read their labels, without decoding any image.

    Parameters
    ----------
    source : str or Path
        A directory, a zip or tar archive, "sample", or "wang" (downloaded on first use).
    labels : {"auto", "folders", "csv", "none"}, or the path of a table
    confined : bool
        Read nothing outside `source`, by a link or as `labels`, and omit absolute paths from messages.
    progress : callable
        Called as `progress(stage, done, total)` during a download.

    Returns
    -------
    Collection
    """
    if not confined and (table := find_label_file(labels)):
        data = read_file(table, limits.current.table_bytes)
        collection = open_collection(source, "none", progress=progress)
        directory = find_common_directory(collection.paths)
        return collection.with_labels(normalize_filename(table.name), data, directory)
    labels = _parse_label_source(labels)
    if source == "sample":
        return _build_collection("sample", SAMPLE_DIRECTORY, list_directory(SAMPLE_DIRECTORY), labels)
    if source == "wang":
        return _open_wang(labels, progress)
    path = parse_user_path(source)
    if not (os.path.isdir(path) or os.path.isfile(path)):
        if confined:
            raise CbirError(f"{normalize_filename(path.name)} is missing, or is a broken link.")
        raise CbirError(
            f"There is no directory or archive at {path}. The built-in collections are sample and wang."
        )
    path = path.resolve()
    listing = list_directory(path, confined) if path.is_dir() else list_archive(path, confined)
    return _build_collection(normalize_filename(path.name or str(path)), path, listing, labels, confined)


def open_uploads(uploads: Iterable[tuple[str, bytes]], labels: str = "auto") -> Collection:
    """Open a collection that stays in memory.

    Parameters
    ----------
    uploads : iterable of (name, content)
        Images, archives and optionally labels.csv.
    labels : {"auto", "folders", "csv", "none"}

    Returns
    -------
    Collection
    """
    return _build_collection("uploads", None, list_uploads(uploads), _parse_label_source(labels))


def find_label_file(labels: str | Path) -> Path | None:
    """Return the table that the `labels` of `open_collection` names, or None for one of LABEL_SOURCES."""
    if not isinstance(labels, str | Path) or (
        isinstance(labels, str) and normalize_key(labels) in LABEL_SOURCES
    ):
        return None
    if not os.path.isfile(path := parse_user_path(labels)):
        raise SettingError(
            f"Unknown label source {str(labels)!r}. "
            f"Choose from: {', '.join(LABEL_SOURCES)}, or an existing file."
        )
    return path


def _parse_label_source(text: object) -> str:
    return get_choice("label source", text, {name: name for name in LABEL_SOURCES})


def _open_wang(labels: str, progress: Progress) -> Collection:
    def open_archive(path: Path) -> Collection:
        return _open_stored_wang(path, format_stat_signature("", path.stat()), labels)

    if wang.is_fetched():
        with contextlib.suppress(CbirError):  # a damaged archive is fetched again
            return open_archive(wang.get_archive_path())
    return open_archive(wang.fetch_archive(progress=progress))


@functools.lru_cache(2)
def _open_stored_wang(path: Path, signature: str, labels: str) -> Collection:
    """`signature` only invalidates the cache."""
    collection = _build_collection("wang", path, list_archive(path), "none" if labels == "none" else "auto")
    if not collection.is_wang:
        raise CbirError("The stored copy of WANG is damaged.")
    return collection


def _build_collection(
    name: str, location: Path | None, listing: Listing, label_source: str, confined: bool = False
) -> Collection:
    tables = [file for file in listing.files if is_labels_file(file.path)]
    files = [file for file in listing.files if not is_labels_file(file.path)] if tables else listing.files
    files = [files[index] for index in argsort_naturally([file.path for file in files])]
    if not files:
        reasons = "".join(f" {path}: {reason}" for path, reason in listing.skipped[:1])
        raise CbirError(f"{name} holds no images.{reasons}")
    paths = [file.path for file in files]
    common_directory = find_common_directory(paths)
    table = next(
        (file for file in tables if common_directory.startswith(file.path[: -len(LABELS_FILE)])), None
    )
    wang_numbers = wang.identify_images(listing, files)
    is_wang = len(set(wang_numbers.values())) == len(files) == wang.IMAGE_COUNT
    labels: Labels = [None] * len(files)
    unlabeled = Collection(name, location, listing, files, labels, "none", is_wang, confined=confined)
    if label_source == "none":
        return unlabeled

    if label_source == "csv" or (label_source == "auto" and table):
        if table is None:
            raise CbirError(f"There is no labels.csv beside the images of {name}.")
        limits.check_size_limit("labels.csv takes", table.size, limits.current.table_bytes)
        try:
            return unlabeled.with_labels(table.path, listing.read(table), table.path[: -len(LABELS_FILE)])
        except OSError as error:
            raise CbirError(f"Can't read labels.csv: {error.strerror}.") from error
        except CbirError as error:
            raise CbirError(
                f"{error} To continue without this file, set the labels to folders or none."
            ) from None
    labels, unmatched = label_by_directory(paths, common_directory), []
    if label_source == "auto":
        unmatched = [Skipped(file.path, "Not read: it must lie above all the images.") for file in tables]
        for index, number in wang_numbers.items():
            if is_wang or labels[index] is None:
                labels[index] = wang.get_category(number)
    label_source = "wang" if is_wang and label_source == "auto" else "folders"
    return dataclasses.replace(unlabeled, labels=labels, label_source=label_source, unmatched_rows=unmatched)
