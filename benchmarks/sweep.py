"""The first paper's 36 settings."""

import time
from collections.abc import Iterator

import numpy as np

from cbir_core.descriptors.parameters import PAPER_SCHEMES

from . import jobs, peers
from .harness import Workspace, measure_command, run_in_subprocess, time_command
from .table import Row


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    run_in_subprocess(jobs.time_paper_sweep, "sample")  # compiles the kernels
    (cold_seconds, scores), peak = run_in_subprocess(jobs.time_paper_sweep, workspace.wang)
    start_time = time.perf_counter()
    peer_scores = peers.run_paper_sweep(
        [workspace.wang / f"{number}.jpg" for number in range(1000)], PAPER_SCHEMES
    )
    peer_seconds = time.perf_counter() - start_time
    # OpenCV's resizing doesn't smooth, which changes the wavelet details most.
    difference = np.abs([np.subtract(scores[setting], peer_scores[setting]) for setting in scores])
    assert difference.mean() < 0.02, difference
    peer = "OpenCV, FAISS, BLAS, NumPy"
    yield Row("Sweep, cold", "WANG", "library", cold_seconds, peak, peer, peer_seconds, min_speedup=15)

    (warm_seconds, _), peak = run_in_subprocess(jobs.time_paper_sweep, workspace.wang)
    yield Row("Sweep, warm", "WANG", "library", warm_seconds, peak)
    workspace.reset_cache()
    (hosted_seconds, _), peak = run_in_subprocess(jobs.time_paper_sweep, workspace.wang, True)
    yield Row("Sweep, cold, with the hosted limits", "WANG", "library", hosted_seconds, peak)
    workspace.reset_cache()
    yield measure_command("`sweep --paper`, cold", "WANG", "sweep", workspace.wang, "--paper")
    warm_seconds, peak = time_command("sweep", workspace.wang, "--paper", rounds=3)
    yield Row("`sweep --paper`, warm", "WANG", "command", warm_seconds, peak, max_seconds=1)
    yield measure_command("`reproduce`, after that sweep", "WANG", "reproduce", workspace.wang)
