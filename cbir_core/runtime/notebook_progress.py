"""The progress bar that long calls display in a notebook by default."""

import contextlib
import contextvars
import functools
import html
import inspect
import threading
from collections.abc import Callable, Iterator

lazy from IPython.display import DisplayHandle

from .display import is_notebook
from .progress import Progress
from .progress_tracker import ProgressTracker

DELAY_SECONDS = 0.5
REFRESH_SECONDS = 0.2


def show_notebook_progress[**Parameters, Result](
    function: Callable[Parameters, Result],
) -> Callable[Parameters, Result]:
    """Decorate `function` so that, in a Jupyter kernel, its `progress` parameter defaults to a bar."""

    @functools.wraps(function)
    def call_with_progress(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        if not is_notebook() or "progress" in inspect.signature(function).bind(*args, **kwargs).arguments:
            return function(*args, **kwargs)
        with _open_progress_bar() as progress:
            kwargs["progress"] = progress
            return function(*args, **kwargs)

    return call_with_progress


@contextlib.contextmanager
def _open_progress_bar() -> Iterator[Progress]:
    """Yield a thread-safe callback. One thread displays its state, also while a slow step reports nothing."""
    tracker, lock = ProgressTracker(), threading.Lock()
    has_started, has_finished = threading.Event(), threading.Event()

    def record_progress(stage: str, done: int, total: int) -> None:
        with lock:
            tracker.update(stage, done, total)
        has_started.set()

    def refresh_bar() -> None:
        handle, displayed_text, timeout = None, "", DELAY_SECONDS
        while not has_finished.wait(timeout):
            timeout = REFRESH_SECONDS
            with lock:
                text, fraction = tracker.text, tracker.fraction
            if not has_started.is_set() or text == displayed_text:
                continue
            markup = f'<progress value="{fraction:.3f}"></progress> {html.escape(text)}'
            bundle, displayed_text = {"text/html": markup, "text/plain": text}, text
            if handle:
                handle.update(bundle, raw=True)
            else:
                handle = DisplayHandle()
                handle.display(bundle, raw=True)
        if handle:  # clear_output would also erase what the cell has printed
            handle.update({"text/html": "", "text/plain": ""}, raw=True)

    # ipykernel identifies the calling cell by a context variable.
    thread = threading.Thread(
        target=refresh_bar, name="cbir-progress", daemon=True, context=contextvars.copy_context()
    )
    thread.start()
    try:
        yield record_progress
    finally:
        has_finished.set()
        thread.join()
