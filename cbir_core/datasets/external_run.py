"""Another system's rankings, from a TREC run file."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .. import limits
from ..errors import CbirError
from ..runtime import hash_content
from .collection import Collection
from .csv_parsing import read_file
from .identifiers import WHITESPACE_HINT, ImageTable, check_leading_directories, iterate_fields
from .paths import normalize_filename, parse_user_path


class RankedList(NamedTuple):
    """One query's results as indices into `ExternalRun.image_paths`, best first, and its first line.

    `has_rounding_ties` says whether distinct scores are equal as float32.
    """

    images: np.ndarray
    line: int
    has_rounding_ties: bool


@dataclass(frozen=True)
class ExternalRun:
    """Rankings that can stand wherever `sweep` takes a Method. `load_run` creates one.

    Attributes
    ----------
    name : str
    version : str
        A digest of the file.
    image_paths : list of str
    rankings : dict of query identifier to RankedList
        The identifiers are resolved at evaluation, since they depend on the protocol.
    """

    name: str
    version: str
    image_paths: list[str] = field(repr=False, compare=False)
    rankings: dict[str, RankedList] = field(repr=False, compare=False)

    def __str__(self) -> str:
        return f"run {self.name}"

    @property
    def label(self) -> str:
        return f"Run {self.name}"

    @property
    def key(self) -> str:
        return f"{self} {self.version}"

    def get_settings(self) -> dict[str, Any]:
        """Return a flat record for tables and JSON, as `Method.get_settings` does."""
        return {"descriptor": "external run", "method": str(self), "method_version": self.version}


def load_run(file: str | Path, collection: Collection) -> ExternalRun:
    """Read a TREC run, whose lines are `query Q0 image rank score tag`.

    As in trec_eval, the rank is ignored: results are sorted by descending float32 score, then by
    descending id.

    Parameters
    ----------
    file : str or Path
    collection : Collection

    Returns
    -------
    ExternalRun
    """
    path = parse_user_path(file)
    return parse_run(normalize_filename(path.name), read_file(path, limits.current.file_bytes), collection)


def parse_run(name: str, data: bytes, collection: Collection) -> ExternalRun:
    """As `load_run`, from the file's `name` and content, without accessing the file system."""
    limits.check_size_limit(f"{name} takes", len(data), limits.current.file_bytes)
    images, first_lines, image_lines = ImageTable(collection), dict[str, int](), dict[str, int]()
    results: dict[str, dict[int, tuple[float, str]]] = {}
    for line, fields in iterate_fields(name, data, 6):
        try:
            if len(fields) != 6:
                raise CbirError(
                    f"expected the 6 fields of a TREC run (query Q0 image rank score tag), got {len(fields)}."
                    + WHITESPACE_HINT * (len(fields) > 6)
                )
            query, _, identifier, _, score, _ = fields
            if query not in results:
                results[query], first_lines[query] = {}, line
            image_lines.setdefault(identifier, line)
            entry = _parse_score(score), identifier
            if results[query].setdefault(images.get_index(identifier), entry) is not entry:
                raise CbirError(f"{identifier} is ranked twice for the query {query}.")
        except CbirError as error:
            raise CbirError(f"{name}, line {line}: {error}") from None
    if not results:
        raise CbirError(f"The run {name} is empty.")
    check_leading_directories(name, collection, image_lines, {})
    rankings = {query: _sort_results(entries, first_lines[query]) for query, entries in results.items()}
    return ExternalRun(name, hash_content(data)[:12], list(images.indices), rankings)


def _sort_results(entries: dict[int, tuple[float, str]], line: int) -> RankedList:
    """Sort as pytrec_eval does, which holds scores as float32. `entries` has each image's score and id."""
    scores, identifiers = zip(*entries.values(), strict=True)
    with np.errstate(over="ignore"):
        rounded_scores = np.array(scores, np.float32).tolist()
    rows = sorted(zip(rounded_scores, identifiers, entries, strict=True), reverse=True)
    images = np.array([image for *_, image in rows], np.int32)
    return RankedList(images, line, len(set(rounded_scores)) < len(set(scores)))


def _parse_score(text: str) -> float:
    try:
        score = float(text)
    except ValueError:
        score = math.nan
    if math.isnan(score):
        raise CbirError(f"the score must be a number such as 0.25, got {text[:50]!r}.")
    return score
