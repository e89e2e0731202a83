"""The dashboard in real Chromium."""

import json
import re
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from streamlit.proto.RootContainer_pb2 import RootContainer

import cbir_core as cbir
from benchmarks.browser_tools import (
    CHROMIUM,
    HOSTED,
    LOCAL,
    open_tab,
    run_server,
    select_files,
    wait_until_idle,
)
from cbir_core.datasets.loading import SAMPLE_DIRECTORY
from cbir_core.imaging import get_image_size

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH, or in CBIR_CHROMIUM"),
    pytest.mark.xdist_group("browser"),
]
expect.set_options(timeout=60_000)


@pytest.fixture
def page(browser, server):
    tab = open_tab(browser, server.url)
    yield tab
    expect(tab.get_by_test_id("stException")).to_have_count(0)
    tab.close()


def find_results(page):
    return page.get_by_role("button", name="Why this result")


def expect_first(page, path):
    expect(find_results(page).first).to_have_attribute("title", f"Why this result: {path}")


def test_a_deep_link_on_a_cold_server_gets_the_whole_app(browser):
    with run_server(HOSTED) as cold:
        page = open_tab(browser, f"{cold.url}/walkthrough?step=8&picks=4&space=yiq")
        expect(page.get_by_test_id("stMetricValue").first).to_have_text("34.34")
        expect(page.get_by_role("combobox", name="Colour space")).to_have_value("YIQ")
        page.get_by_role("link", name="Evaluation").click()
        expect(page.get_by_text("YIQ 8x8x8")).to_be_visible()
        expect(page).to_have_url(re.compile(r"/evaluation\?collection=sample&space=yiq$"))
        page.close()


def test_the_page_asks_no_other_server_for_anything(page, server):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.reload()
    page.wait_for_selector(".js-plotly-plot")
    assert requested
    assert [url for url in requested if url.startswith("http") and not url.startswith(server.url)] == []


def test_picking_a_query_and_opening_an_explanation(page, sample):
    index = cbir.build_index(sample)
    page.get_by_role("button", name="Choose").click()
    page.get_by_role("dialog").get_by_role("combobox", name="Category").click()
    page.get_by_role("option", name="Banana", exact=True).click()
    page.get_by_role("dialog").get_by_title("Search with this: Banana/5.jpg").click()
    expected = index.search("Banana/5.jpg")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect_first(page, expected.path[0])

    find_results(page).nth(3).click()
    expect(page.get_by_text(f"= {expected.distance[3]:.3f}")).to_be_visible()
    wait_until_idle(page)
    cell = page.locator(".st-key-matrix .scatterlayer .point").nth(2)
    cell.scroll_into_view_if_needed()
    cell.hover(force=True)
    cell.click(force=True)
    expect(page).to_have_url(re.compile("pair=1-3"))
    page.reload()
    difference = index.explain("Banana/5.jpg", expected.path[3]).matrix[0, 2]
    expect(page.get_by_text(f"their distance of {difference:.3f}")).to_be_visible()

    page.get_by_title(f"Search with this: {expected.path[1]}").click()
    expect_first(page, index.search(expected.path[1]).path[0])
    page.go_back()
    expect_first(page, expected.path[0])


def test_uploading_a_query(page, tmp_path):
    (tmp_path / "notes.jpg").write_text("no picture")
    for file in (tmp_path / "notes.jpg", SAMPLE_DIRECTORY / "Tomato/3.jpg"):
        page.get_by_role("button", name="Upload").click()
        select_files(page, file)
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page.get_by_text("Not an image")).to_have_count(int(file.name == "notes.jpg"))
    expect_first(page, "Tomato/3.jpg")
    page.get_by_role("link", name="Walkthrough").click()
    expect(page.get_by_text("1. The working image")).to_be_visible()
    expect(page).to_have_url(re.compile("image=%2Fuploaded%2F"))


def drag_box(page, image, shares, is_touch=False):
    area = image.bounding_box()
    start, end = (
        {"x": area["x"] + area["width"] * x, "y": area["y"] + area["height"] * y}
        for x, y in (shares[:2], shares[2:])
    )
    if is_touch:
        session = page.context.new_cdp_session(page)
        for kind, points in (("touchStart", [start]), ("touchMove", [end]), ("touchEnd", [])):
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    else:
        page.mouse.move(**start)
        page.mouse.down()
        page.mouse.move(**end, steps=3)
        page.mouse.up()
    wait_until_idle(page)
    return [int(value) for value in parse_qs(urlsplit(page.url).query)["region"][0].split(",")]


