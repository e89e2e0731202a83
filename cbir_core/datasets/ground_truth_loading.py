"""Opening ground truth by name, from a file, a directory or an archive, or from uploads."""

import os
from collections.abc import Sequence
from pathlib import Path
from posixpath import basename

from .. import limits
from ..errors import CbirError, SettingError
from ..runtime import normalize_key
from .archives import read_archive_files
from .collection import Collection
from .csv_parsing import read_file
from .directories import ARCHIVE_SUFFIXES
from .ground_truth import GroundTruth
from .paths import is_ignored_name, normalize_filename, parse_user_path, split_path
from .qrels import parse_qrels
from .standard_benchmarks import NAMED_GROUND_TRUTHS, OXFORD_FILE, parse_oxford


def load_ground_truth(
    source: str | Path, collection: Collection, queries: Collection | None = None
) -> GroundTruth:
    """Read the relevance judgments for a collection.

    Parameters
    ----------
    source : str or Path
        TREC qrels, a table with the columns query, image and optionally grade, an Oxford or Paris
        directory, an archive of one of these, "holidays" or "ukbench". A Path is never a name.
    collection : Collection
    queries : Collection, optional
        The query images that lie outside `collection`.

    Returns
    -------
    GroundTruth
    """
    if not isinstance(source, str | Path):
        raise SettingError(f"ground_truth must be a GroundTruth, a path or a name, got {source!r}.")
    if isinstance(source, str) and (build := NAMED_GROUND_TRUTHS.get(normalize_key(source))):
        if queries is not None:
            raise SettingError(f"The queries of {source} are members, so queries={queries.name!r} is unused.")
        return build(collection)
    path = parse_user_path(source)
    if os.path.isfile(path):
        data = read_file(path, limits.current.table_bytes)
        return parse_ground_truth([(normalize_filename(path.name), data)], collection, queries)
    if not os.path.isdir(path):
        raise CbirError(
            f"There is no ground truth at {path}. "
            f"Give a file, a directory, {' or '.join(NAMED_GROUND_TRUTHS)}."
        )
    files, total_bytes = {}, 0
    for file in path.rglob("*.txt", case_sensitive=False):
        if _is_oxford_file(relative_path := file.relative_to(path).as_posix()) and file.is_file():
            files[normalize_filename(relative_path)] = data = read_file(file, limits.current.table_bytes)
            _check_size(total_bytes := total_bytes + len(data))
    return _parse_directory(normalize_filename(path.resolve().name), files, collection, queries)


def parse_ground_truth(
    files: Sequence[tuple[str, bytes]], collection: Collection, queries: Collection | None = None
) -> GroundTruth:
    """As `load_ground_truth`, without accessing the file system.

    Parameters
    ----------
    files : sequence of (name, content)
        One file, one archive, or the files of an Oxford or Paris directory.
    collection : Collection
    queries : Collection, optional

    Returns
    -------
    GroundTruth
    """
    _check_size(sum(len(data) for _, data in files))
    name = files[0][0] if len(files) == 1 else "uploaded lists"
    if name.lower().endswith(ARCHIVE_SUFFIXES):
        files = read_archive_files(*files[0], limits.current.table_bytes)
    oxford_files = {path: data for path, data in files if _is_oxford_file(path)}
    if len(files) == 1 and not oxford_files:
        return parse_qrels(*files[0], collection, queries)
    return _parse_directory(name, oxford_files, collection, queries)


def _check_size(size: int) -> None:
    limits.check_size_limit("The ground truth takes", size, limits.current.table_bytes)


def _is_oxford_file(path: str) -> bool:
    return bool(OXFORD_FILE.fullmatch(basename(path))) and not any(map(is_ignored_name, split_path(path)))


def _parse_directory(
    name: str, files: dict[str, bytes], collection: Collection, queries: Collection | None
) -> GroundTruth:
    if not files:
        raise CbirError(
            f"There is no NAME_query.txt in {name}. "
            "Give an Oxford or Paris directory, or one qrels file or table."
        )
    return parse_oxford(name, files, collection, queries)
