"""Commands that evaluate methods."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import cbir_core as cbir
from cbir_core import papers, trec
from cbir_core.experiments import System, count_queries, get_indexing_method, measure_recall_curve
from cbir_core.methods import (
    EFFORT,
    METHOD_SETTINGS,
    PRESETS,
    RERANKERS,
    TEXT_DESCRIPTOR,
    check_text_support,
    parse_method,
)
from cbir_core.report import (
    build_feedback_report,
    build_ladder_report,
    build_recall_report,
    evaluation_report,
    sweep_report,
)
from cbir_core.runtime import format_duration

from ..exports import TREC_FORMATS
from .destinations import check_exports, protect_inputs
from .inputs import Inputs, load_plugins
from .options import (
    COLLECTION_HELP,
    MethodCommand,
    SweepCommand,
    count_query_option,
    export_option,
    format_choices,
    input_options,
    json_option,
    k_option,
    labels_option,
    measure_option,
    method_options,
    part_options,
    plugin_option,
    protocol_options,
    run_option,
    search_options,
    validate_count,
    yes_option,
)
from .output import output_report, print_skipped, print_warning, show_progress, write_file
lazy from ..figures import reports

MAX_UNCONFIRMED_SECONDS = 600
MIN_PAIRS_TO_ESTIMATE = 50_000_000


def check_duration(
    collection: cbir.Collection,
    methods: Sequence[System],
    k: int,
    protocol: cbir.Protocol,
    measures: Sequence[str],
    is_confirmed: bool,
    sample_option: str = "--per-category",
) -> None:
    """Print the estimated duration of a large evaluation. Above the maximum, require --yes."""
    query_count = count_queries(collection, protocol)
    if query_count * len(collection) * len(methods) < MIN_PAIRS_TO_ESTIMATE:
        return
    cost = cbir.estimate(collection, methods, k, protocol, measures=measures)
    if cost.evaluation_seconds > MAX_UNCONFIRMED_SECONDS and not is_confirmed:
        # How many categories the sample is drawn from.
        category_count = count_queries(collection, dataclasses.replace(protocol, per_category=1))
        sample_size = max(int(query_count * 60 / cost.evaluation_seconds / category_count), 2)
        raise cbir.LimitError(
            f"{query_count:,} queries would take about {format_duration(cost.evaluation_seconds)}. "
            f"Add {sample_option} {sample_size} for a seeded sample with its 95% interval, "
            "or --yes to run them all."
        )
    if cost.evaluation_seconds > 5:
        print_warning(f"Evaluating will take about {format_duration(cost.evaluation_seconds)}.")


def _run_sweep(
    inputs: Inputs, methods: Sequence[System], k: int, measures: Sequence[str] = ()
) -> tuple[cbir.Sweep, cbir.Protocol]:
    collection, protocol = inputs.collection, inputs.build_protocol()
    protect_inputs(inputs.options, collection, protocol)
    check_duration(collection, methods, k, protocol, measures, inputs.options["yes"])
    with show_progress() as progress:
        runs = cbir.sweep(collection, methods, k, protocol, measures=measures, progress=progress)
    print_skipped(collection, runs[0].skipped)
    return runs, protocol


@click.command("evaluate", cls=MethodCommand)
@input_options
@method_options
@protocol_options
@k_option
@click.option(
    "--against",
    multiple=True,
    metavar="METHOD",
    help='A preset or a method string such as "lbp grid=1". Repeatable.',
)
@run_option
@measure_option("A measure to add, and to test with --against. The first is plotted (default: precision).")
@export_option
@yes_option
@json_option
def evaluate_method(k: int, against: Sequence[str], measures: Sequence[str], **options: Any) -> None:
    """Measure a method, or another system's run, against labels or ground truth.

    The first --run takes the method's place unless an option describes a method. Here --export also takes
    TREC's .run and .qrels.
    """
    inputs = Inputs(options)
    check_exports(options["export"], TREC_FORMATS)
    method, *other_methods = inputs.build_methods(against)
    systems: list[System] = [*inputs.load_runs(), *other_methods]
    if inputs.has_method or not options["run_files"]:
        systems.insert(0, method)
    runs, protocol = _run_sweep(inputs, systems, k, measures)
    run, *others = runs
    for file in options["export"]:
        if file.suffix.lower() in TREC_FORMATS:
            _export_trec(file, inputs, run.method, protocol)
    comparisons = [entry for measure in measures for entry in cbir.compare(run, others, measure)]
    report = evaluation_report(run, comparisons)
    output_report(report, options, lambda: reports.plot_evaluation(list(runs), measures[0]))


def _export_trec(file: Path, inputs: Inputs, system: System, protocol: cbir.Protocol) -> None:
    index = inputs.build_index(get_indexing_method(system))
    if file.suffix.lower() == ".qrels":
        lines = trec.generate_qrels_lines(index, protocol)
    else:
        lines = trec.generate_run_lines(index, protocol, None if isinstance(system, cbir.Method) else system)
    write_file(file, map(str.encode, lines))


@click.command("sweep", cls=SweepCommand)
@input_options
@protocol_options
@click.option(
    "--rerank", multiple=True, metavar="NAME", help=f"{format_choices(RERANKERS, 'none')} Repeatable."
)
@search_options(multiple=True)
@click.option("--paper", is_flag=True, help="Girgis and Reda's 36 settings.")
@click.option("--ladder", is_flag=True, help="The steps from the paper to --preset best.")
@click.option("--preset", multiple=True, metavar="NAME", help=f"{format_choices(PRESETS)} Repeatable.")
@click.option(
    "--method",
    multiple=True,
    metavar="TEXT",
    help='A method string such as "color + lbp > diffusion". Repeatable.',
)
@k_option
@run_option
@measure_option(
    "A measure to add, and to test against the first method. The first ranks them (default: precision)."
)
@export_option
@yes_option
@json_option
def sweep_methods(
    paper: bool,
    ladder: bool,
    preset: Sequence[str],
    method: Sequence[str],
    k: int,
    measures: Sequence[str],
    **options: Any,
) -> None:
    """Measure and rank many methods.

    Repeat an option for each of its values, and every combination is measured.
    """
    inputs = Inputs(options)
    factors = options["settings"] | {name: options[name] for name in METHOD_SETTINGS if options[name]}
    check_exports(options["export"])
    if descriptor := inputs.load_vectors():
        factors.setdefault("descriptor", [descriptor])
    if options["text_queries"] and (factors or not (preset or method or options["run_files"])):
        factors.setdefault("descriptor", [TEXT_DESCRIPTOR])
    methods_by_step = cbir.list_ablation_methods() if ladder else {}
    methods = [*(cbir.paper_settings() if paper else ()), *methods_by_step.values()]
    methods += [*map(cbir.preset, preset), *map(parse_method, method)]
    has_grid = factors or not (methods or options["run_files"])
    methods = list(dict.fromkeys(methods + (cbir.method_grid(**factors) if has_grid else [])))
    inputs.warn_if_unused(methods)
    runs, _ = _run_sweep(inputs, [*methods, *dict.fromkeys(inputs.load_runs())], k, measures)
    if ladder and not (paper or preset or method or factors or options["run_files"]):
        runs_by_step = dict(zip(methods_by_step, runs, strict=True))
        output_report(
            build_ladder_report(runs_by_step), options, lambda: reports.plot_ladder_report(runs_by_step)
        )
        return
    has_measures = (
        click.get_current_context().get_parameter_source("measures") != click.ParameterSource.DEFAULT
    )
    report = sweep_report(runs, measures[0], measures if has_measures else ())
    output_report(report, options, lambda: reports.plot_sweep(runs, measures[0]))
    if len(runs) == 1:
        print_warning("For more settings, repeat an option, as in --bins 4 --bins 8, or give --paper.")


@click.command("reproduce")
@click.argument("collection", default="wang", help=COLLECTION_HELP)
@count_query_option
@labels_option
@plugin_option
@export_option
@yes_option
@json_option
def reproduce_papers(**options: Any) -> None:
    """Both papers' tables and conclusions, published beside measured."""
    inputs = Inputs(options)
    check_exports(options["export"])
    load_plugins(options["plugin"])
    runs, _ = _run_sweep(inputs, papers.list_all_settings(), papers.CUTOFF)
    reproduction = papers.Reproduction.from_runs(inputs.collection, runs)
    output_report(reproduction.build_report(), options, lambda: reports.plot_reproduction(reproduction))


