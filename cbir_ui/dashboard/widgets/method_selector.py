"""Selecting other methods to compare with the current one."""

import threading
from typing import Any

import cachetools
import streamlit as st

from cbir_core.descriptors import DESCRIPTORS, Descriptor
from cbir_core.methods import PRESETS, Method, find_preset, format_method, parse_method

from ..state import query_params
from .controls import render_bound_widget

HELP = (
    "Pick one, or type a method such as `lbp grid=1`. To compare any two settings, pick *Current settings* "
    "here and then change the sidebar."
)


@cachetools.cached(cachetools.LRUCache(256), key=id, lock=threading.Lock())
def _get_default_method(entry: Descriptor) -> Method:
    """A cached method references `entry`, so no other object can take its id."""
    return Method(entry.name)


def render_method_selector(current: Method, max_count: int) -> list[Method]:
    selected = list(dict.fromkeys(query_params.read_all("against", parse_method, max_count)))
    defaults = [
        _get_default_method(entry) for entry in DESCRIPTORS.values() if not entry.check_dependencies()
    ]
    presets = [entry.method for entry in PRESETS.values()]
    options = {format_method(method): method for method in [*presets, current, *defaults, *selected]}

    def format_option(text: str) -> str:
        if (method := options.get(text)) is None:
            return text
        if method == current and method not in selected:
            return "Current settings"
        return (find_preset(method) or method).label

    def write_selection(value: str | list[str] | None) -> None:
        texts = value if isinstance(value, list) else filter(None, [value])
        query_params.update_view({"against": [format_method(parse_method(text)) for text in texts]})

    values = [format_method(method) for method in selected]
    kwargs: dict[str, Any] = (
        {"key": "against:one", "value": next(iter(values), None), "index": None}
        if max_count == 1
        else {
            "key": "against",
            "value": values,
            "max_selections": max_count,
            "select_all": False,
            "wrap": True,
        }
    )
    widget: Any = st.selectbox if max_count == 1 else st.multiselect
    render_bound_widget(
        widget,
        "Compare with",
        list(options),
        write=write_selection,
        format_func=format_option,
        accept_new_options=True,
        placeholder="Another method",
        help=HELP,
        **kwargs,
    )
    return selected
