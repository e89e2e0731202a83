"""Escaping and table syntax for CSV, Markdown and LaTeX. User text is never interpreted as markup."""

import math
import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from .cells import MISSING_VALUE, BoldText

LATEX_PAGE_CHARACTERS = 75


def format_csv_value(value: Any) -> Any:
    if isinstance(value, float) and math.isnan(value):
        return MISSING_VALUE
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]|[\t\r]", value)
    return f"'{value}" if is_formula else value


def escape_markdown(text: str) -> str:
    """Return `text` on one line, with Markdown syntax, emoji codes and autolinks escaped."""
    return re.sub(r"[\\`*_\[\]<>|&$~#!]|:(?=\S)|(?<=www)\.|@", r"\\\g<0>", " ".join(text.split()))


def format_markdown_cell(text: str) -> str:
    return f"**{escape_markdown(text)}**" if isinstance(text, BoldText) else escape_markdown(text)


# pdflatex stops at these characters, which are common in the names of methods.
_MATH_SYMBOLS = {"≤": "leq", "≥": "geq", "≈": "approx", "∞": "infty", "\N{SCRIPT SMALL L}": "ell"} | {
    letter: (str.title if letter.isupper() else str.lower)(name).replace("amda", "ambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
    for name in unicodedata.name(letter).split()[-1:]
}
_LATEX_ESCAPES = {character: rf"\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    **{character: rf"$\{command}$" for character, command in _MATH_SYMBOLS.items()},
    "−": "$-$",
    "×": r"$\times$",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
}


def escape_latex(text: str) -> str:
    printable = "".join(character if character.isprintable() else "?" for character in " ".join(text.split()))
    return re.sub("-(?=-)", "-{}", printable.translate(str.maketrans(_LATEX_ESCAPES)))


def format_latex_table(caption: str, columns: list[str], rows: Sequence[list[str]], note: str = "") -> str:
    # \relax stops the line break before a row from taking its leading * or [ as an option.
    header, *body = (
        r"\relax " * row[0].startswith(("*", "[")) + " & ".join(map(escape_latex, row)) + r" \\"
        for row in [columns, *rows]
    )
    length = sum(max(map(len, column)) + 3 for column in zip(columns, *rows, strict=True))
    width = r"\linewidth" if length > LATEX_PAGE_CHARACTERS else ""
    return format_latex_float(caption, "l" + "r" * (len(columns) - 1), [header], body, width, note)


def format_latex_float(
    caption: str, alignments: str, header: Sequence[str], body: Sequence[str], width: str, note: str = ""
) -> str:
    """Return a table environment around rows of LaTeX, scaled to `width` unless that is empty."""
    lines = [rf"\begin{{tabular}}{{{alignments}}}", r"\hline", *header, r"\hline", *body]
    lines += [r"\hline", r"\end{tabular}"]
    if width:
        lines = [
            r"\providecommand{\resizebox}[3]{#3}",
            rf"\resizebox{{{width}}}{{!}}{{%",
            *lines[:-1],
            lines[-1] + "}",
        ]
    if note:
        lines.append(rf"\par\smallskip\parbox{{\linewidth}}{{\footnotesize {escape_latex(note)}}}")
    preamble = [r"\begin{table}[htp]", r"\centering\small", rf"\caption{{{escape_latex(caption)}}}"]
    return "\n".join([*preamble, *lines, r"\end{table}", ""])
