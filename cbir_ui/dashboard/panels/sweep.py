"""The sections of the Sweep page: the grid of settings, and the leaderboard."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

import cbir_core as cbir
from cbir_core.descriptors import DESCRIPTORS
from cbir_core.matching import DISTANCES, MATCHINGS
from cbir_core.methods import EFFORT, RERANKERS, SEARCH, SUGGESTED_EFFORTS, list_parameters
from cbir_core.report import escape_markdown, format_interval, rank_runs

from ...figures import sweeps
from ...figures.evaluation import select_categories
from ..server import access
from ..services import computations
from ..services.admission import Workload
from ..services.context import PageContext
from ..services.job_progress import PartialRenderer
from ..state import query_params
from ..state.parameters import Changes
from ..widgets import controls, display
from ..widgets.protocol_form import PROTOCOL_PARAMETERS

MAX_FACTOR_VALUES = 24
DEFAULT_GRID = {"space": ["hsv", "yiq", "ycbcr"], "distance": ["intersection", "euclidean"]}


class Factor(NamedTuple):
    """`options` maps values to labels. If `is_open`, other values can be entered too."""

    name: str
    label: str
    options: dict[str, str]
    is_open: bool = False
    is_hidden: bool = False

    def parse_value(self, text: str) -> str:
        if self.is_open:
            cbir.method_grid(descriptor=list(DESCRIPTORS), **{self.name: [text]})
            return text
        return query_params.make_choice_parser(self.options)(text)


def _list_factors() -> list[Factor]:
    def get_labels(entries: Mapping[str, Any]) -> dict[str, str]:
        return {name: entry.label for name, entry in entries.items()}

    factors = [Factor("descriptor", "Descriptor", get_labels(DESCRIPTORS))]
    for name, parameter in list_parameters().items():
        # Several descriptors may declare one name, each with its own values.
        declarations = [entry.parameters[name] for entry in DESCRIPTORS.values() if name in entry.parameters]
        options: dict[str, str] = {}
        for declaration in declarations:
            labels = declaration.choices or {value: str(value) for value in declaration.list_suggestions({})}
            options |= {str(value): label for value, label in labels.items() if str(value) not in options}
        is_open = not all(declaration.choices for declaration in declarations)
        factors.append(
            Factor(
                name,
                escape_markdown(parameter.label),
                options,
                is_open,
                parameter.is_owner_only and not access.is_local(),
            )
        )
    factors.append(Factor("distance", "Distance", get_labels(DISTANCES)))
    return [
        *factors,
        Factor("matching", "Matching", get_labels(MATCHINGS)),
        Factor("rerank", "Re-rank", get_labels(RERANKERS)),
        Factor("search", SEARCH.label, dict(SEARCH.choices)),
        Factor("effort", EFFORT.label, {str(effort): str(effort) for effort in SUGGESTED_EFFORTS}),
    ]


def render_factor_menus() -> dict[str, list[str]]:
    """Return each factor's values. A factor without any takes its default."""
    factors = _list_factors()
    grid = {
        factor.name: query_params.read_all(f"each-{factor.name}", factor.parse_value, MAX_FACTOR_VALUES)
        for factor in factors
    }
    grid |= {} if any(grid.values()) else DEFAULT_GRID
    for factor in (factor for factor in factors if not factor.is_hidden):

        def write_values(texts: list[str], factor: Factor = factor) -> None:
            updated = grid | {factor.name: [factor.parse_value(text) for text in texts]}
            updated |= {} if any(updated.values()) else {"descriptor": [cbir.Part().descriptor]}
            query_params.update_view({f"each-{name}": values for name, values in updated.items()})

        controls.render_bound_widget(
            st.multiselect,
            factor.label,
            list(dict.fromkeys([*factor.options, *grid[factor.name]])),
            format_func=lambda value, labels=factor.options: labels.get(value, value),
            accept_new_options=factor.is_open,
            placeholder="Default",
            wrap=True,
            key=f"each-{factor.name}",
            value=grid[factor.name],
            write=write_values,
        )
    return grid


