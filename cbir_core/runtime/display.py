"""Jupyter's display protocol for result types, whose HTML the `notebook` layer provides."""

import sys
from collections.abc import Callable

type HtmlRenderer = Callable[[object], str | None]

_renderer: HtmlRenderer | None = None


def set_html_renderer(renderer: HtmlRenderer) -> None:
    """Set the function behind `Displayable`. It returns None for a value that has no HTML."""
    global _renderer
    _renderer = renderer


class Displayable:
    """A mixin that displays a value in Jupyter, without importing the layer that renders it."""

    def _repr_html_(self) -> str | None:
        return _renderer(self) if _renderer else None


def is_notebook() -> bool:
    """Return whether this process is a Jupyter kernel, without importing IPython."""
    get_shell = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_shell is not None and getattr(get_shell(), "kernel", None) is not None
