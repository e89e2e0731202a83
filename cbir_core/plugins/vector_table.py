"""Parsing a CSV of precomputed vectors. A class or row number among the features would inflate scores."""

import re
from collections import Counter

import numpy as np

from ..datasets import IMAGE_SUFFIXES, Collection, find_label_columns, get_suffix, parse_path_table
from ..errors import CbirError

_METADATA_WORDS = {"class", "label", "category", "target", "id", "index", "idx", "row", "fold", "split"}
_PATH_WORDS = {"path", "file", "filename", "filepath", "image", "img", "name"}
_QUALIFIER_WORDS = _PATH_WORDS | {"number", "num", "no", "code", "true"}
MIN_ROWS_FOR_ROW_NUMBERS = 4


def parse_vector_table(text: str, name: str, collection: Collection) -> tuple[list[str], np.ndarray]:
    """Extract the paths and the feature columns of a table.

    Parameters
    ----------
    text : str
    name : str
        The file's name, for error messages.
    collection : Collection

    Returns
    -------
    paths : list of str
    vectors : ndarray of shape (len(paths), dimension)

    Raises
    ------
    CbirError
        If a row is malformed, or a column could be either a feature or metadata.
    """
    rows, path_column = parse_path_table(text, name, collection.path_finder)
    header: list[str] = []
    while rows and not _is_data_row(rows[0][1], path_column, collection):
        header = rows.pop(0)[1]
    if not rows:
        raise CbirError(f"{name} has a header but no row with an image's path and its numbers.")
    for _, cells in rows:
        while not cells[-1]:
            cells.pop()
    column_count = len(rows[0][1])
    if path_column == 0 and len(header) == column_count - 1 > 0 and not _is_path_heading(header[0]):
        header = ["path", *header]  # R writes no heading for its row names
    excluded = _find_metadata_columns(header, name)
    columns = [column for column in range(path_column + 1, column_count) if column not in excluded]
    columns = columns or [column for column in range(path_column) if column not in excluded]

    vectors = np.empty((len(rows), len(columns)))
    for vector, (line, cells) in zip(vectors, rows, strict=True):
        is_complete = columns and len(cells) > max(path_column, columns[-1])
        if not is_complete or not excluded.issuperset(range(column_count, len(cells))):
            raise CbirError(f"{name}, line {line}: every row needs a path and equally many numbers.")
        try:
            vector[:] = np.array([cells[column] for column in columns], np.float64)
        except ValueError as error:
            raise CbirError(f"{name}, line {line}: {error}. Write plain numbers such as 0.25.") from error
    paths = [cells[path_column] for _, cells in rows]
    matches = map(collection.path_finder.find_matches, paths)
    labels = [collection.labels[positions[0]] if positions else None for positions in matches]
    headings = [header[column] if column < len(header) else "" for column in columns]
    if ambiguous := _find_ambiguous_column(headings, vectors, labels):
        index, reason = ambiguous
        raise CbirError(
            f"{name}: column {repr(headings[index]) if headings[index] else columns[index] + 1} {reason}, so "
            'it may not be a feature. Name it "label" or "id" to ignore it, or number the headings of all '
            "features, as in f0, f1, f2."
        )
    return paths, vectors


def _is_data_row(cells: list[str], path_column: int, collection: Collection) -> bool:
    path = cells[path_column] if path_column < len(cells) else ""
    # The heading "image" does not refer to image.jpg.
    return get_suffix(path) in IMAGE_SUFFIXES or bool(
        collection.path_finder.find_matches(path) and path.lower() not in _PATH_WORDS
    )


def _split_words(heading: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", heading)}


def _is_path_heading(heading: str) -> bool:
    return not heading or not _split_words(heading).isdisjoint(_PATH_WORDS) or heading.lower() == "id"


def _find_numbered_columns(headings: list[str]) -> set[int]:
    """The columns in a series such as f0, f1, ... or 0, 1, ..."""
    patterns = [re.sub(r"\d+", "0", heading) for heading in headings]
    counts = Counter(patterns)
    return {column for column, pattern in enumerate(patterns) if "0" in pattern and counts[pattern] > 1}


def _find_metadata_columns(header: list[str], name: str) -> set[int]:
    # Beside named features, as in Y, Cb, Cr, a column called y is one of them.
    has_series = bool(_find_numbered_columns(header))
    columns = {column for column in find_label_columns(header) if has_series or header[column].lower() != "y"}
    for column, heading in enumerate(header):
        words = _split_words(heading) - _QUALIFIER_WORDS
        if words and words <= _METADATA_WORDS:
            columns.add(column)
    if series := sorted(columns & _find_numbered_columns(header)):
        raise CbirError(
            f"{name}: the columns {header[series[0]]!r} to {header[series[-1]]!r} could be labels or "
            "features. Delete them, or rename them as in f0, f1, f2."
        )
    # pandas saves its index without a heading, and names that column when it reads the file again.
    columns |= {column for column, heading in enumerate(header) if heading.startswith("Unnamed: ")}
    return columns | ({0} if header[:1] == [""] else set())


def _find_ambiguous_column(
    headings: list[str], vectors: np.ndarray, labels: list[str | None]
) -> tuple[int, str] | None:
    """The first column of integers that looks like metadata, and the reason."""
    numbered = _find_numbered_columns(headings)
    is_integer = (vectors == np.rint(vectors)).all(axis=0)
    labeled_rows = [row for row, label in enumerate(labels) if label is not None]
    class_count = len({labels[row] for row in labeled_rows})
    # pandas heads any array's columns 0, 1, ..., so those headings don't declare a feature.
    declared = {index for index in numbered if not headings[index].isdigit()}
    for index in sorted(set(np.flatnonzero(is_integer).tolist()) - declared):
        if numbered and index not in numbered:
            return index, "holds integers and is not numbered like the other columns"
        if not _split_words(headings[index]).isdisjoint(_METADATA_WORDS):
            return index, "holds integers and is named like a class or an identifier"
        if is_integer.all():  # counts: integers don't indicate metadata
            continue
        values = vectors[:, index]
        pairs = {(labels[row], values[row]) for row in labeled_rows}
        if 1 < class_count == len(pairs) == len(set(values[labeled_rows])) < len(labeled_rows):
            return index, "holds one integer per category"
        if len(values) >= MIN_ROWS_FOR_ROW_NUMBERS and (np.diff(np.sort(values)) == 1).all():
            return index, "numbers the rows"
    return None
