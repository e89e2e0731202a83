"""Fitting text into a figure: estimated widths, wrapping, and short labels that stay distinct."""

import html
import itertools
import math
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable

MAX_LABEL_LENGTH = 26


def estimate_width(text: str, font_size: int = 13) -> int:
    """In pixels, for a wide sans-serif font. Only the browser knows the exact width."""
    ems = (
        1.0 if unicodedata.east_asian_width(character) in "WF" or character in "MWmw…%@"
        else 0.74 if character.isupper()
        else 0.36 if character in " .,:;'()fijlrt"
        else 0.64
        for character in text
    )  # fmt: skip
    return math.ceil(font_size * sum(ems))


def wrap_lines(text: str, is_short_enough: Callable[[str], bool]) -> list[str]:
    """The longest lines of `text` that all satisfy `is_short_enough`."""
    for length in range(max(len(text), 1), 0, -1):
        lines = textwrap.wrap(text, length)
        if all(map(is_short_enough, lines)):
            break
    return lines


def wrap_text(text: str, width: int, font_size: int) -> list[str]:
    """HTML-escaped lines of at most `width` pixels."""
    lines = wrap_lines(text, lambda line: estimate_width(line, font_size) <= width)
    return [html.escape(line, quote=False) for line in lines]


def shorten_labels(names: Iterable[str], max_length: int = MAX_LABEL_LENGTH) -> list[str]:
    """Distinct labels of at most `max_length` characters. Each keeps the part where its name differs."""
    names = list(names)
    prefix_lengths = dict.fromkeys(names, 0)
    for pair in itertools.pairwise(sorted(prefix_lengths)):
        for name in pair:
            prefix_lengths[name] = max(prefix_lengths[name], _count_common_prefix(*pair))
    labels = [_elide_name(name, prefix_lengths[name], max_length) for name in names]
    counts = Counter(labels)
    # Names that differ in several distant parts can still collide.
    return [
        label
        if counts[label] == 1
        else _truncate_text(label, max_length - len(f" #{number}")) + f" #{number}"
        for number, label in enumerate(labels, 1)
    ]


def _count_common_prefix(first: str, second: str) -> int:
    return sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, first, second, strict=False)))


def _truncate_text(name: str, max_length: int) -> str:
    return name if len(name) <= max_length else name[: max_length - 1] + "…"


def _elide_name(name: str, prefix_length: int, max_length: int) -> str:
    """`prefix_length` is the length of the longest prefix that `name` shares with another name."""
    context_length = max_length // 4
    if len(name) <= max_length or prefix_length < max_length - context_length:
        return _truncate_text(name, max_length)
    tail_length = max_length - context_length - 1
    start = min(prefix_length - context_length, len(name) - tail_length)
    return f"{name[:context_length]}…{_truncate_text(name[start:], tail_length)}"
