"""A query's path resolves to the file that it names."""

import io
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from files import create_image, create_png_files, encode_image, encode_zip, write_files
from PIL import Image

import cbir_core as cbir
from cbir_core.evaluation.protocol import parse_query_list, read_queries

MEMBERS = create_png_files("daisy/1.png", "daisy/2.png", "rose/3.png", "rose/4.png")
SAME_NAME_FILES = {path: encode_image(create_image(seed)) for seed, path in enumerate(MEMBERS, 100)}


@pytest.fixture
def index(tmp_path, monkeypatch):
    """`photos` is indexed, and `test` holds different images under the same names."""
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path / "test", SAME_NAME_FILES)
    return cbir.build_index(cbir.open_collection(write_files(tmp_path / "photos", MEMBERS)))


def read_list(index, *paths, file="list.txt"):
    Path(file).write_text("\n".join(map(str, paths)))
    return read_queries(file, index.collection)


@pytest.mark.parametrize(
    "path", ["nosuchdir/daisy/1.png", "/daisy/1.png", "../daisy/1.png", "x/photos/daisy/1.png"]
)
def test_a_path_through_another_directory_is_not_a_member(index, path):
    for options in (
        {"image": path},
        {"image": "rose/3.png", "right": path},
        {"image": "rose/3.png", "wrong": path},
    ):
        with pytest.raises(cbir.CbirError, match="neither a file nor an image"):
            index.search(**options)
    with pytest.raises(cbir.CbirError, match="line 1: no image"):
        read_list(index, path)
    with pytest.raises(cbir.CbirError, match="not in the collection"):
        cbir.evaluate(index, queries=[path])


@pytest.mark.parametrize("path", ["1.png", "1", "DAISY\\1.PNG", "./daisy/1.png", "photos/daisy/1.png"])
def test_abbreviations_still_name_a_member(index, path):
    assert index.catalog.find_position(path) == index.positions["daisy/1.png"]
    assert read_list(index, path) == parse_query_list(path, "The list", index.collection) == ["daisy/1.png"]


def test_absolute_paths_in_a_list(index, tmp_path):
    assert read_list(index, tmp_path / "photos/daisy/1.png") == ["daisy/1.png"]
    with pytest.raises(
        cbir.CbirError, match=r"line 1: The query .*test.daisy.1\.png is not in the collection"
    ):
        read_list(index, tmp_path / "test/daisy/1.png")


def test_a_list_may_name_the_extracted_files_of_an_archive(index, tmp_path):
    archive = cbir.build_index(
        cbir.open_collection(write_files(tmp_path, {"a.zip": encode_zip(MEMBERS)}) / "a.zip")
    )
    assert read_list(archive, tmp_path / "photos/rose/3.png") == ["rose/3.png"]


def test_a_path_to_both_a_member_and_a_different_file_is_ambiguous(index, tmp_path, monkeypatch):
    expected = index.list_results("daisy/1.png")
    with pytest.raises(cbir.CbirError, match="ambiguous"):
        read_list(index, "daisy/1.png", file="test/list.txt")
    monkeypatch.chdir("test")
    with pytest.raises(cbir.CbirError, match="ambiguous") as error:
        index.search("daisy/1.png")
    member, file = "collection:/daisy/1.png", str(tmp_path / "test" / "daisy" / "1.png")
    assert member in str(error.value) and file in str(error.value)
    assert index.list_results(member) == expected
    assert read_list(index, member) == ["daisy/1.png"]
    for path in (file, "./daisy/1.png", Path("daisy/1.png")):
        assert index.list_results(path) == index.list_results(SAME_NAME_FILES["daisy/1.png"])
    with pytest.raises(cbir.CbirError, match="ambiguous"):
        cbir.evaluate(index, queries=["daisy/1.png"])


@pytest.mark.parametrize("directory", ["photos", "backup"])
def test_the_member_itself_or_its_copy_is_not_ambiguous(index, directory, tmp_path, monkeypatch):
    write_files(tmp_path / "backup", MEMBERS)
    monkeypatch.chdir(directory)
    assert index.catalog.find_position("daisy/1.png") == index.positions["daisy/1.png"]


def test_results_and_dashboard_lists_ignore_local_files(index, monkeypatch):
    result = index.list_results("daisy/1.png")[0]
    monkeypatch.chdir("test")
    assert index.explain("collection:/daisy/1.png", result.path).total == pytest.approx(result.distance)
    queries = parse_query_list("daisy/1.png", "The list", index.collection)
    assert cbir.sweep(index.collection, [cbir.Method()], queries=queries)[0].queries == ["daisy/1.png"]


@pytest.mark.skipif(os.name == "nt", reason="symbolic links need a privilege")
def test_a_member_behind_symbolic_links(index, tmp_path):
    (tmp_path / "photos/linked").symlink_to(tmp_path / "test/rose")
    (tmp_path / "alias").symlink_to(tmp_path / "photos")
    index = cbir.build_index(cbir.open_collection("alias"))
    assert index.catalog.find_position("alias/linked/3.png") == index.positions["linked/3.png"]


def test_a_cached_sweep_follows_the_working_directory(tmp_path, monkeypatch):
    collection = cbir.open_collection(
        write_files(tmp_path, create_png_files("a/1.png", "a/2.png", "b/1.png", "b/2.png"))
    )
    for directory in "ab":
        monkeypatch.chdir(tmp_path / directory)
        assert cbir.sweep(collection, [cbir.Method()], queries=["1.png"])[0].queries == [f"{directory}/1.png"]


CONTAINERS = [
    np.array,
    pd.Series,
    iter,
    lambda paths: np.array(paths, object),
    lambda paths: np.array(paths, np.dtypes.StringDType()),
    lambda paths: [Path("photos", path) for path in paths],
]


@pytest.mark.parametrize("convert", CONTAINERS)
def test_any_container_of_paths(index, convert):
    paths = ["daisy/2.png", "rose/3.png"]
    assert index.list_results(convert(paths)) == index.list_results(paths)
    for keyword in ("right", "wrong"):
        assert index.list_results("daisy/1.png", **{keyword: convert(paths)}) == index.list_results(
            "daisy/1.png", **{keyword: paths}
        )
        assert index.list_results("daisy/1.png", **{keyword: convert([])}) == index.list_results(
            "daisy/1.png"
        )
    assert cbir.evaluate(index, queries=convert(paths)).queries == paths
    assert cbir.sweep(index.collection, [cbir.Method()], queries=convert(paths))[0].queries == paths


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("rose/3.png", "rose/3.png"),
        ("rose/3.png", Path("photos/rose/3.png")),
        ("rose/3.png", MEMBERS["rose/3.png"]),
        ("test/rose/3.png", SAME_NAME_FILES["rose/3.png"]),
        (create_image(7), np.asarray(Image.open(io.BytesIO(encode_image(create_image(7)))))),
        ((), "1.png"),
    ],
    ids=["member", "file", "copy", "external", "pixels", "query"],
)
def test_one_image_cannot_be_both_right_and_wrong(index, right, wrong):
    with pytest.raises(cbir.SettingError, match="both right and wrong"):
        index.search("daisy/1.png", right=right, wrong=wrong)


def test_a_repeated_example_counts_once(index):
    assert index.list_results("daisy/1.png", right=["1.png"]) == index.list_results("daisy/1.png")
