"""Static content. Any text that a user may have written is escaped here."""

import html
import re
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st
from plotly.graph_objects import Figure
from plotly.io.json import to_json_plotly

from cbir_core.report import Table, escape_markdown, format_html_table
from cbir_core.runtime import hash_strings

from ...figures.style import get_min_width, scale_text
from ..state.session import get_session
from ..state.streamlit_internals import is_fragment_run
from . import browser, projector


def render_chart(figure: Figure, alt: str, **kwargs: Any) -> None:
    """On a narrow screen, a chart whose labels would overlap scrolls sideways."""
    if projector.is_enabled():
        figure = scale_text(figure, projector.TEXT_SCALE)
    config = {"displayModeBar": False} | kwargs.pop("config", {})
    if not (min_width := get_min_width(figure)):
        st.plotly_chart(figure, config=config, alt=alt, **kwargs)
        return
    with st.container(key=f"wide-{min_width}-{alt}"):
        st.html(f'<style>[class*="st-key-wide-{min_width}-"] > * {{ min-width: {min_width}px }}</style>')
        st.plotly_chart(figure, config=config, alt=alt, **kwargs)


def _render_updating_chart(figure: Figure, alt: str, container_key: str, **kwargs: Any) -> None:
    """A chart's id depends on its figure, so a fragment run repeats the mounted one and sends an update."""
    sent = scale_text(figure, projector.TEXT_SCALE) if projector.is_enabled() else figure
    spec = sent.to_dict()
    spec["layout"].pop("template", None)
    identity = {"containerKey": container_key, "revision": hash_strings(to_json_plotly(spec))}
    spec["layout"]["meta"] |= identity
    figure.layout.meta = figure.layout.meta | identity
    mounted_figures = get_session().mounted_figures
    mounted = mounted_figures.get(container_key) if is_fragment_run() else None
    if not mounted or _get_size(mounted) != _get_size(figure):
        mounted = mounted_figures[container_key] = figure
    render_chart(mounted, alt, **kwargs)
    browser.mount_listener("chart_update", container_key, to_json_plotly(spec))


def _get_size(figure: Figure) -> tuple[int, int]:
    return get_min_width(figure), figure.layout.height


def render_clickable_chart(
    figure: Figure,
    alt: str,
    key: str,
    on_event: Callable[[dict], None],
    in_place: bool = False,
    **kwargs: Any,
) -> None:
    """`on_event` gets {"point": a point's id}, not yet validated.

    With `in_place`, the chart is updated and not remounted. It must have no title and no theme colours.
    """

    def dispatch_event() -> None:
        if isinstance(event := st.session_state[state_key].get("event"), dict):
            on_event(event)

    with st.container(key=key):
        if in_place:
            _render_updating_chart(figure, alt, key, **kwargs)
        else:
            render_chart(figure, alt, **kwargs)
        state_key = browser.mount_listener("chart_events", key, on_event_change=dispatch_event)


def render_clickable_heatmap(
    figure: Figure, alt: str, key: str, on_select: Callable[[int, int], None], **kwargs: Any
) -> None:
    """`on_select` gets the row and the column of a cell, from 0."""
    values = figure.data[0].z

    def dispatch_cell(event: dict) -> None:
        if match := re.fullmatch(r"([1-9][0-9]{0,3})-([1-9][0-9]{0,3})", str(event.get("point"))):
            row, column = (int(number) - 1 for number in match.groups())
            if row < len(values) and column < len(values[row]):
                on_select(row, column)

    render_clickable_chart(figure, alt, key, dispatch_cell, **kwargs)


def render_caption(text: str) -> None:
    st.html(f'<p class="cbir-caption">{html.escape(text)}</p>')


def render_error(text: str) -> None:
    st.error("  \n".join(map(escape_markdown, text.splitlines())), icon=":material/error:")


def render_table(table: Table) -> None:
    st.html(f'<div class="cbir-table" tabindex="0">{format_html_table(table)}</div>')


def render_command(command: str, is_essential: bool = False) -> None:
    """Projector mode omits the command, unless `is_essential`: the text before it refers to it."""
    if is_essential or not projector.is_enabled():
        st.code(command, "bash", wrap_lines=True)


def render_image_row(
    images: Sequence[tuple[str, str]], overlays: Sequence[str] = (), min_rem: float = 8, column_count: int = 0
) -> None:
    """Render square images from (data URL, caption) pairs. `overlays` holds markup to lay over each."""
    figures = "".join(
        f'<figure><div><img src="{url}" alt="{html.escape(caption)}">{overlay}</div>'
        f"<figcaption>{html.escape(caption)}</figcaption></figure>"
        for (url, caption), overlay in zip(images, overlays or [""] * len(images), strict=True)
    )
    style = f"--min-width: {min_rem}rem; --columns: {column_count or len(images)}"
    st.html(f'<div class="cbir-pictures" style="{style}">{figures}</div>')


def render_share_bars(title: str, rows: Sequence[tuple[str, str | None, float]]) -> None:
    """Render (name, swatch color, share) rows as bars."""
    items = "".join(
        "<li><span>"
        + (f'<i style="background: {color}"></i>' if color else "")
        + f'{html.escape(name)}</span><span><b style="width: {share:.0%}"></b></span>'
        f"<span>{share:.0%}</span></li>"
        for name, color, share in rows
    )
    st.html(f'<p class="cbir-caption">{html.escape(title)}</p><ul class="cbir-shares">{items}</ul>')


def render_hit_strip(hits: Sequence[bool], k: int) -> None:
    """Render a ranking as a row of ticks and crosses, faded beyond rank `k`."""
    marks = "".join(
        f'<span class="{"hit" * hit} {"beyond" * (index >= k)}">{"✓" if hit else "✕"}</span>'
        for index, hit in enumerate(hits[: max(2 * k, 30)])
    )
    st.html(
        f'<div class="cbir-strip" role="img" aria-label="{sum(hits[:k])} of the first {k} are relevant">'
        f"{marks}</div>"
    )
