"""The renderer of each displayable type."""

import functools

from .collection import render_collection
from .duplicates import render_duplicates
from .explanation import render_explanation
from .markup import wrap_output
from .reports import (
    render_comparison,
    render_comparisons,
    render_evaluation,
    render_feedback,
    render_report,
    render_study,
    render_sweep,
    render_table,
)
from .results import render_results


@functools.singledispatch
def _render_body(value: object) -> str | None:
    return None


# Each is registered for the type annotation of its first parameter.
for renderer in (
    render_collection,
    render_comparison,
    render_comparisons,
    render_duplicates,
    render_evaluation,
    render_explanation,
    render_feedback,
    render_report,
    render_results,
    render_study,
    render_sweep,
    render_table,
):
    _render_body.register(renderer)


def render_value(value: object) -> str | None:
    body = _render_body(value)
    return wrap_output(body) if body else None
