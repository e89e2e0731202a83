"""Who may see what, and what a shared server refuses."""

import json
import shutil
import sys

import pytest
from dashboard import (
    APP,
    check_app,
    click_button,
    find_widget,
    get_parameter,
    open_page,
    read_galleries,
    read_page_text,
)

import cbir_core as cbir
from cbir_core.datasets.loading import SAMPLE_DIRECTORY
from cbir_core.runtime import disk_cache
from cbir_ui.dashboard.server import access, collection_cache
from cbir_ui.dashboard.services import admission

BANANA = (SAMPLE_DIRECTORY / "Banana/1.jpg").read_bytes()


@pytest.fixture
def private(tmp_path):
    return shutil.copytree(SAMPLE_DIRECTORY / "Banana", tmp_path / "private")


@pytest.fixture
def local(monkeypatch, empty_cache):
    monkeypatch.setenv("CBIR_LOCAL", json.dumps({"collection": None, "options": {}}))
    monkeypatch.setattr(collection_cache, "RESCAN_FACTOR", 0)


def test_the_app_opens_on_the_owners_vectors(sample, monkeypatch):
    name = cbir.register_vectors(sample, sample.paths, [[number, 1] for number in range(len(sample))])
    started = {"collection": "sample", "descriptor": name, "options": {"vectors": "mine.npy"}}
    monkeypatch.setenv("CBIR_LOCAL", json.dumps(started))
    app = open_page()
    assert app.code[-1].value.endswith("--descriptor vectors --vectors mine.npy")
    assert [card["detail"] for card in read_galleries(app)[0][:3]] == ["1.000", "1.000", "2.000"]
    check_app(find_widget(app, "selectbox", "descriptor:0").select("color").run())
    assert app.code[-1].value.endswith("--descriptor color --vectors mine.npy")


