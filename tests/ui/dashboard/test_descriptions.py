"""Searching by words and by colours on the Query page, and the use of pretrained models."""

import dataclasses
import json
from urllib.parse import quote

import pytest
from dashboard import (
    check_app,
    click_button,
    find_widget,
    get_parameter,
    open_page,
    read_download,
    read_galleries,
    read_page_text,
    run_shown_command,
)
from files import write_files

from cbir_core.descriptors import DESCRIPTORS, Descriptor
from cbir_core.imaging import get_image_size
from cbir_ui.dashboard.server import access


def list_results(app):
    return [(card["path"], card["detail"]) for card in read_galleries(app)[0]]


def assert_command_agrees(app):
    assert not app.error and not app.warning
    results = run_shown_command(app)["results"]
    assert list_results(app) == [(result["path"], f"{result['distance']:.3f}") for result in results]


def select_kind(app, kind):
    return check_app(find_widget(app, "button_group", "query-kind").set_value(kind).run())


def type_words(app, text):
    select_kind(app, "words")
    return check_app(find_widget(app, "text_input", "text").set_value(text).run())


@pytest.fixture
def model_link(tiny_siglip, sample, tmp_path, monkeypatch, empty_cache):
    paths = [f"{label}/{number}.jpg" for label in ("Lemon", "Banana", "Carrot") for number in range(1, 5)]
    directory = write_files(tmp_path / "photos", {path: sample.read(path) for path in paths})
    monkeypatch.setenv("CBIR_LOCAL", json.dumps({"collection": str(directory)}))
    access.add_recent_path(str(directory))
    return f"descriptor=siglip&model={quote(tiny_siglip)}&k=5"


def test_one_colour_finds_its_images_and_leaves_the_sidebar_alone():
    app = select_kind(open_page("?descriptor=lbp&image=Lime/1.jpg"), "color")
    assert sum(path.startswith(("Orange", "Carrot")) for path, _ in list_results(app)) >= 8
    assert_command_agrees(app)
    assert get_parameter(app, "descriptor") == "lbp" and "Adapted to colours" in read_page_text(app)
    assert "Blocks with the same orange number" in read_page_text(app)
    assert read_download(app, "PDF").startswith(b"%PDF")
    assert_command_agrees(select_kind(app, "image"))
    assert get_parameter(app, "image") == "Lime/1.jpg" and "Lime/1.jpg" in app.code[-1].value


def test_the_region_kind_starts_with_the_central_half_of_the_image(sample):
    assert get_image_size(sample.read("Lime/1.jpg")) == (348, 464)
    app = select_kind(open_page("?image=Lime/1.jpg"), "region")
    assert get_parameter(app, "region") == "87,116,261,348"
    assert_command_agrees(app)
    assert get_parameter(select_kind(app, "image"), "region") is None


def test_a_painting_keeps_its_repeated_and_unpainted_blocks():
    app = open_page("?color=red&color=red&color=none&color=green&right=Tomato/1.jpg&against=paper-bin-sums")
    assert not app.error and "--color '#ff0000' --color '#ff0000' --color none" in app.code[-1].value
    app = open_page("?color=red&color=red&color=none&color=green&right=Tomato/1.jpg")
    assert_command_agrees(app)
    check_app(find_widget(app, "button_group", "paint-grid").set_value(4).run())
    assert get_parameter(app, "color") == ["#ff0000"] * 8 + ["none", "none", "#008000", "#008000"] * 2
    assert get_parameter(app, "right") is None


@pytest.mark.parametrize("link", ["color=octarine", "color=red&color=blue", "color=none"])
def test_invalid_colours_are_reported_and_the_image_stands_in(link):
    app = open_page(f"?{link}")
    assert app.text[0].value.startswith("color=") and list_results(app) == list_results(open_page())


def test_without_the_extra_the_box_says_how_to_get_it_and_the_page_stays():
    hint = "Add it with python3 run.py --neural."
    DESCRIPTORS.register(
        dataclasses.replace(DESCRIPTORS["siglip"], check_dependencies=lambda: hint), replace=True
    )
    app = open_page("?image=Lime/1.jpg")
    expected = list_results(app)
    assert not app.text_input and "Until you enter words" in read_page_text(select_kind(app, "words"))
    assert "run.py --neural" in find_widget(app, "text_input", "text").placeholder
    assert hint in type_words(app, "a red bus").info[0].value
    assert list_results(app) == expected and not app.error


def test_words_search_alone_or_with_the_image_and_take_feedback(model_link):
    app = type_words(open_page(f"?{model_link}&image=Lemon/1.jpg"), " a  red bus ")
    assert get_parameter(app, "text") == "a red bus" and "Lemon/1.jpg" not in app.code[-1].value
    assert_command_agrees(app)
    assert "matches the words" in read_page_text(app) and read_download(app, "PNG")
    alone = list_results(app)
    assert_command_agrees(check_app(find_widget(app, "toggle", "text-only").set_value(True).run()))
    assert list_results(app) != alone and "Lemon/1.jpg" in app.code[-1].value
    assert get_parameter(click_button(app, "Random"), "text") == "a red bus"
    assert_command_agrees(select_kind(app, "image"))
    assert "Where the query matches" in read_page_text(app)

    assert list_results(open_page(f"?{model_link}&text=a red bus")) == alone
    app = open_page(f"?{model_link}&text=a red bus&right=Carrot/1.jpg&wrong={alone[0][0]}")
    assert_command_agrees(app)
    assert get_parameter(type_words(app, "a horse"), "right") is None
    assert get_parameter(select_kind(app, "region"), "text") is None


@pytest.mark.parametrize("view", ["categories", "curves", "confusion", "feedback"])
def test_category_names_are_evaluated_as_words(model_link, view):
    app = open_page(f"evaluation?{model_link}&queries=text&view={view}")
    assert not app.error
    if view == "categories":
        assert app.metric[2].value == f"{run_shown_command(app)['map']:.3f}"


@pytest.mark.parametrize(
    "page", ["?text=a bus", "evaluation?run=yes", "sweep?run=yes&each-descriptor=siglip&each-model={}"]
)
def test_a_download_states_its_size_and_waits_for_a_click(
    model_link, tiny_siglip, monkeypatch, empty_cache, page
):
    monkeypatch.setattr(Descriptor, "get_download_bytes", lambda self, **values: 780_000_000)
    app = open_page(f"{page.format(quote(tiny_siglip))}&{model_link}")
    assert "780.0 MB" in app.info[0].value and not (read_galleries(app) or app.metric or app.dataframe)
    click_button(app, "Download 780.0 MB")
    assert read_galleries(app) or app.metric or app.dataframe


@pytest.mark.parametrize(
    "link",
    [
        "?descriptor=dinov2&model=a/b",
        "?against=dinov2 model=a/b",
        "?part=dinov2 model=a/b",
        "sweep?each-model=a/b",
    ],
)
def test_a_visitor_cannot_name_a_model(link, monkeypatch):
    requested = []
    monkeypatch.setattr(Descriptor, "get_download_bytes", lambda self, model: requested.append(model) or 1)
    app = open_page(link)
    assert "a/b" in app.text[0].value and "a/b" not in requested
    assert not [menu for menu in [*app.selectbox, *app.multiselect] if menu.label == "Model"]
