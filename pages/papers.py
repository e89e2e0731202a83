"""Both papers' tables and conclusions, beside our own measurements."""

import streamlit as st

import cbir_core as cbir
from cbir_core.papers import CAVEAT, CUTOFF, Reproduction, list_all_settings, load_published_figures
from cbir_core.report import Table
from cbir_ui.dashboard.application import get_page_context
from cbir_ui.dashboard.panels import ladder
from cbir_ui.dashboard.services import computations
from cbir_ui.dashboard.services.admission import Workload
from cbir_ui.dashboard.services.context import build_command, get_collection_changes, require_labels
from cbir_ui.dashboard.widgets import controls, display, downloads, protocol_form
from cbir_ui.dashboard.widgets.confirmation import require_confirmation
from cbir_ui.figures import evaluation as evaluation_figures
from cbir_ui.figures import reports

context = get_page_context(__file__)

st.header("Do the papers' results hold?", anchor=False)
if not context.collection.is_wang:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.info("The first paper's figures are for WANG, so on these images only the trends compare.")
        controls.render_button("Measure on WANG", get_collection_changes("wang"), type="primary")
require_labels(context)
protocol = cbir.Protocol(protocol_form.render_count_query_toggle())
command = build_command(context, "reproduce", count_query=protocol.count_query)

with st.container():
    workload = Workload(list_all_settings(), CUTOFF, protocol, command)
    require_confirmation(context, workload, "Measure")
    runs = computations.get_evaluations(context, workload)
    reproduction = Reproduction.from_runs(context.collection, runs)
    display.render_caption(f"Measured on {runs[0].collection}. Protocol: {runs[0].protocol}.")

tab = controls.render_tabs(
    {
        "conclusions": "Conclusions",
        "tables": "Tables 1 to 7",
        "spread": "One query per category",
        "bin-sums": "Bin sums",
        "ladder": "From the paper to our best",
    }
)
with st.container():
    if tab == "conclusions":
        conclusions_by_paper = {
            "Girgis and Reda": reproduction.girgis_reda_conclusions,
            "Patil, Khatavkar and Pathan": reproduction.patil_conclusions,
        }
        for authors, conclusions in conclusions_by_paper.items():
            st.subheader(authors, anchor=False)
            for claim, holds, evidence in conclusions:
                verdict = ":green-badge[✓ Holds]" if holds else ":red-badge[✕ Does not hold]"
                st.markdown(f"{verdict} **{claim}.** {evidence}.")
    elif tab == "tables":
        tables = reproduction.girgis_reda_tables
        labels = {str(number): f"Table {number}" for number in range(1, len(tables) + 1)}
        number = controls.render_choice(
            "Table", "table", labels, as_buttons=True, label_visibility="collapsed"
        )
        display.render_table(tables[int(number) - 1])
        display.render_caption(f"Published figures: {load_published_figures()['girgis_reda']['source']}")
    elif tab == "spread":
        distribution = reproduction.sample_single_queries()
        st.markdown(
            f"Every published cell is a whole number out of 10, which suggests one query per category. "
            f"{distribution.format_summary()}"
        )
        figure = evaluation_figures.plot_single_query_distribution(distribution, runs[0].protocol)
        display.render_chart(figure, "Precision with one query per category")
    elif tab == "bin-sums":
        for table in reproduction.patil_tables:
            display.render_table(table)
        display.render_caption(f"Published figures: {load_published_figures()['patil']['source']}")
    else:
        rungs = ladder.render_ladder(context, protocol)
        rows = [(run.method.label, name) for name, run in rungs.items()]
        display.render_table(Table("The rungs", ["Method", "Rung"], rows))
    st.caption(CAVEAT)

if tab == "ladder":
    ladder.render_ladder_downloads(context, protocol, rungs)
else:
    downloads.render_downloads(
        "papers", reproduction.build_report, lambda: reports.plot_reproduction(reproduction), command
    )
