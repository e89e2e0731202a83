"""The jobs of the `instance` group. Each runs in a process of its own."""

import io
import itertools
import statistics
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image
lazy import cv2
lazy import imagehash

import cbir_core as cbir
from cbir_core import limits
from cbir_core.descriptors import keypoints
from cbir_core.imaging import load_preview
from cbir_core.runtime import count_workers, format_duration

from . import edits, jobs
from .harness import measure_seconds

MAX_HASH_DISTANCE = 10
"""Of 64 bits: a usual threshold for calling two perceptual hashes duplicates."""


def write_planted_collection(
    directory: Path,
    files: Sequence[Path],
    backgrounds: Sequence[Path],
    copy_count: int,
    lookalike_count: int,
    seed: int,
) -> None:
    """Write `originals/N.jpg`, `copies/EDIT/N.jpg` and `lookalikes/`, with byte-identical `files` once."""
    originals = list(dict.fromkeys(file.read_bytes() for file in files))
    copies = edits.generate_copies(
        originals, [file.read_bytes() for file in backgrounds], list(edits.EDITS), copy_count, seed
    )
    for path, data in itertools.chain(
        ((f"originals/{index}.jpg", data) for index, data in enumerate(originals)),
        ((f"copies/{edit}/{index}.jpg", data) for index, edit, data in copies),
        ((f"lookalikes/{name}", data) for name, data in edits.generate_lookalikes(lookalike_count, seed)),
    ):
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_bytes(data)


def _average_by_edit_set(copies: Sequence[Path], hits: Sequence[bool]) -> dict[str, float]:
    is_held_out = np.array([copy.parent.name in edits.HELD_OUT_EDITS for copy in copies])
    values = np.array(hits)
    return {"tuning edits": values[~is_held_out].mean(), "held-out edits": values[is_held_out].mean()}


def _hash_image(data: bytes) -> np.ndarray:
    return imagehash.phash(Image.open(io.BytesIO(data))).hash.ravel()


def _hash_collection(collection: cbir.Collection) -> np.ndarray:
    with ThreadPoolExecutor(count_workers()) as pool:
        return np.array(list(pool.map(_hash_image, map(collection.read, collection.paths))))


def _build_index(collection: cbir.Collection, method: str) -> cbir.Index:
    if method != "phash":
        return cbir.build_index(collection, cbir.parse_method(method))
    name = cbir.register_vectors(collection, collection.paths, _hash_collection(collection).astype(float))
    return cbir.build_index(collection, cbir.Method(name, distance="manhattan"))


def _build_searcher(collection: cbir.Collection, method: str) -> Callable[[bytes], str]:
    """Return a function from a file's bytes to the path of the first result."""
    if method == "phash":
        hashes = _hash_collection(collection)
        return lambda data: collection.paths[(hashes != _hash_image(data)).sum(axis=1).argmin()]
    index = _build_index(collection, method)
    return lambda data: index.list_results(data, 1)[0].path


def score_copies(directory: Path, method: str) -> tuple[float, float, dict[str, float]]:
    """Return the indexing time, the median query time, and how often a copy's original comes first."""
    _build_searcher(cbir.open_collection("sample").select_subset(range(20)), method)  # loads the libraries
    start_time = time.perf_counter()
    find_first = _build_searcher(cbir.open_collection(directory / "originals"), method)
    index_seconds = time.perf_counter() - start_time
    copies, hits, times = sorted(directory.glob("copies/*/*.jpg")), [], []
    for copy in copies:
        start_time = time.perf_counter()
        hits.append(find_first(copy.read_bytes()) == copy.name)
        times.append(time.perf_counter() - start_time)
    return index_seconds, statistics.median(times), _average_by_edit_set(copies, hits)


