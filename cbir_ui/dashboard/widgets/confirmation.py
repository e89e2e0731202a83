"""Stating the cost of a long evaluation, and waiting for the user to start it."""

import dataclasses

import streamlit as st

from cbir_core.experiments import count_queries
from cbir_core.limits import format_size
from cbir_core.runtime import format_duration

from ..services import admission, computations
from ..services.context import PageContext
from ..services.job_progress import PageStopped
from ..services.model_downloads import require_download_consent
from ..state import query_params
from . import controls, display

LONG_SECONDS = 60
SAMPLE_SECONDS = 15


def require_confirmation(
    context: PageContext,
    workload: admission.Workload,
    label: str,
    *,
    always: bool = False,
    offer_sample: bool = False,
) -> None:
    """Stop the page until `run=yes` if `workload` is long, or if `always` and any of it is uncached."""
    remaining = computations.get_remaining_workload(context, workload)
    if query_params.read_flag("run") or not remaining.methods:
        return
    if not always and admission.select_queue(context, remaining.methods) != "heavy":
        return
    require_download_consent(remaining.methods)
    cost = admission.estimate_cost(context, remaining)
    if (cost.seconds if always else cost.evaluation_seconds) <= (0 if always else LONG_SECONDS):
        return
    offer_sample = offer_sample and not workload.protocol.per_category
    if not offer_sample:
        admission.check_cost(cost, workload.command)
    st.markdown(f"About **{format_duration(cost.seconds)}** and {format_size(cost.peak_bytes)} of memory.")
    with st.container(horizontal=True):
        if admission.is_admissible(cost):
            controls.render_button(label, {"run": True}, type="primary", icon=":material/play_arrow:")
        if offer_sample:
            affordable = (
                count_queries(context.collection, workload.protocol)
                * SAMPLE_SECONDS
                / cost.evaluation_seconds
            )
            category_count = count_queries(
                context.collection, dataclasses.replace(workload.protocol, per_category=1)
            )
            per_category = max(int(affordable / category_count), 2)
            controls.render_button(
                f"Use {per_category} queries per category",
                {"queries": "sample", "per-category": per_category},
                help="A seeded sample gives the same figures, within a stated interval.",
            )
    st.caption("From the command line:")
    display.render_command(workload.command, is_essential=True)
    raise PageStopped
