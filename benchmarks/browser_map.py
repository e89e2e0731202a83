"""The map of pictures, in Chromium."""

import time
from collections.abc import Callable, Iterator

import numpy as np
from playwright.sync_api import Browser, Page

from .browser_tools import LOCAL, launch_chromium, open_tab, run_server
from .derived_collections import get_mirrored_directory
from .harness import Workspace
from .table import Row

IMAGE_COUNT = 20_000
FRAME_SECONDS = 1 / 60

# Counts the map's frames. Reading a pixel after each makes the main thread rasterize it.
_COUNT_FRAMES = """canvas => {
    const context = canvas.getContext('2d'), probe = new OffscreenCanvas(1, 1).getContext('2d');
    const clearRect = context.clearRect.bind(context);
    window.frameCount = 0;
    context.clearRect = (...rectangle) => {
        clearRect(...rectangle);
        window.frameCount++;
        queueMicrotask(() => { probe.drawImage(canvas, 0, 0); probe.getImageData(0, 0, 1, 1); });
    };
}"""


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    directory = get_mirrored_directory(workspace, IMAGE_COUNT)
    with run_server([*LOCAL[:-1], str(directory), LOCAL[-1]]) as server, launch_chromium() as browser:
        yield from measure_map(browser, f"{server.url}/map")


def measure_map(browser: Browser, url: str) -> Iterator[Row]:
    page, collection = open_tab(browser, url), f"{IMAGE_COUNT:,}"
    _wait_for_thumbnails(page)
    message_sizes: list[int] = []
    page.on(
        "websocket", lambda socket: socket.on("framereceived", lambda data: message_sizes.append(len(data)))
    )

    def measure_loading(job: str, act: Callable[[], object]) -> Row:
        message_sizes.clear()
        start_time = time.perf_counter()
        act()
        _wait_for_thumbnails(page)
        seconds = time.perf_counter() - start_time
        return Row(f"{job}: {sum(message_sizes) / 1000:,.0f} kB", collection, "page", seconds)

    session = page.context.new_cdp_session(page)
    session.send(
        "Performance.enable", {"timeDomain": "threadTicks"}
    )  # CPU time, which other load affects less

    def read_counters() -> np.ndarray:
        metrics = {
            entry["name"]: entry["value"] for entry in session.send("Performance.getMetrics")["metrics"]
        }
        return np.array([metrics["TaskDuration"], page.evaluate("window.frameCount")])

    def measure_frames(job: str, act: Callable[[], None]) -> Row:
        initial_counters = read_counters()
        act()
        seconds, frame_count = read_counters() - initial_counters
        job = f"{job}: main-thread CPU per frame"
        return Row(job, collection, "page", seconds / frame_count, max_seconds=FRAME_SECONDS)

    yield measure_loading("Reload, until every thumbnail shows", page.reload)
    page.locator("canvas").evaluate(_COUNT_FRAMES)
    yield measure_frames("Pan the whole map", lambda: _drag_in_circles(page))
    page.get_by_role("button", name="Fit", exact=True).click()
    yield measure_loading("Zoom in one step", page.get_by_role("button", name="Zoom in").click)
    yield measure_frames("Zoom with the wheel", lambda: _zoom_with_wheel(page))
    yield measure_frames("Pan while thumbnails load", lambda: _drag_in_circles(page))


def _wait_for_thumbnails(page: Page) -> None:
    page.evaluate("new Promise(requestAnimationFrame)")
    page.wait_for_selector("canvas[aria-busy=false]", timeout=600_000)


def _move_to_center(page: Page) -> tuple[float, float]:
    box = page.locator("canvas").bounding_box()
    assert box
    center = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*center)
    return center


def _drag_in_circles(page: Page) -> None:
    x, y = _move_to_center(page)
    page.mouse.down()
    for angle in np.linspace(0, 2 * np.pi, 60).tolist():
        page.mouse.move(x + 200 * np.sin(angle), y + 100 * (1 - np.cos(angle)))
    page.mouse.up()


def _zoom_with_wheel(page: Page) -> None:
    _move_to_center(page)
    page.keyboard.down("Control")
    for delta in [-8] * 45 + [8] * 25:
        page.mouse.wheel(0, delta)
        page.evaluate("new Promise(requestAnimationFrame)")
    page.keyboard.up("Control")
