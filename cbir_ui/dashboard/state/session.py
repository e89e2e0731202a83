"""The state of one browser tab that its widgets don't hold."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import streamlit as st

from .parameters import Parameters


class Dialog(NamedTuple):
    kind: Literal["choose", "upload", "region", "enlarge"]
    path: str = ""


@dataclass
class SessionState:
    page: str = ""
    is_new: bool = True
    """Whether this is the session's first run."""
    parameters: Parameters = field(default_factory=dict)
    """The current view. The browser's URL follows it, except after Back, Forward or a page change."""
    parameters_by_page: dict[str, Parameters] = field(default_factory=dict)
    url_aliases: list[Parameters] = field(default_factory=list)
    """What the current history entry may still hold in place of `parameters`."""
    is_external_url: bool = True
    """Whether `parameters` came from the browser, and not from a control."""
    destination: tuple[str, Parameters] | None = None
    ignored_parameters: list[str] = field(default_factory=list)
    error_message: str = ""
    dialog: Dialog | None = None
    scroll_target: str = ""
    accepted_models: set[str] = field(default_factory=set)
    """The pretrained models that the user has agreed to download."""
    version_key: str | None = None
    """That of the owner's collection when the page was last rendered, or None if it failed to open."""
    stopped_job_key: Hashable = None
    marks: dict[str, str] = field(default_factory=dict)
    """Feedback verdicts not yet applied, by path. They belong to the search in `marks_scope`."""
    marks_scope: Hashable = None
    mounted_figures: dict[str, Any] = field(default_factory=dict)
    """The figure that each chart with in-place updates was mounted with, by its container's key."""
    widget_generations: Counter[str] = field(default_factory=Counter)
    """Incrementing a widget's generation changes its key, which resets it in the browser."""

    def get_widget_key(self, name: str) -> str:
        return f"{name}#{generation}" if (generation := self.widget_generations[name]) else name


def get_session() -> SessionState:
    if "session" not in st.session_state:
        st.session_state["session"] = SessionState()
    return st.session_state["session"]
