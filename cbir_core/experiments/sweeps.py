"""Evaluating many methods on one collection, decoding its images once."""

import contextlib
import dataclasses
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from ..datasets import LABELING_HINT, Collection, ExternalRun, Listing
from ..descriptors import FeatureExtractor
from ..errors import UnlabeledError
from ..evaluation import (
    WHOLE_MATRIX_IMAGES,
    Evaluation,
    Measure,
    MeasureNames,
    Protocol,
    build_protocol,
    describe_skipped,
    evaluate,
    get_measures_key,
    require_comparable,
    resolve_measures,
)
from ..features import CollectionFeatures, FeatureLoader
from ..methods import Method, check_text_support, list_factors
from ..runtime import (
    Displayable,
    Progress,
    check_positive_integer,
    disk_cache,
    has_thread_backend,
    ignore_progress,
    map_tasks,
    show_notebook_progress,
)
from ..search import assemble_index

type System = Method | ExternalRun


@dataclass(frozen=True)
class Sweep(Sequence[Evaluation], Displayable):
    """The result of `sweep`: one Evaluation per method, in the order of `methods`.

    `reused` holds the methods whose results came from the disk cache.
    """

    runs: list[Evaluation]
    reused: frozenset[System] = dataclasses.field(default=frozenset(), repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.runs)

    def __getitem__(self, index: Any) -> Any:
        return self.runs[index]

    @property
    def table(self) -> pd.DataFrame:
        """One row per run: its settings, scores, seconds and index size."""
        costs = [{"seconds": run.seconds, "index_bytes": run.index_bytes} for run in self.runs]
        return pd.DataFrame(
            [run.method.get_settings() | run.overall | cost for run, cost in zip(self, costs, strict=True)]
        )

    def effects(self, measure: str) -> dict[str, dict[str, float]]:
        """Return the mean of `measure` by factor and value, for each factor that varies."""
        effects = {}
        for factor in list_factors():
            scores: dict[str, list[float]] = {}
            for run in self.runs:
                if (
                    isinstance(run.method, Method)
                    and (value := run.method.get_settings().get(factor)) is not None
                ):
                    scores.setdefault(str(value), []).append(run.overall[run.get_measure(measure).name])
            if len(scores) > 1:
                effects[factor] = {value: float(np.mean(values)) for value, values in scores.items()}
        return effects


def get_indexing_method(system: System) -> Method:
    """Return the method to index with. A run needs an index only to identify copies and unreadable files."""
    return system if isinstance(system, Method) else Method()


def _build_result_key(
    collection: Collection, method: System, k: int, protocol: Protocol, measures: MeasureNames
) -> tuple[str, ...]:
    return (
        "evaluation",
        collection.version_key,
        collection.name,
        method.key,
        str(k),
        protocol.key,
        get_measures_key(measures),
    )


def is_cached(
    collection: Collection, method: System, k: int, protocol: Protocol, measures: MeasureNames = None
) -> bool:
    key = _build_result_key(collection, method, k, protocol, measures)
    return disk_cache.get_result_namespace(collection.location, *key).exists()


