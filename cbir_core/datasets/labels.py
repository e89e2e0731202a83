"""Assigning each image its categories. None means unlabelled."""

import re
import sys
import unicodedata
from collections import Counter
from collections.abc import Sequence
from posixpath import basename, commonpath, dirname

from ..errors import CbirError
from .csv_parsing import decode_text, get_cell, is_header, parse_path_table
from .directories import IMAGE_SUFFIXES, Skipped
from .headings import find_label_columns, is_plain_label_heading
from .label_matrix import parse_label_matrix
from .path_finder import PathFinder
from .paths import get_suffix, normalize_filename

Labels = list[str | None]
LabelSets = list[tuple[str, ...]]
type Row = tuple[int, list[str]]

LABEL_SOURCES = {
    "auto": "labels.csv if there is one, otherwise folder names",
    "folders": "Folder names",
    "csv": "labels.csv",
    "none": "No labels",
}
LABELING_HINT = (
    "To label a collection, put each category's images in a separate directory, or add a labels.csv "
    "beside them with the columns path and label. A category needs at least two images."
)
# As R, Excel, NumPy and SQL write an empty cell.
_MISSING_VALUES = frozenset(["NA", "N/A", "#N/A", "NaN", "nan", "NULL"])
_CONTAINER_NAMES = frozenset(["images", "image", "imgs", "img", "jpegimages"])
_SPLITS = (
    dict.fromkeys(["train", "training"], "train")
    | dict.fromkeys(["val", "valid", "validation", "dev"], "validation")
    | dict.fromkeys(["test", "testing"], "test")
)
_SPLIT_NAMES = frozenset(_SPLITS)


def find_split(path: str) -> str | None:
    """Return "train", "validation" or "test" for the first directory of `path` that names one, or None."""
    return next((_SPLITS[name] for name in path.casefold().split("/")[:-1] if name in _SPLITS), None)


def find_common_directory(paths: Sequence[str]) -> str:
    """Return the deepest directory that contains all `paths`, with a trailing slash, or ""."""
    common_path = commonpath(list({path.rpartition("/")[0] for path in paths}))
    return common_path and common_path + "/"


def label_by_directory(paths: Sequence[str], common_directory: str) -> Labels:
    """Label each image by the name of its class directory.

    Parameters
    ----------
    paths : sequence of str
    common_directory : str
        A prefix of all `paths` that names no class: "" or a path with a trailing slash.

    Returns
    -------
    list of str or None
        One label per path; None for an image directly in `common_directory`.
    """
    start = len(common_directory)
    directories = [sys.intern(path[start:].rpartition("/")[0]) for path in paths]
    class_directories = _find_class_directories(list(dict.fromkeys(filter(None, directories))))
    labels = _unify_letter_case(list(dict.fromkeys(class_directories.values())))
    return [labels[class_directories[directory]] if directory else None for directory in directories]


def _find_class_directories(directories: list[str]) -> dict[str, str]:
    """Each directory without the trailing levels that name no class, as in `cat/images` or `cat/train`."""
    current = {directory: directory for directory in directories}
    while True:
        names, parent_names = (
            {basename(directory).casefold() for directory in level}
            for level in (current.values(), map(dirname, current.values()))
        )
        # `train` alone can be a class, and `cat` in `train/cat` and `val/cat` is one.
        is_uninformative = len(names) == 1 or names <= _SPLIT_NAMES
        parents_are_classes = len(parent_names) > 1 and "" not in parent_names and parent_names - _SPLIT_NAMES
        removed_names = names if is_uninformative and parents_are_classes else _CONTAINER_NAMES
        shortened = {
            directory: (dirname(path) or path) if basename(path).casefold() in removed_names else path
            for directory, path in current.items()
        }
        if shortened == current:
            return current
        current = shortened


def _unify_letter_case(directories: list[str]) -> dict[str, str]:
    """Each directory's label. `Train/Cat` and `val/cat` share one, but siblings `A` and `a` don't."""
    keys = [(dirname(directory), basename(directory).casefold()) for directory in directories]
    case_sensitive = {name for (_, name), count in Counter(keys).items() if count > 1}
    canonical_labels: dict[str, str] = {}
    return {
        directory: basename(directory)
        if name in case_sensitive
        else canonical_labels.setdefault(name, basename(directory))
        for directory, (_, name) in zip(directories, keys, strict=True)
    }


def format_label_set(labels: Sequence[str]) -> str | None:
    """Return an image's labels as one string for display, or None if there are none."""
    return "; ".join(labels) or None


