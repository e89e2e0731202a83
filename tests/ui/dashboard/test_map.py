"""The Map page under AppTest."""

import csv
import json
from types import SimpleNamespace

import numpy as np
import pytest
from dashboard import (
    click_button,
    get_parameter,
    open_page,
    read_download,
    read_galleries,
    read_map,
    read_page_text,
)

import cbir_core as cbir
from cbir_core.search import compute_projection, select_representatives
from cbir_ui.dashboard.widgets import picture_map


def test_the_payload_holds_every_position_and_label_in_nine_bytes(sample):
    index, (header, arrays) = cbir.build_index(sample), read_map(open_page("map"))
    assert len(arrays) == 9 * len(index) and "data:image" not in json.dumps(header)
    points = np.frombuffer(arrays, "<f4", 2 * len(index)).reshape(2, -1).T
    assert np.allclose(points, compute_projection(index).points, atol=1e-3)
    label_sets = (header["labelSets"][set_id] for set_id in arrays[8 * len(index) :])
    assert [header["categories"][category]["name"] for (category,) in label_sets] == index.labels


def test_hundreds_of_categories_several_labels_and_none(sample):
    rows = "".join(f"{path},c{number};all\n" for number, path in enumerate(sample.paths[:300]))
    index = cbir.build_index(sample.with_labels("labels.csv", f"path,label\n{rows}".encode()))
    layout = picture_map.build_layout(index, np.zeros((len(index), 2)))
    categories = layout.header["categories"]
    assert len({category["color"] for category in categories}) == len(categories) == 302
    assert [(entry["name"], entry["count"]) for entry in (categories[0], categories[-1])] == [
        ("all", 300),
        (None, 60),
    ]
    set_id = np.frombuffer(layout.arrays, "<u2", offset=8 * len(index))[index.positions[sample.paths[299]]]
    assert {categories[category]["name"] for category in layout.header["labelSets"][set_id]} == {
        "c299",
        "all",
    }


@pytest.mark.parametrize(
    ("options", "count"),
    [
        ("box=99_99_-99_-99", 360),
        ("box=-99_-99_99_99&category=Lime", 30),
        ("box=98_98_99_99", 0),
        ("point=Lime/1.jpg", 1),
    ],
)
def test_a_link_restores_its_selection(options, count):
    app = open_page(f"map?{options}")
    assert f"\n{count} selected" in f"\n{read_page_text(app)}"
    assert not read_galleries(click_button(app, "Clear"))


@pytest.mark.parametrize("box", ["1_2_3", "nan_0_1_1", "0_0_inf_1", "a_b_c_d"])
def test_an_invalid_box_is_reported(box):
    assert "four numbers" in read_page_text(open_page(f"map?box={box}"))


def test_a_selection_becomes_a_query_with_examples(sample):
    app = click_button(open_page("map?category=Lime"), "Search with these")
    paths = [path for path in sample.paths if path.startswith("Lime/")]
    expected = select_representatives(cbir.build_index(sample), paths, 9)
    assert [get_parameter(app, "image"), *get_parameter(app, "right")] == expected


def test_a_thumbnail_response_is_bounded_and_ignores_another_layout():
    context, paths = SimpleNamespace(get_thumbnails=lambda paths, side: paths), list(map(str, range(100)))

    def list_served_paths(layout_id, positions):
        request = {"layoutId": layout_id, "positions": positions}
        response = picture_map.build_thumbnail_response(context, paths, "current", request)
        return [thumbnail["path"] for thumbnail in response.get("thumbnails", [])]

    assert list_served_paths("current", [*range(100)]) == paths[: picture_map.BATCH_SIZE]
    assert list_served_paths("current", [-1, 100, "3", None, 7]) == ["7"]
    assert list_served_paths("previous", [7]) == list_served_paths("current", 7) == []


def test_doubtful_labels_are_listed_and_exported_by_category(sample):
    expected = [
        entry for entry in cbir.find_doubtful_labels(cbir.build_index(sample)) if entry.label == "Orange"
    ]
    app, first = open_page("map?view=doubtful&category=Orange"), expected[0]
    assert [card["path"] for card in read_galleries(app)[0]] == [first.path, *first.neighbors[:5]]
    assert f"{first.vote_count} of its 12 nearest neighbours are {first.suggested_label}" in read_page_text(
        app
    )
    rows = csv.DictReader(read_download(app, "CSV").decode("utf-8-sig").splitlines())
    assert [row["path"] for row in rows] == [entry.path for entry in expected]


def test_without_labels_the_map_shows_and_the_doubtful_labels_say_why_not():
    assert [entry["name"] for entry in read_map(open_page("map?labels=none"))[0]["categories"]] == [None]
    assert "no labels to check" in read_page_text(open_page("map?labels=none&view=doubtful"))
