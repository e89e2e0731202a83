"""Ground truth in one file: TREC qrels, or a table of queries, images and grades."""

import functools
import itertools
import re
from collections.abc import Iterator

from ..errors import CbirError
from .collection import Collection
from .csv_parsing import DELIMITERS, FLAG_WORDS, decode_text, get_cell, iterate_rows, parse_integer
from .ground_truth import MAX_GRADE, GroundTruth, GroundTruthBuilder
from .headings import find_judgment_columns, is_metadata_heading
from .identifiers import WHITESPACE_HINT, check_leading_directories, iterate_fields

_MAX_TITLE_ROWS = 20
_MAX_HEADER_OFFSET = 65_536
_GRADE_LIKE_VALUE = re.compile(
    r"[-+\u2212]?\d+([.,]\d+)?%?|true|false|yes|no|[ynx]|good|ok|bad|junk|(ir|not |non-?)?relevant",
    re.IGNORECASE,
)

type Judgment = tuple[int, str, str, str]
"""A line number, then the query, the image and the grade as written."""


def parse_qrels(name: str, data: bytes, collection: Collection, queries: Collection | None) -> GroundTruth:
    """Parse a table if the file has a header with the columns query and image, and otherwise TREC qrels."""
    builder = GroundTruthBuilder(collection, queries)
    query_lines, image_lines = dict[str, int](), dict[str, int]()
    for line, query, image, grade in _find_table(name, data) or _iterate_qrels(name, data):
        query_lines.setdefault(query, line)
        image_lines.setdefault(image, line)
        try:
            builder.add_judgment(builder.find_topic(query), image, _parse_grade(grade))
        except CbirError as error:
            raise CbirError(f"{name}, line {line}: {error}") from None
    member_lines = {
        query: line for query, line in query_lines.items() if not builder.find_topic(query).is_external
    }
    check_leading_directories(name, collection, image_lines, member_lines)
    return builder.build(name)


@functools.lru_cache(64)
def _parse_grade(text: str) -> int:
    if text.lower() in FLAG_WORDS:
        return int(FLAG_WORDS[text.lower()])
    if (grade := parse_integer(text)) is None or grade > MAX_GRADE:
        raise CbirError(
            f"the grade must be a whole number up to {MAX_GRADE:,}, or negative for junk, got {text[:50]!r}."
        )
    return grade


def _iterate_qrels(name: str, data: bytes) -> Iterator[Judgment]:
    for line, fields in iterate_fields(name, data, 4):
        if len(fields) != 4:
            raise CbirError(
                f"{name}, line {line}: expected the 4 fields of TREC qrels (query 0 image grade), got "
                f"{len(fields)}. A table needs a header with the columns query, image and optionally grade."
                + WHITESPACE_HINT
                * (len(fields) > 4)
            )
        yield line, fields[0], fields[2], fields[3]


def _find_table(name: str, data: bytes) -> Iterator[Judgment] | None:
    text = decode_text(data, name)
    for delimiter in DELIMITERS + " ":
        first_rows = itertools.islice(iterate_rows(text[:_MAX_HEADER_OFFSET], delimiter), _MAX_TITLE_ROWS)
        for (line, header), (_, next_row) in itertools.pairwise([*first_rows, (0, [])]):
            query_columns, image_columns, _ = find_judgment_columns(header)
            if query_columns and image_columns and not _is_comment(header, next_row, delimiter):
                rows = (row for row in iterate_rows(text, delimiter) if row[0] > line)
                return _iterate_table(name, line, header, rows)
    return None


def _is_comment(cells: list[str], next_row: list[str], delimiter: str) -> bool:
    """`# query 0 image grade` describes qrels, but NumPy writes a table's header as `# query,image`."""
    return cells[0].startswith("#") and (delimiter == " " or len(next_row) != len(cells))


def _iterate_table(
    name: str, header_line: int, header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> Iterator[Judgment]:
    roles = dict(zip(("query", "image", "grade"), find_judgment_columns(header), strict=True))
    for role, columns in roles.items():
        if len(columns) > 1:
            raise CbirError(
                f"{name}, line {header_line}: {header[columns[0]]!r} and {header[columns[1]]!r} could both "
                f'be the {role}. Name only one of them "{role}".'
            )
    used_columns = [columns[0] for columns in roles.values() if columns]
    # Without a grade column every row is relevant, which would misread grades under an unknown heading.
    suspects = [
        column
        for column, heading in enumerate(header)
        if (heading or column)  # pandas' index has no heading
        and not (roles["grade"] or column in used_columns or is_metadata_heading(heading))
    ]
    for line, cells in rows:
        if cells == header or cells[0].startswith("#"):
            continue
        if any(cells[len(header) :]):
            raise CbirError(f"{name}, line {line}: the row has more cells than the header's {len(header)}.")
        query, image, *grade = values = [get_cell(cells, column) for column in used_columns]
        if not all(values):
            raise CbirError(f"{name}, line {line}: the {list(roles)[values.index('')]} is empty.")
        for column in suspects:
            if _GRADE_LIKE_VALUE.fullmatch(get_cell(cells, column)):
                raise CbirError(
                    f"{name}, line {line}: column {column + 1} ({header[column]!r}) may hold grades. "
                    'Name it "grade", or remove it.'
                )
        yield line, query, image, grade[0] if grade else "1"
