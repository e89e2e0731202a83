"""The progress callback that long calls take."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (stage, done, total). Raising from it cancels the call; completed results stay cached."""


def ignore_progress(stage: str, done: int, total: int) -> None:
    """Do nothing. This is the default Progress callback."""
