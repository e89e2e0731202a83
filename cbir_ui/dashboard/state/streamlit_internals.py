"""The dashboard's only uses of Streamlit's undocumented API."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx


def _get_run_context() -> Any:
    return get_script_run_ctx()


def get_session_id() -> str:
    return _get_run_context().session_id


def is_session_connected(session_id: str) -> bool:
    return runtime.exists() and runtime.get_instance().is_active_session(session_id)


def is_history_navigation() -> bool:
    """Whether Back or Forward caused this run."""
    return _get_run_context().is_history_navigation


def remove_uploaded_files(file_ids: Iterable[str]) -> None:
    """Drop Streamlit's own copies, which it would keep until the session is garbage-collected."""
    for file_id in file_ids:
        _get_run_context().uploaded_file_mgr.remove_file(get_session_id(), file_id)


@contextlib.contextmanager
def defer_reruns() -> Iterator[None]:
    """Make the block atomic. Otherwise a rerun request aborts it at its next access to the session state."""
    runner = _get_run_context().yield_check.__self__
    was_executing, runner._execing = runner._execing, False
    try:
        yield
    finally:
        runner._execing = was_executing


def is_fragment_run() -> bool:
    return bool(_get_run_context().fragment_ids_this_run)


def is_rerun_pending() -> bool:
    """Whether a request waits for this run to end, as one from a fragment's widget does."""
    return _get_run_context().script_requests._state.name == "RERUN"


def run_page(page: Any) -> None:
    """Run an `st.Page`. Streamlit allows that once for each full run, but a fragment repeats it."""
    page._can_be_called = True
    page.run()
