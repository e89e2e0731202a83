"""The command that runs an experiment file."""

from pathlib import Path

import click

lazy from cbir_core.report import Table
lazy from cbir_core.studies import BOLD_NOTE, Plan, Study, locate_errors, plan_experiment, run_experiment

from .evaluation_commands import check_duration
from .options import json_option, yes_option
from .output import print_json, print_output, print_skipped, print_table, print_warning, show_progress
lazy from .study_directory import prepare_directory, write_study


@click.command("run")
@click.argument("file")
@click.option(
    "--output",
    "output_directory",
    type=click.Path(path_type=Path),
    metavar="DIRECTORY",
    help="Where to write the tables, the figures and the manifest.",
)
@yes_option
@json_option
def run_experiment_file(file: str, output_directory: Path | None, yes: bool, as_json: bool) -> None:
    """Measure the methods of a TOML FILE on each of its collections.

    \b
    measures = ["precision@10", "map"]
    [collections]
    Fruit = "sample"
    [methods]
    Default = "default"
    Texture = "lbp grid=1"
    """
    with show_progress() as progress:
        plan = plan_experiment(file, progress=progress)
        _check_durations(plan, yes)
        if output_directory:
            output_directory = output_directory.expanduser()
            prepare_directory(output_directory, plan)
        study = run_experiment(plan, progress=progress)
    for benchmark in plan.benchmarks:
        baseline = study.get_evaluations(benchmark.name)[plan.experiment.baseline]
        print_skipped(benchmark.collection, baseline.skipped)
    print_warning(study.describe_reuse())
    if output_directory:
        print_warning(f"Wrote {len(write_study(study, output_directory))} files to {output_directory}")
    if as_json:
        print_json(study.report.data)
    else:
        _print_results(study)


def _check_durations(plan: Plan, is_confirmed: bool) -> None:
    k, measures = plan.experiment.k, list(plan.measure_titles)
    for entry in plan.benchmarks:
        systems = list(entry.systems.values())
        with locate_errors(f"collections.{entry.name}"):
            check_duration(
                entry.collection, systems, k, entry.protocol, measures, is_confirmed, "per_category ="
            )


def _print_results(study: Study) -> None:
    """Print one table per collection, since a terminal is too narrow for all the columns."""
    results, collections = study.report.tables[0], list(study.plan.experiment.collections)
    span = (len(results.columns) - 1) // len(collections)
    for index, collection in enumerate(collections):
        columns = slice(1 + index * span, 1 + (index + 1) * span)
        headings = [heading.removeprefix(f"{collection}: ") for heading in results.columns[columns]]
        print_table(
            Table(collection, ["Method", *headings], [[row[0], *row[columns]] for row in results.rows])
        )
        print_output("")
    print_output("\n".join(note for note in study.report.notes if note != BOLD_NOTE))
