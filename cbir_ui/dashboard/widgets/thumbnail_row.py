"""Compact rankings for the lessons: one row of thumbnails, and bars aligned with its columns."""

import html
from collections.abc import Sequence
from typing import NamedTuple

import streamlit as st

from .browser import read_asset


class Thumbnail(NamedTuple):
    """`verdict` adds a tick or a cross."""

    url: str
    path: str
    caption: str = ""
    verdict: bool | None = None
    is_selected: bool = False


class Bar(NamedTuple):
    """`height` and `outline_height` are fractions of the plot's height."""

    height: float
    label: str
    is_counted: bool = True
    outline_height: float = 0


def render_styled_html(markup: str) -> None:
    """Render `markup` with thumbnail_row.css, which only the lessons load."""
    st.html(f"<div>{markup}</div><style>{read_asset('thumbnail_row.css')}</style>")


def _format_figure(thumbnail: Thumbnail) -> str:
    path = html.escape(thumbnail.path)
    badge = {True: '<b class="hit">✓</b>', False: "<b>✕</b>", None: ""}[thumbnail.verdict]
    return (
        f'<figure class="{"selected" * thumbnail.is_selected}">'
        f'<div><img src="{thumbnail.url}" alt="{path}" title="{path}">{badge}</div>'
        f"<figcaption>{html.escape(thumbnail.caption)}</figcaption></figure>"
    )


def _format_query(url: str) -> str:
    return f'<figure class="query"><div><img src="{url}" alt="The query"><b>query</b></div></figure>'


def render_thumbnail_row(title: str, query_url: str, thumbnails: Sequence[Thumbnail]) -> None:
    figures = _format_query(query_url) + "".join(map(_format_figure, thumbnails))
    render_styled_html(
        f'<p class="cbir-caption">{html.escape(title)}</p><div class="cbir-row">{figures}</div>'
    )


def render_query_line(query_url: str, text: str) -> None:
    render_styled_html(
        f'<div class="cbir-row line">{_format_query(query_url)}<p>{html.escape(text)}</p></div>'
    )


def render_rank_bars(title: str, bars: Sequence[Bar]) -> None:
    columns = "".join(
        f'<li class="{"counted" * bar.is_counted}"><div><u style="height: {bar.outline_height:.1%}"></u>'
        f'<i style="height: {bar.height:.1%}"></i></div>{html.escape(bar.label)}</li>'
        for bar in bars
    )
    render_styled_html(
        f'<ol class="cbir-rank-bars">{columns}</ol><p class="cbir-caption">{html.escape(title)}</p>'
    )