@pytest.mark.parametrize("is_touch", [False, True])
def test_a_dragged_box_is_the_query_until_the_image_changes(browser, server, sample, is_touch):
    index, (width, height) = cbir.build_index(sample), get_image_size(sample.read("Lemon/2.jpg"))
    phone = {"viewport": {"width": 390, "height": 800}, "has_touch": True, "is_mobile": True}
    page = open_tab(browser, server.url, **(phone if is_touch else {}))
    wait_until_idle(page)
    region = drag_box(page, page.locator(".cbir-region img"), (0.9, 0.5, 0.5, 0.1), is_touch)
    assert region == pytest.approx([0.5 * width, 0.1 * height, 0.9 * width, 0.5 * height], abs=3)
    expected = index.search("Lemon/2.jpg", region=region)
    assert expected.distance[0] != index.search("Lemon/2.jpg").distance[0]
    expect_first(page, expected.path[0])
    page.reload()
    expect(page.get_by_text(f"= {expected.distance[0]:.3f}")).to_be_visible()

    page.get_by_role("button", name="Larger view").click()
    corners = page.get_by_role("dialog").get_by_role("textbox")
    corners.fill("0,0,5000,10")
    corners.press("Enter")
    expect(page.get_by_role("dialog").get_by_text("extends outside the image")).to_be_visible()
    other = drag_box(page, page.get_by_role("dialog").locator("img"), (0.1, 0.1, 1.02, 0.4), is_touch)
    assert other[2] == width
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect_first(page, index.search("Lemon/2.jpg", region=other).path[0])
    page.go_back()
    expect_first(page, expected.path[0])
    page.get_by_title(f"Search with this: {expected.path[1]}").click()
    expect_first(page, index.search(expected.path[1]).path[0])
    assert "region" not in page.url
    page.close()


def test_the_keyboard_moves_a_region_paints_a_block_and_selects_a_cell(page, sample):
    index, (width, height) = cbir.build_index(sample), get_image_size(sample.read("Lemon/2.jpg"))

    def press_keys(target, *keys):
        target.focus()
        for key in keys:
            page.keyboard.press(key)
        wait_until_idle(page)

    page.wait_for_selector(".st-key-matrix .nsewdrag")
    press_keys(page.locator(".st-key-matrix"), "ArrowDown", "ArrowRight", "ArrowRight", "Enter")
    assert "pair=2-3" in page.url
    press_keys(page.locator(":focus"), "ArrowLeft", "Enter")
    assert "pair=2-2" in page.url

    press_keys(page.locator(".cbir-region"), "ArrowLeft", "Shift+ArrowDown", "Enter")
    region = [int(value) for value in parse_qs(urlsplit(page.url).query)["region"][0].split(",")]
    assert region == pytest.approx([0.2 * width, 0.25 * height, 0.7 * width, 0.8 * height], abs=1)
    expect_first(page, index.search("Lemon/2.jpg", region=region).path[0])
    expect(page.get_by_role("radio", name="Region")).to_be_checked()

    press_keys(page.get_by_role("radio", name="Colour"), "Space")
    press_keys(page.get_by_role("button", name="Green"), "Enter")
    assert "color=%233c8232" in page.url and "region" not in page.url


def test_a_heatmap_cell_opens_the_queries_of_its_category_and_method(browser, server, sample):
    tab = open_link(browser, server, "evaluation?collection=sample&against=paper-color")
    url, cells = tab.url, tab.locator(".nsewdrag")
    row_height, area = cells.bounding_box()["height"] / (len(sample.categories) + 1), cells.bounding_box()
    cells.click(position={"x": 0.75 * area["width"], "y": 2.5 * row_height}, force=True)
    expect(tab.get_by_role("combobox", name="Category")).to_have_value(re.compile(sample.categories[2]))
    parameters = parse_qs(urlsplit(tab.url).query)
    assert (parameters["preset"], parameters["against"]) == (["paper-color"], ["default"])
    wait_until_idle(tab)
    tab.go_back()
    expect(tab).to_have_url(url)
    tab.close()


def test_feedback_searches_again(page, sample):
    index = cbir.build_index(sample)
    first = index.search("Lemon/2.jpg").path
    page.get_by_text("Feedback", exact=True).click()
    page.get_by_title(f"Mark as right: {first[0]}").click()
    expect(page.get_by_text("New marks: 1")).to_be_visible()
    page.get_by_title(f"Mark as wrong: {first[2]}").click()
    expect(page.get_by_text("New marks: 2")).to_be_visible()
    page.get_by_role("button", name="Search again").click()
    expect_first(page, index.search("Lemon/2.jpg", right=[first[0]], wrong=[first[2]]).path[0])


