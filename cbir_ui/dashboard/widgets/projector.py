"""Projector mode: larger text, a collapsed sidebar, and no exports. assets/projector.css holds its styles."""

import streamlit as st

from ..state import query_params
from . import browser, controls

TEXT_SCALE = 20 / 15
"""The root font size in projector.css, divided by the theme's `baseFontSize`."""


def is_enabled() -> bool:
    return query_params.read_flag("projector")


def render_toggle() -> None:
    """Render the toggle, which page.css moves into the header, and apply the mode."""
    with st.container(key="projector-toggle", width="content"):
        is_checked = controls.render_toggle("Projector", "projector")
    st.set_page_config(initial_sidebar_state="collapsed" if is_checked else "auto")
    if is_checked:
        st.html(f"<style>{browser.read_asset('projector.css')}</style>")
