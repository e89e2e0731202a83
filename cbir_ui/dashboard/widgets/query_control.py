"""The one control for the query: an image, a region of it, words or colours."""

import streamlit as st

from cbir_core.search import Description

from ..services.queries import Query
from ..state import query_params
from . import controls, description_form, query_selector, region_picker

QUERY_KINDS = {"image": "Image", "region": "Region", "words": "Words", "color": "Colour"}
_INITIAL_PARAMETERS: dict[str, dict[str, str]] = {
    "image": {},
    "region": {"region": region_picker.CENTER},
    "words": {"text-only": "yes"},
    "color": {"color": description_form.INITIAL_COLOR},
}


def read_query_kind() -> str:
    """`text-only` without `text` is a search by words whose text is still to be typed."""
    if query_params.get_all("color"):
        return "color"
    if query_params.get_all("text") or query_params.read_flag("text-only"):
        return "words"
    return "region" if query_params.get_all("region") else "image"


def _write_query_kind(kind: str) -> None:
    query_params.update_view(query_selector.WHOLE_IMAGE | _INITIAL_PARAMETERS[kind])


def render_kind_menu(description: Description | None) -> None:
    """Render the kinds, and the input of words or colours. They stay usable while an index is built."""
    kind = read_query_kind()
    controls.render_bound_widget(
        st.segmented_control,
        "Search by",
        list(QUERY_KINDS),
        key="query-kind",
        value=kind,
        write=_write_query_kind,
        format_func=QUERY_KINDS.get,
        required=True,
        label_visibility="collapsed",
    )
    if description and description.colors:
        description_form.render_grid_menu(description.colors)
    elif kind == "words":
        description_form.render_text_box()


def render_query_preview(query: Query, example: Query) -> None:
    if query.colors:
        description_form.render_painter(query.colors)
    elif query.text:
        description_form.render_words(query, query_params.get_text("image") or example.name)
    if query.has_image:
        query_selector.render_query_card(query)
    if query.has_image and query.region:
        region_picker.render_region_buttons(query)
    if read_query_kind() == "words" and not query_params.get_all("text"):
        st.caption("Until you enter words, this is the search by image.")
