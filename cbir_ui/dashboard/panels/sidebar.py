"""The collection and the method, which all pages share."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import streamlit as st

from cbir_core.descriptors import DESCRIPTORS, Parameter
from cbir_core.matching import DISTANCES, MATCHINGS
from cbir_core.methods import (
    EFFORT,
    MAX_PARTS,
    PRESETS,
    RERANKERS,
    SEARCH,
    SUGGESTED_EFFORTS,
    Method,
    Part,
    find_preset,
    list_valid_distances,
    list_valid_rerankers,
    list_valid_searches,
    preset,
)
from cbir_core.report import escape_markdown

from ..server import access
from ..services.context import PageContext, get_collection_changes, list_collections
from ..state import query_params
from ..widgets.controls import render_bound_widget, render_button

type PartWriter = Callable[[Part | None], None]

WEIGHTS = (0.1, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 10.0, 16.0, 24.0, 40.0)
MAX_BUTTON_ROW_LENGTH = 22
"""In characters, with padding. Longer choices get a menu."""

_render_widget = functools.partial(render_bound_widget, has_fixed_labels=True)


def render_sidebar(context: PageContext, has_method_controls: bool) -> None:
    names = list_collections(context.app_directory)
    _render_widget(
        st.selectbox,
        "Collection",
        list(names),
        format_func=names.get,
        key="collection",
        value=context.collection_id,
        write=lambda collection_id: query_params.update_view(get_collection_changes(collection_id)),
        help="The images to search. Add your own on the Collections page.",
    )
    if context.collection_id == "sample":
        st.caption("Photos: Grocery Store Dataset (Klasson, Zhang and Kjellström).")
        render_button("Use WANG, the papers' images", get_collection_changes("wang"), width="stretch")
    if has_method_controls:
        _render_method_controls(context.method)


def _render_method_controls(method: Method) -> None:
    current_preset = find_preset(method)
    _render_widget(
        st.selectbox,
        "Preset",
        list(PRESETS),
        format_func=lambda name: PRESETS[name].label,
        placeholder="Your own settings",
        key="preset",
        value=current_preset and current_preset.name,
        write=lambda name: query_params.set_method(preset(name or "default")),
        help=_format_glossary(PRESETS),
    )

    def make_part_writer(index: int) -> PartWriter:
        def write_part(part: Part | None) -> None:
            parts = [*method.parts[:index], *filter(None, [part]), *method.parts[index + 1 :]]
            query_params.set_method(method.replace_parts(parts))

        return write_part

    is_fusion = len(method.parts) > 1
    for index, part in enumerate(method.parts):
        (_render_fused_part if is_fusion else _render_part_controls)(part, index, make_part_writer(index))
    is_advanced = is_fusion or method.parts[0].whiten or method.rerank != "none" or method.search != "exact"
    with st.expander("Beyond the papers", expanded=is_advanced):
        if not is_fusion:
            _render_whiten_toggle(method.parts[0], 0, make_part_writer(0))
        _render_widget(
            st.selectbox,
            "Re-rank",
            list_valid_rerankers(method.parts),
            format_func=lambda name: RERANKERS[name].label,
            key="rerank",
            value=method.rerank,
            write=lambda name: query_params.set_method(method.replace_settings(rerank=name)),
            help=_format_glossary(RERANKERS),
        )
        _render_widget(
            st.selectbox,
            "Fuse with",
            [name for name in DESCRIPTORS if Part(name) not in method.parts],
            format_func=_format_descriptor,
            placeholder="A descriptor",
            disabled=len(method.parts) == MAX_PARTS,
            key="fuse",
            value=None,
            write=lambda name: make_part_writer(len(method.parts))(Part(name)),
            help="Add a part. The distance becomes a weighted sum over the parts.",
        )
        _render_search_controls(method)


def _render_search_controls(method: Method) -> None:
    searches = list_valid_searches(method.parts)
    _render_widget(
        st.selectbox,
        SEARCH.label,
        searches,
        format_func=SEARCH.choices.get,
        disabled=len(searches) == 1,
        key="search",
        value=method.search,
        write=lambda name: query_params.set_method(method.replace_settings(search=name)),
        help=f"{SEARCH.help} Keypoints and plug-ins' distances are always exact.",
    )
    if method.effort:
        _render_widget(
            st.select_slider,
            EFFORT.label,
            sorted({*SUGGESTED_EFFORTS, method.effort}),
            key="effort",
            value=method.effort,
            write=lambda effort: query_params.set_method(method.replace_settings(effort=effort)),
            help=EFFORT.help,
        )


def _render_fused_part(part: Part, index: int, write_part: PartWriter) -> None:
    with st.container(gap="xxsmall"):
        with st.popover(
            escape_markdown(part.entry.label), key=f"edit:{index}", width="stretch", size="small"
        ):
            _render_part_controls(part, index, write_part)
            _render_whiten_toggle(part, index, write_part)
            st.button("Remove this part", key=f"remove:{index}", on_click=write_part, args=(None,))
        _render_widget(
            st.select_slider,
            "Weight",
            sorted({*WEIGHTS, part.weight}),
            format_func="{:g}".format,
            key=f"weight:{index}",
            value=part.weight,
            write=lambda weight: write_part(part.replace_settings(weight=weight)),
        )


def _render_part_controls(part: Part, index: int, write_part: PartWriter) -> None:
    def render_setting(widget: Any, label: str, name: str, value: Any, **kwargs: Any) -> None:
        def write_setting(new_value: Any) -> None:
            write_part(part.replace_settings(**{name: new_value}))

        _render_widget(widget, label, key=f"{name}:{index}", value=value, write=write_setting, **kwargs)

    def render_menu(label: str, name: str, entries: Mapping[str, Any]) -> None:
        render_setting(
            st.selectbox,
            label,
            name,
            getattr(part, name),
            options=list(entries),
            format_func=lambda option: entries[option].label,
            help=_format_glossary(entries),
        )

    render_setting(
        st.selectbox,
        "Descriptor",
        "descriptor",
        part.entry.name,
        options=list(DESCRIPTORS),
        format_func=_format_descriptor,
        help=escape_markdown(part.entry.summary),
    )
    for name, parameter in part.entry.parameters.items():
        if parameter.is_owner_only and not access.is_local():
            continue
        widget, value, kwargs = _select_widget(parameter, part)
        render_setting(widget, escape_markdown(parameter.label), name, value, help=parameter.help, **kwargs)
    if part.entry.is_local:
        return
    render_menu(
        "Distance",
        "distance",
        {name: DISTANCES[name] for name in list_valid_distances(part.entry, part.whiten)},
    )
    if DISTANCES[part.distance].equivalent_distance:
        st.caption(DISTANCES[part.distance].summary)
    if part.blocks > 1:
        render_menu("Matching", "matching", MATCHINGS)


def _select_widget(parameter: Parameter, part: Part) -> tuple[Any, Any, dict[str, Any]]:
    """Return the widget that suits a descriptor's parameter, its value and its options."""
    value = part.values[parameter.name]
    if isinstance(value, bool):
        return st.toggle, value, {}
    if parameter.choices:
        kwargs = {"options": list(parameter.choices), "format_func": parameter.choices.get}
        if sum(len(label) + 2 for label in parameter.choices.values()) > MAX_BUTTON_ROW_LENGTH:
            return st.selectbox, value, kwargs
        return st.segmented_control, value, kwargs | {"required": True, "width": "stretch"}
    suggestions = [parameter.parse_value(one, part.values) for one in parameter.list_suggestions(part.values)]
    texts = [str(parameter.format_value(one)) for one in [*suggestions, value]]
    return st.selectbox, texts[-1], {"options": list(dict.fromkeys(texts)), "accept_new_options": True}


def _render_whiten_toggle(part: Part, index: int, write_part: PartWriter) -> None:
    if part.entry.is_local:
        return
    _render_widget(
        st.toggle,
        "Whiten",
        key=f"whiten:{index}",
        value=part.whiten,
        write=lambda whiten: write_part(part.replace_settings(whiten=whiten)),
        help="Tone down the few directions in which this collection varies most.",
    )


def _format_descriptor(name: str) -> str:
    return DESCRIPTORS[name].label + ", not installed" * bool(DESCRIPTORS[name].check_dependencies())


def _format_glossary(entries: Mapping[str, Any]) -> str:
    return "\n\n".join(f"**{escape_markdown(entry.label)}.** {entry.summary}" for entry in entries.values())
