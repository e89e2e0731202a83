"""Distinguishing a complete JPEG from a truncated one. Either may have or lack the end marker."""

import contextlib
import itertools
import re
from collections.abc import Callable

import numpy as np
from PIL import Image

from ..errors import ImageError

SIGNATURE = b"\xff\xd8\xff"
_END_MARKER = b"\xff\xd9"
_START_OF_SCAN = 0xDA
_SEGMENT_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
# Entropy-coded bytes for the current restart interval and, whatever its number, the next.
_FILLER = b"".join(bytes(range(1, 255)) * 4 + bytes([0xFF, 0xD0 + number]) for number in range(8)) * 2


def load_complete(image: Image.Image, data: bytes, reopen: Callable[[bytes], Image.Image]) -> Image.Image:
    """Decode `image`, just opened from `data`, or raise ImageError if part of the image is missing."""
    header_end = image.fp.tell()  # type: ignore[attr-defined]
    if data.rfind(_END_MARKER) >= header_end:
        with contextlib.suppress(OSError):  # the marker may belong to a trailer
            image.load()
            # libjpeg fills missing rows with mid-grey.
            if not set(np.ravel(image.getpixel((-1, -1)) or 0).tolist()) <= {127, 128}:
                return image
    elif data.endswith(bytes(32)):  # an interrupted copy's padding would decode as rows
        data = data.rstrip(b"\0") + bytes(8)  # the last block's code may itself end in zeros
    # If the scans are complete, data appended to them changes no pixel.
    scans = data[: _find_scans_end(data, len(image.getbands()))]
    image.close()
    image = reopen(scans + _END_MARKER)
    if image.tobytes() != reopen(scans + _FILLER + _END_MARKER).tobytes():
        raise ImageError("The image is truncated or damaged: its last rows are missing.")
    return image


def _find_scans_end(data: bytes, component_count: int) -> int:
    """The offset after the scan that completes every coefficient, or of an earlier end marker."""
    offset, complete = 2, set[tuple[int, int]]()
    while marker := _SEGMENT_MARKER.search(data, offset):
        if len(complete) >= 64 * component_count or marker[0] == _END_MARKER:
            return marker.start()
        offset = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        header = data[marker.end() + 2 : offset]
        if marker[0][1] == _START_OF_SCAN and len(header) >= 6:
            first, last, approximation = header[-3:]
            if approximation & 0x0F == 0:
                complete.update(itertools.product(header[1:-3:2], range(first, min(last, 63) + 1)))
    if len(complete) < 64 * component_count:
        raise ImageError("The image is truncated or damaged: its last scans are missing.")
    return len(data)
