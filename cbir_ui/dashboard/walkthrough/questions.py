"""A step's question, whose answer is computed from the numbers as they are printed."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import streamlit as st


class Question(NamedTuple):
    """`answers` holds several options when they tie."""

    prompt: str
    options: Sequence[str]
    answers: Collection[str]
    reason: str


def build_range_question(
    prompt: str, upper_bounds: Mapping[str, float], value: float, reason: str
) -> Question:
    """The answer is the first option whose bound is above `value`."""
    answer = next(option for option, bound in upper_bounds.items() if value < bound)
    return Question(prompt, list(upper_bounds), [answer], reason)


def build_trend_question(prompt: str, before: float, after: float, reason: str) -> Question:
    """Ask whether a value falls, stays or rises, as printed with three decimals."""
    upper_bounds = {"It falls": -1e-9, "It stays": 1e-9, "It rises": float("inf")}
    change = round(after, 3) - round(before, 3)
    return build_range_question(prompt, upper_bounds, change, f"From {before:.3f} to {after:.3f}. {reason}")


def build_maximum_question(
    prompt: str, values: Mapping[str, float], format_spec: str, reason: str
) -> Question:
    """Every option that prints as the largest value is right. `reason` has a {} for the printed values."""
    printed = {option: format(value, format_spec) for option, value in values.items()}
    largest = format(max(values.values()), format_spec)
    listing = "; ".join(f"{option} {text}" for option, text in printed.items())
    answers = [option for option, text in printed.items() if text == largest]
    return Question(prompt, list(values), answers, reason.replace("{}", listing))


def render_question(question: Question, key: str) -> None:
    st.markdown(f"**Predict.** {question.prompt}")
    # The key includes the question, so that another image or setting hides the answer again.
    key = f"{key}:{hash((question.prompt, question.reason))}"
    guess = st.pills("Your prediction", question.options, key=key, label_visibility="collapsed", wrap=True)
    answer = " and ".join(question.answers) + " tie" * (len(question.answers) > 1)
    if guess in question.answers:
        st.success(f"**Right: {answer}.** {question.reason}")
    elif guess:
        st.warning(f"**In fact: {answer}.** {question.reason}")
    else:
        st.caption("Choose an answer to reveal the computed one.")
