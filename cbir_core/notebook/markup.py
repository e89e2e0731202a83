"""The elements that all displays share. Parameters named `text` are escaped, and `body` is HTML."""

import html
from collections.abc import Iterable

MAX_TEXT_LENGTH = 400

# Text inherits its color and lines are translucent gray, so both suit light and dark themes.
_STYLE = """
.cbir { font: 13px/1.4 system-ui, sans-serif; overflow-wrap: anywhere }
div.cbir p { margin: .4em 0; text-align: left }
.cbir .cbir-title { font-size: 15px; font-weight: 600 }
.cbir .cbir-note { opacity: .75; font-size: 12px }
.cbir .cbir-row { display: flex; flex-wrap: wrap; gap: 12px; margin: 8px 0; align-items: flex-start }
div.cbir figure { margin: 0; width: 128px; font-size: 12px }
.cbir .cbir-frame { display: flex; align-items: center; justify-content: center; height: 128px;
  background: #8882; border-bottom: 4px solid #8886; text-align: center }
.cbir .cbir-frame.cbir-match { border-bottom-color: #2e9e5b }
.cbir .cbir-frame.cbir-mismatch { border-bottom: 4px dashed #e05252 }
div.cbir img, div.cbir div > svg { max-width: 100%; height: auto; margin: 0 }
.cbir .cbir-scroll { overflow-x: auto; margin: 8px 0 }
div.cbir table { border-collapse: collapse; margin: 0; table-layout: auto; color: inherit;
  font-size: inherit; font-variant-numeric: tabular-nums; overflow-wrap: normal }
div.cbir caption { caption-side: top; text-align: left; font-weight: 600; color: inherit; padding: 4px 0 }
div.cbir th, div.cbir td { padding: 3px 10px; text-align: right; border-bottom: 1px solid #8885 }
div.cbir th:first-child, div.cbir td:first-child { text-align: left }
div.cbir td + td { white-space: nowrap }
.cbir summary { cursor: pointer; display: list-item; margin: 4px 0 }
"""


def wrap_output(body: str) -> str:
    # The other classes stop MathJax 2 and 3 from typesetting a name with dollar signs.
    return f'<div class="cbir tex2jax_ignore mathjax_ignore"><style>{_STYLE}</style>{body}</div>'


def truncate_text(text: str, max_length: int = MAX_TEXT_LENGTH) -> str:
    """Shorten `text` in the middle, which keeps a path's file name."""
    half = max_length // 2
    return text if len(text) <= max_length else f"{text[: half - 1]}…{text[-half:]}"


def escape_text(text: str, max_length: int = MAX_TEXT_LENGTH) -> str:
    return html.escape(truncate_text(text, max_length))


def render_paragraph(text: str) -> str:
    return f"<p>{escape_text(text)}</p>"


def render_title(text: str) -> str:
    return f'<p class="cbir-title">{escape_text(text)}</p>'


def render_note(text: str) -> str:
    return f'<p class="cbir-note">{escape_text(text, 2 * MAX_TEXT_LENGTH)}</p>'


def render_row(bodies: Iterable[str]) -> str:
    return f'<div class="cbir-row">{"".join(bodies)}</div>'


def render_details(text: str, body: str, is_open: bool = False) -> str:
    return f"<details{' open' * is_open}><summary>{escape_text(text)}</summary>{body}</details>"


def render_omission(displayed_count: int, total_count: int, plural: str) -> str:
    """Return a note if only the first `displayed_count` items are displayed, or else ""."""
    if total_count <= displayed_count:
        return ""
    return render_note(f"The first {displayed_count:,} of {total_count:,} {plural} are shown.")
