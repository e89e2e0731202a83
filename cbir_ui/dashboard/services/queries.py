"""The query that the URL names: a member or an upload, whole or a region of it, or words or colours."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cbir_core as cbir
from cbir_core.datasets import GroundTruth, Topic
from cbir_core.imaging import (
    Colors,
    Region,
    RegionLike,
    encode_image,
    get_image_size,
    paint_blocks,
    parse_region,
)
from cbir_core.methods import select_query_method
from cbir_core.search import Description, MemberPath, QueryBatch

from ..server.caches import CacheKey
from ..server.thumbnails import THUMBNAIL_SIDE, get_data_url
from ..server.upload_store import OriginalImage
from ..state import query_params, uploads
from .context import PageContext

INITIAL_QUERIES = {"sample": "Lemon/2.jpg", "wang": "700.jpg"}


@dataclass(frozen=True)
class Query:
    """`read` returns an image file, which `key` identifies.

    A member has `path` and its collection's `location`. An upload has `original`, and a shared server keeps
    a reduced copy of a large one.
    With neither, the query is only its `description`, and `read` returns the painting of its colours, if any.
    """

    name: str
    path: str | None
    labels: tuple[str, ...]
    key: CacheKey
    read: Callable[[], bytes]
    original: OriginalImage | None = None
    region: Region | None = None
    description: Description | None = None
    location: Path | None = None

    @property
    def has_image(self) -> bool:
        return bool(self.path or self.original)

    @property
    def text(self) -> str | None:
        return self.description.text if self.description else None

    @property
    def colors(self) -> Colors | None:
        return self.description.colors if self.description else None

    @property
    def cache_key(self) -> CacheKey:
        return *self.key, self.region, self.description

    @property
    def is_reduced(self) -> bool:
        return bool(self.original and self.original.working_image)

    def get_size(self) -> tuple[int, int]:
        return self.original.size if self.original else get_image_size(self.read())

    def read_whole_image(self) -> bytes:
        """Return an image file with exactly the original's working image."""
        return (self.original and self.original.working_image) or self.read()

    def get_data_url(self, side: int = THUMBNAIL_SIDE, is_cropped: bool = True) -> str:
        return get_data_url(
            self.key, self.read, side, self.scale_region() if is_cropped else None, self.location
        )

    def parse_region(self, region: RegionLike) -> Region:
        return parse_region(region).clip_to(self.get_size())

    def is_approximate(self, method: cbir.Method) -> bool:
        """Whether `method` reads the reduced copy in place of the original."""
        return self.is_reduced and bool(self.region or any(part.entry.native_side for part in method.parts))

    def get_image_argument(self, index: cbir.Index) -> tuple[str | bytes | None, Region | None]:
        """Return the `image` and the `region` that the library's search takes."""
        if not self.has_image:
            return None, None
        if self.path:
            return get_member_path(index, self.path), self.region
        data = self.read() if self.is_approximate(index.method) else self.read_whole_image()
        return data, self.scale_region()

    def encode(self, index: cbir.Index) -> QueryBatch:
        image, region = self.get_image_argument(index)
        return index.encoder.encode_query(image, region=region, text=self.text, color=self.colors)

    def scale_region(self) -> Region | None:
        """Return `region` in pixels of the file that `read` returns."""
        if self.region and self.is_reduced:
            return Region(*self.region.scale_to_box(self.get_size(), get_image_size(self.read())))
        return self.region


def get_member_path(index: cbir.Index, path: str) -> MemberPath:
    """A string that isn't a member would be read as a server file, so none is passed on."""
    if path not in index.positions:
        raise cbir.CbirError(f"{path} is skipped by {index.method.label}: {dict(index.skipped).get(path)}")
    return MemberPath(path)


def make_member_parser(index: cbir.Index) -> Callable[[str], str]:
    def parse_member(path: str) -> str:
        if path not in index.positions:
            reason = dict(index.skipped).get(path)
            raise cbir.CbirError(f"Skipped: {reason}" if reason else "The collection has no such image now.")
        return path

    return parse_member


def list_member_topics(ground_truth: GroundTruth, index: cbir.Index) -> list[Topic]:
    return [topic for topic in ground_truth.topics if not topic.is_external and topic.path in index.positions]


def format_topic_region(topic: Topic) -> str | None:
    return topic.region and str(Region(*topic.region))


def _open_query(context: PageContext, image_id: str) -> Query:
    if uploads.is_upload_id(image_id):
        upload = uploads.get_upload(image_id, "image")
        name, data = upload.files[0]
        return Query(name, None, upload.labels, (upload.id,), lambda: data, upload.original)
    collection, path = context.collection, image_id
    position = collection.positions[path]
    key = context.collection_id, collection.files[position].signature
    labels = collection.label_sets[position]
    return Query(path, path, labels, key, lambda: collection.read(path), location=collection.location)


def read_unindexed_query(context: PageContext) -> Query:
    """Return the URL's image, or else the first file. It may turn out to be skipped, so the URL stays."""
    image_id = query_params.get_text("image")
    is_known = uploads.is_upload_id(image_id) or image_id in context.collection.positions
    return _open_query(context, image_id if is_known else context.collection.paths[0])


def read_query(context: PageContext, index: cbir.Index, ground_truth: GroundTruth | None = None) -> Query:
    def parse_query(text: str) -> Query:
        return _open_query(context, text if uploads.is_upload_id(text) else make_member_parser(index)(text))

    if query := query_params.read_value("image", parse_query, None):
        return query
    if query_params.get_all("text"):  # the image that is written out below must not join the words
        query_params.normalize_view({"text-only": True})
    if ground_truth and (topics := list_member_topics(ground_truth, index)):
        query_params.normalize_view({"image": topics[0].path, "region": format_topic_region(topics[0])})
        return parse_query(topics[0].path)
    if (initial := INITIAL_QUERIES.get(context.collection_id)) in index.positions:
        return parse_query(initial)
    # The first image changes with the directory's content, so the URL names it.
    first = next(iter(index.positions))
    query_params.normalize_view({"image": first})
    return parse_query(first)


def is_text_combined() -> bool:
    """Whether the URL's words are combined with its image."""
    return all(map(query_params.get_all, ("text", "image"))) and not query_params.read_flag("text-only")


def add_description(example: Query, description: Description | None) -> Query:
    """Return the query to search with. The example's labels say nothing about what the words ask for."""
    if description is None:
        return example
    if not description.colors and is_text_combined():
        return dataclasses.replace(example, labels=(), description=description)
    colors = description.colors

    def read_painting() -> bytes:
        return encode_image(paint_blocks(colors), lossless=True) if colors else b""

    return Query(str(description), None, (), (description,), read_painting, description=description)


def select_method(method: cbir.Method, description: Description | None) -> cbir.Method:
    if description is None:
        return method
    return select_query_method(method, text=not description.colors, color=description.colors or False)