def _list_duplicate_pairs(collection: cbir.Collection, method: str) -> Iterable[tuple[str, ...]]:
    if method == "phash":
        hashes, paths = _hash_collection(collection), collection.paths
        for index, bits in enumerate(hashes):
            others = np.flatnonzero((hashes[:index] != bits).sum(axis=1) <= MAX_HASH_DISTANCE)
            yield from ((paths[index], paths[other]) for other in others)
        return
    for group in cbir.find_duplicates(collection).groups:
        yield from itertools.combinations((member.path for member in group.members), 2)


def score_duplicates(directory: Path, method: str) -> tuple[float, dict[str, float], float]:
    """Return the time, how often a copy is paired with its original, and the false pairs per 100 images.

    Every pair that wasn't planted counts as false, even one that the source collection really has.
    """
    collection, start_time = cbir.open_collection(directory, "none"), time.perf_counter()
    pairs = [
        (Path(first).name, Path(second).name) for first, second in _list_duplicate_pairs(collection, method)
    ]
    seconds = time.perf_counter() - start_time
    found = {first for first, second in pairs if first == second}
    copies = sorted(directory.glob("copies/*/*.jpg"))
    scores = _average_by_edit_set(copies, [copy.name in found for copy in copies])
    return seconds, scores, 100 * (len(pairs) - len(found)) / len(collection)


def score_holidays(directory: Path, method: str) -> tuple[float, float]:
    """Return the time to index and evaluate, and the mAP."""
    start_time = time.perf_counter()
    evaluation = cbir.evaluate(_build_index(cbir.open_collection(directory), method), ground_truth="holidays")
    return time.perf_counter() - start_time, evaluation.map


def _extract_sift(data: bytes, max_count: int) -> np.ndarray:
    """OpenCV's call with the library's settings."""
    cv2.setNumThreads(1)
    gray = np.asarray(load_preview(data, keypoints.MAX_SIDE).convert("L"))
    return keypoints.create_detector(max_count, keypoints.CONTRAST_THRESHOLDS[0]).detectAndCompute(
        gray, None
    )[1]


def time_opencv_extraction(directory: Path) -> float:
    files, point_count = sorted(directory.glob("*.jpg")), cbir.Part("keypoints").values["points"]

    def extract_file(file: Path) -> None:
        _extract_sift(file.read_bytes(), point_count)

    extract_file(files[0])
    with ThreadPoolExecutor(count_workers()) as pool:
        return measure_seconds(lambda: list(pool.map(extract_file, files)))


def time_verified_query(source: Path, peer_sample_size: int) -> tuple[float, float]:
    """Return the median time of a query, and the time to match its keypoints with those of every image."""
    collection = cbir.open_collection(source)
    index = cbir.build_index(collection, cbir.preset("instance"))
    contents = [collection.read(path) for path in index.paths[:31]]
    seconds = statistics.median(measure_seconds(lambda: index.search(data)) for data in contents)  # noqa: B023
    rows = index.encoder.members.vectors[-1][: peer_sample_size + 1].rows
    query, *images = (keypoints.Keypoints.from_records(row).descriptors.astype(np.float32) for row in rows)
    cv2.setNumThreads(count_workers())
    peer_seconds = measure_seconds(
        lambda: [cv2.BFMatcher().knnMatch(query, image, 2) and None for image in images]
    )
    return seconds, peer_seconds * len(index) / len(images)


def run_hosted(source: Path | str) -> tuple[float, str]:
    """Index and search if the estimate is within the hosted memory limit. Return the time and the outcome."""
    limits.use(limits.HOSTED)
    jobs.warm_up()
    collection, method, start_time = (
        cbir.open_collection(source),
        cbir.preset("instance"),
        time.perf_counter(),
    )
    cost = cbir.estimate(collection, [method], per_category=1)
    is_admitted = cost.peak_bytes <= limits.HOSTED.index_bytes
    if is_admitted:
        cbir.build_index(collection, method).search(collection.read(collection.paths[0]))
    estimate = f"{format_duration(cost.seconds)} and {limits.format_size(cost.peak_bytes)}"
    return (
        time.perf_counter() - start_time,
        f"{'runs' if is_admitted else 'refused'}, estimated at {estimate}",
    )
