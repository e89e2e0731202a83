"""How good a method is, and whether another is better."""

import functools

import streamlit as st

from cbir_core.methods import format_method, list_valid_searches
from cbir_core.report import build_feedback_report, build_recall_report, evaluation_report
from cbir_ui.command_builder import get_method_options
from cbir_ui.dashboard.application import get_page_context
from cbir_ui.dashboard.panels import duplicates, evaluation
from cbir_ui.dashboard.services import computations
from cbir_ui.dashboard.services.admission import Workload
from cbir_ui.dashboard.services.context import build_command, require_relevance
from cbir_ui.dashboard.widgets import controls, display, downloads, protocol_form
from cbir_ui.dashboard.widgets.confirmation import require_confirmation
from cbir_ui.dashboard.widgets.method_selector import render_method_selector
from cbir_ui.figures import evaluation as evaluation_figures
from cbir_ui.figures import reports

context = get_page_context(__file__)

st.header("How good is this method?", anchor=False)
require_relevance(context)
with st.container(horizontal=True, vertical_alignment="bottom"):
    methods = [context.method, *render_method_selector(context.method, 5)]
    form_values = protocol_form.render_protocol_form(context)
scoring = protocol_form.require_queries(form_values)
measure, k, protocol = scoring.measure, scoring.k, scoring.protocol
options = get_method_options(context.method) | protocol_form.get_scoring_options(context, scoring)
against = [format_method(method) for method in methods[1:]]
# Without an option that describes a method, the first run would take its place.
default = {"preset": "default"} if scoring.runs and not get_method_options(context.method) else {}
command = build_command(context, "evaluate", **default, **options, against=against)

with st.container():
    workload = Workload([methods[0], *scoring.runs, *methods[1:]], k, protocol, command, scoring.measures)
    require_confirmation(context, workload, "Run the evaluation", offer_sample=True)
    runs = computations.get_evaluations(context, workload)
    evaluation.render_summary(runs)
    duplicates.render_near_copy_count(context, runs[0])

tabs = {
    "categories": "Per category",
    "curves": "Curves",
    "confusion": "What gets retrieved",
    "queries": "Worst and best queries",
    "difference": "A against B",
    "feedback": "Feedback",
    "approximate": "Approximate search",
}
if "approximate" not in list_valid_searches(context.method.parts):
    del tabs["approximate"]
if not evaluation_figures.has_categories(runs[0]):
    del tabs["categories"], tabs["confusion"]
if protocol.text_queries:  # each category has one query, which has no picture
    del tabs["queries"]
tab = controls.render_tabs(tabs)
with st.container():
    if len(runs) > 1 and tab in ("confusion", "queries", "feedback", "approximate"):
        display.render_caption(f"This tab shows method A alone: {context.method.label}.")
    if tab == "categories":
        evaluation.render_category_heatmap(runs, scoring)
    elif tab == "curves":
        evaluation.render_curves(runs)
    elif tab == "confusion":
        evaluation.render_confusion(runs[0], scoring)
    elif tab == "queries":
        evaluation.render_extreme_queries(context, runs[0], scoring)
    elif tab == "difference":
        evaluation.render_comparisons(evaluation.get_comparisons(context, runs, scoring))
    elif tab == "approximate":
        recall_curve = evaluation.render_recall_curve(context, k)
    else:
        feedback_scores = evaluation.render_feedback_simulation(context, scoring)

if tab == "feedback":
    downloads.render_downloads(
        "feedback",
        lambda: build_feedback_report(feedback_scores),
        lambda: reports.plot_feedback(feedback_scores),
        build_command(context, "feedback", **options | dict.fromkeys(["count_query", "measure", "run"])),
    )
elif tab == "approximate":
    part_options = get_method_options(context.method.replace_settings(rerank="none", search="exact"))
    downloads.render_downloads(
        "recall",
        lambda: build_recall_report(recall_curve),
        lambda: reports.plot_recall_report(recall_curve),
        build_command(context, "recall", **part_options, k=options.get("k")),
    )
else:
    has_trec_download = len(runs[0].queries) * runs[0].image_count <= downloads.MAX_TREC_LINES
    build_trec_zip = functools.partial(downloads.build_trec_zip, context.collection, context.method, protocol)
    trec_files = {"TREC run and qrels": ("evaluation-trec.zip", build_trec_zip)}
    downloads.render_downloads(
        "evaluation",
        lambda: evaluation_report(runs[0], evaluation.compare_runs(runs, scoring.measures)),
        lambda: reports.plot_evaluation(runs, measure),
        command,
        {**downloads.get_experiment_file(context, workload), **(trec_files if has_trec_download else {})},
    )
    if not has_trec_download:
        st.caption("For TREC files of this size, add `--export cbir.run --export cbir.qrels` to the command.")
