"""A row of images whose first one reports clicks."""

from collections.abc import Callable, Sequence

import streamlit as st

from ..state import query_params
from ..state.parameters import Changes
from . import browser, display


def render_clickable_row(
    images: Sequence[tuple[str, str]], key: str, get_changes: Callable[[float, float], Changes]
) -> None:
    """`get_changes` maps a click's x and y, as fractions in [0, 1) of the first image, to URL changes."""

    def dispatch_click() -> None:
        match st.session_state[state_key].get("point"):
            case [int() | float() as x, int() | float() as y] if 0 <= x < 1 and 0 <= y < 1:
                query_params.update_view(get_changes(x, y))

    with st.container(key=key):
        st.html(f"<style>.st-key-{key} figure:first-child img {{ cursor: crosshair }}</style>")
        display.render_image_row(images, min_rem=7)
        state_key = browser.mount_listener("image_clicks", key, on_point_change=dispatch_click)
