"""Memory-mapped arrays."""

import mmap

lazy import numpy as np


def release_pages(*arrays: np.ndarray) -> None:
    """Remove the pages of mapped `arrays` from this process's memory. The next access maps them again.

    One pass over a file then needs the memory of a batch. Other arrays, and Windows, are not affected.
    Changes to a copy-on-write mapping would be lost.
    """
    for array in arrays:
        owner: object = array
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED"):
            owner.madvise(mmap.MADV_DONTNEED)
