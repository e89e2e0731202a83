"""The course: one step of one lesson, on an image of the visitor's choice."""

import streamlit as st

import cbir_core as cbir
from cbir_ui.dashboard.application import get_page_context
from cbir_ui.dashboard.services import computations, queries
from cbir_ui.dashboard.state import query_params
from cbir_ui.dashboard.walkthrough import FIXED_METHODS
from cbir_ui.dashboard.walkthrough.lesson import StepContext, render_method_note
from cbir_ui.dashboard.walkthrough.navigation import render_navigation
from cbir_ui.dashboard.walkthrough.questions import render_question
from cbir_ui.dashboard.widgets import query_selector

context = get_page_context(__file__)

with st.container():
    index = computations.get_index(context)
step_context = StepContext(context, index, queries.read_query(context, index))

step = render_navigation()
main_column, side_column = st.columns([1.95, 1], gap="medium")
with side_column, st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    query_selector.render_query_buttons(context, index)
with main_column, st.container(key="step-content"):
    st.markdown(f"**{step.idea}**")
    content = step.render(step_context)
with side_column, st.container(key="step-notes"):
    fixed_method = FIXED_METHODS.get(query_params.get_text("lesson") or "", "")
    render_method_note(content.substitute or fixed_method * (context.method != cbir.Method()), context.method)
    with st.container(border=True, gap="xsmall"):
        render_question(content.question, step.title)
    st.caption("With this image's numbers")
    st.markdown("\n\n".join(f"${formula}$" for formula in content.formulas))
query_selector.render_enlarged_image(context)

st.caption("In the library")
st.code(content.code, wrap_lines=True)
with st.container(key="preamble"), st.expander("The lines before these", type="compact"):
    st.code(step_context.format_preamble(), wrap_lines=True)
