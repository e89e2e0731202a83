"""Serializing a report in the format of a file suffix."""

import functools
import html
import json
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

lazy from plotly.graph_objects import Figure

from cbir_core.errors import SettingError
from cbir_core.report import Report, format_html_table

from .figures import printing
from .figures.printing import FIGURE_FORMATS
lazy from .figures.style import get_file_stem, get_min_width

type FigureFactory = Callable[[], Sequence[Figure]]

TREC_FORMATS = (".run", ".qrels")

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1d2733;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
.scroll { overflow-x: auto }
p, h1 { overflow-wrap: anywhere }
table { border-collapse: collapse; margin-bottom: 2rem; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600; padding: .4rem 0 }
th, td { padding: .25rem .7rem; text-align: right; border-bottom: 1px solid #d9dee5 }
th:first-child, td:first-child { text-align: left }
"""


class _Format(NamedTuple):
    label: str
    write: Callable[[Report, FigureFactory], bytes]


def _write_figures(suffix: str, report: Report, figures: FigureFactory) -> bytes:
    return printing.render_figures(figures(), suffix, description=report.format_provenance())


_WRITERS = {
    # Excel needs the BOM to detect UTF-8.
    ".csv": _Format("CSV", lambda report, _: report.to_csv().encode("utf-8-sig")),
    ".json": _Format(
        "JSON", lambda report, _: json.dumps(report.data, indent=1, ensure_ascii=False).encode()
    ),
    ".tex": _Format("LaTeX", lambda report, _: report.to_latex().encode()),
    ".md": _Format("Markdown", lambda report, _: report.to_markdown().encode()),
    ".html": _Format("HTML report", lambda report, figures: _format_html_report(report, figures()).encode()),
    **{
        suffix: _Format(label, functools.partial(_write_figures, suffix))
        for suffix, label in FIGURE_FORMATS.items()
    },
}
FORMATS = {suffix: entry.label for suffix, entry in _WRITERS.items()}
"""Each suffix's label. FIGURE_FORMATS is the subset that holds only figures."""


def render(report: Report, suffix: str, figures: FigureFactory = list) -> bytes:
    """Return the content of an export file.

    Parameters
    ----------
    report : Report
    suffix : str
        A key of FORMATS.
    figures : callable, optional
        Returns the Plotly figures. It is called only for ".html" and FIGURE_FORMATS.
    """
    if suffix not in _WRITERS:
        raise SettingError(f"suffix must be one of {', '.join(FORMATS)}, got {suffix!r}.")
    return _WRITERS[suffix].write(report, figures)


def render_figure_files(
    figures: Sequence[Figure], suffix: str, width: str = "column", description: str = ""
) -> dict[str, bytes]:
    """Return one file per figure, by a stem such as "precision-at-k". A repeated stem gets -2, -3...

    `suffix`, `width` and `description` are those of `printing.render_figures`.
    """
    files, counts = {}, Counter[str]()
    for figure in figures:
        counts[stem := get_file_stem(figure)] += 1
        files[stem + f"-{counts[stem]}" * (counts[stem] > 1)] = printing.render_figures(
            [figure], suffix, width, description
        )
    return files


def _render_chart(figure: Figure, include_script: bool) -> str:
    chart = figure.update_layout(template="plotly_white").to_html(
        full_html=False, include_plotlyjs=include_script
    )
    return f'<div class="scroll"><div style="min-width: {get_min_width(figure)}px">{chart}</div></div>'


def _format_html_report(report: Report, figures: Sequence[Figure]) -> str:
    """Return a self-contained page, with Plotly's script embedded in the first figure."""
    charts = [_render_chart(figure, index == 0) for index, figure in enumerate(figures)]
    title = html.escape(report.title)
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{title}</title><style>{_STYLE}</style>",
            f"<h1>{title}</h1><p>{html.escape(report.format_provenance())}</p>",
            *(f'<div class="scroll">{format_html_table(table)}</div>' for table in report.tables),
            *(f"<p>{html.escape(note)}</p>" for note in report.notes),
            *charts,
            "</html>",
        ]
    )
