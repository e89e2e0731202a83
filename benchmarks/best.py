"""The `best` preset."""

from collections.abc import Iterator

from . import jobs
from .harness import Workspace, measure_command, measure_job
from .table import Row


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    yield measure_job("Index, cold", "WANG", jobs.time_index, workspace.wang, "best", max_seconds=15)
    yield measure_job("Index, warm", "WANG", jobs.time_index, workspace.wang, "best")
    yield measure_job("One search", "WANG", jobs.time_search, workspace.wang, "best", max_seconds=0.05)
    yield measure_job("Evaluate", "WANG", jobs.time_evaluate, workspace.wang, "best")
    yield measure_command("`query`, warm", "WANG", "query", workspace.wang, "400.jpg", "--preset", "best")
    arguments = "evaluate", workspace.data_directory / "coreldb80.zip", "--preset", "best"
    yield measure_command("`evaluate`, cold", "coreldb80.zip", *arguments, max_bytes=2e9)
