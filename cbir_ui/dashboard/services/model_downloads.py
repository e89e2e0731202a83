"""Asking before a pretrained model is downloaded."""

from collections.abc import Iterable

import streamlit as st

import cbir_core as cbir
from cbir_core.experiments import System
from cbir_core.limits import format_size
from cbir_core.report import escape_markdown

from ..state.session import get_session
from .job_progress import PageStopped


def require_download_consent(methods: Iterable[System]) -> None:
    """Stop the page until the user accepts each download. Consent is not in the URL, so no link gives it."""
    accepted = get_session().accepted_models
    parts = {
        part.values["model"]: part
        for method in methods
        if isinstance(method, cbir.Method)
        for part in method.parts
        if part.entry.weights and not part.entry.check_dependencies()
    }
    sizes = {
        model: part.entry.get_download_bytes(**part.values)
        for model, part in parts.items()
        if model not in accepted
    }
    if missing := {model: size for model, size in sizes.items() if size}:
        names = " and ".join(
            f"{escape_markdown(model)} ({format_size(size)})" for model, size in missing.items()
        )
        st.info(
            f"This needs {names} from Hugging Face. It is downloaded once, and then reads every image, "
            "which can take minutes. No image is sent anywhere.",
            icon=":material/download:",
        )
        st.button(
            f"Download {format_size(sum(missing.values()))}",
            type="primary",
            on_click=accepted.update,
            args=(missing,),
        )
        raise PageStopped
