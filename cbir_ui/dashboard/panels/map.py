"""The sections of the Map page."""

import numpy as np
import streamlit as st

import cbir_core as cbir
from cbir_core.search import Projection, select_representatives

from ..services.context import PageContext
from ..services.queries import make_member_parser
from ..state import query_params
from ..state.session import get_session
from ..widgets import controls
from ..widgets.gallery import Card, build_file_cards, render_gallery
from ..widgets.picture_map import Box, MapSelection, render_picture_map
from ..widgets.query_selector import ENLARGE, SEARCH_ON_QUERY_PAGE

PAGE_SIZE = 12
MAX_EXAMPLE_COUNT = 9
SELECTION_KEY = "selection"
PREVIOUS_SEARCH = ("region", "text", "text-only", "color", "wrong", "rounds", "result")
"""The Query page would keep these parameters if its image stayed the same."""


def _parse_box(text: str) -> Box:
    try:
        corners = np.asarray_chkfinite(text.split("_"), float).reshape(2, 2)
    except ValueError:
        raise cbir.CbirError("It must be four numbers, as in 0_0_2.5_3.") from None
    return tuple(np.sort(corners, axis=0).ravel().tolist())


def _read_selection(index: cbir.Index) -> MapSelection:
    box = query_params.read_value("box", _parse_box, None)
    path = query_params.read_value("point", make_member_parser(index), None)
    category = query_params.read_choice("category", index.collection.categories, None)
    return MapSelection(box, index.positions[path] if path and not box else None, category)


def _list_selected_paths(index: cbir.Index, points: np.ndarray, selection: MapSelection) -> list[str]:
    if selection.point is not None:
        return [index.paths[selection.point]]
    if not (selection.box or selection.category):
        return []
    positions, category = np.array(index.collection_order), selection.category
    if box := selection.box:
        positions = positions[((box[:2] <= points) & (points <= box[2:])).all(axis=1)[positions]]
    paths = (index.paths[position] for position in positions.tolist())
    return [path for path in paths if not category or category in index.collection.get_labels(path)]


def render_map(context: PageContext, index: cbir.Index, projection: Projection) -> None:
    points, selection = projection.points.round(3), _read_selection(index)

    def write_selection(updated: MapSelection) -> None:
        box, point, category = updated
        query_params.update_view(
            {
                "box": box and "_".join(f"{edge:.3f}" for edge in box),
                "point": point is not None and index.paths[point],
                "category": category,
            }
        )
        if box and box != selection.box:
            get_session().scroll_target = SELECTION_KEY

    map_column, selection_column = st.columns([2.3, 1], gap="medium")
    with map_column:
        render_picture_map(context, index, points, selection, write_selection)
    with selection_column:
        if selection == MapSelection():
            st.info(
                "Click a picture, select a region, or click a category in the legend, to see its images.",
                icon=":material/select:",
            )
        else:
            _render_selection(context, index, _list_selected_paths(index, points, selection))


def _render_selection(context: PageContext, index: cbir.Index, paths: list[str]) -> None:
    def search_with_selection() -> None:
        image, *others = select_representatives(index, paths, MAX_EXAMPLE_COUNT)
        changes = dict.fromkeys(PREVIOUS_SEARCH) | {"image": image, "right": others}
        query_params.request_navigation("query", changes)

    with st.container(key=SELECTION_KEY, gap="xsmall"):
        with st.container(horizontal=True, gap="xsmall"):
            if len(paths) > 1:
                st.button(
                    "Search with these",
                    type="primary",
                    icon=":material/search:",
                    help=f"With the central image, and up to {MAX_EXAMPLE_COUNT - 1} others as examples.",
                    on_click=controls.catch_errors(search_with_selection),
                    size="small",
                )
            controls.render_button("Clear", dict.fromkeys(MapSelection._fields), size="small")
        st.caption(f"{len(paths):,} selected." + " Click one to search with it." * bool(paths))
    if paths:
        cards = build_file_cards(context, controls.paginate_items(paths, PAGE_SIZE))
        render_gallery(
            context, "selection", cards, SEARCH_ON_QUERY_PAGE, {"enlarge": ENLARGE}, min(len(paths), 3)
        )


def render_closest_pairs(context: PageContext, index: cbir.Index, projection: Projection) -> None:
    st.caption("Near-duplicates come first. Click an image to search with it.")
    ranked_pairs = controls.paginate_items(list(enumerate(projection.pairs, 1)), PAGE_SIZE)
    with st.grid(3, min_column_width=260):
        for slot, (rank, (*positions, distance)) in enumerate(ranked_pairs):
            paths = [index.paths[position] for position in positions]
            cards = [Card(path, f"Distance {distance:.3f}", path, rank) for path in paths]
            render_gallery(context, f"pair-{slot}", cards, SEARCH_ON_QUERY_PAGE, {"enlarge": ENLARGE}, 2)
