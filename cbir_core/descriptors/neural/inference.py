"""Dividing a model's inputs into batches, and the CPU's cores among the batches."""

import functools
import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
lazy import torch

from ...runtime import count_workers
from .loading import Tower, translate_model_errors

CPU_BATCH_SIZE = 4
ACCELERATOR_BATCH_SIZE = 16


def run_batches[Item](
    tower: Tower,
    function: Callable[[Sequence[Item]], np.ndarray],
    items: Sequence[Item],
    get_shape: Callable[[Item], Hashable] | None = None,
) -> np.ndarray:
    """Apply `function` to batches of `items` in inference mode, and concatenate the results in order.

    On a CPU the batches run concurrently on a share of the cores each. PyTorch's own parallelism
    synchronises after every operator, so it stalls whenever decoding or another process takes a core.

    Parameters
    ----------
    tower : Tower
    function : callable
        Returns one row per item.
    items : sequence
    get_shape : callable, optional
        Only consecutive items with equal results share a batch.

    Returns
    -------
    ndarray of shape (item_count, dimension)
    """
    with tower.lock, translate_model_errors(tower.name):
        is_cpu, core_count = tower.network.device.type == "cpu", min(_get_default_threads(), count_workers())
        size = min(CPU_BATCH_SIZE, math.ceil(len(items) / core_count)) if is_cpu else ACCELERATOR_BATCH_SIZE
        groups = (group for _, group in itertools.groupby(items, get_shape)) if get_shape else [items]
        batches = [batch for group in groups for batch in itertools.batched(group, size, strict=False)]
        worker_count = min(len(batches), core_count) if is_cpu else 1

        def run_batch(batch: Sequence[Item]) -> np.ndarray:
            torch.get_num_threads()  # initialises this thread's count, which would later overwrite ours
            torch.set_num_threads(core_count // worker_count)
            try:
                with torch.inference_mode():
                    return function(batch)
            finally:
                torch.set_num_threads(_get_default_threads())  # it is also the default of new threads

        if worker_count == 1:
            return np.concatenate([run_batch(batch) for batch in batches])
        with ThreadPoolExecutor(worker_count, "cbir-model") as executor:
            return np.concatenate(list(executor.map(run_batch, batches)))


@functools.cache
def _get_default_threads() -> int:
    """PyTorch's thread count before the first batch changed it."""
    return torch.get_num_threads()
