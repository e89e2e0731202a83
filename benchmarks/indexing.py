"""Indexing with the default method."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

import cbir_core as cbir

from . import jobs, peers
from .derived_collections import PHOTO_COUNT, get_photo_directory, get_thumbnail_directory
from .harness import Workspace, measure_job, run_in_subprocess, time_interleaved
from .table import Row


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    def index_cold(directory: Path) -> cbir.Index:
        workspace.reset_cache()
        return cbir.build_index(cbir.open_collection(directory))

    def decode_image(file: Path) -> None:
        Image.open(file).resize((256, 256), Image.Resampling.BILINEAR)

    files = list(workspace.wang.iterdir())
    seconds, decode_seconds = time_interleaved(
        lambda: index_cold(workspace.wang), lambda: peers.map_on_all_cores(decode_image, files)
    )
    yield Row(
        "Index, cold",
        "WANG",
        "library",
        seconds,
        None,
        "Pillow, only decoding and resizing",
        decode_seconds,
        max_slowdown=1.25,
    )

    photos, name = (get_photo_directory(workspace), f"{PHOTO_COUNT} derived, 12 megapixels")
    index = index_cold(photos)
    files = [photos / path for path in index.paths]
    features = index.scorer.part_scorers[0].vectors.to_dense()
    peer_features = peers.extract_features(files, cv2.IMREAD_REDUCED_COLOR_8)
    assert np.minimum(features, peer_features).sum(axis=2).mean() > 0.85
    seconds, full_size_seconds, reduced_size_seconds = time_interleaved(
        lambda: index_cold(photos),
        lambda: peers.extract_features(files, cv2.IMREAD_COLOR),
        lambda: peers.extract_features(files, cv2.IMREAD_REDUCED_COLOR_8),
        rounds=3,
    )
    workspace.reset_cache()
    peak = run_in_subprocess(jobs.time_index, photos).peak_bytes
    yield Row("Index, cold", name, "library", seconds, peak, "OpenCV", full_size_seconds, min_speedup=4)
    yield Row(
        "Index, cold", name, "library", seconds, peak, "OpenCV, decoding at 1/8 size", reduced_size_seconds
    )

    growing_directory = workspace.temporary_directory / "growing"
    shutil.copytree(get_thumbnail_directory(workspace, 10_000), growing_directory)
    run_in_subprocess(jobs.time_index, growing_directory)
    for number in range(10):
        shutil.copy(workspace.wang / f"{number}.jpg", growing_directory / f"new-{number}.jpg")
    yield measure_job(
        "Index after adding ten", "10,000 derived", jobs.time_index, growing_directory, max_seconds=1
    )

    large_directory = get_thumbnail_directory(workspace, 20_000)
    run_in_subprocess(jobs.time_index, large_directory)
    yield measure_job("Index, warm", "20,000 derived", jobs.time_index, large_directory, max_seconds=1)