def test_from_an_evaluation_to_its_export_and_its_worst_query(page, sample):
    page.get_by_role("link", name="Evaluation").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="JSON").click()
    assert json.loads(download.value.path().read_text())["map"] == cbir.evaluate(cbir.build_index(sample)).map
    page.get_by_role("tab", name="Worst and best").click()
    worst = page.get_by_role("button", name="Explain").first
    path = worst.get_attribute("title").removeprefix("Explain: ")
    worst.click()
    expect(page.locator(".cbir-query")).to_contain_text(path)


def test_an_uploaded_zip_is_one_visitors_only(page, browser, tmp_path):
    page.get_by_role("link", name="Collections").click()
    archive = shutil.make_archive(tmp_path / "mine", "zip", SAMPLE_DIRECTORY, "Banana")
    select_files(page, archive)
    expect(page.get_by_test_id("stMetricValue").first).to_have_text("30")
    other_tab = open_tab(browser, page.url)
    expect(other_tab.get_by_test_id("stMetricValue").first).to_have_text("360")
    other_tab.close()


def test_the_owners_app_loads_a_plugin_and_follows_its_directory(browser, tmp_path, empty_cache):
    directory = shutil.copytree(SAMPLE_DIRECTORY / "Banana", tmp_path / "photos")
    plugin = tmp_path / "mine.py"
    plugin.write_text(
        "import cbir_core as cbir\n@cbir.register\ndef average(image):\n    return image.mean((0, 1))\n"
    )
    with run_server([*LOCAL[:-1], str(directory), "--plugin", str(plugin), LOCAL[-1]]) as own:
        page = open_tab(browser, f"{own.url}/?descriptor=average")
        expect(page.get_by_text("nearest of 30")).to_be_visible()
        shutil.copy(directory / "1.jpg", directory / "copy.jpg")
        expect_first(page, "copy.jpg")
        page.get_by_title("Enlarge: copy.jpg").click()
        expect(page.get_by_role("dialog")).to_contain_text(str(directory / "copy.jpg"))
        page.keyboard.press("Escape")
        directory.rename(tmp_path / "away")
        expect(page.get_by_text("There is no directory")).to_be_visible()
        (tmp_path / "away").rename(directory)
        expect_first(page, "copy.jpg")
        page.close()


def test_a_separate_query_keeps_its_label_when_explained(page, server, tmp_path):
    for name in ("Banana", "Tomato"):
        shutil.copytree(SAMPLE_DIRECTORY / name, tmp_path / "queries" / name)
    page.goto(f"{server.url}/evaluation?queries=separate&view=queries")
    wait_until_idle(page)
    page.get_by_role("button", name="Protocol").click()
    select_files(page, shutil.make_archive(tmp_path / "q", "zip", tmp_path / "queries"))
    expect(page.get_by_text("from 60 queries")).to_be_visible()
    page.keyboard.press("Escape")
    wait_until_idle(page)
    page.get_by_role("button", name="Explain").first.click()
    expect(page.get_by_text("of 10 relevant")).to_be_visible()


def test_an_upload_survives_a_dismissal_and_concurrent_reruns(browser, server, tmp_path):
    tab, requests = open_link(browser, server, "evaluation?queries=separate"), []
    tab.route("**/upload_file/**", lambda route: requests.append(route))
    tab.get_by_role("button", name="Protocol").click()
    select_files(tab, shutil.make_archive(tmp_path / "q", "zip", SAMPLE_DIRECTORY))
    expect(tab.get_by_test_id("stFileChipIconSpinner")).to_be_visible()
    tab.keyboard.press("Escape")
    tab.get_by_role("heading").first.click()
    wait_until_idle(tab)
    # Repeat the request that reports the upload, so that reruns arrive while its callback runs.
    tab.evaluate(
        """() => {
            const send = WebSocket.prototype.send;
            WebSocket.prototype.send = function (data) {
                WebSocket.prototype.send = send;
                for (const delay of [0, 5, 15, 40]) setTimeout(() => send.call(this, data), delay);
            };
        }"""
    )
    requests[0].continue_()
    expect(tab.get_by_text("from 360 queries")).to_be_visible()
    expect(tab).to_have_url(re.compile("query-set=%2Fuploaded"))
    tab.keyboard.press("Escape")
    expect(tab.get_by_test_id("stPopoverBody")).to_have_count(0)
    tab.close()


def test_correcting_the_url_causes_no_navigation_that_could_revert_an_action(browser, server):
    tab = browser.new_page()
    tab.add_init_script("window.popCount = 0; addEventListener('popstate', () => popCount++)")
    tab.goto(f"{server.url}/?k=5")
    tab.wait_for_url(f"{server.url}/?k=5&collection=sample", timeout=120_000)
    assert tab.evaluate("popCount") == 0
    tab.close()


