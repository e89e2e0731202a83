"""Scripts for what Streamlit doesn't do in the browser. They are in assets/."""

import functools
import json
import secrets
from collections.abc import Callable
from importlib import resources
from typing import Any
from urllib.parse import urlencode

import streamlit as st

from ..state.session import get_session

HIDDEN_KEY = "hidden"
"""page.css takes containers whose key starts with this out of the layout."""


@functools.cache
def read_asset(name: str) -> str:
    return resources.files("cbir_ui.dashboard").joinpath("assets", name).read_text("utf-8")


def _run_script(asset_name: str, **arguments: Any) -> None:
    # The browser runs a script again only if its text differs.
    encoded = json.dumps(arguments | {"nonce": secrets.token_hex(4)}).replace("<", "\\u003c")
    st.html(f"<script>({read_asset(asset_name)})({encoded})</script>", unsafe_allow_javascript=True)


def replace_url() -> None:
    """Write the corrected parameters into the current history entry. Streamlit would push a new one."""
    session = get_session()
    if session.url_aliases:
        aliases = [urlencode(alias, doseq=True) for alias in session.url_aliases]
        search = urlencode(session.parameters, doseq=True)
        _run_script("replace_url.js", search=search, aliases=aliases, isNewSession=session.is_new)


def scroll_to_target() -> None:
    """Show the container that a callback named in `scroll_target`."""
    session = get_session()
    key, session.scroll_target = session.scroll_target, ""
    if key:
        _run_script("scroll_into_view.js", key=key)


def mount_listener(name: str, container_key: str, data: str = "", **callbacks: Callable[[], None]) -> str:
    """Mount the component `name` for a keyed container, and return the key of its state.

    It gets `data`, by default `container_key`.
    """
    key = f"{name}:{container_key}"
    with st.container(key=f"{HIDDEN_KEY}-{key}"):
        mount: Any = st.components.v2.component(f"cbir_{name}", js=read_asset(f"{name}.js"))
        mount(key=key, data=(data or container_key).encode(), **callbacks)
    return key