def make_partial_renderer(context: PageContext, workload: Workload, measure: str) -> PartialRenderer:
    """Return a function that renders the finished settings, whenever there are more."""
    rendered_counts = {0}

    def render_finished(slot: DeltaGenerator) -> None:
        runs = list(computations.get_cached_evaluations(context, workload).values())
        if len(runs) not in rendered_counts:
            rendered_counts.add(len(runs))
            # No scrolling container: its key could be used only once in a run.
            slot.plotly_chart(sweeps.plot_intervals(runs, measure), alt="The settings finished so far")

    return render_finished


def _open_evaluation(method: cbir.Method, changes: Changes = frozendict()) -> None:
    protocol = {name: query_params.get_all(name) for name in PROTOCOL_PARAMETERS}
    query_params.request_navigation(
        "evaluation", query_params.get_method_changes(method) | protocol | {**changes}
    )


def render_heatmap(runs: Sequence[cbir.Evaluation], measure: str, by_category: bool) -> None:
    """A cell opens its setting on the Evaluation page, at its category's queries or with its measure."""
    ranked = rank_runs(runs, measure)

    def open_cell(row: int, column: int) -> None:
        changes = {"view": None, "against": None, "measure": measure}
        if by_category:
            category = ranked[0].categories[select_categories(ranked[0], sweeps.MAX_CATEGORY_COLUMNS)[column]]
            changes |= {"view": "queries", "category": category}
        else:
            changes["measure"] = list(ranked[0].distinct_titles)[column]
        if isinstance(method := ranked[row].method, cbir.Method):
            _open_evaluation(method, changes)

    if by_category:
        figure, alt = sweeps.plot_by_category(runs, measure), "Settings against categories"
        st.caption("Click a cell to see its category's worst and best queries under that setting.")
    else:
        figure, alt = sweeps.plot_by_measure(runs, measure), "Settings against measures"
        st.caption(
            "Each column is shaded from its own worst to its own best. Click a cell to evaluate its setting."
        )
    display.render_clickable_heatmap(figure, alt, "cells-settings", open_cell)


def render_leaderboard(runs: Sequence[cbir.Evaluation], measure: str) -> None:
    """The selected row, by default the winner, opens on the other pages."""
    ranked = rank_runs(runs, measure)
    methods = [str(run.method) for run in ranked]
    row = methods.index(query_params.read_choice("row", methods, methods[0]))
    titles = ranked[0].measure_titles
    names = [
        measure,
        *(name for name, title in ranked[0].distinct_titles.items() if title != titles[measure]),
    ]
    first, *others = ((titles[name], [run.overall[name] for run in ranked]) for name in names)
    intervals = [format_interval(*run.intervals[measure][1:]) for run in ranked]
    columns = dict(
        [("Setting", [run.method.label for run in ranked]), first, ("95% interval", intervals), *others]
    )
    key = f"leaderboard:{measure}:{hash(tuple(methods))}"

    def write_row() -> None:
        # The table also reports the selection that it was given.
        if (selected := st.session_state[key]["selection"]["rows"]) != [row]:
            query_params.update_view({"row": [methods[index] for index in selected]})

    st.session_state[key] = {"selection": {"rows": [row]}}
    st.dataframe(
        columns,
        column_config={title: st.column_config.NumberColumn(format="%.3f") for title, _ in (first, *others)},
        hide_index=True,
        key=key,
        on_select=write_row,
        selection_mode="single-row-required",
        alt="The settings, best first",
    )
    if not isinstance(method := ranked[row].method, cbir.Method):
        display.render_caption(f"Chosen: {method.label}. The Evaluation page tests a run against a method.")
        return
    changes = query_params.get_method_changes(method)
    display.render_caption(f"Chosen: {ranked[row].method.label}")
    with st.container(horizontal=True):
        st.button(
            "Open the chosen row on Query",
            icon=":material/image_search:",
            on_click=query_params.request_navigation,
            args=("query", changes),
        )
        st.button(
            "Open it on Evaluation",
            icon=":material/monitoring:",
            on_click=_open_evaluation,
            args=(method,),
        )