def parse_label_table(data: bytes, name: str, finder: PathFinder) -> tuple[LabelSets, list[Skipped]]:
    """The labels of `finder`'s images in a table of paths and labels, and the rows that match no image.

    An image has several labels through repeated rows, `a;b` or `a|b` in a cell, or a 0/1 matrix.
    """
    rows, path_column = parse_path_table(decode_text(data, name), name, finder)
    header, rows = _split_header(rows, path_column, finder)
    table_paths = [get_cell(cells, path_column) for _, cells in rows]
    row_names = [f"{name}, line {line}" for line, _ in rows]
    row_labels = parse_label_matrix(name, header, rows, path_column)
    if row_labels is None:
        label_column = _find_label_column(name, header, [cells for _, cells in rows], path_column)
        row_labels = [re.split("[;|]", get_cell(cells, label_column)) for _, cells in rows]
    indices = finder.match_rows(table_paths, row_names)
    if all(index is None for index in indices):
        raise CbirError(f"The paths in {name} name other files than the collection's. Make them relative.")

    label_sets: list[set[str]] = [set() for _ in range(len(finder))]
    unmatched = []
    canonical_labels: dict[str, str] = {}
    for (_, cells), path, texts, row_name, index in zip(
        rows, table_paths, row_labels, row_names, indices, strict=True
    ):
        # A note may have several lines, but a cell that holds other rows has an unclosed quote.
        has_merged_rows = any(re.search(r"\n.*\.\w{3,4}[,;\t|]", cell) for cell in cells if "\n" in cell)
        if has_merged_rows or "\n" in "".join([path, *texts]):
            raise CbirError(f"{row_name}: a cell spans several lines. Look for an unclosed quote.")
        if index is None:
            reason = (
                f"{path!r} is in another directory."
                if finder.find_matches(path)
                else f"No image is called {path!r}."
            )
            unmatched.append(Skipped(row_name, reason))
            continue
        for label in filter(None, (" ".join(normalize_filename(text).split()) for text in texts)):
            if label in _MISSING_VALUES:
                unmatched.append(
                    Skipped(row_name, f"{label!r} marks a missing value, so it is no label of {path}.")
                )
            else:
                label_sets[index].add(canonical_labels.setdefault(_normalize_label(label), label))
    return [tuple(sorted(labels)) for labels in label_sets], unmatched


def _normalize_label(label: str) -> str:
    """Equal for spellings of one label: any letter case or character width, and 2.0 for 2."""
    folded = unicodedata.normalize("NFKC", label).casefold().strip("\0\u200b\ufeff")
    return re.sub(r"^(\d+)\.0$", r"\1", folded)


def _split_header(rows: list[Row], path_column: int, finder: PathFinder) -> tuple[list[str], list[Row]]:
    """The header, which may be empty, and the data rows. Titles above the header are dropped."""
    header_row = None
    for row, (_, cells) in enumerate(rows):
        path = get_cell(cells, path_column)
        names_an_image = bool(finder.find_matches(path))
        if is_header(cells, names_an_image) and len(cells) > 1:
            header_row = row
        elif names_an_image or get_suffix(path) in IMAGE_SUFFIXES:
            break
    header_row = row - 1 if header_row is None else header_row
    return rows[header_row][1] if header_row >= 0 else [], rows[header_row + 1 :]


def _find_label_column(name: str, header: list[str], rows: list[list[str]], path_column: int) -> int:
    nonempty_columns = sorted(
        {column for cells in rows for column, cell in enumerate(cells) if cell} - {path_column}
    )
    label_columns = [column for column in find_label_columns(header) if column in nonempty_columns]
    plain_columns = [column for column in label_columns if is_plain_label_heading(header[column])]
    label_columns = plain_columns or label_columns
    if len(label_columns) == 1 and header[-1] and nonempty_columns[-1] >= len(header):
        raise CbirError(f"{name} has a row with more cells than its header. Quote labels that hold a comma.")
    if len(nonempty_columns) > 1 and nonempty_columns[0] == 0 and header[:1] == [""]:
        del nonempty_columns[0]  # pandas' index
    if not nonempty_columns or (not label_columns and set(find_label_columns(header)) - {path_column}):
        raise CbirError(f"{name} has paths but no column of labels, or that column is empty.")
    if len(label_columns or nonempty_columns) == 1:
        return (label_columns or nonempty_columns)[0]
    raise CbirError(f'{name} has several columns that could hold the labels. Name only one of them "label".')
