"""Chromium and a hosted server, for each module of browser tests."""

import pytest

from benchmarks.browser_tools import HOSTED, launch_chromium, run_server


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as started:
        yield started


@pytest.fixture(scope="module")
def server():
    with run_server(HOSTED) as started:
        yield started