def test_the_app_follows_an_edited_plugin_and_its_helper(local, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    plugin, helper = tmp_path / "mine.py", tmp_path / "my_helper.py"
    helper.write_text("SCALE = 1")
    code = "import cbir_core, my_helper\n@cbir_core.register\ndef mine(image):\n    return {}\n"
    plugin.write_text(code.format("[image.mean() * my_helper.SCALE]"))
    cbir.load_plugin(plugin)

    def read_last_distance():
        return float(read_galleries(open_page("?descriptor=mine"))[0][-1]["detail"])

    first = read_last_distance()
    helper.write_text("SCALE = 10")
    assert read_last_distance() == pytest.approx(10 * first, abs=0.01)
    plugin.write_text(code.format("["))
    assert "Fix the plug" in open_page("?descriptor=mine").error[0].value
    plugin.write_text(code.format("[image.mean() * my_helper.SCALE * 2]"))
    assert read_last_distance() == pytest.approx(20 * first, abs=0.02)


def test_a_faulty_label_file_can_be_switched_off(local, private):
    (private / "labels.csv").write_bytes("1.jpg,Été".encode("cp1252"))
    app = open_page("collections")
    app.text_input("path").input(str(private))
    assert "set the labels" in click_button(app, "Open").error[0].value
    assert check_app(find_widget(app, "selectbox", "labels").select("none").run()).metric[0].value == "30"


def test_a_useless_upload_keeps_the_previous_one():
    app = upload_files(open_page("collections"), ("banana.jpg", BANANA))
    upload_files(app, ("x.jpg", b"no picture"))
    assert "Not an image" in app.error[0].value
    assert [card["path"] for card in read_galleries(app)[0]] == ["banana.jpg"]


def upload_files(app, *files):
    return check_app(
        app.file_uploader[0].set_value([(name, data, "image/jpeg") for name, data in files]).run()
    )


def test_a_visitor_cannot_name_a_server_path(private, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    monkeypatch.setenv("CBIR_DATA", str(tmp_path / "data"))
    for name in (private, "data/../private", f"data/{private}"):
        assert "collection=" in open_page(f"?collection={name}").text[0].value
        app = open_page(f"?image={private}/1.jpg&right={private}/2.jpg&result={private}/3.jpg")
        assert find_widget(app, "selectbox", "collection").value == "sample"
        assert [line.partition("=")[0] for line in app.text[0].value.splitlines()] == [
            "image",
        ]
        with pytest.raises(cbir.CbirError, match="no such collection"):
            access.resolve_collection_id(str(name), APP.parent)
    assert [box.label for box in open_page("collections").text_input] == ["Find by name or folder"]
    for attempt in (access.authorize_user_path, access.add_recent_path):
        with pytest.raises(cbir.CbirError, match="Only the owner"):
            attempt(str(private))


def test_the_owners_directories_are_confined_and_have_ids_of_their_own(private, tmp_path, monkeypatch):
    directory = shutil.copytree(SAMPLE_DIRECTORY / "Lime", tmp_path / "data" / "wang")
    (directory / "leak").symlink_to(private)
    (directory.parent / "dangling.zip").symlink_to(tmp_path / "missing.zip")
    monkeypatch.setenv("CBIR_DATA", str(directory.parent))
    app = open_page("collections?collection=data/wang&view=skipped")
    assert app.metric[0].value == "30"
    assert "outside" in app.dataframe[0].value.Reason[0]
    assert str(tmp_path) not in read_page_text(app) + read_page_text(
        open_page("?collection=data/dangling.zip")
    )


def test_a_visitor_cannot_clear_the_cache():
    app = open_page("collections?view=cache")
    assert "view=cache" in app.text[0].value
    assert not [button for button in app.button if "cache" in button.label or "Rebuild" in button.label]


def test_uploads_are_private_and_stay_off_the_disk(empty_cache):
    app = open_page("collections")
    before = set(empty_cache.rglob("*"))
    upload_files(app, ("mine.jpg", BANANA), ("broken.jpg", BANANA[:900]))
    assert [card["path"] for card in read_galleries(app)[0]] == ["mine.jpg"]
    assert set(empty_cache.rglob("*")) == before
    other_session = open_page(f"collections?collection={get_parameter(app, 'collection')}")
    assert "mine.jpg" not in json.dumps(read_galleries(other_session))
    assert "The upload is gone" in read_page_text(other_session)


def test_work_too_large_for_the_host_is_refused_with_its_estimate_and_command(monkeypatch, empty_cache):
    monkeypatch.setattr(admission, "MAX_HOSTED_SECONDS", 0)
    app = open_page("sweep?paper=yes&run=yes&k=7")
    assert "would take about" in app.error[0].value
    assert app.code[0].value == "cbir sweep sample --paper -k 7"
    assert disk_cache.get_size() == 0


def test_the_owner_opens_a_pasted_path_and_the_app_follows_it(local, private):
    app = open_page("collections")
    app.text_input("path").input(f'  "{private}" ')
    assert click_button(app, "Open").metric[0].value == "30"
    shutil.copy(SAMPLE_DIRECTORY / "Lime/1.jpg", private / "new.jpg")
    (private / "2.jpg").unlink()
    (private / "3.jpg").unlink()
    assert check_app(app.run()).metric[0].value == "29"
    check_app(find_widget(app, "selectbox", "labels").select("none").run())
    access._load_recent_paths.cache_clear()
    again = open_page("collections")
    assert (
        find_widget(again, "selectbox", "collection").value,
        find_widget(again, "selectbox", "labels").value,
    ) == (str(private), "none")


def test_a_bad_path_gets_a_message_and_a_link_cannot_open_a_new_one(local, private):
    app = open_page(f"collections?collection={private}")
    assert find_widget(app, "selectbox", "collection").value == "sample"
    app.text_input("path").input(str(private / "nowhere"))
    assert "no directory or archive" in click_button(app, "Open").error[0].value


def test_the_owner_rebuilds_and_clears(local, private):
    access.add_recent_path(str(private))
    cbir.build_index(cbir.open_collection("sample"))
    app = open_page("collections?view=cache")
    files = set(disk_cache.get_cache_directory().rglob("*.joblib"))
    click_button(app, "Rebuild")
    assert len(files & set(disk_cache.get_cache_directory().rglob("*.joblib"))) == len(files) - 1
    click_button(app, "Clear")
    assert not files & set(disk_cache.get_cache_directory().rglob("*.joblib"))


def test_the_initial_collection_outlasts_the_other_recent_paths(private, empty_cache, monkeypatch):
    monkeypatch.setenv("CBIR_LOCAL", json.dumps({"collection": str(private)}))
    for path in [private, *(private / str(number) for number in range(access.MAX_RECENT_PATHS))]:
        access.add_recent_path(str(path))
    assert get_parameter(open_page(), "collection") == str(private)