@show_notebook_progress
def sweep(
    collection: Collection,
    methods: Iterable[System],
    k: int = 10,
    protocol: Protocol | None = None,
    *,
    measures: MeasureNames = None,
    progress: Progress = ignore_progress,
    on_result: Callable[[Evaluation], None] | None = None,
    store_results: bool = True,
    **options: Any,
) -> Sweep:
    """Evaluate each method. Each result is cached on completion, so an interrupted sweep resumes.

    Parameters
    ----------
    collection : Collection
    methods : iterable of Method or ExternalRun
    k : int
        The cutoff of the measures that name none.
    protocol : Protocol, optional
    measures : sequence of str or Measure, optional
        In addition to precision, recall, map and crossover.
    progress : callable
    on_result : callable, optional
        Called with each Evaluation as it completes.
    store_results : bool
        Whether the results, which name labels and queries, may be written to the disk cache.
    **options
        Fields of `protocol` to override, as for `evaluate`.

    Raises
    ------
    CbirError
        If a method skips images that another method scores.
    """
    check_positive_integer("k", k)
    entries, protocol = resolve_measures(measures), build_protocol(collection, protocol, **options)
    methods = list(methods)
    if not (collection.categories or protocol.ground_truth):
        raise UnlabeledError(
            f"{collection.name} has no labels, so nothing is known to be relevant. {LABELING_HINT}"
        )
    for method in methods:
        if protocol.text_queries and isinstance(method, Method):  # before any extraction
            check_text_support(method)
    unique_methods = list(dict.fromkeys(methods))
    runs: dict[System, Evaluation] = {}

    def record_result(run: Evaluation) -> None:
        require_comparable([next(iter(runs.values()), run), run])
        runs[run.method] = run
        if on_result:
            on_result(run)

    groups: dict[tuple[FeatureExtractor, ...], list[System]] = {}
    for method in unique_methods:
        key = _build_result_key(collection, method, k, protocol, entries)
        if run := disk_cache.load_result(collection.location, *key):
            record_result(run)
        else:
            groups.setdefault(tuple(part.extractor for part in get_indexing_method(method).parts), []).append(
                method
            )
    reused = frozenset(runs)
    if groups:
        store = FeatureLoader(
            collection,
            [extractor for extractors in groups for extractor in extractors],
            keep_in_memory=len(groups) == 1,
        )
        store.extract_missing(progress)
        is_cacheable = store_results and not store.has_transient_failures
        progress("Evaluating settings", len(runs), len(unique_methods))
        with contextlib.closing(_run_evaluations(store, groups, k, protocol, entries, progress)) as batches:
            for batch in batches:
                for run in batch:
                    if is_cacheable:
                        key = _build_result_key(collection, run.method, k, protocol, entries)
                        disk_cache.store_result(collection.location, key, run)
                    record_result(run)
                progress("Evaluating settings", len(runs), len(unique_methods))
        disk_cache.evict_entries()
    return Sweep([runs[method] for method in methods], reused)


def _run_evaluations(
    store: FeatureLoader,
    groups: dict[tuple[FeatureExtractor, ...], list[System]],
    k: int,
    protocol: Protocol,
    measures: list[Measure],
    progress: Progress,
) -> Generator[list[Evaluation]]:
    collection = store.collection
    # Workers get the features and the labels, and never open a file.
    worker_collection = dataclasses.replace(collection, listing=Listing([], [], lambda file: b""), files=[])
    vars(worker_collection)["paths"] = collection.paths
    if isinstance(protocol.queries, Collection) or (protocol.ground_truth and protocol.ground_truth.regions):
        worker_collection, max_workers = collection, 1  # the query files can be read only in this process
    elif protocol.text_queries:
        max_workers = 1  # each worker process would load the text model
    elif has_thread_backend():  # one evaluation uses every core, so a second only uses idle time
        max_workers = 2 if len(collection) <= WHOLE_MATRIX_IMAGES else 1
    else:
        max_workers = len(groups)
    tasks = (
        (
            worker_collection,
            store.load(extractors),
            methods,
            k,
            protocol,
            measures,  # objects rather than names, since a worker process has only the built-in ones
            progress if max_workers == 1 else ignore_progress,
        )
        for extractors, methods in groups.items()
    )
    return map_tasks(_evaluate_group, tasks, max_workers)


def _evaluate_group(
    collection: Collection,
    features: CollectionFeatures,
    methods: list[System],
    k: int,
    protocol: Protocol,
    measures: list[Measure],
    progress: Progress,
) -> list[Evaluation]:
    """Evaluate methods that share `features`. Those with one unwhitened part share their tiles too."""
    runs, tiles = [], None
    evaluations: dict[Method, Evaluation] = {}
    for method in methods:
        if isinstance(method, ExternalRun):
            index = assemble_index(collection, get_indexing_method(method), features, progress)
            runs.append(evaluate(index, k, protocol, measures=measures, run=method, progress=progress))
            continue
        shares_tiles = len(method.parts) == 1 and not method.parts[0].whiten
        canonical_method = method
        if shares_tiles and (equivalent_distance := method.parts[0].distance_entry.equivalent_distance):
            canonical_method = method.replace_parts(
                [method.parts[0].replace_settings(distance=equivalent_distance)]
            )
        if canonical_method not in evaluations:
            index = assemble_index(
                collection, canonical_method, features, progress, tiles if shares_tiles else None
            )
            tiles = index.scorer.part_scorers[0].tiles if shares_tiles else tiles
            try:
                evaluations[canonical_method] = evaluate(
                    index, k, protocol, measures=measures, progress=progress
                )
            except UnlabeledError as error:
                if not index.skipped:
                    raise
                raise UnlabeledError(f"{describe_skipped(method, index.skipped)} {error}") from error
        runs.append(dataclasses.replace(evaluations[canonical_method], method=method))
    return runs
