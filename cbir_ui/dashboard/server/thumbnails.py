"""Images as small data URLs. They are sent inside the page, so no address exists for others to open."""

from collections.abc import Callable, Sequence
from pathlib import Path

from cbir_core.datasets import Collection
from cbir_core.errors import CbirError
from cbir_core.imaging import Region, encode_data_url, load_preview
from cbir_core.runtime import map_in_threads

from . import thumbnail_files
from .caches import CacheKey
from .resources import get_resources

THUMBNAIL_SIDE = 256
MAX_STORED_SIDE = 400


def get_data_url(
    file_key: CacheKey,
    read: Callable[[], bytes],
    side: int,
    region: Region | None = None,
    location: Path | None = None,
) -> str:
    """Return the preview of the file that `read` returns, or "" if it can't be decoded.

    With its collection's `location`, which no upload has, a small whole preview is also cached on disk.
    """

    def encode_preview() -> str:
        return encode_data_url(load_preview(read(), side, region))

    cache, key = get_resources().thumbnails, (*file_key, side, region)
    if (url := cache.get(key)) is None:
        try:
            if location and side <= MAX_STORED_SIDE and not region:
                url = thumbnail_files.get_or_encode(location, repr(key), encode_preview)
            else:
                url = encode_preview()
        except CbirError:
            return ""
        cache.put(key, url, len(url))
    return url


def get_thumbnails(
    collection_id: str, collection: Collection, paths: Sequence[str], side: int = THUMBNAIL_SIDE
) -> list[str]:
    """Return each image's data URL, or "" for a file that can't be decoded."""

    def get_thumbnail(path: str) -> str:
        file_key = collection_id, collection.files[collection.positions[path]].signature
        return get_data_url(file_key, lambda: collection.read(path), side, location=collection.location)

    return map_in_threads(get_thumbnail, paths)
