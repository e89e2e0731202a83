"""A grid of clickable images. Streamlit's own images have no click event."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import streamlit as st

from ..server.thumbnails import get_thumbnails
from ..services.context import PageContext, open_query_set
from .browser import read_asset
from .controls import catch_errors


class Card(NamedTuple):
    """`grade` adds a verdict; a negative one is junk. `pressed_action` names the button to show as pressed.

    `notes` are lines that wrap, and are never cut short.
    Actions get `id`, by default the path. If `is_external`, the path is among the uploaded query images.
    """

    path: str
    title: str
    detail: str = ""
    rank: int | None = None
    grade: int | None = None
    is_selected: bool = False
    pressed_action: str = ""
    id: str = ""
    is_external: bool = False
    notes: Sequence[str] = ()


class Action(NamedTuple):
    label: str
    callback: Callable[[str], None]


def render_gallery(
    context: PageContext,
    key: str,
    cards: Sequence[Card],
    click: Action,
    buttons: Mapping[str, Action] = {},
    max_columns: int = 6,
) -> None:
    """`buttons` are keyed by icon: search, enlarge, right, wrong, add or remove."""
    actions, key, ids = (
        {"click": click, **buttons},
        f"gallery:{key}",
        [card.id or card.path for card in cards],
    )

    def dispatch_action() -> None:
        event = st.session_state[key].get("action")
        if isinstance(event, dict) and str(event.get("name")) in actions and event.get("id") in ids:
            actions[event["name"]].callback(event["id"])

    member_urls = iter(context.get_thumbnails([card.path for card in cards if not card.is_external]))
    urls = [
        _get_external_thumbnail(context, card.path) if card.is_external else next(member_urls)
        for card in cards
    ]
    data = {
        "cards": [card._asdict() | {"url": url} for card, url in zip(cards, urls, strict=True)],
        "actions": {name: action.label for name, action in actions.items()},
        "columns": max_columns,
    }
    # Without a shadow root, which a dialog's focus trap can't see into. page.css holds the styles.
    mount = st.components.v2.component(
        "cbir_gallery",
        html='<ul class="cbir-gallery"></ul>',
        js=read_asset("gallery.js"),
        isolate_styles=False,
    )
    # Given anything but bytes, Streamlit imports pandas, which delays the first results.
    mount(key=key, data=json.dumps(data).encode(), on_action_change=catch_errors(dispatch_action))


def _get_external_thumbnail(context: PageContext, path: str) -> str:
    images = open_query_set(context.query_set_id)
    assert images is not None
    return get_thumbnails(context.query_set_id, images, [path])[0]


def build_file_cards(context: PageContext, paths: Sequence[str]) -> list[Card]:
    """Title each file with its label, or else its directory."""
    labels, positions = context.collection.labels, context.collection.positions
    split_paths = ((path, *path.rpartition("/")[::2]) for path in paths)
    return [
        Card(path, labels[positions[path]] or directory or "Unlabelled", name)
        for path, directory, name in split_paths
    ]
