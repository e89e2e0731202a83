"""A study's results as a LaTeX table. Collections are stacked, since side by side they exceed a page."""

from collections.abc import Sequence
from typing import NamedTuple

from ..report import BoldText, escape_latex, format_latex_float
from ..runtime import split_batches

SIGNIFICANCE_MARK = "†"
MAX_PAGE_METHODS = 16
"""Each takes two lines. A float can't span pages, so more methods continue in another one."""
_SHRINK_TO_FIT = r"\ifdim\width>\linewidth\linewidth\else\width\fi"


class LatexRow(NamedTuple):
    """One method on one collection. `intervals` go below the first `cells`."""

    collection: str
    name: str
    cells: Sequence[str]
    intervals: Sequence[str]


def format_results_latex(caption: str, headings: Sequence[str], rows: Sequence[LatexRow], note: str) -> str:
    """Return the table for \\input. It needs no package; with graphicx, a wide one is scaled to fit."""
    header = [_join_cells("Method", *map(escape_latex, headings))]
    floats = []
    for page, page_rows in enumerate(split_batches(rows, MAX_PAGE_METHODS)):
        body: list[str] = []
        for index, (collection, name, cells, intervals) in enumerate(page_rows):
            if index == 0 or collection != page_rows[index - 1].collection:
                title = rf"\multicolumn{{{len(headings) + 1}}}{{l}}{{\textit{{{escape_latex(collection)}}}}}"
                body += [r"\hline"] * (index > 0) + [_join_cells(title)]
            # \quad also stops the previous line break from taking a leading * or [ as an option.
            body.append(_join_cells(rf"\quad {escape_latex(name)}", *map(_format_number, cells)))
            body.append(_join_cells("", *(rf"{{\scriptsize {text}}}" for text in intervals)) + "[3pt]")
        page_caption = caption + " Continued." * (page > 0)
        alignments = "l" + "c" * len(headings)
        floats.append(format_latex_float(page_caption, alignments, header, body, _SHRINK_TO_FIT, note))
    return "\n".join(floats)


def _join_cells(*cells: str) -> str:
    return " & ".join(cells) + r" \\"


def _format_number(text: str) -> str:
    number = escape_latex(text.removesuffix(SIGNIFICANCE_MARK))
    # \rlap gives the mark no width, so that the digits stay aligned.
    mark = r"\rlap{$^\dagger$}" * text.endswith(SIGNIFICANCE_MARK)
    return (rf"\textbf{{{number}}}" if isinstance(text, BoldText) else number) + mark
