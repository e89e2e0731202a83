"""Indexes and evaluations, computed once for all sessions."""

import functools
from collections.abc import Callable, Sequence

from streamlit.delta_generator import DeltaGenerator

import cbir_core as cbir
from cbir_core.evaluation import get_measures_key, require_comparable
from cbir_core.experiments import System
from cbir_core.runtime import Progress
from cbir_core.search import DUPLICATE_PARTS, Duplicates, build_index_progressively

from ..server import access
from ..server.caches import CacheKey
from ..server.resources import get_resources
from ..state import query_params
from .admission import Workload, enforce_cost_limit, select_queue
from .context import PageContext, build_command
from .job_progress import PartialRenderer, get_or_compute, store_result, wait_for_job

INDEXING_PROTOCOL = cbir.Protocol(per_category=1)
"""The cheapest protocol, so that an estimate covers little but indexing."""
MAX_LIGHT_IMAGES = 500


def make_index_builder(
    key: CacheKey, collection: cbir.Collection, method: cbir.Method
) -> Callable[[Progress], cbir.Index]:
    """The owner's partial indexes are in `partial_indexes` while the job runs, and never in `results`."""
    partial_indexes = get_resources().partial_indexes

    def build_index(progress: Progress) -> cbir.Index:
        if not access.is_local():
            return cbir.build_index(collection, method, progress=progress)
        try:
            on_partial = functools.partial(partial_indexes.__setitem__, key)
            return build_index_progressively(collection, method, on_partial, progress)
        finally:
            partial_indexes.pop(key, None)

    return build_index


def get_index(
    context: PageContext,
    method: cbir.Method | None = None,
    render_partial: Callable[[cbir.Index], None] | None = None,
) -> cbir.Index:
    """Return the complete index. Meanwhile, `render_partial` gets each index of a sample."""
    requested, rendered_sizes = method or context.method, set()
    key = context.build_cache_key("index", requested.key)
    if (index := get_resources().results.get(key)) is not None:
        return index

    def render_latest(slot: DeltaGenerator) -> None:
        partial_index = get_resources().partial_indexes.get(key)
        if render_partial and partial_index and len(partial_index) not in rendered_sizes:
            rendered_sizes.add(len(partial_index))
            with slot.container():
                render_partial(partial_index)

    with enforce_cost_limit(
        context, Workload([requested], 10, INDEXING_PROTOCOL, build_command(context, "app"))
    ):
        build_index = make_index_builder(key, context.collection, requested)
        return get_or_compute(key, select_queue(context, [requested]), build_index, render_latest)


def compute_from_index[Value](
    context: PageContext, name: str, protocol: cbir.Protocol, compute: Callable[[cbir.Index, Progress], Value]
) -> Value:
    """Run `compute`, which searches the index once for each query of `protocol`."""
    key = context.build_cache_key(
        name,
        context.method.key,
        protocol.key,
        *context.upload_ids * bool(protocol.ground_truth or protocol.queries),
    )
    if (value := get_resources().results.get(key)) is not None:
        return value
    with enforce_cost_limit(context, Workload([context.method], 10, protocol, build_command(context, "app"))):
        index = get_index(context)
        queue_name = "light" if len(index) <= MAX_LIGHT_IMAGES else "heavy"
        return get_or_compute(key, queue_name, lambda progress: compute(index, progress))


def get_cached_duplicates(context: PageContext) -> Duplicates | None:
    return get_resources().results.get(context.build_cache_key("duplicates"))


def get_duplicates(context: PageContext) -> Duplicates:
    if (duplicates := get_cached_duplicates(context)) is not None:
        return duplicates
    collection, methods = context.collection, [cbir.Method(parts=DUPLICATE_PARTS)]
    workload = Workload(methods, 10, INDEXING_PROTOCOL, build_command(context, "duplicates"))
    with enforce_cost_limit(context, workload):
        return get_or_compute(
            context.build_cache_key("duplicates"),
            select_queue(context, methods),
            lambda progress: cbir.find_duplicates(collection, progress=progress),
        )


def list_upload_ids(context: PageContext) -> list[str]:
    return [*context.upload_ids, *query_params.get_all("runs")]


def _build_run_keys(context: PageContext, workload: Workload) -> dict[System, CacheKey]:
    protocol_key = workload.protocol.key, get_measures_key(workload.measures)
    upload_ids = list_upload_ids(context)
    return {
        method: context.build_cache_key("evaluation", method.key, workload.k, protocol_key, *upload_ids)
        for method in workload.methods
    }


def get_cached_evaluations(context: PageContext, workload: Workload) -> dict[System, cbir.Evaluation]:
    runs = {
        method: get_resources().results.get(key) for method, key in _build_run_keys(context, workload).items()
    }
    return {method: run for method, run in runs.items() if run}


def get_remaining_workload(context: PageContext, workload: Workload) -> Workload:
    cached = get_cached_evaluations(context, workload)
    return workload._replace(methods=[method for method in workload.methods if method not in cached])


def get_evaluations(
    context: PageContext, workload: Workload, render_partial: PartialRenderer | None = None
) -> Sequence[cbir.Evaluation]:
    runs = get_cached_evaluations(context, workload)
    if missing := [method for method in workload.methods if method not in runs]:
        collection, keys = context.collection, _build_run_keys(context, workload)
        store_results = not list_upload_ids(context)  # nothing of an upload may reach the disk

        def evaluate_missing(progress: Progress) -> dict[System, cbir.Evaluation]:
            new_runs = cbir.sweep(
                collection,
                missing,
                workload.k,
                workload.protocol,
                measures=workload.measures,
                store_results=store_results,
                progress=progress,
                on_result=lambda run: store_result(keys[run.method], run),
            )
            return runs | dict(zip(missing, new_runs, strict=True))

        with enforce_cost_limit(context, workload._replace(methods=missing)):
            queue_name = select_queue(context, missing)
            runs = wait_for_job(tuple(keys.values()), queue_name, evaluate_missing, render_partial)
    ordered = [runs[method] for method in workload.methods]
    require_comparable(ordered)
    return ordered
