"""Evaluations, comparisons, sweeps and feedback simulations, as the tables of their reports."""

from dataclasses import replace

from ..evaluation import Evaluation, PairedComparison, PairedComparisons
from ..experiments import FeedbackScores, Sweep
from ..report import (
    Cell,
    Report,
    Table,
    build_feedback_report,
    evaluation_report,
    format_html_table,
    sweep_report,
)
from ..studies import Study
from .markup import (
    render_details,
    render_note,
    render_omission,
    render_paragraph,
    render_title,
    truncate_text,
)

MAX_ROWS = 40
MAX_TABLES = 12
MAX_NOTES = 24
MAX_COMPARISONS = MAX_TABLES - 1


def render_table(table: Table) -> str:
    """Omit the middle of a long table, since its last rows are the worst or the overall ones."""
    rows = list(table.rows)
    if len(rows) > MAX_ROWS:
        gap = [f"… {len(rows) - MAX_ROWS:,} more", *[None] * (len(table.columns) - 1)]
        rows[MAX_ROWS // 2 : -MAX_ROWS // 2] = [gap]
    cells = [list(map(truncate_text, row)) for row in replace(table, rows=rows).format_rows()]
    bounded = Table(truncate_text(table.title), list(map(truncate_text, table.columns)), cells)
    return f'<div class="cbir-scroll">{format_html_table(bounded)}</div>'


def render_report(report: Report, expanded_count: int = MAX_TABLES) -> str:
    """Render `report`, with the tables after the first `expanded_count` collapsed below its notes."""
    tables = report.tables[:MAX_TABLES]
    return "".join(
        [
            render_title(report.title),
            *map(render_table, tables[:expanded_count]),
            *map(render_paragraph, report.notes[:MAX_NOTES]),
            render_omission(MAX_NOTES, len(report.notes), "notes"),
            *(render_details(table.title, render_table(table)) for table in tables[expanded_count:]),
            render_omission(MAX_TABLES, len(report.tables), "tables"),
            render_note(report.format_provenance()),
        ]
    )


def render_evaluation(run: Evaluation) -> str:
    return render_report(evaluation_report(run))


def render_comparisons(comparisons: PairedComparisons) -> str | None:
    if not comparisons:
        return None
    first, displayed = comparisons[0].first, comparisons[:MAX_COMPARISONS]
    report = evaluation_report(first, displayed)
    # The report ends with the table of methods, one table per comparison, and the intervals.
    report = replace(
        report, title=f"Comparison on {first.collection}", tables=report.tables[-len(displayed) - 2 : -1]
    )
    return render_report(report, 1) + render_omission(len(displayed), len(comparisons), "comparisons")


def render_comparison(comparison: PairedComparison) -> str | None:
    return render_comparisons(PairedComparisons([comparison]))


def render_sweep(sweep: Sweep) -> str | None:
    if not sweep:
        return None
    report, titles = sweep_report(sweep), sweep[0].distinct_titles
    effects = [sweep.effects(name) for name in titles]
    rows: list[list[Cell]] = [
        [f"{factor} = {value}", *(means[factor][value] for means in effects)]
        for factor, values in effects[0].items()
        for value in values
    ]
    if rows:
        table = Table("Mean score by setting", ["Setting", *titles.values()], rows)
        report = replace(report, tables=[*report.tables, table])
    return render_report(report, 2)


def render_study(study: Study) -> str:
    return render_report(study.report, 1)


def render_feedback(scores: FeedbackScores) -> str:
    return render_report(build_feedback_report(scores))
