"""A real server on loopback, and a real Chromium to visit it. The browser tests use these too."""

import contextlib
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from playwright.sync_api import Browser, Page, sync_playwright

ROOT = Path(__file__).parent.parent
LOOPBACK = "127.0.0.1"
HOSTED = (
    sys.executable,
    "-m",
    "streamlit",
    "run",
    "app.py",
    f"--server.address={LOOPBACK}",
    "--server.headless=true",
    "--server.port",
)
LOCAL = (sys.executable, "-m", "cbir_ui", "app", "--no-browser", "--port")
CHROMIUM = os.environ.get("CBIR_CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")


# Records the time of the last input, request to the server or change to the page.
_TRACK_ACTIVITY = """
    const touch = () => { window.lastActivity = performance.now(); };
    touch();
    const send = WebSocket.prototype.send;
    WebSocket.prototype.send = function (data) { touch(); return send.call(this, data); };
    for (const name of ['pointerup', 'keyup', 'popstate', 'change']) addEventListener(name, touch, true);
    new MutationObserver(touch).observe(document, {
        subtree: true, childList: true, attributeFilter: ['data-test-script-state'],
    });
"""
_IS_IDLE = """() => document.querySelector('[data-testid=stApp][data-test-script-state=notRunning]')
    && document.querySelector('[data-testid=stMain] [data-testid=stElementContainer]')
    && !document.querySelector('[data-stale=true], [data-testid=stSkeleton]')
    && performance.now() - window.lastActivity > 400"""


class Server(NamedTuple):
    url: str
    pid: int
    started: float


@contextlib.contextmanager
def run_server(
    command: Sequence[str], variables: Mapping[str, str] = {}, directory: Path = ROOT
) -> Iterator[Server]:
    """Run a command that ends in its port option, and wait until it listens."""
    with socket.create_server((LOOPBACK, 0)) as free:
        port = free.getsockname()[1]
    started = time.perf_counter()
    process = subprocess.Popen(
        [*command, str(port)], cwd=directory, env=os.environ | dict(variables), stdout=subprocess.DEVNULL
    )
    try:
        while not _is_listening(port):
            if process.poll() is not None:
                raise RuntimeError(f"{' '.join(command)} ended with {process.returncode}")
            time.sleep(0.02)
        yield Server(f"http://{LOOPBACK}:{port}", process.pid, started)
    finally:
        process.kill()
        process.wait()


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


@contextlib.contextmanager
def launch_chromium() -> Iterator[Browser]:
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


def open_tab(browser: Browser, url: str, **options: Any) -> Page:
    """A new visitor's tab, once the page has run and its components have mounted."""
    options.setdefault("viewport", {"width": 1366, "height": 768})
    page = browser.new_page(**options)
    page.set_default_timeout(120_000)
    page.add_init_script(_TRACK_ACTIVITY)
    page.goto(url)
    wait_until_idle(page)
    return page


def wait_for_run(page: Page) -> None:
    page.wait_for_selector("[data-testid=stApp][data-test-script-state=notRunning]")


def wait_until_idle(page: Page) -> None:
    """Wait until a tab from `open_tab` has finished every run that the last action causes."""
    page.evaluate("window.lastActivity = performance.now()")
    page.wait_for_function(_IS_IDLE, polling=50)


def select_files(page: Page, files: Any) -> None:
    """Pass `files` to the first upload box of the open dialog or popover, or else of the page."""
    scope = page.locator("[role=dialog]:has(input[type=file]), body:not(:has([role=dialog]))")
    wait_until_idle(page)
    box = scope.locator("input[type=file]").first
    box.wait_for(state="attached")
    wait_until_idle(page)
    box.set_input_files(files)
