"""Results as tables, and tables as CSV, Markdown and LaTeX."""

lazy from .builders import (
    SELECTION_BIAS_NOTE,
    build_comparison_table,
    build_feedback_report,
    build_ladder_report,
    describe_excluded_queries,
    evaluation_report,
    get_method_letter,
    get_shared_provenance,
    list_notes,
    rank_runs,
    sweep_report,
)
lazy from .cells import BoldText, Cell, ComparisonCell, format_cell, format_interval
lazy from .doubtful_labels import build_doubtful_labels_report
lazy from .duplicates import build_duplicates_report, describe_duplicates
lazy from .html_table import format_html_table
lazy from .model import Report, Table
lazy from .recall_curve import build_recall_report
lazy from .serialization import serialize_evaluation
lazy from .writers import escape_latex, escape_markdown, format_latex_float

__all__ = [
    "SELECTION_BIAS_NOTE",
    "BoldText",
    "Cell",
    "ComparisonCell",
    "Report",
    "Table",
    "build_comparison_table",
    "build_doubtful_labels_report",
    "build_duplicates_report",
    "build_feedback_report",
    "build_ladder_report",
    "build_recall_report",
    "describe_duplicates",
    "describe_excluded_queries",
    "escape_latex",
    "escape_markdown",
    "evaluation_report",
    "format_cell",
    "format_html_table",
    "format_interval",
    "format_latex_float",
    "get_method_letter",
    "get_shared_provenance",
    "list_notes",
    "rank_runs",
    "serialize_evaluation",
    "sweep_report",
]
