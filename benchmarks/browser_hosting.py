"""Hosted, with the server on one core."""

import contextlib
import itertools
import random
import shutil
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import psutil
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import ClientConnection, connect
from websockets.typing import Subprotocol

import cbir_core as cbir
from cbir_ui.dashboard.walkthrough import LESSON_TITLES, load_steps

from .browser import RESULT_SELECTOR
from .browser_tools import HOSTED, Server, launch_chromium, run_server, wait_for_run
from .harness import Workspace, time_command
from .table import Row

VISITOR_COUNT = 30
SESSION_SECONDS = 50
CLICK_INTERVAL_SECONDS = 10
MAX_BYTES = 650e6
MAX_CLICK_SECONDS = 1

WANG_PATHS = [
    *("?", "?grid=4&against=paper-wavelet", "?preset=best", "?color=orange"),
    *(
        f"evaluation?against=paper-wavelet&view={view}"
        for view in ("categories", "curves", "difference", "feedback")
    ),
    *("sweep?paper=yes&run=yes", "papers?view=tables", "map?", "collections?"),
]
SAMPLE_PATHS = ["?preset=instance&region=20,20,200,200", "collections?view=duplicates&copies=yes"]
"""On WANG, the hosted limits refuse these."""


def _list_step_paths(lesson: str) -> list[str]:
    numbers = range(1, len(load_steps(lesson)) + 1)
    return [f"walkthrough?collection=sample&lesson={lesson}&step={number}" for number in numbers]


def _open_websocket(server: Server) -> ClientConnection:
    address = server.url.replace("http", "ws") + "/_stcore/stream"
    return connect(
        address, subprotocols=[Subprotocol("streamlit")], max_size=None, proxy=None, open_timeout=60
    )


def _time_page_run(socket: ClientConnection, url_path: str) -> float:
    """Request a page as the browser does after Back, and wait for all of it."""
    request, start_time = BackMsg(), time.perf_counter()
    request.rerun_script.page_name, _, request.rerun_script.query_string = url_path.partition("?")
    request.rerun_script.is_history_navigation = True  # otherwise the page keeps its previous view
    socket.send(request.SerializeToString())
    while True:
        message = ForwardMsg.FromString(socket.recv(decode=False))
        element = message.delta.new_element
        if element.HasField("exception") or element.alert.format == element.alert.ERROR:
            raise RuntimeError(f"{url_path} failed: {element}")
        if message.HasField("script_finished"):
            return time.perf_counter() - start_time


def _simulate_visitor(
    server: Server, assets: list[str], step_paths: list[str], seed: int
) -> tuple[float, list[tuple[float, str]]]:
    """Return the time to the first step, scripts and fonts included, then each click's time and URL path.

    The visitor takes `step_paths` in order from a random one, with a new image at each click.
    """
    start_time, rng = time.perf_counter(), random.Random(seed)
    clicks: list[tuple[float, str]] = []
    images, step_index = cbir.open_collection("sample").paths, rng.randrange(len(step_paths))
    for url in assets:
        urlopen(Request(url, headers={"Accept-Encoding": "gzip"})).read()
    with _open_websocket(server) as socket:
        _time_page_run(socket, step_paths[0])
        load_time = time.perf_counter() - start_time
        time.sleep(rng.uniform(0, CLICK_INTERVAL_SECONDS))
        while time.perf_counter() - start_time < load_time + SESSION_SECONDS:
            url_path = step_paths[(step_index + len(clicks)) % len(step_paths)]
            clicks.append((_time_page_run(socket, f"{url_path}&image={rng.choice(images)}"), url_path))
            time.sleep(rng.uniform(0.5, 1.5) * CLICK_INTERVAL_SECONDS)
    return load_time, clicks


def _measure_class(server: Server, assets: list[str], lessons: list[list[str]]) -> Iterator[Row]:
    """`lessons` holds each lesson's URL paths. The visitors are divided equally among the lessons."""
    with ThreadPoolExecutor(VISITOR_COUNT) as executor:
        futures = [
            executor.submit(_simulate_visitor, server, assets, lessons[seed % len(lessons)], seed)
            for seed in range(VISITOR_COUNT)
        ]
    load_times, clicks_by_visitor = zip(*(future.result() for future in futures), strict=True)
    clicks = sorted(itertools.chain.from_iterable(clicks_by_visitor))
    job = f"{VISITOR_COUNT} visitors open the {len(lessons)} lessons at once: the slowest"
    yield Row(job, "sample", "page", max(load_times), max_seconds=10)
    for seconds, url_path in clicks[-5:]:
        print(f"A slow click: {seconds:.2f} s, {url_path}", file=sys.stderr)
    yield Row(
        f"Their {len(clicks)} clicks, each to the next step on a new image: 95th percentile",
        "sample",
        "page",
        float(np.quantile([seconds for seconds, _ in clicks], 0.95)),
        _get_peak_bytes(server),
        max_seconds=MAX_CLICK_SECONDS,
        max_bytes=MAX_BYTES,
    )


def _measure_cold_runs(server: Server, job: str, collection: str, url_paths: list[str]) -> Row:
    with _open_websocket(server) as socket:
        seconds = sum(_time_page_run(socket, url_path) for url_path in url_paths)
    return Row(job, collection, "page", seconds, _get_peak_bytes(server), max_bytes=MAX_BYTES)


def _get_peak_bytes(server: Server) -> int:
    """The kernel's peak RSS, which sampling could miss. The server starts no other process."""
    assert not psutil.Process(server.pid).children()
    return 1024 * int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0])


@contextlib.contextmanager
def _avoid_server_core() -> Iterator[None]:
    """Keep the clients off the server's core."""
    process = psutil.Process()
    cores = process.cpu_affinity()
    process.cpu_affinity(cores[1:] or cores)
    try:
        yield
    finally:
        process.cpu_affinity(cores)


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    time_command("fetch", "wang", "--from", workspace.wang)
    kernel_directory = workspace.temporary_directory / "compiled"
    shutil.rmtree(kernel_directory, ignore_errors=True)
    pinned_command = ["taskset", "-c", str(psutil.Process().cpu_affinity()[0]), *HOSTED]
    with (
        _avoid_server_core(),
        launch_chromium() as browser,
        run_server(pinned_command, {"NUMBA_CACHE_DIR": str(kernel_directory)}) as server,
    ):
        page, assets = browser.new_page(), []
        page.on("request", lambda request: assets.append(request.url))
        page.goto(server.url)
        page.wait_for_selector(RESULT_SELECTOR, timeout=120_000)
        seconds = time.perf_counter() - server.started
        yield Row(
            "From process start to first results, compiling",
            "sample",
            "page",
            seconds,
            _get_peak_bytes(server),
            max_seconds=10,
        )
        wait_for_run(page)
        page.wait_for_selector(".js-plotly-plot")
        page.close()

        lessons = [_list_step_paths(lesson) for lesson in LESSON_TITLES]
        step_paths = list(itertools.chain.from_iterable(lessons))
        yield _measure_cold_runs(
            server, f"Then all {len(step_paths)} steps of the course, cold", "sample", step_paths
        )
        yield from _measure_class(server, [url for url in assets if url.startswith(server.url)], lessons)
        other_paths = [
            *(f"{url_path}&collection=wang" for url_path in WANG_PATHS),
            *(f"{url_path}&collection=sample" for url_path in SAMPLE_PATHS),
        ]
        job = "Then every other page, `best`, the paper's sweep, and duplicates on the sample, cold"
        yield _measure_cold_runs(server, job, "WANG", other_paths)
