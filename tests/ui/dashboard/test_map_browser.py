"""The map of pictures in real Chromium."""

import re
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.spatial.distance import cdist, pdist

from benchmarks.browser_tools import CHROMIUM, open_tab, wait_until_idle
from cbir_ui.dashboard.widgets.browser import read_asset

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or in CBIR_CHROMIUM"),
    pytest.mark.xdist_group("browser"),
]
expect.set_options(timeout=20_000)


@pytest.fixture
def open_map(browser, server):
    tabs, errors = [], []

    def open_map_tab(**options):
        tabs.append(tab := open_tab(browser, f"{server.url}/map?collection=sample", **options))
        tab.on("pageerror", lambda error: errors.append(error))
        wait_for_map(tab)
        return tab

    yield open_map_tab
    for tab in tabs:
        expect(tab.get_by_test_id("stException")).to_have_count(0)
        tab.close()
    assert not errors


def wait_for_map(tab):
    wait_until_idle(tab)
    expect(tab.locator("canvas")).to_have_attribute("aria-busy", "false")


def get_pixel(tab, share_x, share_y):
    box = tab.locator("canvas").bounding_box()
    return box["x"] + share_x * box["width"], box["y"] + share_y * box["height"]


def drag_mouse(tab, start, end):
    tab.mouse.move(*get_pixel(tab, *start))
    tab.mouse.down()
    tab.mouse.move(*get_pixel(tab, *end), steps=4)
    tab.mouse.up()
    wait_for_map(tab)


def read_status(tab):
    wait_for_map(tab)
    return tab.locator(".status").inner_text()


def read_parameters(tab):
    return parse_qs(urlsplit(tab.url).query)


def get_scroll_offset(tab):
    wait_until_idle(tab)
    return tab.get_by_test_id("stMain").evaluate("element => element.scrollTop")


def evaluate_module(browser, asset_name, function, argument=None):
    """Call the JavaScript `function` with the asset's exports and `argument`."""
    with browser.new_page() as tab:
        return tab.evaluate(
            f"""async ([source, argument]) => ({function})(
                await import('data:text/javascript,' + encodeURIComponent(source)), argument)""",
            [read_asset(asset_name), argument],
        )


def test_thinning_is_nested_separated_and_covers_every_image(browser):
    points = np.random.default_rng(0).random((1000, 2)) ** 3
    levels = evaluate_module(
        browser,
        "map_thinning.js",
        """({ Thinning }, [x, y]) => {
            const thinning = new Thinning(x, y, [...x.keys()], [0, 0, 1, 1]);
            return [3, 9, 10, 20].map(level => [thinning.getSpacing(level), thinning.listImages(level)]);
        }""",
        points.T.tolist(),
    )
    previous_images = []
    for spacing, images in levels:
        assert set(previous_images) < set(images)
        assert pdist(points[images], "chebyshev").min() >= spacing
        assert cdist(points, points[images], "chebyshev").min(axis=1).max() < spacing
        previous_images = images


def test_the_thumbnail_cache_evicts_all_but_the_recent_and_the_visible(browser):
    cached = evaluate_module(
        browser,
        "map_thumbnail_cache.js",
        """async ({ ThumbnailCache }) => {
            const cache = new ThumbnailCache('layout', 32, () => {});
            for (let start = 0; start < 2000; start += 25) {
                const thumbnails = Array.from({ length: 25 }, (_, n) => ({ position: start + n, url: '' }));
                await cache.receive({ layoutId: 'layout', thumbnails });
                cache.require([0]);
            }
            return [...Array(2000).keys()].filter(position => cache.get(position));
        }""",
    )
    assert cached == [0, *range(1201, 2000)]


def test_selections_follow_the_history_and_the_viewport_persists(open_map):
    tab = open_map()
    history_length = tab.evaluate("history.length")
    tab.get_by_role("button", name="Zoom in").click()
    drag_mouse(tab, (0.5, 0.5), (0.3, 0.55))
    status = read_status(tab)
    assert status.endswith("1.6×") and tab.evaluate("history.length") == history_length

    tab.get_by_role("button", name="Select a region").click()
    drag_mouse(tab, (0.1, 0.1), (0.9, 0.9))
    caption, box = tab.get_by_text(re.compile(r"\d+ selected")).inner_text(), read_parameters(tab)["box"]
    tab.get_by_role("button", name="Banana 30").click()
    wait_for_map(tab)
    assert read_parameters(tab)["category"] == ["Banana"] and read_parameters(tab)["box"] == box
    assert " of 30 " in read_status(tab) and tab.evaluate("history.length") == history_length + 2

    for navigate in tab.go_back, tab.reload:
        navigate()
        expect(tab.get_by_text(caption)).to_be_visible()
        assert read_status(tab) == status
    tab.get_by_role("button", name="Search with these").click()
    expect(tab.locator(".cbir-query")).to_be_visible()
    wait_until_idle(tab)
    assert len(read_parameters(tab)["right"]) == 8
    tab.go_back()
    expect(tab.get_by_text(caption)).to_be_visible()
    assert read_status(tab) == status


def test_the_keyboard_names_and_selects_an_image(open_map):
    tab = open_map()
    for key in "+", "ArrowRight", "Enter":
        tab.locator("canvas").press(key)
    expect(tab.get_by_text("1 selected")).to_be_visible()
    wait_for_map(tab)
    (path,) = read_parameters(tab)["point"]
    expect(tab.locator(".tooltip span")).to_have_text(path)
    tab.keyboard.press("Escape")
    expect(tab.get_by_text("1 selected")).to_have_count(0)
    tab.go_back()
    tab.get_by_title(f"Search with this: {path}").click()
    expect(tab.locator(".cbir-query")).to_contain_text(path)


def test_the_wheel_scrolls_the_page_until_the_map_is_pressed(open_map):
    tab = open_map(viewport={"width": 1366, "height": 560})
    tab.mouse.move(*get_pixel(tab, 0.5, 0.4))
    tab.mouse.wheel(0, 50)
    offset = get_scroll_offset(tab)
    assert offset > 0 and read_status(tab).endswith("1.0×")
    drag_mouse(tab, (0.5, 0.4), (0.55, 0.4))
    tab.mouse.wheel(0, -120)
    assert not read_status(tab).endswith("1.0×") and get_scroll_offset(tab) == offset


def test_two_fingers_zoom_and_one_scrolls_the_page(open_map):
    tab = open_map(viewport={"width": 375, "height": 700}, has_touch=True, is_mobile=True)
    session, (x, y) = tab.context.new_cdp_session(tab), get_pixel(tab, 0.5, 0.5)

    def swipe_fingers(*directions):
        for step in range(1, 6):
            points = [{"x": x, "y": y + 15 * step * sign, "id": sign + 1} for sign in directions]
            event_type = "touchStart" if step == 1 else "touchMove"
            session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    swipe_fingers(-1, 1)
    assert read_status(tab).endswith("5.0×") and get_scroll_offset(tab) == 0
    swipe_fingers(-1)
    assert get_scroll_offset(tab) > 0 and read_parameters(tab).keys() == {"collection"}
