"""Selecting the query: from a gallery, at random or by upload."""

import html
import itertools
import random
import sys
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

import cbir_core as cbir
from cbir_core import limits
from cbir_core.datasets import Topic, format_label_set

from ..server import access
from ..server.resources import get_resources
from ..server.upload_store import Files
from ..services.context import PageContext
from ..services.queries import Query, format_topic_region, is_text_combined
from ..state import query_params, uploads
from ..state.session import Dialog, get_session
from .dialogs import rerun_if_closed, set_dialog
from .gallery import Action, build_file_cards, render_gallery
from .region_picker import render_region_picker
from .uploader import render_uploader

WHOLE_IMAGE = dict.fromkeys(["region", "text", "text-only", "color"])
"""The changes that reduce a query to its image. Even an unchanged image needs them."""
PAGE_SIZE = 18
CARD_SIDE = 400
ENLARGED_SIDE = 1400
_UNDECOMPOSED_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})  # noqa: RUF001


def _get_description_changes() -> dict[str, Any]:
    """A new image replaces words and colours, unless the words were combined with the old image."""
    if get_session().page != "query":
        return {}
    return {"text": is_text_combined() and query_params.get_text("text"), "text-only": None, "color": None}


def set_query(image: str) -> None:
    set_dialog(None)
    query_params.update_view({"image": image} | _get_description_changes())


def set_topic(topic: Topic) -> None:
    set_dialog(None)
    query_params.update_view(
        {"image": topic.path, "region": format_topic_region(topic)} | _get_description_changes()
    )


SEARCH = Action("Search with this", set_query)
SEARCH_ON_QUERY_PAGE = Action(
    "Search with this", lambda path: query_params.request_navigation("query", {"image": path} | WHOLE_IMAGE)
)
ENLARGE = Action("Enlarge", lambda path: set_dialog(Dialog("enlarge", path)))


def render_query_card(query: Query) -> None:
    name, label = (
        html.escape(query.name),
        html.escape(format_label_set(query.labels) or ("Example" if query.text else "Query")),
    )
    region = f" · region {query.region}" * bool(query.region)
    with st.container(key="query-card", gap=None):
        render_region_picker(query, CARD_SIDE, "region-card")
        st.html(f'<p class="cbir-query"><b>{label}</b> · {name}{region}</p>')


def render_query_buttons(
    context: PageContext,
    index: cbir.Index,
    add_example: Callable[[str], None] | None = None,
    topics: Sequence[Topic] = (),
) -> None:
    """With `add_example`, the gallery can add an example to the query as well as replace it.

    `topics` are a ground truth's queries, which are then offered first.
    """
    st.button(
        "Choose",
        icon=":material/photo_library:",
        on_click=set_dialog,
        args=(Dialog("choose"),),
        size="small",
    )
    st.button(
        "Random",
        icon=":material/casino:",
        on_click=lambda: (
            set_topic(random.choice(topics)) if topics else set_query(random.choice(index.paths))
        ),
        size="small",
    )
    st.button("Upload", icon=":material/upload:", on_click=set_dialog, args=(Dialog("upload"),), size="small")
    if get_session().dialog == Dialog("choose"):
        _render_gallery_dialog(context, index, add_example, topics)
    elif get_session().dialog == Dialog("upload"):
        _render_upload_dialog()


@st.dialog("Choose a query", width="large", on_dismiss=set_dialog)
def _render_gallery_dialog(
    context: PageContext,
    index: cbir.Index,
    add_example: Callable[[str], None] | None,
    topics: Sequence[Topic],
) -> None:
    rerun_if_closed()
    with st.container(horizontal=True):
        category = st.selectbox("Category", context.collection.categories, index=None, placeholder="All")
        search_text = st.text_input("Name or folder", icon=":material/search:")
    paths, topic_by_path = (
        filter_paths(context, index, category, search_text),
        {topic.path: topic for topic in reversed(topics)},
    )
    is_restricted = bool(topics) and st.toggle("Only the ground truth's queries", True)
    if is_restricted:
        paths = [path for path in paths if path in topic_by_path]
    search = (
        SEARCH._replace(callback=lambda path: set_topic(topic_by_path[path])) if is_restricted else SEARCH
    )
    if not category and not search_text and len(context.collection.categories) > 1:
        stride = max(len(paths) // PAGE_SIZE, 1)  # so that the first page shows every category
        paths = list(itertools.chain.from_iterable(paths[start::stride] for start in range(stride)))
    gallery_slot = st.container()
    page = st.pagination(
        max(-(-len(paths) // PAGE_SIZE), 1), key=f"chooser:{category}:{is_restricted}:{search_text}"
    )

    def add_and_close(path: str) -> None:
        set_dialog(None)
        if add_example:
            add_example(path)

    with gallery_slot:
        cards = build_file_cards(context, paths[(page - 1) * PAGE_SIZE : page * PAGE_SIZE])
        buttons = {"add": Action("Add as one more example", add_and_close)} if add_example else {}
        render_gallery(context, "chooser", cards, search, buttons)
        if not paths:
            st.caption("No image matches.")


def _fold_text(text: str) -> str:
    """Remove case and accents."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text).casefold().translate(_UNDECOMPOSED_LETTERS)
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def filter_paths(
    context: PageContext, index: cbir.Index, category: str | None, search_text: str
) -> list[str]:
    """Return the matching files in the collection's order. The list is cached, so don't modify it."""
    cache, key = get_resources().thumbnails, context.build_cache_key(index.method.key, category, search_text)
    if (paths := cache.get(key)) is None:
        paths = list(index.positions)  # copies included
        if category:
            paths = [path for path in paths if category in index.collection.get_labels(path)]
        for word in _fold_text(search_text).replace("\\", "/").split():
            paths = [path for path in paths if word in _fold_text(path)]
        cache.put(key, paths, sys.getsizeof(paths) + sys.getsizeof(search_text))
    return paths


@st.dialog("Upload a query", on_dismiss=set_dialog)
def _render_upload_dialog() -> None:
    def set_uploaded_query(files: Files, _: object) -> None:
        set_dialog(None)
        set_query(uploads.add_query(*files[0]))

    rerun_if_closed()
    render_uploader("An image in any common format", "query", limits.current.file_bytes, set_uploaded_query)
    st.caption("It stays in memory, for you alone, until you close or reload the tab.")


def render_enlarged_image(context: PageContext) -> None:
    """Render the dialog that ENLARGE opens."""
    dialog = get_session().dialog
    if dialog and dialog.kind == "enlarge" and dialog.path in context.collection.positions:
        _render_enlarged_dialog(context, dialog.path)


@st.dialog("A closer look", width="large", on_dismiss=set_dialog)
def _render_enlarged_dialog(context: PageContext, path: str) -> None:
    def search_and_close() -> None:
        set_dialog(None)
        SEARCH_ON_QUERY_PAGE.callback(path)

    rerun_if_closed()
    (url,), location = context.get_thumbnails([path], ENLARGED_SIDE), context.collection.location
    st.html(f'<img class="cbir-large" src="{url}" alt="{html.escape(path)}">')
    st.code(str(location / path) if location and access.is_local() else path, None, wrap_lines=True)
    st.button("Search with this", type="primary", on_click=search_and_close)
