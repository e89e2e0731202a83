"""Describing a query without an example: by words, or by painted colours."""

import html
import json
import math

import streamlit as st

from cbir_core.descriptors import DESCRIPTORS
from cbir_core.errors import CbirError
from cbir_core.imaging import Colors, format_colors, parse_colors
from cbir_core.methods import TEXT_DESCRIPTOR
from cbir_core.search import Description, parse_description

from ..services.queries import Query, is_text_combined
from ..state import query_params
from . import controls
from .browser import read_asset

INITIAL_COLOR = "#e8781e"
GRIDS = {1: "One colour", 2: "2 × 2", 4: "4 × 4"}


def _read_colors() -> Colors | None:
    """Unlike other repeated parameters, `color` keeps its order and its duplicates."""
    if not (values := query_params.get_all("color")):
        return None
    try:
        return parse_colors(values)
    except CbirError as error:
        query_params.ignore_value("color", values[0], str(error))
        query_params.normalize_view({"color": None}, reset_dependents=True)
        return None


def _parse_text(text: str) -> Description | None:
    if query_params.get_all("color"):
        raise CbirError("Words and colours can't be combined.")
    return parse_description(text, None)


def _write_text(text: str) -> None:
    description = parse_description(text, None) if text.strip() else None
    is_alone = not (description and is_text_combined())
    query_params.update_view({"text": description and description.text, "text-only": is_alone, "color": None})


def _write_colors(colors: Colors) -> None:
    values = [color or "none" for color in format_colors(colors)]
    query_params.update_view({"color": values, "text": None, "text-only": None})


def read_description() -> Description | None:
    """Return the words or colours to search for, if there are any and they can be answered."""
    colors, words = _read_colors(), query_params.read_value("text", _parse_text, None)
    if words and (installation_hint := DESCRIPTORS[TEXT_DESCRIPTOR].check_dependencies()):
        st.info(f"{installation_hint} Meanwhile, this is the search by image.", icon=":material/extension:")
        return None
    return Description(colors=colors) if colors else words


def render_text_box() -> None:
    controls.render_bound_widget(
        st.text_input,
        "Search by words",
        key="text",
        value=query_params.get_text("text"),
        write=_write_text,
        placeholder="To search by words, start with python3 run.py --neural"
        if DESCRIPTORS[TEXT_DESCRIPTOR].check_dependencies()
        else "Such as a red bus",
        icon=":material/search:",
        label_visibility="collapsed",
    )


def render_words(query: Query, example_id: str) -> None:
    """`example_id` is the value of `image` that the words can be combined with."""

    def write_combined(is_combined: bool) -> None:
        query_params.update_view({"text": query.text, "text-only": not is_combined, "image": example_id})

    st.html(f'<p class="cbir-words">“{html.escape(query.text or "")}”</p>')
    controls.render_bound_widget(
        st.toggle, "With an example image", key="text-only", value=query.has_image, write=write_combined
    )


def render_grid_menu(colors: Colors) -> None:
    grid = math.isqrt(len(colors))

    def write_grid(new_grid: int) -> None:
        rows = [row * grid // new_grid for row in range(new_grid)]
        resized = tuple(colors[row * grid + column] for row in rows for column in rows)
        _write_colors(resized if any(resized) else (next(filter(None, colors)),) * len(resized))

    controls.render_bound_widget(
        st.segmented_control,
        "Blocks to paint",
        list(GRIDS),
        key="paint-grid",
        value=grid,
        write=write_grid,
        format_func=GRIDS.get,
        required=True,
        size="small",
        label_visibility="collapsed",
    )


def render_painter(colors: Colors) -> None:
    key = "painter"

    def write_painting() -> None:
        if painted := st.session_state[key].get("colors"):
            _write_colors(parse_colors(painted))

    mount = st.components.v2.component(
        "cbir_color_painter",
        html='<div class="cbir-painter"><div></div><div></div></div>',
        js=read_asset("color_painter.js"),
        isolate_styles=False,
    )
    mount(
        key=key,
        data=json.dumps(format_colors(colors)).encode(),
        on_colors_change=controls.catch_errors(write_painting),
    )
    st.caption("Pick a colour" + ", then paint the blocks" * (len(colors) > 1) + ".")
