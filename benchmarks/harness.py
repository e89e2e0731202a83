"""The benchmarks' directories and measuring functions. It imports little, so that it adds little memory."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from .table import Row

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Workspace:
    """The directories of real images, of generated images that outlive a run, and of temporary files."""

    data_directory: Path
    work_directory: Path
    temporary_directory: Path

    @property
    def wang(self) -> Path:
        return self.data_directory / "wang"

    def reset_cache(self) -> Path:
        """From here on, this process and those it starts use a new, empty feature cache."""
        os.environ["CBIR_CACHE"] = tempfile.mkdtemp(dir=self.temporary_directory)
        return Path(os.environ["CBIR_CACHE"])


class Measurement[Result](NamedTuple):
    result: Result
    peak_bytes: int


def measure_seconds(function: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


def time_interleaved(*functions: Callable[[], object], rounds: int = 5) -> list[float]:
    """Each function's best time. The calls are interleaved, so that background load affects them equally."""
    times = [[measure_seconds(function) for function in functions] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def run_in_subprocess[Result](function: Callable[..., Result], *arguments: Any) -> Measurement[Result]:
    """Call a module's function in a new process, which has imported nothing else."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as process:
        return process.submit(_measure_peak_memory, dict(os.environ), function, arguments).result()


def time_command(*arguments: object, rounds: int = 1) -> Measurement[float]:
    """The best time of `cbir ARGUMENTS` as a whole process."""
    return run_in_subprocess(_run_command, [str(argument) for argument in arguments], rounds)


def measure_job(
    job: str, collection: str, function: Callable[..., float], *arguments: Any, **targets: Any
) -> Row:
    return Row(job, collection, "library", *run_in_subprocess(function, *arguments), **targets)


def measure_command(job: str, collection: str, *arguments: object, **targets: Any) -> Row:
    return Row(job, collection, "command", *time_command(*arguments), **targets)


def _run_command(arguments: list[str], rounds: int) -> float:
    def run_once() -> None:
        process = subprocess.run([sys.executable, "-m", "cbir_ui", *arguments], cwd=ROOT, capture_output=True)
        if process.returncode:
            raise RuntimeError(f"cbir {' '.join(arguments)} failed: {process.stderr.decode()}")

    return time_interleaved(run_once, rounds=rounds)[0]


def _measure_peak_memory[Result](
    environment: dict[str, str], function: Callable[..., Result], arguments: tuple
) -> Measurement:
    os.environ.clear()
    os.environ.update(environment)
    result = function(*arguments)
    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return Measurement(result, peak * (1 if sys.platform == "darwin" else 1024))
