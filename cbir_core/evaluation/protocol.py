"""Which images are queries, and whether a query counts among its own results."""

import functools
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from .. import limits
from ..datasets import (
    ARCHIVE_SUFFIXES,
    IMAGE_SUFFIXES,
    Collection,
    GroundTruth,
    decode_text,
    get_suffix,
    load_ground_truth,
    open_collection,
    parse_path_table,
    parse_user_path,
    read_file,
)
from ..errors import CbirError, SettingError
from ..runtime import check_positive_integer, hash_content, hash_strings
from ..search import MemberPath, PathResolver, find_member


@dataclass(frozen=True)
class Protocol:
    """The choice of queries. By default every labeled image is one, and is excluded from its own ranking.

    Parameters
    ----------
    count_query : bool
        Whether the query is ranked first and counts as a hit.
    per_category : int, optional
        The number of queries to sample from each category.
    seed : int
        The seed of that sample.
    queries : sequence of paths or Collection, optional
        Members' paths as a list, array or Series, or a collection of external queries.
    ground_truth : GroundTruth, optional
        Its queries and judgments replace the labels. A list of `queries` selects among them.
    text_queries : bool
        Each category's name is one text query, in place of images. It excludes the other options.
    """

    count_query: bool = False
    per_category: int | None = None
    seed: int = 0
    queries: Sequence[str | Path] | Collection | None = field(default=None, repr=False)
    ground_truth: GroundTruth | None = None
    text_queries: bool = False

    def __post_init__(self) -> None:
        if self.text_queries:
            self._reject_image_options()
        if self.ground_truth is not None:
            self._adopt_queries(self.ground_truth)
        if self.per_category is not None:
            check_positive_integer("per_category", self.per_category)
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise SettingError(f"Invalid seed {self.seed!r}. It must be a non-negative integer.")
        if not isinstance(self.queries, Collection | None):
            object.__setattr__(self, "queries", _validate_paths(self.queries))
        if self.queries is not None and not len(self.queries):
            raise SettingError("The list of queries is empty.")
        if isinstance(self.queries, Collection) and self.count_query:
            raise SettingError(
                f"count_query=True does not apply to queries={self.queries.name!r}: "
                "external queries are not in the collection, so they can't be counted."
            )

    def _reject_image_options(self) -> None:
        for name in "count_query", "per_category", "queries", "ground_truth":
            if (value := getattr(self, name)) is not None and (name != "count_query" or value):
                raise SettingError(
                    f"{name} does not apply with text_queries, where each category's name is the one query."
                )

    def _adopt_queries(self, ground_truth: GroundTruth) -> None:
        if not isinstance(ground_truth, GroundTruth):
            raise SettingError(f"ground_truth must come from load_ground_truth, got {ground_truth!r}.")
        if self.queries is None:
            object.__setattr__(self, "queries", ground_truth.queries)
        given, expected = (
            queries.version_key if isinstance(queries, Collection) else None
            for queries in (self.queries, ground_truth.queries)
        )
        if given != expected:
            raise SettingError(
                f"The ground truth {ground_truth.name} was loaded with other query images than `queries`. "
                "Pass them to load_ground_truth."
            )

    def __str__(self) -> str:
        if self.text_queries:
            return "category names as text queries"
        if isinstance(self.queries, Collection):
            source = f"separate queries from {self.queries.name}"
        else:
            source = "" if self.queries is None else f"a list of {len(set(self.queries)):,} queries"
        sampling = f"{self.per_category} per category (seed {self.seed})" if self.per_category else ""
        description = ", ".join(filter(None, [source, sampling])) or "all queries"
        if self.ground_truth:
            description = f"ground truth {self.ground_truth.name}, {description}"
        if isinstance(self.queries, Collection):
            return description
        if self.ground_truth and self.ground_truth.ranks_query and not self.count_query:
            return f"{description}, query counted as judged"
        return f"{description}, query {'counted' if self.count_query else 'left out'}"

    @property
    def key(self) -> str:
        fields = [
            str(self),
            *([self.ground_truth.key, *self.ground_truth.notes] if self.ground_truth else []),
        ]
        if isinstance(self.queries, Collection):
            return hash_strings(*fields, self.queries.version_key)
        # An unresolved path's target depends on the working directory and on symbolic links.
        texts = (
            path if isinstance(path, MemberPath) else f"{path!r} {os.path.realpath(path)}"
            for path in self.queries or ()
        )
        return hash_strings(*fields, *texts)


def build_protocol(collection: Collection, protocol: Protocol | None = None, **options: Any) -> Protocol:
    """Return `protocol` with the fields in `options`. A `ground_truth` given as a source is loaded."""
    fields = vars(protocol or Protocol()) | options
    if not isinstance(source := fields["ground_truth"], GroundTruth | None):
        queries = fields["queries"] if isinstance(fields["queries"], Collection) else None
        fields["ground_truth"] = load_ground_truth(source, collection, queries)
    return Protocol(**fields)


def _validate_paths(queries: object) -> tuple[str | Path, ...]:
    if isinstance(queries, str | bytes) or not isinstance(queries, Iterable):
        raise SettingError(f"queries must be a list of paths or a Collection, got {queries!r}.")
    paths = tuple(queries.ravel().tolist() if isinstance(queries, np.ndarray) else queries)
    for path in paths:
        if not isinstance(path, str | Path) or "\0" in str(path):
            raise SettingError(f"queries must be a list of paths, but it contains {path!r}.")
    return paths


def read_queries(source: str | Path, collection: Collection) -> list[str] | Collection:
    """Read a value for `Protocol.queries`.

    Parameters
    ----------
    source : str or Path
        A directory or archive of query images, or a text file that lists members of `collection`.
    collection : Collection
    """
    path = parse_user_path(source)
    if not os.path.exists(path):
        raise CbirError(f"Invalid queries: there is no directory or list file at {path}.")
    if not os.path.isfile(path) or path.name.lower().endswith(ARCHIVE_SUFFIXES):
        return open_collection(path)
    resolver = PathResolver(
        collection, lambda member: hash_content(collection.read(member)), (Path(), path.parent)
    )
    text = decode_text(read_file(path, limits.current.table_bytes), path.name)
    return _parse_list(text, path.name, collection, resolver.resolve_member)


def parse_query_list(text: str, name: str, collection: Collection) -> list[str]:
    """Return the member paths listed in `text`, without accessing the file system.

    Parameters
    ----------
    text : str
        It may be untrusted.
    name : str
        The file name, for error messages.
    collection : Collection
    """
    return _parse_list(text, name, collection, functools.partial(find_member, collection))


def _parse_list(
    text: str, name: str, collection: Collection, resolve_member: Callable[[str], MemberPath | None]
) -> list[str]:
    """Parse one member per line, ignoring header lines before the first member."""
    rows, column = parse_path_table(text, name, collection.path_finder)
    paths: list[str] = []
    for line, cells in rows:
        path_text = cells[column] if column < len(cells) else ""
        try:
            member = resolve_member(path_text) if path_text else None
        except CbirError as error:
            raise CbirError(f"{name}, line {line}: {error}") from error
        if member is not None:
            paths.append(member)
        elif paths or get_suffix(path_text) in IMAGE_SUFFIXES:
            raise CbirError(f"{name}, line {line}: no image is called {path_text!r}.")
    return paths
