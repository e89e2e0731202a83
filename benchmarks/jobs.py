"""Uses of the library that run in a process of their own, so that the peak memory is theirs alone."""

import functools
import statistics
from collections.abc import Callable
from pathlib import Path

import cbir_core as cbir
from cbir_core import limits
from cbir_core.search.projection import compute_projection

from .harness import measure_seconds

Source = Path | str


def _build_index(source: Source, preset: str = "default") -> cbir.Index:
    return cbir.build_index(cbir.open_collection(source), cbir.preset(preset))


def warm_up(preset: str = "default") -> None:
    """Import the libraries and load the kernels, which only the command rows include in their time."""
    sample = cbir.open_collection("sample")
    index = cbir.build_index(sample.select_subset(range(30)), cbir.preset(preset))
    index.search(index.paths[0])
    cbir.evaluate(index)


def time_index(source: Source, preset: str = "default") -> float:
    warm_up(preset)
    return measure_seconds(lambda: _build_index(source, preset))


def _time_median_query(index: cbir.Index, function: Callable[[str], object]) -> float:
    """Over about 50 queries."""
    queries = index.paths[:: len(index) // 50]
    return statistics.median(measure_seconds(functools.partial(function, path)) for path in queries)


def time_search(source: Source, preset: str = "default") -> float:
    index = _build_index(source, preset)
    return _time_median_query(index, index.search)


def time_explain(source: Source) -> float:
    index = _build_index(source)
    return _time_median_query(index, lambda path: index.explain(path, index.paths[1]))


def time_feedback_search(source: Source) -> float:
    index = _build_index(source)
    # A query can't be marked wrong, and the queries' stride skips these five.
    right, wrong = index.paths[-5:], index.paths[1:6]
    return _time_median_query(index, lambda path: index.search(path, right=right, wrong=wrong))


def time_projection(source: Source) -> float:
    compute_projection(_build_index("sample"))
    index = _build_index(source)
    return measure_seconds(lambda: compute_projection(index))


def time_evaluate(source: Source, preset: str = "default", per_category: int | None = None) -> float:
    warm_up(preset)
    index = _build_index(source, preset)
    return measure_seconds(lambda: cbir.evaluate(index, per_category=per_category))


def time_paper_sweep(source: Source, hosted: bool = False) -> tuple[float, dict[tuple, tuple[float, float]]]:
    """The time, and the scores of each (descriptor, space, bins, distance)."""
    limits.use(limits.HOSTED if hosted else limits.LOCAL)
    warm_up()
    runs: list[cbir.Evaluation] = []
    seconds = measure_seconds(
        lambda: runs.extend(cbir.sweep(cbir.open_collection(source), cbir.paper_settings()))
    )
    scores = {}
    for method, run in zip(cbir.paper_settings(), runs, strict=True):
        part = method.parts[0]
        scores[part.descriptor, part.space, max(part.bins or ()), part.distance] = run.precision, run.map
    return seconds, scores
