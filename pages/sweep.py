"""Many settings at once: which of them matter?"""

import streamlit as st

import cbir_core as cbir
from cbir_core.report import SELECTION_BIAS_NOTE, format_cell, list_notes, sweep_report
from cbir_core.runtime import format_count
from cbir_ui.dashboard.application import get_page_context
from cbir_ui.dashboard.panels import sweep
from cbir_ui.dashboard.services import computations
from cbir_ui.dashboard.services.admission import Workload
from cbir_ui.dashboard.services.context import build_command, require_relevance
from cbir_ui.dashboard.widgets import controls, display, downloads, protocol_form
from cbir_ui.dashboard.widgets.confirmation import require_confirmation
from cbir_ui.figures import reports, sweeps

context = get_page_context(__file__)

st.header("Which settings matter?", anchor=False)
require_relevance(context)
with st.container(horizontal=True, vertical_alignment="bottom"):
    form_values = protocol_form.render_protocol_form(context)
    is_paper_grid = controls.render_toggle("The first paper's 36 settings", "paper")
with st.sidebar:
    st.caption(
        "The paper's own grid is in use." if is_paper_grid else "Every combination of these is measured."
    )
    factors = {} if is_paper_grid else sweep.render_factor_menus()
scoring = protocol_form.require_queries(form_values)
measure = scoring.measure
methods = cbir.paper_settings() if is_paper_grid else cbir.method_grid(**factors)
options = protocol_form.get_scoring_options(context, scoring)
command = build_command(context, "sweep", paper=is_paper_grid, **factors, **options)

with st.container():
    workload = Workload([*methods, *scoring.runs], scoring.k, scoring.protocol, command, scoring.measures)
    require_confirmation(context, workload, f"Run {format_count(len(methods), 'setting')}", always=True)
    runs = computations.get_evaluations(
        context, workload, sweep.make_partial_renderer(context, workload, measure)
    )
    display.render_caption(
        f"{format_count(len(runs), 'setting')}. Protocol: {runs[0].protocol}. "
        f"Chance {format_cell(runs[0].chance[measure])}, "
        f"ceiling {runs[0].ceiling[measure]:.3f}. " + SELECTION_BIAS_NOTE * (len(runs) > 1)
    )
    if notes := list_notes(runs):
        display.render_caption(" ".join(notes))

tab = controls.render_tabs(
    {
        "leaderboard": "Leaderboard",
        "measures": "By measure",
        "categories": "By category",
        "cost": "Time and size",
        "effects": "Each factor's effect",
    }
)
with st.container():
    if tab == "leaderboard":
        sweep.render_leaderboard(runs, measure)
        display.render_chart(
            sweeps.plot_intervals(runs, measure), "The settings' scores with their intervals"
        )
    elif tab in ("measures", "categories"):
        sweep.render_heatmap(runs, measure, tab == "categories")
    elif tab == "cost":
        for by_size, column in zip((False, True), st.columns(2), strict=True):
            with column:
                alt = f"Quality against {'size' if by_size else 'time'}"
                display.render_chart(sweeps.plot_against_cost(runs, measure, by_size), alt)
    elif len(methods) > 1:
        display.render_chart(sweeps.plot_effects(runs, measure), "Each factor's effect")
        st.caption("A mean is fair only where each value meets the same other settings.")
    else:
        st.info("Give a factor two values or more to see its effect.")

downloads.render_downloads(
    "sweep",
    lambda: sweep_report(runs, measure, options["measure"] or ()),
    lambda: reports.plot_sweep(runs, measure),
    command,
    downloads.get_experiment_file(context, workload),
)
