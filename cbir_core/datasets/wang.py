"""The WANG database: recognising its images by their digests, and fetching it once."""

import functools
import hashlib
import logging
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

lazy import pooch
lazy import requests

from ..errors import CbirError
from ..runtime import Progress, disk_cache, get_data_path, ignore_progress
from .archives import list_archive
from .directories import File, Listing, list_directory
from .paths import parse_user_path

IMAGE_COUNT = 1000
CATEGORIES = (
    *("African People", "Beaches", "Buildings", "Buses", "Dinosaurs"),
    *("Elephants", "Flowers", "Horses", "Mountains", "Food"),
)
SOURCES: tuple[str, ...] = (
    "http://wang.ist.psu.edu/~jwang/test1.tar",
    "https://github.com/Tsingtong/1_000-images-classification/archive/"
    "2fb8cb6462d9798d18eb2a1b0e8b9456dc16207c.zip",
    "https://github.com/Peter1426/CS4185_2025_Project/archive/b92661eacd9b3be4142ef3264bcb3fbb467a36ab.zip",
)
_MAX_DOWNLOAD_BYTES = 2_000_000_000


@functools.cache
def _load_image_numbers() -> dict[tuple[int, str], int]:
    """Each image's number, by its size and SHA-256."""
    lines = get_data_path("wang-digests.txt").read_text().splitlines()
    return {(int(size), digest): int(number) for number, size, digest in map(str.split, lines)}


def identify_images(listing: Listing, files: Sequence[File]) -> dict[int, int]:
    """Map indices in `files` to WANG image numbers. Empty unless at least half of WANG is present."""
    sizes = {size for size, _ in _load_image_numbers()}
    candidates = [index for index, file in enumerate(files) if file.size in sizes]
    # Sizes rule out nearly every other collection without reading a byte.
    if 2 * len({files[index].size for index in candidates}) < len(sizes):
        return {}
    numbers = {}
    for index in candidates:
        try:
            data = listing.read(files[index])
        except OSError, CbirError:
            continue
        if (number := _load_image_numbers().get((len(data), hashlib.sha256(data).hexdigest()))) is not None:
            numbers[index] = number
    return numbers if 2 * len(numbers) >= len(_load_image_numbers()) else {}


def get_category(number: int) -> str:
    return CATEGORIES[number // 100]


def get_archive_path() -> Path:
    return disk_cache.get_cache_directory() / "wang.zip"


def is_fetched() -> bool:
    return get_archive_path().is_file()


def fetch_archive(source: str | Path | None = None, progress: Progress = ignore_progress) -> Path:
    """Store a verified copy of WANG in the cache directory, from `source` or the first working mirror."""
    failures, cache_directory = [], disk_cache.get_cache_directory()
    for origin in [source] if source else SOURCES:
        try:
            cache_directory.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=cache_directory, ignore_cleanup_errors=True) as directory:
                listing = _open_source(str(origin).strip(), Path(directory), progress)
                _store_archive(listing, Path(directory) / "verified.zip")
            return get_archive_path()
        except CbirError as error:
            failures.append(str(error) if source else f"{origin}: {error}")
        except OSError as error:
            raise CbirError(f"Can't save WANG in {cache_directory}: {error.strerror}.") from error
    advice = "With a local copy, run: cbir fetch wang --from PATH_OR_URL"
    lines = ["Couldn't get WANG.", *failures]
    raise CbirError(" ".join(lines) if source else "\n".join([*lines, advice]))


def _open_source(origin: str, work_directory: Path, progress: Progress) -> Listing:
    if not origin.lower().startswith(("http://", "https://")):
        path = parse_user_path(origin)
        return list_directory(path) if path.is_dir() else list_archive(path)

    pooch.get_logger().setLevel(logging.WARNING)
    try:
        pooch.HTTPDownloader(progressbar=_DownloadProgress(progress), chunk_size=256 * 1024, timeout=20)(
            origin, work_directory / "download", None
        )
    except requests.HTTPError as error:
        raise CbirError(f"The server refused ({error}).") from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise CbirError("The download is truncated.") from error
    except (requests.RequestException, ValueError) as error:
        raise CbirError("The server can't be reached. Are you offline?") from error
    return list_archive(work_directory / "download")


def _store_archive(listing: Listing, temporary_path: Path) -> None:
    indices = {number: index for index, number in identify_images(listing, listing.files).items()}
    if len(indices) < (total := len(_load_image_numbers())):
        count_text = f"only {len(indices):,}" if indices else "few or none"
        raise CbirError(f"This is not WANG: {count_text} of its {total:,} images are there, unaltered.")
    with zipfile.ZipFile(temporary_path, "w") as archive:
        for number, index in sorted(indices.items()):
            archive.writestr(f"{number}.jpg", listing.read(listing.files[index]))
    disk_cache.replace_file(temporary_path, get_archive_path())


class _DownloadProgress:
    """The progress bar that pooch expects."""

    def __init__(self, progress: Progress) -> None:
        self.progress, self.done, self.total = progress, 0, 0

    def update(self, size: int) -> None:
        self.done += size
        if self.done > _MAX_DOWNLOAD_BYTES:
            raise CbirError(f"The download exceeds {_MAX_DOWNLOAD_BYTES:,} bytes, so it is not WANG.")
        self.progress(
            "Downloading WANG (kB)", min(self.done, self.total or self.done) // 1000, self.total // 1000
        )

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """There is no resource to release."""
