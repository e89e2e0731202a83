"""Decoding image files and computing their features, without access to the cache."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..descriptors import FeatureExtractor
from ..errors import ImageError, LimitError
from ..imaging import WorkingImage, load_working_image
from ..limits import Limits
from ..runtime import hash_content
from .matrix import FeatureMatrix, Layout, pack_row


class FeatureRecord(NamedTuple):
    """One extractor's result for one file: a row, or the reason for the failure."""

    digest: str
    layout: Layout | None = None
    row: np.ndarray | None = None
    reason: str = ""
    is_cacheable: bool = True


class _PendingRecord(NamedTuple):
    """`value` is the input of a batched extractor's second stage."""

    digest: str
    value: Any


class ExtractionRequest(NamedTuple):
    """`content` is the file's bytes, so that workers need no shared disk, or the read error's message."""

    path: str
    signature: str
    content: bytes | str
    extractors: list[FeatureExtractor]


type BatchRecords = dict[FeatureExtractor, dict[str, FeatureRecord]]
"""Records by extractor, then by file stamp."""


def extract_features(extractor: FeatureExtractor, image: WorkingImage) -> FeatureMatrix:
    """Return the features of `image` as a matrix of one row."""
    layout, row = pack_row(extractor.apply(image))
    return FeatureMatrix.from_rows(layout, [row])


def extract_batch(requests: Sequence[ExtractionRequest], limits: Limits) -> BatchRecords:
    """Run one worker task. `limits` is passed because another process doesn't share `limits.current`."""
    batch: BatchRecords = {}
    pending: dict[FeatureExtractor, dict[str, _PendingRecord]] = {}
    for request in requests:
        for extractor, record in zip(request.extractors, _extract_file(request, limits), strict=True):
            if isinstance(record, _PendingRecord):
                pending.setdefault(extractor, {})[request.signature] = record
            else:
                batch.setdefault(extractor, {})[request.signature] = record
    for extractor, records in pending.items():
        features = extractor.compute_batch([record.value for record in records.values()])
        for (signature, (digest, _)), values in zip(records.items(), features, strict=True):
            batch.setdefault(extractor, {})[signature] = FeatureRecord(digest, *pack_row(values))
    return batch


def _extract_file(request: ExtractionRequest, limits: Limits) -> Sequence[FeatureRecord | _PendingRecord]:
    """Return one record per extractor. The only cacheable failure is a corrupt image."""
    path, _, content, extractors = request
    if isinstance(content, str):
        return [FeatureRecord("", reason=content, is_cacheable=False)] * len(extractors)
    digest = hash_content(content)
    try:
        if native_sides := [extractor.native_side for extractor in extractors if extractor.native_side]:
            image = WorkingImage.decode(content, path, native_sides=native_sides, size_limits=limits)
        else:
            image = WorkingImage(load_working_image(content, limits), path)
    except (ImageError, LimitError) as error:
        failure = FeatureRecord(digest, reason=str(error), is_cacheable=isinstance(error, ImageError))
        return [failure] * len(extractors)
    records: list[FeatureRecord | _PendingRecord] = []
    for extractor in extractors:
        try:
            if extractor.is_batched:
                records.append(_PendingRecord(digest, extractor.preprocess(image)))
            else:
                records.append(FeatureRecord(digest, *pack_row(extractor.apply(image))))
        except ImageError as error:
            records.append(FeatureRecord(digest, reason=str(error), is_cacheable=False))
    return records
