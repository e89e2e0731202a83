"""Pretrained models."""

import functools
import io
import statistics
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
lazy import torch
lazy import transformers

import cbir_core as cbir
from cbir_core.descriptors import DESCRIPTORS
from cbir_core.features import load_features
from cbir_core.imaging import WorkingImage

from .harness import Workspace, measure_seconds, run_in_subprocess, time_interleaved
from .table import Row

IMAGE_COUNTS = {"dinov2": 96, "resnet": 96, "siglip": 32}
PHOTO_COUNT = 32
PEER_BATCH_SIZES = 1, 8, 32
MIN_COSINE = 0.999


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    if message := DESCRIPTORS["dinov2"].check_dependencies():
        raise SystemExit(message)
    paths = sorted(workspace.wang.glob("*.jpg"))
    for name, count in IMAGE_COUNTS.items():
        files = [path.read_bytes() for path in paths[:: len(paths) // count][:count]]
        yield _measure_extraction(name, f"{count} of WANG", files)
    photos = [_enlarge_photo(path) for path in paths[:: len(paths) // PHOTO_COUNT][:PHOTO_COUNT]]
    yield _measure_extraction("dinov2", f"{PHOTO_COUNT} enlarged to 12 megapixels", photos)

    (seconds, precision), peak = run_in_subprocess(score_collection, workspace.wang, "dinov2")
    yield Row(
        "Index, cold, and P@10, `dinov2`", "WANG", "library", seconds, peak, score=precision, min_score=0.985
    )
    seconds, peak = run_in_subprocess(time_text_encoding)
    yield Row("Encode one text, `siglip`", "", "library", seconds, peak, max_seconds=0.3)
    for name in IMAGE_COUNTS:
        seconds, peak = run_in_subprocess(time_heatmaps, name, paths[:2])
        yield Row(f"Heatmaps of one pair, `{name}`", "WANG", "library", seconds, peak)


def _measure_extraction(name: str, collection: str, files: list[bytes]) -> Row:
    seconds, peer_seconds, batch_size, cosine = run_in_subprocess(time_extraction, name, files).result
    return Row(
        f"Embed one image, and lowest cosine to the peer, `{name}`",
        collection,
        "library",
        seconds / len(files),
        peer=f"Transformers, batches of {batch_size}",
        peer_seconds=peer_seconds / len(files),
        min_speedup=2,
        score=cosine,
        min_score=MIN_COSINE,
    )


def _enlarge_photo(path: Path) -> bytes:
    pixels = np.asarray(Image.open(path).resize((4000, 3000)), np.int16)
    grain, stream = np.random.default_rng(0).integers(-6, 7, (3000, 4000, 1), np.int16), io.BytesIO()
    Image.fromarray((pixels + grain).clip(0, 255).astype(np.uint8)).save(stream, "JPEG", quality=90)
    return stream.getvalue()


def time_extraction(name: str, files: list[bytes]) -> tuple[float, float, int, float]:
    """Our seconds, a plain loop's seconds at its fastest batch size, that size, and the lowest cosine."""
    part, embeddings = cbir.Part(name), {}
    collection = cbir.open_uploads((f"{index:04}.jpg", data) for index, data in enumerate(files))  # uncached
    part.extractor.apply(WorkingImage.decode(files[0]))  # downloads and loads the model
    processor = transformers.AutoImageProcessor.from_pretrained(part.values["model"], local_files_only=True)
    model = transformers.AutoModel.from_pretrained(part.values["model"], local_files_only=True)

    def run_library() -> None:
        embeddings["library"] = load_features(collection, [part.extractor]).vectors[0].to_dense()[:, 0]

    def run_peer(batch_size: int, count: int = len(files)) -> None:
        rows = []
        for batch in batched(files[:count], batch_size, strict=False):
            images = [ImageOps.exif_transpose(Image.open(io.BytesIO(data))) for data in batch]
            with torch.inference_mode():
                output = getattr(model, "get_image_features", model)(**processor(images, return_tensors="pt"))
            rows.append(torch.nn.functional.normalize(output.pooler_output.flatten(1)).numpy())
        embeddings["peer"] = np.concatenate(rows)

    def time_batch_size(size: int) -> float:
        return measure_seconds(lambda: run_peer(size, max(size, 8))) / max(size, 8)

    run_peer(1, 1)
    batch_size = min(PEER_BATCH_SIZES, key=time_batch_size)
    seconds, peer_seconds = time_interleaved(run_library, lambda: run_peer(batch_size), rounds=2)
    return seconds, peer_seconds, batch_size, float(np.vecdot(*embeddings.values()).min())


def score_collection(source: Path, name: str) -> tuple[float, float]:
    collection, indexes = cbir.open_collection(source), []
    seconds = measure_seconds(lambda: indexes.append(cbir.build_index(collection, cbir.Method(name))))
    return seconds, cbir.evaluate(indexes[0]).precision


def time_text_encoding() -> float:
    """The median of several calls, which excludes loading the model."""
    part = cbir.Part("siglip")
    assert part.entry.encode_text
    encode_text = functools.partial(part.entry.encode_text, ["a red bus"], **part.values)
    return statistics.median(measure_seconds(encode_text) for _ in range(9))


def time_heatmaps(name: str, paths: list[Path]) -> float:
    part, images = cbir.Part(name), [WorkingImage.decode(path.read_bytes()) for path in paths]
    assert part.entry.compare_patches
    return time_interleaved(functools.partial(part.entry.compare_patches, *images, **part.values), rounds=3)[
        0
    ]
