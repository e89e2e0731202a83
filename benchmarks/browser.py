"""Through the page, in Chromium."""

import statistics
import time
from collections.abc import Callable, Iterator, Sequence

from playwright.sync_api import Browser, Locator, Page

from .browser_tools import HOSTED, LOCAL, launch_chromium, open_tab, run_server, wait_for_run
from .derived_collections import get_thumbnail_directory
from .harness import Workspace, time_command
from .table import Row

CLICK_COUNT = 5
WARMUP_CLICK_COUNT = 2
START_COUNT = 3
LARGE_IMAGE_COUNT = 100_000
TIMEOUT_MILLISECONDS = 600_000
RESULT_SELECTOR = "[title^='Why this result']"
HEATMAP_SELECTOR = ".heatmaplayer image"
HEATMAP_SCRIPT = """
import plotly.graph_objects as go
import streamlit as st

st.plotly_chart(go.Figure(go.Heatmap(z=[[1, 2], [3, 4]])))
"""

# From the click until the page has run and been painted.
_TIME_CLICK_SCRIPT = """() => {
    const app = document.querySelector('[data-testid=stApp]');
    let hasRun = false;
    window.elapsed = null;
    addEventListener('pointerdown', event => {
        const observer = new MutationObserver(() => { hasRun = true; });
        observer.observe(app, {attributeFilter: ['data-test-script-state']});
        const check = () => {
            if (!hasRun || app.dataset.testScriptState !== 'notRunning') return requestAnimationFrame(check);
            setTimeout(() => { window.elapsed = (performance.now() - event.timeStamp) / 1000; });
        };
        check();
    }, {once: true, capture: true});
}"""

TargetLocator = Callable[[Page, int], Locator]


def _locate_button(name: str) -> TargetLocator:
    return lambda page, _: page.get_by_role("button", name=name)


def _locate_in_rotation(role: str, *names: str) -> TargetLocator:
    return lambda page, trial: page.get_by_role(role, name=names[trial % len(names)])  # type: ignore[arg-type]


def _locate_nth(selector: str) -> TargetLocator:
    return lambda page, trial: page.locator(selector).nth(trial + 1)


# Each click's name, the URL path to open first, and its target in each iteration.
QUERY_CLICKS: list[tuple[str, str, TargetLocator]] = [
    ("Query: a new query", "", _locate_button("Random")),
    ("Query: explain another result", "", _locate_nth(RESULT_SELECTOR)),
]
OTHER_CLICKS: list[tuple[str, str, TargetLocator]] = [
    ("Query: another pair of blocks", "", _locate_nth(".st-key-matrix .scatterlayer .point")),
    ("Query: another grid", "", _locate_in_rotation("radio", "4 × 4", "2 × 2")),
    ("Query: another colour", "?color=orange", _locate_in_rotation("button", "Purple", "Yellow", "Green")),
    ("Walkthrough: step 7 on a new image", "walkthrough?step=7", _locate_button("Random")),
    ("Evaluation: a tab", "evaluation", _locate_in_rotation("tab", "What gets", "Per category")),
    ("Collections: the next page", "collections", _locate_button("Next page")),
]


def _time_click(page: Page, target: Locator) -> float:
    page.wait_for_timeout(400)  # the page may still be scrolling to its explanation
    target.evaluate("node => node.scrollIntoView({block: 'center'})")  # not under the fixed header
    page.wait_for_timeout(400)
    page.evaluate(_TIME_CLICK_SCRIPT)
    target.click(force=True)  # a chart's cells lie below its drag layer
    seconds = page.wait_for_function("window.elapsed", polling=200).json_value()
    wait_for_run(page)
    return seconds


def _time_median_click(browser: Browser, url: str, target: TargetLocator) -> float:
    page = open_tab(browser, url)
    times = [_time_click(page, target(page, trial)) for trial in range(WARMUP_CLICK_COUNT + CLICK_COUNT)]
    page.close()
    return statistics.median(times[WARMUP_CLICK_COUNT:])


def _time_start(browser: Browser, command: Sequence[str], *selectors: str) -> float:
    """Return the time from the process' start to the first of `selectors`, and wait for the others."""
    with browser.new_page() as page, run_server(command) as server:
        page.goto(server.url, timeout=TIMEOUT_MILLISECONDS)
        times = []
        for selector in selectors:
            page.wait_for_selector(selector, state="attached", timeout=TIMEOUT_MILLISECONDS)
            times.append(time.perf_counter() - server.started)
        return times[0]


def _build_app_command(collection: object) -> list[str]:
    return [*LOCAL[:-1], str(collection), LOCAL[-1]]


def _measure_start_row(browser: Browser, workspace: Workspace) -> Row:
    script = workspace.temporary_directory / "heatmap.py"
    script.write_text(HEATMAP_SCRIPT)
    commands = _build_app_command("wang"), [str(script) if word == "app.py" else word for word in HOSTED]
    trials = [
        [_time_start(browser, command, HEATMAP_SELECTOR) for command in commands] for _ in range(START_COUNT)
    ]
    seconds, peer_seconds = map(statistics.median, zip(*trials, strict=True))
    job, peer = "From `cbir app` to the first heatmap, indexed", "A Streamlit script with one heatmap"
    return Row(job, "WANG", "page", seconds, peer=peer, peer_seconds=peer_seconds, max_slowdown=1.15)


def _measure_large_rows(browser: Browser, workspace: Workspace) -> Iterator[Row]:
    command = _build_app_command(get_thumbnail_directory(workspace, LARGE_IMAGE_COUNT))
    name = f"{LARGE_IMAGE_COUNT:,} derived"
    seconds = _time_start(browser, command, ".cbir-gallery img", RESULT_SELECTOR)
    yield Row("From `cbir app` to partial results, not indexed", name, "page", seconds)
    seconds = _time_start(browser, command, HEATMAP_SELECTOR)
    yield Row("From `cbir app` to the first heatmap, indexed", name, "page", seconds)
    with run_server(command) as server:
        for job, url_path, target in QUERY_CLICKS:
            seconds = _time_median_click(browser, f"{server.url}/{url_path}", target)
            yield Row(job, name, "page", seconds, max_seconds=0.3)


def measure_rows(workspace: Workspace) -> Iterator[Row]:
    time_command("fetch", "wang", "--from", workspace.wang)
    with launch_chromium() as browser:
        with run_server(_build_app_command("wang")) as server:
            for job, url_path, target in [*QUERY_CLICKS, *OTHER_CLICKS]:
                seconds = _time_median_click(browser, f"{server.url}/{url_path}", target)
                yield Row(job, "WANG", "page", seconds, max_seconds=0.2)
        yield _measure_start_row(browser, workspace)
        yield from _measure_large_rows(browser, workspace)
