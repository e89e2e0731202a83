"""Which dialog is open. A callback inside a dialog reruns only the dialog."""

import streamlit as st

from ..state.session import Dialog, get_session


def set_dialog(dialog: Dialog | None = None) -> None:
    get_session().dialog = dialog


def rerun_if_closed() -> None:
    if get_session().dialog is None:
        st.rerun()