@click.command("feedback", cls=MethodCommand)
@input_options
@method_options
@protocol_options
@click.option(
    "--rounds",
    default=3,
    metavar="N",
    callback=validate_count,
    help="How many times the simulated user judges k results.",
)
@k_option
@export_option
@json_option
def evaluate_feedback(rounds: int, k: int, **options: Any) -> None:
    """Measure relevance feedback with a simulated user."""
    inputs = Inputs(options)
    check_exports(options["export"])
    (method,), protocol = inputs.build_methods(), inputs.build_protocol()
    if protocol.text_queries:  # before indexing, which may take minutes
        check_text_support(method)
    protect_inputs(options, inputs.collection, protocol)
    index = inputs.build_index(method)
    with show_progress() as progress:
        scores = cbir.simulate_feedback(index, rounds, k, protocol, progress)
    print_skipped(index.collection, index.skipped)
    output_report(build_feedback_report(scores), options, lambda: reports.plot_feedback(scores))


@click.command("recall", cls=MethodCommand)
@input_options
@part_options
@click.option(
    "--effort",
    "efforts",
    multiple=True,
    metavar="N",
    callback=lambda context, option, texts: list(map(EFFORT.parse_value, texts)),
    help=f"{EFFORT.help} Repeatable (default: 1, 2, 4 and so on to 128).",
)
@click.option(
    "--query-count", default=100, metavar="N", callback=validate_count, help="How many members to query with."
)
@k_option
@export_option
@json_option
def measure_recall(efforts: Sequence[int], query_count: int, k: int, **options: Any) -> None:
    """Measure approximate search's recall against its time."""
    inputs = Inputs(options)
    check_exports(options["export"])
    method = cbir.Method(parts=inputs.build_methods()[0].parts, search="approximate")
    protect_inputs(options, inputs.collection, cbir.Protocol())
    index = inputs.build_index(method)
    with show_progress() as progress:
        curve = measure_recall_curve(index, efforts or None, k, query_count, progress=progress)
    print_skipped(index.collection, index.skipped)
    output_report(build_recall_report(curve), options, lambda: reports.plot_recall_report(curve))
