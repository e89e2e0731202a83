"""Projector mode in Chromium, at 1280 x 720."""

import re

import numpy as np
import pytest
from course import LESSONS, list_step_numbers
from playwright.sync_api import expect

from benchmarks.browser_tools import CHROMIUM, open_tab, wait_until_idle
from cbir_ui.figures.style import build_axis, build_figure, build_heatmap, scale_text

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or in CBIR_CHROMIUM")
pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("projector")]

VIEWPORT = {"width": 1280, "height": 720}
MIN_FONT_PIXELS = 14.5
"""Formulas are exempt, since KaTeX shrinks subscripts. A size of 0 hides the text."""

READ_FONT_SIZES = """() => {
    const sizes = [];
    const visit = (root) => {
        for (const element of root.querySelectorAll('*')) {
            if (element.shadowRoot) visit(element.shadowRoot);
            const text = [...element.childNodes].filter(node => node.nodeType === Node.TEXT_NODE)
                .map(node => node.data).join('').trim();
            if (text && element.checkVisibility() && !element.closest('.katex, svg title')) {
                const { a, b } = element.getScreenCTM?.() ?? { a: 1, b: 0 };  // an SVG's scale
                sizes.push([text, parseFloat(getComputedStyle(element).fontSize) * Math.hypot(a, b)]);
            }
        }
    };
    visit(document.querySelector('[data-testid=stMain]'));
    return sizes;
}"""
MEASURE_STEP = """step => ({
    bottom: step.getBoundingClientRect().bottom + step.closest('[data-testid=stMain]').scrollTop,
    overflow: Math.max(...[step, ...step.querySelectorAll('[class*=st-key-wide-]')]
        .map(element => element.scrollWidth - element.clientWidth)),
})"""


def open_projector_tab(browser, server, link):
    tab = open_tab(browser, f"{server.url}/{link}&projector=yes", viewport=VIEWPORT)
    wait_until_rendered(tab)
    return tab


def wait_until_rendered(tab):
    wait_until_idle(tab)
    for chart in tab.get_by_test_id("stPlotlyChart").all():
        chart.locator(".main-svg").first.wait_for()
    assert tab.get_by_test_id("stException").count() == 0


def list_small_texts(tab):
    return [(text, size) for text, size in tab.evaluate(READ_FONT_SIZES) if 0 < size < MIN_FONT_PIXELS]


def test_scale_text_multiplies_each_font_once_and_leaves_the_original_unchanged():
    font = {"size": 12}
    annotations = [{"text": text, "font": font} for text in "ab"]
    cells = build_heatmap(np.eye(2), ["a", "b"], ["c", "d"])
    figure = build_figure(
        [cells], 300, min_width=100, margins=(40, 50), xaxis=build_axis(), annotations=annotations
    )
    original, scaled = figure.to_dict(), scale_text(figure, 2).to_dict()
    layout = scaled["layout"]
    assert [annotation["font"]["size"] for annotation in layout["annotations"]] == [24, 24]
    assert layout["xaxis"]["tickfont"]["size"] == scaled["data"][0]["textfont"]["size"] == 26
    assert (layout["height"], layout["margin"]["l"], layout["meta"]["min_width"]) == (300, 80, 200)
    assert figure.to_dict() == original


@needs_chromium
def test_the_toggle_enlarges_text_and_persists_across_pages(browser, server):
    tab = open_tab(browser, server.url, viewport=VIEWPORT)
    wait_until_rendered(tab)
    normal_sizes = dict(tab.evaluate(READ_FONT_SIZES))
    tab.get_by_text("Projector", exact=True).click()
    expect(tab.get_by_test_id("stSidebar")).to_have_attribute("data-collapsed", "true", timeout=30_000)
    wait_until_rendered(tab)
    large_sizes = dict(tab.evaluate(READ_FONT_SIZES))
    common_texts = normal_sizes.keys() & large_sizes.keys()
    assert {"Query's block", "Lemon"} <= common_texts
    assert [text for text in common_texts if large_sizes[text] < 1.25 * normal_sizes[text]] == []
    assert tab.get_by_test_id("stCode").count() == 0

    tab.get_by_role("link", name="Walkthrough").click()
    tab.wait_for_url(re.compile(r"walkthrough\?.*projector=yes"))
    wait_until_rendered(tab)
    expect(tab.locator("html")).to_have_css("font-size", "20px", timeout=30_000)
    tab.get_by_text("Projector", exact=True).click()
    expect(tab.locator("html")).to_have_css("font-size", "15px", timeout=30_000)
    tab.close()


@needs_chromium
@pytest.mark.parametrize("link", ["evaluation?view=confusion", "sweep?run=yes", "map?", "collections?"])
def test_other_pages_have_no_small_text(browser, server, link):
    tab = open_projector_tab(browser, server, link)
    assert list_small_texts(tab) == []
    assert tab.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= VIEWPORT["width"]
    tab.close()


@needs_chromium
@pytest.mark.parametrize("lesson", LESSONS)
def test_every_step_fits_the_screen(browser, server, lesson):
    tab, failures = open_projector_tab(browser, server, f"walkthrough?lesson={lesson}"), {}
    for number in list_step_numbers(lesson):
        if number > 1:
            tab.get_by_role("button", name="Next").first.click()
        tab.get_by_role("heading", name=re.compile(rf"^{number}\. ")).wait_for()
        tab.get_by_text("In the library").wait_for()
        wait_until_rendered(tab)
        size, small_texts = tab.locator(".st-key-step-content").evaluate(MEASURE_STEP), list_small_texts(tab)
        if size["bottom"] > VIEWPORT["height"] or size["overflow"] > 10 or small_texts:
            failures[number] = size, small_texts[:3]
    tab.close()
    assert not failures, str(failures)
