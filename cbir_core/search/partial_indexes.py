"""Indexes of growing samples, which can be searched while a large collection is being indexed."""

import contextlib
import time
from collections.abc import Callable

from ..datasets import Collection
from ..errors import CbirError
from ..methods import Method
from ..runtime import Progress
from .building import build_index
from .index import Index

DELAY_SECONDS = 1.0
INITIAL_SIZE = 100
GROWTH_FACTOR = 4
MIN_REMAINING_FACTOR = 10
"""A sample is indexed only while this multiple of its size remains, which bounds the extra work."""


def build_index_progressively(
    collection: Collection, method: Method, on_partial: Callable[[Index], None], progress: Progress
) -> Index:
    """Call `build_index`, and meanwhile pass indexes of evenly spaced samples to `on_partial`.

    A partial index has a subset as its `collection`, so it neither reads nor writes the disk cache. The first
    follows DELAY_SECONDS of extraction, and each later one as many extracted images as it has.
    """
    size, previous_done, start_time = INITIAL_SIZE, None, None

    def report_progress(stage: str, done: int, total: int) -> None:
        nonlocal size, previous_done, start_time
        progress(stage, done, total)
        if stage != "Indexing" or total - done < MIN_REMAINING_FACTOR * size:
            return
        start_time = start_time or time.monotonic()
        if time.monotonic() - start_time < DELAY_SECONDS or (
            previous_done is not None and done < previous_done + size
        ):
            return
        subset = collection.select_subset(number * len(collection) // size for number in range(size))
        size, previous_done = size * GROWTH_FACTOR, done
        with contextlib.suppress(CbirError):  # such as a sample without a decodable image
            # Reporting the outer progress lets the caller cancel.
            on_partial(build_index(subset, method, progress=lambda *_: progress(stage, done, total)))

    return build_index(collection, method, progress=report_progress)
