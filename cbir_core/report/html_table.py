"""A table as HTML, with its text escaped."""

import html
from collections.abc import Sequence

from .cells import BoldText
from .model import Table


def format_html_table(table: Table) -> str:
    def format_text(text: str) -> str:
        return f"<strong>{html.escape(text)}</strong>" if isinstance(text, BoldText) else html.escape(text)

    def format_row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{format_text(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(format_row("td", cells) for cells in table.format_rows())
    header = format_row("th", table.columns)
    return f"<table><caption>{html.escape(table.title)}</caption>{header}{body}</table>"
