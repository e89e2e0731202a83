"""Running an experiment file."""

import functools
from dataclasses import dataclass
from pathlib import Path

lazy import pandas as pd

from ..datasets import ExternalRun
from ..evaluation import Difference, Evaluation, compare
from ..experiments import sweep
from ..methods import Method
from ..report import Report
from ..runtime import Displayable, Progress, format_count, ignore_progress, show_notebook_progress
from .costs import get_method_cost
from .planning import Benchmark, Plan, plan_experiment
from .reporting import build_study_report
from .results import StudyRun, find_best_names
from .validation import locate_errors

type _Outcomes = dict[str, tuple[Evaluation, bool]]
"""By method name, the evaluation and whether it was cached."""


@dataclass(frozen=True, repr=False)
class Study(Displayable):
    """The result of `run_experiment`.

    Attributes
    ----------
    plan : Plan
    runs : list of StudyRun
        By collection and then by method, in the order of the file.
    """

    plan: Plan
    runs: list[StudyRun]

    @property
    def table(self) -> pd.DataFrame:
        """One row per collection and method: scores, costs, intervals and tests."""
        return pd.DataFrame(self.report.records)

    @functools.cached_property
    def report(self) -> Report:
        return build_study_report(self.plan, self.runs)

    def get_evaluations(self, collection: str) -> dict[str, Evaluation]:
        """Return the evaluations on the collection of that name in the file, by method name."""
        return {run.name: run.evaluation for run in self.runs if run.collection == collection}

    def describe_reuse(self) -> str:
        """Return how many results came from the cache, and which ones were computed."""
        computed = [f"{run.name} on {run.collection}" for run in self.runs if not run.is_reused]
        total = format_count(len(self.runs), "result")
        if len(computed) == len(self.runs):
            return f"Computed {total}."
        return f"Reused {len(self.runs) - len(computed)} of {total}." + (
            f" Computed: {'; '.join(computed)}." if computed else ""
        )

    def __repr__(self) -> str:
        return f"<Study {self.plan.experiment.path.name}: {format_count(len(self.runs), 'result')}>"


@show_notebook_progress
def run_experiment(path: str | Path | Plan, *, progress: Progress = ignore_progress) -> Study:
    """Evaluate every method of an experiment file on each of its collections.

    Features and results are cached as they complete, so a second call computes only what changed, and an
    interrupted one resumes. The file's plug-ins are run, with the caller's rights.

    Parameters
    ----------
    path : str, Path or Plan
        A TOML file, or the result of `plan_experiment`.
    progress : callable, optional
        Called with (stage, done, total).

    Returns
    -------
    Study
    """
    plan = path if isinstance(path, Plan) else plan_experiment(path, progress=progress)
    # A TREC run's query identifiers are validated only when it is scored, so those go first.
    external = [_evaluate_systems(plan, entry, ExternalRun, progress) for entry in plan.benchmarks]
    runs: list[StudyRun] = []
    for benchmark, outcomes in zip(plan.benchmarks, external, strict=True):
        outcomes |= _evaluate_systems(plan, benchmark, Method, progress)
        with locate_errors(benchmark.name):
            runs += _build_runs(plan, benchmark, outcomes, _prefix_stages(progress, benchmark))
    return Study(plan, runs)


def _prefix_stages(progress: Progress, benchmark: Benchmark) -> Progress:
    return lambda stage, done, total: progress(f"{benchmark.name}: {stage}", done, total)


def _evaluate_systems(plan: Plan, benchmark: Benchmark, kind: type, progress: Progress) -> _Outcomes:
    systems = {name: system for name, system in benchmark.systems.items() if isinstance(system, kind)}
    with locate_errors(benchmark.name):
        runs = sweep(
            benchmark.collection,
            systems.values(),
            plan.experiment.k,
            benchmark.protocol,
            measures=list(plan.measure_titles),
            progress=_prefix_stages(progress, benchmark),
        )
    return {name: (run, run.method in runs.reused) for name, run in zip(systems, runs, strict=True)}


def _build_runs(plan: Plan, benchmark: Benchmark, outcomes: _Outcomes, progress: Progress) -> list[StudyRun]:
    evaluations = {name: outcomes[name][0] for name in benchmark.systems}
    others = dict(evaluations)
    baseline = others.pop(plan.experiment.baseline)
    differences: dict[str, dict[str, Difference]] = {name: {} for name in evaluations}
    for index, measure in enumerate(plan.measures):
        progress("Testing significance", index, len(plan.measures))
        for name, comparison in zip(
            others, compare(baseline, list(others.values()), measure.name, per_category=False), strict=True
        ):
            differences[name][measure.name] = comparison.overall
    best_names = {measure.name: find_best_names(evaluations, measure) for measure in plan.measures}
    runs = []
    # Queries are timed after the sweep, whose threads would compete with them.
    for index, (name, system) in enumerate(benchmark.systems.items()):
        progress("Timing queries", index, len(benchmark.systems))
        cost = None
        if isinstance(system, Method):
            cost = get_method_cost(benchmark.collection, system, plan.experiment.k, progress)
        evaluation, is_reused = outcomes[name]
        best_measures = [measure for measure, names in best_names.items() if name in names]
        runs.append(
            StudyRun(benchmark.name, name, evaluation, cost, is_reused, differences[name], best_measures)
        )
    return runs
