"""`cbir duplicates`."""

import csv
import json

import pytest
from files import create_png_files, read_directory, write_files

pytest_plugins = ["cli_fixtures"]


@pytest.fixture
def photos(tmp_path):
    files = create_png_files("a/1.png", "b/2.png")
    return write_files(tmp_path / "photos", files | {"b/copy.png": files["a/1.png"]})


def test_the_table_json_and_exports_agree(run_command, run_json, photos, tmp_path):
    contents = read_directory(photos)
    output = run_command("duplicates photos --export out.csv --export out.json").out
    assert "1 group of duplicates, with 2 of 3 files. 1 group spans categories." in output
    data = run_json("duplicates photos")
    assert data == json.loads((tmp_path / "out.json").read_bytes())
    records = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    for members in records, data["groups"][0]["members"]:
        rows = [(member["path"], member["relation"], int(member["width"])) for member in members]
        assert rows == [("a/1.png", "original", 48), ("b/copy.png", "identical", 48)]
    assert read_directory(photos) == contents


def test_without_duplicates_the_csv_has_its_header(run_command, photos, tmp_path):
    assert run_command("duplicates photos/b --export out.csv").out == "No duplicates among 2 files.\n"
    assert (tmp_path / "out.csv").read_text("utf-8-sig").startswith("group,path,relation,")


def test_invalid_exports(run_command, photos):
    assert "must be one of: .csv, .json" in run_command("duplicates photos --export out.pdf", 2).err
    assert "labels" in run_command("duplicates photos --export photos/labels.csv", 1).err
