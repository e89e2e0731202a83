"""Reports of evaluations, sweeps and feedback."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..evaluation import ALL_QUERIES, Difference, Evaluation, PairedComparison, compare, require_comparable
from ..experiments import FeedbackScores
from ..runtime import format_count
from .cells import Cell, format_interval
from .model import Report, Table
from .serialization import serialize_comparison, serialize_difference, serialize_evaluation

_TEST_COLUMNS = ("Difference", "95% interval", "Corrected p", "Significant")


def _has_categories(run: Evaluation) -> bool:
    return run.categories != [ALL_QUERIES]


def _list_overall_scores(run: Evaluation) -> list[float]:
    return [run.overall[name] for name in run.distinct_titles]


def _build_overall_table(run: Evaluation) -> Table:
    columns = ["Measure", "Mean of categories", "95% interval", "Mean of queries", "Chance", "Ceiling"]
    rows: list[list[Cell]] = [
        [
            title,
            run.overall[name],
            format_interval(*run.intervals[name][1:]),
            float(run.scores[name].mean()),
            run.chance[name],
            run.ceiling[name],
        ]
        for name, title in run.distinct_titles.items()
    ]
    if not _has_categories(run):
        columns[1] = columns.pop(3)
        rows = [row[:3] + row[4:] for row in rows]
    return Table("Overall", columns, rows)


def list_notes(runs: Sequence[Evaluation]) -> list[str]:
    """Return what a reader of the scores of `runs` must know: omissions, and where lower is better."""
    losses = [title for name, title in runs[0].distinct_titles.items() if runs[0].measures[name].is_loss]
    notes = [note for run in runs for note in run.notes] + [
        f"For {title}, lower is better." for title in losses
    ]
    return list(dict.fromkeys(notes))


def build_comparison_table(comparison: PairedComparison, name: str = "B") -> Table:
    """Build the table of per-category and overall differences. `name` stands for the other method."""
    overall_label = "All categories" if _has_categories(comparison.first) else ALL_QUERIES
    differences = [*comparison.per_category.items(), (overall_label, comparison.overall)]
    rows = [(label, *_format_test(difference)) for label, difference in differences]
    measure_title = comparison.first.measure_titles[comparison.measure]
    title = f"{measure_title}: {name} ({comparison.other.method}) minus A"
    title += ", without per-category tests" * bool(comparison.note)
    return Table(title, ["Category", *_TEST_COLUMNS], rows)


def _format_test(difference: Difference) -> list[Cell]:
    value, low, high = difference.estimate
    return [
        value,
        format_interval(low, high),
        f"{difference.p:.4f}",
        "yes" if difference.significant else "no",
    ]


def _get_test_columns(measure: str, difference: Difference) -> dict[str, float]:
    """Return CSV columns with one measure's difference, its interval and its corrected p-value."""
    suffixes = "difference", "difference_low", "difference_high", "p"
    values = *difference.estimate, difference.p
    return {f"{measure}_{suffix}": value for suffix, value in zip(suffixes, values, strict=True)}


def _build_interval_table(heading: str, named_runs: Sequence[tuple[str, Evaluation]]) -> Table:
    titles = named_runs[0][1].distinct_titles
    rows = [
        (name, *(format_interval(*run.intervals[measure][1:]) for measure in titles))
        for name, run in named_runs
    ]
    return Table("95% intervals", [heading, *titles.values()], rows)


