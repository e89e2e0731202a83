"""The `instance` preset and duplicates."""

from collections.abc import Iterator
from pathlib import Path

from cbir_core.descriptors import DESCRIPTORS

from . import instance_jobs, jobs
from .harness import Workspace, measure_job, run_in_subprocess
from .table import Row

COPY_COUNT = 330
LOOKALIKE_COUNT = 10
PEER_SAMPLE_SIZE = 500
# fmt: off
FLOWER_COPIES = {
    "image_0031", "image_0123", "image_0161", "image_0227", "image_0229", "image_0447", "image_0453",
    "image_0459", "image_0475", "image_0669", "image_0671", "image_0673", "image_0729", "image_0741",
    "image_0765", "image_0819", "image_0847", "image_0923", "image_0929", "image_0935", "image_0949",
    "image_1123", "image_1131", "image_1281", "image_1327",
}
"""Copies of other photos in flowers17: found by `find_duplicates`, and model-labelled from thumbnails."""
# fmt: on


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    data = workspace.data_directory
    methods = ["instance", "best", "phash", *["dinov2"] * (not DESCRIPTORS["dinov2"].check_dependencies())]
    backgrounds = sorted((data / "holidays").glob("*.jpg"))
    flowers = sorted((data / "flowers17").glob("*/*.jpg"))[::2]
    collections = {
        "Half of WANG (tuning)": [workspace.wang / f"{number}.jpg" for number in range(0, 1000, 2)],
        "Half of flowers17, and grocery (held out)": [
            *(file for file in flowers if file.stem not in FLOWER_COPIES),
            *sorted((data / "grocery").glob("*/*.jpg")),
        ],
    }
    for seed, (name, files) in enumerate(collections.items(), 100):
        directory = workspace.temporary_directory / f"copies-{seed}"
        arguments = directory, files, backgrounds, COPY_COUNT, LOOKALIKE_COUNT, seed
        run_in_subprocess(instance_jobs.write_planted_collection, *arguments)
        yield from _measure_retrieval(name, directory, methods)
        yield from _measure_duplicates(name, directory)
    for method in methods:
        (seconds, score), peak = run_in_subprocess(instance_jobs.score_holidays, data / "holidays", method)
        target = 0.945 if method == "instance" else None
        job = f"Index and mAP, `{method}`"
        yield Row(
            job, "Holidays (half used for tuning)", "library", seconds, peak, score=score, min_score=target
        )
    yield from _measure_speed(workspace)


def _measure_retrieval(name: str, directory: Path, methods: list[str]) -> Iterator[Row]:
    for method in methods:
        index_seconds, query_seconds, scores = run_in_subprocess(
            instance_jobs.score_copies, directory, method
        ).result
        yield Row(f"Index, `{method}`", name, "library", index_seconds)
        for edits, score in scores.items():
            job, target = f"Original first, {edits}, `{method}`", 0.99 if method == "instance" else None
            is_listed = "held out" in name and "held-out" in job
            yield Row(job, name, "library", query_seconds, score=score, min_score=target, is_listed=is_listed)


def _measure_duplicates(name: str, directory: Path) -> Iterator[Row]:
    for method in "find_duplicates", "phash":
        seconds, scores, false_pairs = run_in_subprocess(
            instance_jobs.score_duplicates, directory, method
        ).result
        has_targets = method == "find_duplicates"
        for edits, score in scores.items():
            job = f"Copies grouped, {edits}, `{method}`"
            yield Row(job, name, "library", seconds, score=score, min_score=0.95 if has_targets else None)
        job = f"False pairs per 100 images, `{method}`"
        yield Row(job, name, "library", seconds, score=false_pairs, max_score=1 if has_targets else None)


def _measure_speed(workspace: Workspace) -> Iterator[Row]:
    workspace.reset_cache()
    peer_seconds = run_in_subprocess(instance_jobs.time_opencv_extraction, workspace.wang).result
    targets = {"peer": "Decoding and OpenCV's SIFT", "peer_seconds": peer_seconds, "max_slowdown": 1.3}
    yield measure_job("Index, cold", "WANG", jobs.time_index, workspace.wang, "instance", **targets)
    yield measure_job("Index, warm", "WANG", jobs.time_index, workspace.wang, "instance")

    corel = workspace.data_directory / "coreldb80.zip"
    yield measure_job("Index, cold", "coreldb80.zip", jobs.time_index, corel, "instance")
    (seconds, peer_seconds), peak = run_in_subprocess(
        instance_jobs.time_verified_query, corel, PEER_SAMPLE_SIZE
    )
    peer = f"`cv2.BFMatcher`, extrapolated from {PEER_SAMPLE_SIZE} images"
    job = "One verified query from a file"
    yield Row(
        job, "coreldb80.zip", "library", seconds, peak, peer, peer_seconds, max_seconds=0.3, min_speedup=10
    )

    for name, source in ("Sample", "sample"), ("WANG", workspace.wang):
        workspace.reset_cache()
        (seconds, estimate), peak = run_in_subprocess(instance_jobs.run_hosted, source)
        yield Row(f"Hosted limits: {estimate}", name, "library", seconds, peak, max_bytes=650e6)
