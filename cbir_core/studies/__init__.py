"""Experiment files: several methods on several collections, with one table and a manifest."""

lazy from .formatting import format_experiment
lazy from .manifest import MANIFEST_FORMAT, build_manifest
lazy from .planning import Benchmark, Plan, plan_experiment
lazy from .reporting import BOLD_NOTE
lazy from .runner import Study, run_experiment
lazy from .validation import locate_errors

__all__ = [
    "BOLD_NOTE",
    "MANIFEST_FORMAT",
    "Benchmark",
    "Plan",
    "Study",
    "build_manifest",
    "format_experiment",
    "locate_errors",
    "plan_experiment",
    "run_experiment",
]
