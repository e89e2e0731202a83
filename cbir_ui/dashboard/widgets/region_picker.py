"""The query image, on which a box is dragged to search for that region alone."""

import dataclasses
import json

import streamlit as st

from ..services.queries import Query
from ..state import query_params
from ..state.session import Dialog, get_session
from . import controls, dialogs, display
from .browser import read_asset

CENTER = "center"
DIALOG_SIDE = 1000
KEYBOARD_HINT = "Arrows move the box, Shift and arrows resize it, and Enter searches."
PICKER_HTML = (
    f'<div class="cbir-region" tabindex="0" role="application" aria-label="Region. {KEYBOARD_HINT}">'
    '<img alt="The query" draggable="false"><span hidden></span></div>'
    f'<p class="cbir-key-hint" aria-hidden="true">{KEYBOARD_HINT}</p>'
)


def read_region(query: Query) -> Query:
    """Return `query` with the URL's region. CENTER is replaced by the central half of the image."""
    if query_params.get_text("region") == CENTER:
        width, height = query.get_size()
        corners = width // 4, height // 4, width - width // 4, height - height // 4
        query_params.normalize_view({"region": ",".join(map(str, corners))})
    return dataclasses.replace(query, region=query_params.read_value("region", query.parse_region, None))


def _set_region(query: Query, text: str) -> None:
    query_params.update_view({"region": text.strip() and str(query.parse_region(text))})
    dialogs.set_dialog(None)


def render_region_picker(query: Query, side: int, key: str) -> None:
    def write_box() -> None:
        if shares := st.session_state[key].get("box"):
            pairs = zip(shares, query.get_size() * 2, strict=True)
            _set_region(query, ",".join(str(round(share * length)) for share, length in pairs))

    data: dict[str, object] = {"url": query.get_data_url(side, is_cropped=False), "box": None}
    if query.region:
        data["box"] = [
            value / length for value, length in zip(query.region, query.get_size() * 2, strict=True)
        ]
    mount = st.components.v2.component(
        "cbir_region_picker",
        html=PICKER_HTML,
        js=read_asset("region_picker.js"),
        isolate_styles=False,
    )
    mount(key=key, data=json.dumps(data).encode(), on_box_change=controls.catch_errors(write_box))


def render_region_buttons(query: Query) -> None:
    st.caption("Drag a box on the image.")
    with st.container(horizontal=True, gap="xsmall"):
        st.button(
            "Larger view",
            icon=":material/crop:",
            on_click=dialogs.set_dialog,
            args=(Dialog("region"),),
            size="small",
        )
        if query_params.get_all("text"):
            controls.render_button("Whole image", {"region": None}, icon=":material/close:", size="small")
    if get_session().dialog == Dialog("region"):
        _render_region_dialog(query)


@st.dialog("Search for a region", width="large", on_dismiss=dialogs.set_dialog)
def _render_region_dialog(query: Query) -> None:
    dialogs.rerun_if_closed()
    st.caption("Drag a box around what you are looking for.")
    render_region_picker(query, DIALOG_SIDE, "region-dialog")
    width, height = query.get_size()
    controls.render_bound_widget(
        st.text_input,
        f"Or type its corners as X1,Y1,X2,Y2, within {width:,} × {height:,} pixels",
        key="region",
        value=str(query.region or ""),
        write=lambda text: _set_region(query, text),
    )
    if message := get_session().error_message:
        get_session().error_message = ""
        display.render_error(message)
