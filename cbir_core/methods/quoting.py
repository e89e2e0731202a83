"""Quoted values in method strings, for a value such as a directory that contains a separator."""

import re

PART_SEPARATOR = r"(?<![0-9]e)\+"  # not the sign of an exponent
# As in CSV, a quote is doubled inside quotes. A backslash is literal, for Windows paths.
_QUOTED_VALUE = re.compile(r"""=\s*("(?:[^"]|"")*"|'(?:[^']|'')*')(?=[\s+>]|$)""")
_NEEDS_QUOTES = re.compile(rf"""[\s>]|{PART_SEPARATOR}|^["']|=["']""")


def quote_value(value: str) -> str:
    """Return `value` as it must be written after "=" in a method string."""
    return '"' + value.replace('"', '""') + '"' if _NEEDS_QUOTES.search(value) else value


def unquote_value(text: str) -> str:
    """Invert `quote_value`. Single quotes are accepted too."""
    return text[1:-1].replace(text[0] * 2, text[0]) if _QUOTED_VALUE.fullmatch(f"={text}") else text


def split_unquoted(separator: str, text: str, max_splits: int = 0) -> list[str]:
    """Split like `re.split` with the pattern `separator`, except inside quoted values."""
    masked = _QUOTED_VALUE.sub(lambda match: match[0].replace(match[1], "_" * len(match[1])), text)
    spans = [match.span() for match in re.finditer(separator, masked)][: max_splits or None]
    starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]
