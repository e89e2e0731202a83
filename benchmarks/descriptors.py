"""Describing one working image, on one core."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

import cbir_core as cbir
from cbir_core.imaging.decoding import load_working_image
from cbir_core.imaging.working_image import WorkingImage

from . import peer_descriptors
from .harness import Workspace, time_interleaved
from .table import Row

PEERS = {
    "moments": "OpenCV",
    "correlogram": "OpenCV, NumPy",
    "layout": "OpenCV",
    "lbp": "scikit-image",
    "cooccurrence": "scikit-image",
    "energies": "PyWavelets",
    "gradients": "OpenCV",
}


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    cv2.setNumThreads(1)
    files = [workspace.wang / f"{number}.jpg" for number in range(0, 1000, 20)]
    images = [WorkingImage(load_working_image(file.read_bytes())) for file in files]
    for name, peer in PEERS.items():
        part = cbir.Part(name)
        seconds, peer_seconds = _time_extraction(part, getattr(peer_descriptors, f"compute_{name}"), images)
        yield Row(part.entry.label, "WANG", "library", seconds, None, peer, peer_seconds, min_speedup=2)


def _time_extraction(
    part: cbir.Part, peer: Callable[[np.ndarray], np.ndarray], images: list[WorkingImage]
) -> list[float]:
    extractor, arrays = part.extractor, [image.pixels for image in images]

    def extract_one(image: WorkingImage) -> np.ndarray:
        values = extractor.apply(image)
        image.views.clear()
        return values

    def extract_all() -> list[np.ndarray]:
        return [extract_one(image) for image in images]

    def run_peer() -> list[np.ndarray]:
        return [peer(pixels) for pixels in arrays]

    # The peers round colours differently.
    actual, expected = extract_all(), run_peer()
    if part.descriptor == "lbp":
        actual, expected = (
            [np.sort(counts.reshape(-1, 59)) for counts in side] for side in (actual, expected)
        )
    correlation = np.corrcoef(np.ravel(actual), np.ravel(expected))[0, 1]
    assert correlation > 0.95, f"{part}: {correlation}"
    return [seconds / len(images) for seconds in time_interleaved(extract_all, run_peer, rounds=7)]
