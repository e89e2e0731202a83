"""Each feature, with the default method."""

import os
from collections.abc import Iterator

from . import jobs
from .harness import Workspace, measure_command, measure_job, time_command
from .table import Row

SMALL_SWEEP = ("--space", "hsv", "--space", "yiq", "--distance", "intersection", "--distance", "euclidean")


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    yield Row("`--help`", "", "command", *time_command("--help", rounds=5), max_seconds=0.3)
    os.environ["NUMBA_CACHE_DIR"] = str(workspace.temporary_directory / "kernels")
    first_query = time_command("query", "sample", workspace.wang / "400.jpg")
    del os.environ["NUMBA_CACHE_DIR"]
    yield Row("`query`, first ever: compiles the kernels", "sample", "command", *first_query)

    yield from _measure_collection(workspace, "sample", "sample")
    yield from _measure_collection(workspace, "WANG", workspace.wang)
    for name in "flowers17", "coreldb80.zip":
        yield from _measure_collection(workspace, name, workspace.data_directory / name)


def _measure_collection(workspace: Workspace, name: str, source: jobs.Source) -> Iterator[Row]:
    workspace.reset_cache()
    for title, job in (
        ("Index, cold", jobs.time_index),
        ("Index, warm", jobs.time_index),
        ("One search", jobs.time_search),
        ("One explanation", jobs.time_explain),
        ("One search with ten judgements", jobs.time_feedback_search),
        ("Evaluate", jobs.time_evaluate),
        ("Map", jobs.time_projection),
    ):
        yield measure_job(title, name, job, source)

    workspace.reset_cache()
    yield measure_command("`index`, cold", name, "index", source)
    query = time_command("query", source, workspace.wang / "400.jpg", rounds=3)
    yield Row("`query`, warm", name, "command", *query, max_seconds=1 if name == "WANG" else None)
    for title, arguments in (
        ("`evaluate` with an HTML report, warm", ("--export", workspace.temporary_directory / "report.html")),
        ("`pairs`, warm", ()),
        ("`feedback`, 5 queries a category, warm", ("--per-category", 5)),
        ("`sweep` of 4 settings, 5 queries a category, cold", (*SMALL_SWEEP, "--per-category", 5)),
        ("`sweep` of 4 settings, 5 queries a category, warm", (*SMALL_SWEEP, "--per-category", 5)),
    ):
        if title.endswith("cold"):
            workspace.reset_cache()
        yield measure_command(title, name, title.split("`")[1], source, *arguments)
