"""What every page is given: the collection and the method that the URL names."""

import functools
import os
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cbir_core as cbir
from cbir_core.datasets import (
    LABEL_SOURCES,
    LABELING_HINT,
    NAMED_GROUND_TRUTHS,
    GroundTruth,
    parse_ground_truth,
    wang,
)
from cbir_core.errors import UnlabeledError

from ...command_builder import format_command
from ..server import access, thumbnails
from ..server.caches import CacheKey
from ..server.resources import get_resources
from ..state import query_params, uploads
from ..state.session import get_session
from .job_progress import get_or_compute, wait_for_job

MAX_K = 200
_DESCRIPTOR_OPTIONS = ("descriptor", "preset", "part", "paper", "ladder")


@dataclass(frozen=True)
class PageContext:
    app_directory: Path
    collection_id: str
    labels: str
    method: cbir.Method
    ground_truth_id: str = ""
    query_set_id: str = ""

    @functools.cached_property
    def collection(self) -> cbir.Collection:
        return open_collection(self)

    @functools.cached_property
    def ground_truth(self) -> GroundTruth | None:
        """It is parsed on first use, so that a faulty one stops only the pages that need it."""
        collection = self.collection
        if uploads.is_upload_id(self.ground_truth_id):
            images = open_query_set(self.query_set_id)
            return uploads.get_upload(self.ground_truth_id, "ground-truth").get_parsed(
                (collection.version_key, self.query_set_id),
                lambda files: parse_ground_truth(files, collection, images),
            )
        if build := NAMED_GROUND_TRUTHS.get(self.ground_truth_id):
            return get_or_compute(
                self.build_cache_key(self.ground_truth_id), "instant", lambda _: build(collection)
            )
        return None

    @property
    def upload_ids(self) -> tuple[str, ...]:
        """The uploads that results may derive from, besides the collection."""
        return tuple(filter(uploads.is_upload_id, (self.labels, self.ground_truth_id, self.query_set_id)))

    @property
    def labels_argument(self) -> str:
        return uploads.list_names("labels").get(self.labels, self.labels)

    @property
    def ground_truth_argument(self) -> str | None:
        if not uploads.is_upload_id(self.ground_truth_id):
            return self.ground_truth_id or None
        (name, _), *others = uploads.get_upload(self.ground_truth_id, "ground-truth").files
        return "YOUR_GROUND_TRUTH_FOLDER" if others else name

    @property
    def source_argument(self) -> str:
        """The collection as a command or a program would name it."""
        return "YOUR_FOLDER" if uploads.is_upload_id(self.collection_id) else self.collection_id

    def build_cache_key(self, *parts: Hashable) -> CacheKey:
        return self.collection_id, self.labels, self.collection.version_key, *parts

    def get_thumbnails(self, paths: Sequence[str], side: int = thumbnails.THUMBNAIL_SIDE) -> list[str]:
        return thumbnails.get_thumbnails(self.collection_id, self.collection, paths, side)


def list_collections(app_directory: Path) -> dict[str, str]:
    """Return the display names of the collections that this session may open, by id."""
    names = {"sample": "Sample (360 grocery photos)", "wang": "WANG (1,000 photos)"}
    names |= {name: name for name in access.list_published(app_directory)}
    for path in reversed(access.get_recent_paths()):
        names[path] = f"{os.path.basename(path)} ({os.path.dirname(path)})"
    return names | {
        upload_id: f"Your upload {upload_id[-4:]}" for upload_id in sorted(uploads.list_collection_ids())
    }


def get_collection_changes(collection_id: str) -> dict[str, Any]:
    labels = access.get_recent_paths().get(collection_id, "auto")
    return {"collection": collection_id, "labels": labels != "auto" and labels}


def read_context(app_directory: Path) -> PageContext:
    """Read the shared parameters. Defaults that depend on the server are written into the URL."""

    def parse_collection_id(text: str) -> str:
        if uploads.is_upload_id(text):
            return uploads.get_upload(text, "collection").id
        access.resolve_collection_id(text, app_directory)
        return text

    if not get_session().parameters and (config := access.get_local_config()):
        query_params.normalize_view({"descriptor": config.descriptor})
    if not (collection_id := query_params.read_value("collection", parse_collection_id, None)):
        changes = get_collection_changes(collection_id := access.get_initial_collection_id())
        query_params.normalize_view(changes | {"labels": query_params.get_all("labels") or changes["labels"]})
    labels = query_params.read_value("labels", uploads.make_id_parser("labels", LABEL_SOURCES), "auto")
    ground_truth_id, query_set_id = (
        query_params.read_value(name, uploads.make_id_parser(name, choices), "")
        for name, choices in (("ground-truth", NAMED_GROUND_TRUTHS), ("query-set", ()))
    )
    method = query_params.read_method()
    return PageContext(app_directory, collection_id, labels, method, ground_truth_id, query_set_id)


def open_query_set(upload_id: str) -> cbir.Collection | None:
    return uploads.get_upload(upload_id, "query-set").open_collection() if upload_id else None


def open_collection(context: PageContext) -> cbir.Collection:
    """Return the collection's current content, downloading WANG on first use."""
    if not uploads.is_upload_id(context.labels):
        return _open_source(context, context.labels)
    unlabeled = _open_source(context, "none")
    return uploads.get_upload(context.labels, "labels").get_parsed(
        (context.collection_id, unlabeled.version_key), lambda files: unlabeled.with_labels(*files[0])
    )


def _open_source(context: PageContext, labels: str) -> cbir.Collection:
    if uploads.is_upload_id(context.collection_id):
        return uploads.get_upload(context.collection_id, "collection").open_collection(labels)
    if context.collection_id == "wang" and not wang.is_fetched():
        wait_for_job(("wang", "download"), "download", lambda progress: wang.fetch_archive(progress=progress))
    source, confined = access.resolve_collection_id(context.collection_id, context.app_directory)
    return get_resources().collections.open(source, labels, confined)


def require_labels(context: PageContext) -> None:
    if not context.collection.categories:
        raise UnlabeledError(f"Scores need to know which images belong together. {LABELING_HINT}")


def require_relevance(context: PageContext) -> None:
    if not (context.ground_truth or context.collection.categories):
        raise UnlabeledError(
            "Scores need to know which images belong together. Labels and ground truth can be chosen or "
            f"uploaded on the Collections page. {LABELING_HINT}"
        )


def build_command(context: PageContext, subcommand: str, *arguments: str, **options: Any) -> str:
    config = access.get_local_config()
    loaded = config.options if config and subcommand != "reproduce" else {}
    if loaded.get("vectors") and subcommand != "app" and not any(map(options.get, _DESCRIPTOR_OPTIONS)):
        options["descriptor"] = "color"  # otherwise --vectors would select its own descriptor
    labels = subcommand != "app" and context.labels != "auto" and context.labels_argument
    return format_command(subcommand, context.source_argument, *arguments, **options, labels=labels, **loaded)