def test_the_matrix_updates_in_place_through_clicks_a_resize_and_back(page, sample):
    index, chart = cbir.build_index(sample), page.locator(".st-key-matrix .js-plotly-plot")
    paths = index.search("Lemon/2.jpg").path

    def expect_matrix(rank):
        matrix = index.explain("Lemon/2.jpg", paths[rank]).matrix
        expected = [f"{round(value, 5):.3f}" for value in matrix.ravel().tolist()]
        expect(chart.locator(".heatmap-label text")).to_have_text(expected)
        wait_until_idle(page)

    expect_matrix(0)
    element = chart.element_handle()
    for rank in (3, 5):
        find_results(page).nth(rank).click()
        expect_matrix(rank)
    page.set_viewport_size({"width": 1200, "height": 700})
    wait_until_idle(page)
    expect_matrix(5)
    assert element.evaluate("chart => chart.isConnected")
    page.evaluate("history.go(-2)")
    expect_matrix(0)


def test_a_click_on_the_page_does_not_rerun_the_sidebar(page):
    root_containers = []

    def record_frame(frame):
        root_containers.extend(ForwardMsg.FromString(frame).metadata.delta_path[:1])

    page.on("websocket", lambda socket: socket.on("framereceived", record_frame))
    page.reload()
    wait_until_idle(page)
    assert RootContainer.SIDEBAR in root_containers
    root_containers.clear()
    page.get_by_role("button", name="More results").click()
    expect(find_results(page)).to_have_count(20)
    assert RootContainer.MAIN in root_containers and RootContainer.SIDEBAR not in root_containers


def test_stop_interrupts_a_job_that_a_fragment_waits_for(browser, tmp_path, empty_cache):
    (plugin := tmp_path / "blocking.py").write_text(
        "import time\nimport cbir_core as cbir\n@cbir.register\n"
        "def blocking(image):\n    time.sleep(0.5)\n    return image.mean((0, 1))\n"
    )
    with run_server([*LOCAL[:-1], "sample", "--plugin", str(plugin), LOCAL[-1]]) as own:
        tab = open_tab(browser, own.url)
        tab.get_by_role("button", name="Options").click()
        tab.get_by_role("combobox", name="Compare with").fill("blocking")
        tab.keyboard.press("Enter")
        tab.get_by_test_id("stMain").get_by_role("button", name="Stop").click()
        expect(tab.get_by_text("Stopped. What was finished is kept.")).to_be_visible()
        tab.close()


def test_paging_goes_there_and_back(page):
    page.get_by_role("link", name="Collections").click()
    first = page.get_by_role("button", name="Search with this").first
    for button, path in [("Next", "Apple/25.jpg"), ("Previous", "Apple/1.jpg")] * 2:
        page.get_by_role("button", name=f"{button} page").click()
        expect(first).to_have_attribute("title", f"Search with this: {path}")
        wait_until_idle(page)


@pytest.mark.parametrize("link", ["", "walkthrough?step=7", "evaluation?against=paper-color", "collections"])
def test_nothing_overflows_a_phone(browser, server, link):
    page = open_tab(browser, f"{server.url}/{link}", viewport={"width": 375, "height": 800})
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth") <= 375
    page.close()


def open_link(browser, server, link, **options):
    return open_tab(browser, f"{server.url}/{link}", **options)


PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True}


def test_popovers_revert_no_setting(browser, server):
    tab = open_link(
        browser, server, "evaluation?collection=sample&k=20&count-query=yes&part=color&part=lbp+grid%3D1"
    )
    url = tab.url
    tab.keyboard.press("r")
    for popover in tab.get_by_test_id("stPopoverButton").all():
        wait_until_idle(tab)
        popover.click()
        wait_until_idle(tab)
        tab.keyboard.press("Escape")
    tab.get_by_role("tab", name="Curves").click()
    expect(tab).to_have_url(f"{url}&view=curves")
    tab.close()


def test_back_takes_back_a_change_in_a_closed_popover(browser, server):
    tab = open_link(browser, server, "evaluation?collection=sample")
    tab.get_by_role("button", name="Protocol").click()
    tab.get_by_text("Count the query", exact=True).click()
    expect(tab.get_by_text("all queries, query counted").first).to_be_visible()
    tab.keyboard.press("Escape")
    wait_until_idle(tab)
    tab.go_back()
    wait_until_idle(tab)
    tab.get_by_role("tab", name="Curves").click()
    wait_until_idle(tab)
    assert tab.url == f"{server.url}/evaluation?collection=sample&view=curves"
    tab.close()


