"""Classifying a table's columns by their headings."""

import re

_DELIMITER = re.compile(r"[,;\t|]")
_LABEL_WORD = "(labels?|category|categories|class|classname|tag)"
_PLAIN_LABEL = re.compile(_LABEL_WORD)
_QUALIFIED_LABEL = re.compile(
    f"(true|gt|target|fine|coarse)?({_LABEL_WORD}|classes|cls|targets?)"
    "(label|name|id|idx|index|number|num|no|code|encoded)?|y|ytrue|gt|groundtruth"
)
_PATH = re.compile("(image|img|photo|picture|file|(full|rel|relative)?path)(file|path|name|id)*s?")
_QUERY = re.compile("(query|topic)(image|img)?(file|path|name|id)*|qid")
_JUDGED_IMAGE = re.compile(
    "(relevant|result|gallery|database|db)?(image|img|photo|picture|doc|document|corpus|file|path)"
    "(file|path|name|id|no)*|result|match"
)
_GRADE = re.compile("(relevance)?(grade|score|level|judge?ment)|rel|relevance|relevant|rating|gain|label")
_METADATA = re.compile(
    "(index|row|rank|iter|iteration|q0|set|note|comment|remark|caption|url|date|width|height)s?|unnamed0"
)
_SPLIT = re.compile("(split|subset|partition|k?fold)s?|is(train|training|val|valid|validation|test)")
_GENERIC_IDENTIFIERS = ("id", "ids", "name", "names")


def _normalize_heading(heading: str) -> str:
    return "".join(filter(str.isalnum, heading.lower()))


def find_label_columns(header: list[str]) -> list[int]:
    """Return the indices of the headings that denote a class: label, ClassIndex, class_id, y and so on."""
    headings = list(map(_normalize_heading, header))
    # Beside x, y is a coordinate.
    columns = [
        column
        for column, heading in enumerate(headings)
        if _QUALIFIED_LABEL.fullmatch(heading) and not (heading == "y" and "x" in headings)
    ]
    # One `label1` is a label, but `class_0, class_1, ...` are a classifier's scores.
    numbered_columns = [
        column for column, heading in enumerate(headings) if re.fullmatch(_LABEL_WORD + r"\d+", heading)
    ]
    return sorted(columns + numbered_columns) if len(numbered_columns) == 1 else columns


def find_judgment_columns(header: list[str]) -> list[list[int]]:
    """Return the indices of the headings that denote a query, a judged image and a grade, in that order."""
    headings = list(map(_normalize_heading, header))
    return [
        [column for column, heading in enumerate(headings) if heading == name]
        or [
            column
            for column, heading in enumerate(headings)
            if pattern.fullmatch(heading) and not _DELIMITER.search(header[column])
        ]
        for name, pattern in (("query", _QUERY), ("image", _JUDGED_IMAGE), ("grade", _GRADE))
    ]


def is_plain_label_heading(heading: str) -> bool:
    """True for `label` or `class`, which take precedence over `class_id` or `target`."""
    return bool(_PLAIN_LABEL.fullmatch(_normalize_heading(heading)))


def is_metadata_heading(heading: str) -> bool:
    """True for headings such as `id`, `split` or `note`, which denote neither a label nor a grade."""
    is_known = _METADATA.fullmatch(_normalize_heading(heading)) or heading == "#"
    return bool(is_known or rank_path_heading(heading) or is_split_heading(heading))


def is_split_heading(heading: str) -> bool:
    """True for `fold` or `is_train`. Unlike `note` or `photo`, these are no labels even above 0 and 1."""
    return bool(_SPLIT.fullmatch(_normalize_heading(heading)))


def rank_path_heading(heading: str) -> int:
    """2 for a heading such as `path` or `image_id`, 1 for a bare `id` or `name`, otherwise 0."""
    # Under the wrong delimiter, the whole header `image,id` is one cell.
    normalized = "" if _DELIMITER.search(heading) else _normalize_heading(heading)
    if normalized in _GENERIC_IDENTIFIERS:
        return 1
    return 2 if _PATH.fullmatch(normalized) else 0
