"""The controls that select the lesson and the step."""

import itertools

import streamlit as st

from ..state import query_params
from ..widgets import controls
from . import LESSON_TITLES, load_steps
from .lesson import Step

LESSON_LABELS = {
    name: f"Lesson {number}: {title}" for number, (name, title) in enumerate(LESSON_TITLES.items(), 1)
}
NEXT_LESSONS = dict(itertools.pairwise(LESSON_TITLES))


def _list_step_numbers(lesson: str, is_short: bool) -> list[int]:
    """Return the 1-based numbers of the steps that Back and Next visit."""
    return [
        number for number, step in enumerate(load_steps(lesson), 1) if step.is_on_short_path or not is_short
    ]


def _open_lesson(lesson: str) -> None:
    first_number = _list_step_numbers(lesson, query_params.read_flag("short"))[0]
    query_params.update_view({"lesson": lesson, "step": first_number if first_number > 1 else None})


def render_navigation() -> Step:
    """Render the lesson menu, the step buttons and the step's heading. Return the selected step."""
    lesson = query_params.read_choice("lesson", LESSON_TITLES, "color")
    steps = load_steps(lesson)
    labels = {str(number): f"{number}{' ★' * step.is_on_short_path}" for number, step in enumerate(steps, 1)}
    with st.container(horizontal=True, vertical_alignment="center", key="lesson-navigation"):
        controls.render_bound_widget(
            st.selectbox,
            "Lesson",
            list(LESSON_LABELS),
            format_func=LESSON_LABELS.get,
            key="lesson",
            value=lesson,
            write=_open_lesson,
            label_visibility="collapsed",
            filter_mode=None,
            width=200,
        )
        step_number = int(
            controls.render_choice(
                "Step", "step", labels, as_buttons=True, label_visibility="collapsed", wrap=True
            )
        )
        is_short = controls.render_toggle(
            "★ 20-minute path", "short", help="Back and Next visit only the starred steps."
        )
    numbers = _list_step_numbers(lesson, is_short)
    earlier = [number for number in numbers if number < step_number]
    later = [number for number in numbers if number > step_number]
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.header(f"{step_number}. {steps[step_number - 1].title}", anchor=False)
        controls.render_button(
            "Back", {"step": earlier[-1:]}, disabled=not earlier, icon=":material/arrow_back:"
        )
        next_lesson = None if later else NEXT_LESSONS.get(lesson)
        # One key for both labels keeps the keyboard focus on the button across lessons.
        st.button(
            f"Next: {LESSON_TITLES[next_lesson]}" if next_lesson else "Next",
            key="next-step",
            on_click=lambda: (
                _open_lesson(next_lesson) if next_lesson else query_params.update_view({"step": later[:1]})
            ),
            disabled=not later and not next_lesson,
            icon=":material/arrow_forward:",
            type="primary",
        )
    return steps[step_number - 1]
