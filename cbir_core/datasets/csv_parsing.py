"""Parsing users' CSV files, and finding their column of image paths."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .. import limits
from ..errors import CbirError
from .directories import IMAGE_SUFFIXES
from .headings import find_label_columns, rank_path_heading
from .path_finder import PathFinder
from .paths import get_suffix

DELIMITERS = ",;\t|"
FLAG_WORDS = {"true": True, "yes": True, "false": False, "no": False}
MAX_SAMPLED_NAMES = 200
_EDGE_COLUMNS = 50
_MAX_PATH_LENGTH = 4096
_MAX_MULTILINE_CELL_LENGTH = 131_072

# Under a wrong candidate delimiter, a row of thousands of values is one field. `read_file` bounds the size.
csv.field_size_limit(2**31 - 1)


def read_file(path: Path, max_bytes: int) -> bytes:
    """Return the content of `path`. Raise CbirError if it is unreadable or exceeds `max_bytes`."""
    try:
        limits.check_size_limit(f"{path.name} takes", path.stat().st_size, max_bytes)
        return path.read_bytes()
    except OSError as error:
        raise CbirError(f"Can't read {path}: {error.strerror}.") from error


def decode_text(data: bytes, name: str) -> str:
    """Decode UTF-8 `data`, or raise CbirError with the file's `name` and the invalid line's number."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise CbirError(f'{name}, line {line}: the text is not UTF-8. Save it as "CSV UTF-8".') from error


def iterate_rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that aren't blank, with their line numbers, each cell stripped."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells):
            yield reader.line_num, cells


def get_cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def parse_integer(text: str) -> int | None:
    """Return the whole number in a cell, also as in 2.0, 2,0 or 2e+00, or None for anything else."""
    try:
        value = float(re.sub(r",00?$", "", text).replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return int(value) if value.is_integer() else None


class _Candidate(NamedTuple):
    """A column that may hold the paths. The fields are its evidence, strongest first."""

    is_headed_file_names: bool
    file_name_count: int  # a label or a value such as 1 matches 1.jpg too, but has no suffix
    heading_rank: int
    image_count: int
    is_split: bool
    delimiter: str
    column: int


def parse_path_table(text: str, name: str, finder: PathFinder) -> tuple[list[tuple[int, list[str]]], int]:
    """Parse a CSV table that has a column of image paths.

    The header selects the column. Failing that, the delimiter and column that match the most images do.
    Spaces separate the columns only if no other delimiter gives a match.

    Parameters
    ----------
    text : str
    name : str
        The file's name, for error messages.
    finder : PathFinder

    Returns
    -------
    rows : list of (line number, cells)
        All non-blank rows, including any header.
    path_column : int
    """
    candidates = [
        candidate for delimiter in DELIMITERS for candidate in _find_candidates(text, delimiter, finder)
    ] or _find_candidates(text, " ", finder)
    if not candidates:
        raise CbirError(
            f"No row of {name} names an image of the collection. One column must hold their paths, in UTF-8."
        )
    best, *others = sorted(candidates, key=lambda candidate: candidate[:5], reverse=True)
    for other in others if not best.file_name_count else ():
        is_comparable = (other.delimiter, other.heading_rank) == (best.delimiter, best.heading_rank)
        if is_comparable and other.image_count >= 0.9 * best.image_count:
            first, second = sorted((best.column + 1, other.column + 1))
            raise CbirError(
                f'Columns {first} and {second} of {name} could both name the images. Name only one "path".'
            )
    rows = list(iterate_rows(text, best.delimiter))
    for line, cells in rows:
        if max(map(len, cells)) > _MAX_MULTILINE_CELL_LENGTH and any("\n" in cell for cell in cells):
            raise CbirError(f"{name}, line {line}: a cell spans many lines. Look for an unclosed quote.")
    return rows, best.column


def _find_candidates(text: str, delimiter: str, finder: PathFinder) -> list[_Candidate]:
    header: list[str] = []
    images: dict[int, set[int]] = {}
    images_with_suffix: dict[int, set[int]] = {}
    is_split = False
    for _, cells in iterate_rows(text, delimiter):
        # In a table of vectors, the paths come before or after thousands of values.
        columns = range(len(cells))
        matches = {
            column: image_indices[0]
            for column in sorted({*columns[:_EDGE_COLUMNS], *columns[-_EDGE_COLUMNS:]})
            if 0 < len(cells[column]) <= _MAX_PATH_LENGTH
            and (image_indices := finder.find_matches(cells[column]))
        }
        if not images and is_header(cells, bool(matches)):
            header = cells
            continue
        for column, index in matches.items():
            images.setdefault(column, set()).add(index)
            if get_suffix(cells[column]) in IMAGE_SUFFIXES:
                images_with_suffix.setdefault(column, set()).add(index)
        is_split |= bool(matches) and len(cells) > 1
        if any(len(indices) >= MAX_SAMPLED_NAMES for indices in images_with_suffix.values()):
            break
    ranks, label_columns = dict(enumerate(map(rank_path_heading, header))), find_label_columns(header)
    candidates = []
    for column, indices in images.items():
        rank, name_count = ranks.get(column, 0), len(images_with_suffix.get(column, ()))
        # Bare numbers are no image names in the label column, or if the header points to another column.
        if name_count or rank or not (any(ranks.values()) or column in label_columns):
            is_headed = rank > 0 and name_count > 0
            candidates.append(
                _Candidate(is_headed, name_count, rank, len(indices), is_split, delimiter, column)
            )
    return candidates


def is_header(cells: list[str], names_an_image: bool) -> bool:
    """`image,label` is a header even if there is an image.jpg, but `cat1,y` is a row about cat1.jpg."""
    if any(get_suffix(cell) in IMAGE_SUFFIXES for cell in cells):
        return False
    return any(map(rank_path_heading, cells)) or (not names_an_image and bool(find_label_columns(cells)))
