"""Opening the owner's index while the server and the browser start."""

import contextlib
from pathlib import Path

import cbir_core as cbir
from cbir_core.datasets import wang

from ..server import access
from ..server.resources import get_resources
from .admission import select_queue
from .computations import make_index_builder
from .context import PageContext
from .job_progress import cache_result

SUBSCRIPTION_SECONDS = 15
"""After this, the job continues only for a page that waits for it, so that Stop works."""


def preload_index(app_directory: Path) -> None:
    """Start the job that the first page will subscribe to. That page reports any error."""
    collection_id, method = access.get_initial_collection_id(), cbir.Method()
    if collection_id == "wang" and not wang.is_fetched():
        return
    context = PageContext(
        app_directory, collection_id, access.get_recent_paths().get(collection_id, "auto"), method
    )
    with contextlib.suppress(cbir.CbirError, TimeoutError):
        key = context.build_cache_key("index", method.key)
        compute = cache_result(key, make_index_builder(key, context.collection, method))
        with get_resources().jobs.subscribe(key, select_queue(context, [method]), compute) as job:
            index = job.future.result(SUBSCRIPTION_SECONDS)
        index.explain(index.encoder.members.take([0]), index.paths[-1])  # loads the compiled kernels
        index.search_backend(index.encoder.members.take([0]), 1)
