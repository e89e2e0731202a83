"""The report of a study: methods by collections by measures, with intervals, tests and costs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from .._version import __version__
from ..evaluation import SIGNIFICANCE_LEVEL
from ..report import (
    BoldText,
    Cell,
    Report,
    Table,
    describe_excluded_queries,
    format_cell,
    format_interval,
)
from ..runtime import format_count
from .costs import MAX_TIMED_QUERIES
from .latex import SIGNIFICANCE_MARK, LatexRow, format_results_latex
from .planning import Plan
from .results import StudyRun

LATEX_CAPTION = "Retrieval scores, each above its 95% interval."
BOLD_NOTE = "Bold: the best score on a collection."
COST_COLUMNS = ("Values", "Bytes", "ms")
COST_NOTE = (
    "Values and Bytes: one image's features, and their mean size as stored. "
    f"ms: the median time of up to {MAX_TIMED_QUERIES} single queries, from the file's bytes to the results "
    "(with precomputed vectors, only the search)."
)


@dataclass(frozen=True)
class StudyReport(Report):
    """A report whose LaTeX is one table for a paper, with the intervals in it and the notes below it."""

    latex: str = field(default="", repr=False)

    def to_latex(self) -> str:
        return self.latex


def build_study_report(plan: Plan, runs: Sequence[StudyRun]) -> Report:
    experiment, titles = plan.experiment, plan.measure_titles
    groups = {
        collection: {run.name: run for run in runs if run.collection == collection}
        for collection in experiment.collections
    }
    headings = [*titles.values(), *COST_COLUMNS]
    columns = ["Method", *(f"{collection}: {heading}" for collection in groups for heading in headings)]
    rows = [
        [name, *(cell for group in groups.values() for cell in _format_scores(group.get(name), titles))]
        for name in experiment.methods
    ]
    latex_rows = [
        LatexRow(run.collection, run.name, _format_scores(run, titles), _format_intervals(run, titles))
        for run in runs
    ]
    legend = [*_describe_marks(plan), COST_NOTE]
    protocols = [_describe_protocol(group[experiment.baseline]) for group in groups.values()]
    provenance = {
        "experiment": experiment.path.name,
        "experiment_fingerprint": experiment.fingerprint,
        "baseline": experiment.baseline,
        "k": experiment.k,
        "version": __version__,
    }
    remarks = _list_remarks(runs)
    caveats = dict.fromkeys(f"{run.collection}: {note}" for run in runs for note in run.evaluation.notes)
    losses = [measure.name for measure in plan.measures if measure.is_loss]
    data = {"runs": [run.to_dict(list(titles)) for run in runs], "lower_is_better": losses, "notes": remarks}
    return StudyReport(
        f"{format_count(len(rows), 'method')} on {format_count(len(groups), 'collection')}",
        provenance,
        [Table("Results", columns, rows), _build_test_table(plan, runs), _build_method_table(runs)],
        [run.to_record(list(titles)) for run in runs],
        provenance | data,
        [*legend, *protocols, *remarks],
        latex=format_results_latex(
            LATEX_CAPTION, headings, latex_rows, " ".join([*legend, *protocols, *caveats])
        ),
    )


def _format_scores(run: StudyRun | None, titles: dict[str, str]) -> list[str]:
    missing = format_cell(float("nan"))
    if run is None:
        return [missing] * (len(titles) + len(COST_COLUMNS))
    cells: list[str] = []
    for measure in titles:
        is_significant = measure in run.differences and run.differences[measure].significant
        text = format_cell(run.evaluation.overall[measure]) + SIGNIFICANCE_MARK * is_significant
        cells.append(BoldText(text) if measure in run.best_measures else text)
    if run.cost is None:
        return cells + [missing] * len(COST_COLUMNS)
    value_count, byte_count, milliseconds = run.cost
    cells.append(missing if value_count is None else f"{value_count:,}")
    return [*cells, f"{byte_count:,.0f}", f"{milliseconds:,.{1 + (milliseconds < 1)}f}"]


def _format_intervals(run: StudyRun, titles: dict[str, str]) -> list[str]:
    return [f"[{low:.3f}, {high:.3f}]" for _, low, high in map(run.evaluation.intervals.__getitem__, titles)]


def _describe_marks(plan: Plan) -> list[str]:
    notes = [BOLD_NOTE]
    if len(plan.experiment.methods) > 1:
        notes.append(
            f"{SIGNIFICANCE_MARK}: differs from the baseline, {plan.experiment.baseline}, at p < "
            f"{SIGNIFICANCE_LEVEL} (two-sided paired randomization test, with Holm's correction over the "
            "methods, for each collection and measure)."
        )
    losses = (plan.measure_titles[measure.name] for measure in plan.measures if measure.is_loss)
    return notes + [f"For {title}, lower is better." for title in losses]


def _describe_protocol(run: StudyRun) -> str:
    queries = format_count(len(run.evaluation.queries), "query", "queries")
    images = format_count(run.evaluation.image_count, "image")
    return f"{run.collection}: {queries} on {images}; {run.evaluation.protocol}."


def _list_remarks(runs: Sequence[StudyRun]) -> list[str]:
    """Return what was left out of each collection's scores."""
    remarks = []
    for run in runs:
        skipped = run.evaluation.skipped
        notes = [describe_excluded_queries(run.evaluation), *run.evaluation.notes]
        notes += [f"Skipped {format_count(len(skipped), 'file')}, such as {path}." for path, _ in skipped[:1]]
        remarks += [f"{run.collection}: {note}" for note in notes if note]
    return list(dict.fromkeys(remarks))


def _build_test_table(plan: Plan, runs: Sequence[StudyRun]) -> Table:
    columns = ["Collection", "Measure", "Method", "Score", "95% interval"]
    rows: list[list[Cell]] = []
    for collection in plan.experiment.collections:
        for measure, title in plan.measure_titles.items():
            for run in (run for run in runs if run.collection == collection):
                value, low, high = run.evaluation.intervals[measure]
                test: list[Cell] = [None] * 3
                if entry := run.differences.get(measure):
                    test = [
                        f"{entry.estimate.value:+.3f}",
                        format_interval(*entry.estimate[1:]),
                        f"{entry.p:.4f}",
                    ]
                rows.append([collection, title, run.name, value, format_interval(low, high), *test])
    return Table("Intervals and tests", [*columns, "Minus baseline", "95% interval", "Corrected p"], rows)


def _build_method_table(runs: Sequence[StudyRun]) -> Table:
    rows = dict.fromkeys(
        (run.name, str(run.evaluation.method), run.evaluation.method.version) for run in runs
    )
    return Table("Methods", ["Method", "Definition", "Version"], list(rows))