def test_two_quick_clicks_both_count(page):
    wait_until_idle(page)
    page.evaluate(
        """() => ['4 × 4', 'More results'].forEach((text, number) => setTimeout(() =>
            [...document.querySelectorAll('button')].find(one => one.innerText.includes(text)).click(),
            5 * number))"""
    )
    wait_until_idle(page)
    assert page.url.endswith(("grid=4&k=20", "k=20&grid=4"))
    expect(find_results(page)).to_have_count(20)


def test_examples_and_marks_stay_with_their_query(browser, server):
    tab = open_link(browser, server, "?feedback=yes&right=Lemon/1.jpg&image=Lemon/2.jpg")
    tab.get_by_title("Mark as wrong").first.click()
    expect(tab.get_by_text("New marks: 1. Examples in use: 1.")).to_be_visible()
    tab.get_by_role("link", name="Walkthrough").click()
    wait_until_idle(tab)
    tab.get_by_role("button", name="Random").click()
    wait_until_idle(tab)
    tab.get_by_role("link", name="Query").click()
    expect(tab.get_by_text("New marks: 0. Examples in use: 0.")).to_be_visible()
    tab.close()


def test_back_restores_each_upload_and_a_reload_reports_its_expiry(page):
    for path in ("Tomato/3.jpg", "Lime/3.jpg"):
        page.get_by_role("button", name="Upload").click()
        select_files(page, SAMPLE_DIRECTORY / path)
        expect_first(page, path)
        wait_until_idle(page)
    page.go_back()
    expect_first(page, "Tomato/3.jpg")
    page.reload()
    expect(page.get_by_text("The upload is gone")).to_be_visible()


def test_back_restores_a_sweeps_row(browser, server):
    tab = open_link(browser, server, "sweep?each-bins=2&each-bins=4&run=yes")
    box = tab.get_by_test_id("stDataFrame").bounding_box()
    tab.mouse.move(box["x"] + 16, box["y"] + 85, steps=3)
    wait_until_idle(tab)
    tab.mouse.click(box["x"] + 16, box["y"] + 85)
    expect(tab.get_by_text("Chosen: Colour histogram, HSV 2x2x2")).to_be_visible()
    tab.get_by_role("button", name="Open it on Evaluation").click()
    expect(tab).to_have_url(re.compile(r"/evaluation\?.*bins=2x2x2"))
    wait_until_idle(tab)
    tab.go_back()
    expect(tab.get_by_text("Chosen: Colour histogram, HSV 2x2x2")).to_be_visible()
    tab.close()


def test_tab_reaches_the_images_of_the_query_dialog(page):
    page.get_by_role("button", name="Choose").click()
    page.get_by_role("dialog").get_by_title("Search with this").first.wait_for()
    titles = []
    for _ in range(8):
        page.keyboard.press("Tab")
        titles.append(page.evaluate("document.activeElement.title"))
    assert "Search with this: Apple/1.jpg" in titles


def test_an_oversized_file_among_small_ones_is_listed_as_skipped(browser, server, tmp_path):
    with (tmp_path / "huge.jpg").open("wb") as stream:
        stream.truncate(61_000_000)
    tab = open_link(browser, server, "collections?view=skipped")
    select_files(tab, [tmp_path / "huge.jpg", SAMPLE_DIRECTORY / "Lime/1.jpg"])
    expect(tab.get_by_test_id("stMetricValue")).to_have_text(["1", "0", "1", "0", "1"])
    expect(tab.get_by_test_id("stDataFrame")).to_contain_text("takes 61.0 MB; the limit is 50.0 MB")
    tab.close()


def test_a_phone_shows_a_refusal_and_each_methods_results_under_its_heading(browser, server, tmp_path):
    tab = open_link(browser, server, "?against=lbp", **PHONE)
    elements = (
        tab.get_by_role("heading", name="A: "),
        find_results(tab).first,
        tab.get_by_role("heading", name="B: "),
    )
    tops = [element.bounding_box()["y"] for element in elements]
    assert tops == sorted(tops)
    find_results(tab).last.click()
    expect(tab.get_by_role("heading", name="number 10 of method B")).to_be_in_viewport()
    (tmp_path / "notes.jpg").write_text("no picture")
    wait_until_idle(tab)
    tab.get_by_role("button", name="Upload").click()
    select_files(tab, tmp_path / "notes.jpg")
    expect(tab.get_by_test_id("stAlertContentError")).to_be_in_viewport(ratio=1)
    tab.close()
