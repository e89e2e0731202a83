"""An upload box that passes its files on and empties itself."""

from collections.abc import Callable
from typing import Any

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from cbir_core import limits
from cbir_core.datasets import Skipped, is_ignored_name, normalize_filename, split_path
from cbir_core.errors import CbirError

from ..server.upload_store import Files
from ..state.session import get_session
from ..state.streamlit_internals import remove_uploaded_files
from . import browser
from .controls import catch_errors


def render_uploader(
    label: str,
    name: str,
    max_file_bytes: int,
    on_upload: Callable[[Files, list[Skipped]], None],
    **kwargs: Any,
) -> None:
    """`on_upload` gets the files, and those that the browser withheld as larger than `max_file_bytes`."""
    session = get_session()
    key, container_key = session.get_widget_key(f"upload:{name}"), f"uploader-{name}"

    def receive_files() -> None:
        value = st.session_state[key]
        # A concurrent rerun request reports the files again, as DeletedFile.
        entries = value if isinstance(value, list) else [value]
        if not (files := [entry for entry in entries if isinstance(entry, UploadedFile)]):
            return
        session.widget_generations[f"upload:{name}"] += 1
        remove_uploaded_files(file.file_id for file in files)
        received = [(file.name, file.getvalue()) for file in files]
        selected = st.session_state.get(selection_key, {}).get("files") or []
        on_upload(received, _list_withheld_files(selected, received, max_file_bytes))

    with st.container(key=container_key):
        megabytes = max(max_file_bytes // limits.MB, 1)
        st.file_uploader(
            label, key=key, on_change=catch_errors(receive_files), max_upload_size=megabytes, **kwargs
        )
        selection_key = browser.mount_listener("selected_files", container_key, on_files_change=lambda: None)


def _list_withheld_files(selected: list, received: Files, max_file_bytes: int) -> list[Skipped]:
    received_sizes, withheld = {len(data) for _, data in received}, []
    for name, size in selected:
        if size not in received_sizes and not any(map(is_ignored_name, split_path(name))):
            try:
                limits.check_size_limit("The file takes", size, max_file_bytes)
            except CbirError as error:
                withheld.append(Skipped(normalize_filename(name), str(error)))
    return withheld
