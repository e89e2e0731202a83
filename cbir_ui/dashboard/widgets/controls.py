"""Widgets that show a URL parameter and write their changes back to it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import streamlit as st

from cbir_core.errors import CbirError

from ..state import query_params
from ..state.parameters import Changes
from ..state.session import get_session
from ..state.streamlit_internals import defer_reruns


def render_bound_widget(
    widget: Callable[..., Any],
    *args: Any,
    key: str,
    value: Any,
    write: Callable[[Any], None],
    has_fixed_labels: bool = False,
    **kwargs: Any,
) -> Any:
    """Render any widget at `value`, and pass its changes to `write`, which may raise CbirError."""
    # A widget in a closed popover misses new values, and the browser would later report its old one as
    # the user's choice. A new key discards that.
    session = get_session()
    if st.session_state.get(session.get_widget_key(key), value) != value:
        session.widget_generations[key] += 1
    key = session.get_widget_key(key)
    # A widget that mounts late starts at its default and reports that, unless this run assigned its state.
    # Assigning makes the browser render it again, which a menu with fixed labels avoids by its default.
    if widget is st.selectbox and has_fixed_labels:
        options = kwargs["options"] if "options" in kwargs else args[1]
        kwargs["index"] = None if value is None else options.index(value)
    else:
        st.session_state[key] = value
    return widget(*args, key=key, on_change=_make_change_handler(key, value, write), **kwargs)


def _make_change_handler(key: str, value: Any, write: Callable[[Any], None]) -> Callable[[], None]:
    """Ignore a repeat of `value`: Streamlit reports one as a change if the last run removed the widget."""

    def handle_change() -> None:
        nonlocal value
        if (new_value := st.session_state[key]) != value:
            value = new_value
            write(new_value)

    return catch_errors(handle_change)


def catch_errors(callback: Callable[[], None]) -> Callable[[], None]:
    """Wrap a callback so that its CbirError becomes a message on the page, and no rerun aborts it."""

    @defer_reruns()
    def run_callback() -> None:
        get_session().error_message = ""
        try:
            callback()
        except CbirError as error:
            get_session().error_message = str(error)

    return run_callback


def _make_writer(name: str, default: Any) -> Callable[[Any], None]:
    return lambda value: query_params.update_view({name: None if value == default else value})


def _bind_parameter(widget: Any, name: str, value: Any, default: Any, *args: Any, **kwargs: Any) -> None:
    render_bound_widget(widget, *args, key=name, value=value, write=_make_writer(name, default), **kwargs)


def render_choice(
    label: str,
    name: str,
    options: Mapping[str, str],
    default: str | None = None,
    *,
    as_buttons: bool = False,
    is_default_stable: bool = True,
    **kwargs: Any,
) -> str:
    """Render a menu. `options` maps values to labels, which buttons read as Markdown.

    Unless `is_default_stable`, a choice is written even if it is the default, which other settings may move.
    """
    default = next(iter(options)) if default is None else default
    value = query_params.read_choice(name, options, default)
    widget: Any = st.segmented_control if as_buttons else st.selectbox
    kwargs |= {"format_func": options.get} | ({"required": True} if as_buttons else {})
    _bind_parameter(
        widget, name, value, default if is_default_stable else None, label, list(options), **kwargs
    )
    return value


def render_slider(label: str, name: str, minimum: int, maximum: int, default: int, **kwargs: Any) -> int:
    value = query_params.read_integer(name, minimum, maximum, default)
    if minimum < maximum:
        _bind_parameter(st.slider, name, value, default, label, minimum, maximum, **kwargs)
    return value


def render_integer_input(
    label: str, name: str, minimum: int, maximum: int, default: int, **kwargs: Any
) -> int:
    value = query_params.read_integer(name, minimum, maximum, default)
    _bind_parameter(st.number_input, name, value, default, label, minimum, maximum, **kwargs)
    return value


def render_text_input(label: str, name: str, **kwargs: Any) -> str:
    value = query_params.get_text(name)
    _bind_parameter(st.text_input, name, value, "", label, **kwargs)
    return value


def render_toggle(label: str, name: str, **kwargs: Any) -> bool:
    value = query_params.read_flag(name)
    _bind_parameter(st.toggle, name, value, False, label, **kwargs)
    return value


def paginate_items[Item](items: Sequence[Item], page_size: int) -> Sequence[Item]:
    """Render the page buttons, and return the items of the current page."""
    page_count = max(-(-len(items) // page_size), 1)
    page = query_params.read_integer("page", 1, page_count, 1)
    if page_count > 1:
        # Streamlit warns when this widget's state is assigned, so each page number gets its own widget.
        key, write = f"page:{page}", _make_writer("page", 1)
        st.pagination(page_count, default=page, key=key, on_change=_make_change_handler(key, page, write))
    return items[(page - 1) * page_size : page * page_size]


def render_tabs(options: Mapping[str, str]) -> str:
    """Render a row of tabs for `view`. The page renders only the selected tab's content, below them."""
    values = {label: value for value, label in options.items()}
    default = next(iter(options))
    value, write = query_params.read_choice("view", options, default), _make_writer("view", default)
    render_bound_widget(
        st.tabs, list(values), key="view", value=options[value], write=lambda label: write(values[label])
    )
    return value


def render_button(label: str, changes: Changes, **kwargs: Any) -> None:
    st.button(label, on_click=query_params.update_view, args=(changes,), **kwargs)