def get_method_letter(index: int) -> str:
    """Return "A" for index 0, "B" for 1, and "AA" for 26, as a spreadsheet names its columns."""
    return (get_method_letter(index // 26 - 1) if index >= 26 else "") + chr(ord("A") + index % 26)


def describe_excluded_queries(run: Evaluation) -> str:
    """Return a sentence that counts the images that could not be queries, or "" if there are none."""
    counts = {
        "unlabelled": run.unlabeled_count,
        "alone in their category": run.singleton_count,
        "of a category that the collection lacks": run.unmatched_category_count,
    }
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
    return reasons and f"Not queries: {reasons}."


def evaluation_report(run: Evaluation, comparisons: Sequence[PairedComparison] = ()) -> Report:
    """Build the report of one evaluation.

    Parameters
    ----------
    run : Evaluation
    comparisons : sequence of PairedComparison
        The result of `compare(run, others)`, or those of several measures, concatenated.
    """
    data = serialize_evaluation(run, include_queries=True)
    titles, tables = run.distinct_titles, [_build_overall_table(run)]
    if _has_categories(run):
        rows = [(label, row["queries"], *map(row.get, titles)) for label, row in data["per_category"].items()]
        tables.append(Table("Per category", ["Category", "Queries", *titles.values()], rows))
    records = _build_level_records(run, data)
    notes = [
        f"{format_count(len(run.queries), 'query', 'queries')} on {format_count(run.image_count, 'image')}."
    ]
    notes += filter(None, [describe_excluded_queries(run)])
    others = [entry.other for entry in comparisons if entry.measure == comparisons[0].measure]
    notes += (caveats := list_notes([run, *others]))
    named_runs = [
        (f"{get_method_letter(index)}: {entry.method.label}", entry)
        for index, entry in enumerate([run, *others])
    ]
    if comparisons:
        data["comparisons"] = list(map(serialize_comparison, comparisons))
        rows = [(name, *_list_overall_scores(entry)) for name, entry in named_runs]
        tables.append(Table("Methods compared", ["Method", *titles.values()], rows))
    for other in others:
        other_records = _build_level_records(other, serialize_evaluation(other, include_queries=True))
        _add_test_columns(other_records, (entry for entry in comparisons if entry.other is other))
        records += other_records
    counts_by_measure = Counter[str]()
    for comparison in comparisons:
        counts_by_measure[comparison.measure] += 1
        letter = get_method_letter(counts_by_measure[comparison.measure])
        tables.append(build_comparison_table(comparison, letter))
        # A verdict of equality names no measure.
        is_unnamed = len(others) < len(comparisons) and not comparison.per_query.any()
        notes.append(
            f"{run.measure_titles[comparison.measure]}: " * is_unnamed + comparison.verdict("A", letter)
        )
    notes += dict.fromkeys(comparison.note for comparison in comparisons if comparison.note)
    if comparisons:
        tables.append(_build_interval_table("Method", named_runs))
    title = f"{run.method.label} on {run.collection}"
    return Report(title, run.provenance, tables, records, data, notes, caveats=caveats)


def _add_test_columns(records: list[dict[str, Any]], comparisons: Iterable[PairedComparison]) -> None:
    """Extend the overall row and the category rows of `_build_level_records`."""
    for comparison in comparisons:
        records[0] |= _get_test_columns(comparison.measure, comparison.overall)
        for record in records:
            if record["level"] == "category" and record["label"] in comparison.per_category:
                record |= _get_test_columns(comparison.measure, comparison.per_category[record["label"]])


def _build_level_records(run: Evaluation, data: dict[str, Any]) -> list[dict[str, Any]]:
    """Return CSV rows for both means, each category and each query. `data` is the serialized `run`."""
    defaults = {"label": "", "path": "", "queries": data["queries"]}
    # Explicit even if empty, since `to_csv` fills a missing field from the report's first method.
    provenance = run.provenance | {"method_version": run.method.version}
    rows = [
        {"level": "mean of queries", **defaults, **data["mean_of_queries"]},
        *({"level": "category", "label": label, **row} for label, row in data["per_category"].items()),
        *({"level": "query", **row} for row in data["per_query"]),
    ]
    overall = {"level": "mean of categories", **defaults, **run.overall}
    if not _has_categories(run):
        overall["level"], rows = "mean of queries", rows[2:]
    return [overall | provenance | _get_context_columns(run), *(row | provenance for row in rows)]


def _get_context_columns(run: Evaluation) -> dict[str, float]:
    """Return CSV columns with each measure's interval, chance and ceiling."""
    return {
        f"{name}_{suffix}": value
        for name, (_, low, high) in run.intervals.items()
        for suffix, value in [
            ("low", low),
            ("high", high),
            ("chance", run.chance[name]),
            ("ceiling", run.ceiling[name]),
        ]
    }


def _build_baseline_table(run: Evaluation) -> Table:
    """Chance and ceiling depend on the labels and the protocol only, so they hold for all methods."""
    columns = ["Ranking", *run.distinct_titles.values()]
    rows: list[Sequence[Cell]] = [
        ("Chance (random)", *map(run.chance.get, run.distinct_titles)),
        ("Ceiling (perfect)", *map(run.ceiling.get, run.distinct_titles)),
    ]
    return Table("Chance and ceiling", columns, rows)


def get_shared_provenance(runs: Sequence[Evaluation]) -> dict[str, Any]:
    """Return the provenance of `runs` without the method. Raise CbirError unless they are comparable."""
    require_comparable(runs)
    return {name: value for name, value in runs[0].provenance.items() if not name.startswith("method")}


def rank_runs(runs: Sequence[Evaluation], measure: str = "precision") -> list[Evaluation]:
    """Sort `runs` by their overall score in `measure`, best first."""

    def get_loss(run: Evaluation) -> float:
        entry = run.get_measure(measure)
        return run.overall[entry.name] * (1 if entry.is_loss else -1)

    return sorted(runs, key=get_loss)


SELECTION_BIAS_NOTE = (
    "The winner was chosen on the same queries that score it, so its figure is flattering. "
    "Confirm it on other images."
)


def sweep_report(
    runs: Sequence[Evaluation], measure: str = "precision", tested_measures: Sequence[str] = ()
) -> Report:
    """Build the report of comparable `runs`, with a leaderboard sorted by `measure`.

    In each of `tested_measures`, every other run is tested against `runs[0]`. The winner would be a biased
    reference, since it is chosen on the same queries.
    """
    provenance, titles = get_shared_provenance(runs), runs[0].measure_titles
    measure = runs[0].get_measure(measure).name
    other_measures = [name for name, title in runs[0].distinct_titles.items() if title != titles[measure]]
    columns = ["Method", titles[measure], "95% interval", *(titles[name] for name in other_measures)]
    rows = [
        (
            run.method.label,
            run.overall[measure],
            format_interval(*run.intervals[measure][1:]),
            *map(run.overall.get, other_measures),
        )
        for run in rank_runs(runs, measure)
    ]
    data = list(map(serialize_evaluation, runs))
    title = f"{format_count(len(runs), 'setting')} on {runs[0].collection}"
    tables = [Table("Leaderboard", columns, rows), _build_baseline_table(runs[0])]
    notes = list_notes(runs) + [SELECTION_BIAS_NOTE] * (len(runs) > 1)
    records = list(map(_build_run_record, runs, data, strict=True))
    named_runs = [(run.method.label, run) for run in rank_runs(runs, measure)]
    tables.append(_build_interval_table("Method", named_runs))
    for name in tested_measures if len(runs) > 1 else ():
        comparisons = compare(runs[0], runs[1:], name, per_category=False)
        tests = [(entry.other.method.label, *_format_test(entry.overall)) for entry in comparisons]
        caption = f"{titles[comparisons[0].measure]}: each method minus {runs[0].method.label}"
        tables.append(Table(caption, ["Method", *_TEST_COLUMNS], tests))
        for entry, record, run_data in zip(comparisons, records[1:], data[1:], strict=True):
            record |= _get_test_columns(entry.measure, entry.overall)
            run_data.setdefault("against_baseline", {})[entry.measure] = serialize_difference(entry.overall)
    return Report(
        title, provenance, tables, records, provenance | {"runs": data}, notes, caveats=list_notes(runs)
    )


def _build_run_record(run: Evaluation, data: dict[str, Any]) -> dict[str, Any]:
    """Return the CSV row of `run`. `data` is the serialized `run`."""
    return (
        {name: value for name, value in data.items() if not isinstance(value, dict | list)}
        | _get_context_columns(run)
        | {f"{name}_mean_of_queries": value for name, value in data["mean_of_queries"].items()}
    )


def build_ladder_report(steps: Mapping[str, Evaluation]) -> Report:
    """Build the report of an ablation, with one row per entry of `steps`, in order."""
    runs = list(steps.values())
    provenance = get_shared_provenance(runs)
    columns = ["Step", *runs[0].distinct_titles.values()]
    tables = [
        Table(
            "What each idea adds",
            columns,
            [(name, *_list_overall_scores(run)) for name, run in steps.items()],
        ),
        _build_interval_table("Step", list(steps.items())),
        _build_baseline_table(runs[0]),
        Table("Methods", ["Step", "Method"], [(name, run.method.label) for name, run in steps.items()]),
    ]
    data = [serialize_evaluation(run) | {"rung": name} for name, run in steps.items()]
    records = list(map(_build_run_record, runs, data, strict=True))
    title = f"The ladder on {runs[0].collection}"
    notes = list_notes(runs)
    return Report(title, provenance, tables, records, provenance | {"runs": data}, notes, caveats=notes)


def build_feedback_report(scores: FeedbackScores) -> Report:
    """Build the report of `simulate_feedback`, with one table per measure and one row per round."""
    columns = ["Round", "With feedback", "95% interval", "Without", "95% interval", "Chance", "Ceiling"]
    tables, records = [], []
    rounds: list[dict[str, Any]] = [{"round": index} for index in range(len(scores.precision.chance))]
    # Precision's JSON keys have no prefix.
    for name, prefix, series in ("precision", "", scores.precision), ("recall", "recall_", scores.recall):
        rows: list[list[Cell]] = []
        for index, entry in enumerate(rounds):
            baselines = {"chance": series.chance[index], "ceiling": series.ceiling[index]}
            cells: list[Cell] = []
            for condition, estimates in ("with", series.with_feedback), ("without", series.without_feedback):
                value, low, high = estimates[index]
                cells += [value, format_interval(low, high)]
                entry[prefix + condition] = fields = estimates[index]._asdict()
                records.append({"measure": name, "round": index, "feedback": condition} | fields | baselines)
            rows.append([index, *cells, *baselines.values()])
            entry |= {prefix + key: value for key, value in baselines.items()}
        tables.append(Table(series.title, columns, rows))
    provenance = scores.provenance
    title = f"Relevance feedback: {provenance['method_label']} on {provenance['collection']}"
    note = (
        "Precision falls once few relevant images are left to find. "
        "Cumulative recall is the share of the relevant images shown up to and including that round."
    )
    return Report(
        title,
        provenance,
        tables,
        records,
        provenance | {"rounds": rounds, "notes": scores.notes},
        [*scores.notes, note],
        caveats=scores.notes,
    )
