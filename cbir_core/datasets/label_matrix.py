"""Label tables with one column of 0 and 1 per label."""

import functools
from collections.abc import Sequence

from ..errors import CbirError
from .csv_parsing import FLAG_WORDS, get_cell, parse_integer
from .headings import find_label_columns, is_metadata_heading, is_split_heading, rank_path_heading

_WORDS = FLAG_WORDS | {"x": True, "": False}


@functools.lru_cache(64)
def _parse_flag(text: str) -> bool | None:
    return _WORDS.get(text.lower(), {1: True, 0: False, -1: False, None: None}.get(parse_integer(text)))


def parse_label_matrix(
    name: str, header: list[str], rows: Sequence[tuple[int, list[str]]], path_column: int
) -> list[list[str]] | None:
    """Return each row's labels, or None if the table is not a matrix."""
    if not header or find_label_columns(header):
        return None
    if path_column == 0 and header[0] and not rank_path_heading(header[0]):
        # R and CelebA write no heading above the names.
        header = [""] * all(get_cell(cells, len(header)) for _, cells in rows) + header
    columns, other_columns = list[int](), list[int]()
    for column, heading in enumerate(header):
        values = [value for _, cells in rows if (value := get_cell(cells, column))]
        if not (heading and values) or column == path_column or is_split_heading(heading):
            continue
        invalid_count = sum(_parse_flag(value) is None for value in values)
        if is_metadata_heading(heading) and (invalid_count or column < path_column):
            continue
        # A column that is mostly other values is no label; a few such values are errors.
        (columns if 2 * invalid_count <= len(values) else other_columns).append(column)
    if len(columns) < 2:
        return None
    if other_columns:
        raise CbirError(
            f"{name} could be a label matrix, but its column {header[other_columns[0]]!r} is not 0 or 1. "
            'Remove that column, or name it "label" if it holds the labels.'
        )
    row_labels = []
    for line, cells in rows:
        flags = {column: _parse_flag(get_cell(cells, column)) for column in columns}
        if invalid := [column for column, flag in flags.items() if flag is None]:
            raise CbirError(
                f"{name}, line {line}: the column {header[invalid[0]]!r} of a label matrix must be 0 or 1, "
                f"got {cells[invalid[0]][:50]!r}."
            )
        if any(cells[len(header) :]):
            raise CbirError(f"{name}, line {line}: the row has more cells than the header's {len(header)}.")
        row_labels.append([header[column] for column, flag in flags.items() if flag])
    return row_labels
