"""Precomputed vectors are bound to their collection, and metadata columns are excluded."""

import csv
import pickle
import shutil

import numpy as np
import pytest
from files import create_png_files, write_files

import cbir_core as cbir
from cbir_core import trec
from cbir_core.report import evaluation_report, sweep_report

PATHS = ["a/1.png", "a/2.png", "b/3.png", "b/4.png"]
SEPARATED, MIXED = [[0], [1], [10], [11]], [[0], [10], [1], [11]]
FEATURES = [[0.5, 0.25], [1.5, 0.75], [0.125, 2.5], [3.5, 0.5]]


@pytest.fixture
def collection(tmp_path):
    return cbir.open_collection(write_files(tmp_path / "photos", create_png_files(*PATHS)))


@pytest.fixture
def other_collection(tmp_path):
    return cbir.open_collection(write_files(tmp_path / "other", create_png_files(*reversed(PATHS))))


def compute_precision(collection, name):
    return cbir.evaluate(cbir.build_index(collection, cbir.Method(name)), k=1).precision


def test_a_second_collection_does_not_replace_the_first(collection, other_collection):
    first = cbir.register_vectors(collection, PATHS, MIXED)
    second = cbir.register_vectors(other_collection, PATHS, SEPARATED)
    assert first == second == "vectors"
    assert (compute_precision(collection, first), compute_precision(other_collection, second)) == (0, 1)
    assert compute_precision(other_collection, "vectors") == 1


def test_a_sweep_distinguishes_two_sets_of_vectors(collection):
    names = [cbir.register_vectors(collection, PATHS, vectors) for vectors in (MIXED, SEPARATED)]
    runs = cbir.sweep(collection, cbir.method_grid(descriptor=names), k=1)
    assert [run.precision for run in runs] == [0, 1]
    assert runs[0].method.version != runs[1].method.version


def test_vectors_are_rejected_on_another_collection(collection, other_collection):
    name = cbir.register_vectors(collection, PATHS, SEPARATED)
    assert compute_precision(cbir.open_collection(collection.location), name) == 1
    assert compute_precision(collection.select_subset([0, 1, 2]), name) == 1
    with pytest.raises(cbir.CbirError, match=r"registered for .*photos, not for .*other"):
        compute_precision(other_collection, name)


def test_the_version_ignores_location_row_order_and_dtype(collection, other_collection):
    first = cbir.register_vectors(collection, PATHS, MIXED)
    second = cbir.register_vectors(other_collection, reversed(PATHS), np.float64(MIXED)[::-1])
    assert cbir.Method(first).version == cbir.Method(second).version != ""


def test_vectors_of_different_names_have_different_labels(collection):
    names = [cbir.register_vectors(collection, PATHS, MIXED, name) for name in ("vectors", "clip", "vgg")]
    assert len({cbir.Method(name).label for name in names}) == 3


def test_a_pickled_method_does_not_hold_the_vectors(collection):
    name = cbir.register_vectors(collection, PATHS, np.ones((4, 10_000)))
    assert len(pickle.dumps(cbir.Method(name))) < 2000


def test_rows_of_unequal_length_are_rejected(collection):
    with pytest.raises(cbir.CbirError, match="all of one length"):
        cbir.register_vectors(collection, PATHS[:2], [[1], [1, 2]])


def load_table(collection, header, row_format):
    rows = [
        row_format.format(path=path, label=row // 2, row=row, other=row % 2, features=f"{x},{y}")
        for row, (path, (x, y)) in enumerate(zip(PATHS, FEATURES, strict=True))
    ]
    file = collection.location.parent / "vectors.csv"
    file.write_text("\n".join([header, *rows]))
    index = cbir.build_index(collection, cbir.Method(cbir.load_vectors(collection, file)))
    return (
        index.scorer.part_scorers[0].vectors.take([index.positions[path] for path in PATHS]).to_dense()[:, 0]
    )


@pytest.mark.parametrize(
    ("header", "row_format"),
    [
        *(
            (f"path,{heading},f0,f1", "{path},{label},{features}")
            for heading in ("ClassIndex", "class_id", "target", "labelIdx", "CATEGORY_NO", "fold")
        ),
        ("path,x,y,image_id", "{path},{features},{row}"),
        ("index,x,y,path,ClassIndex", "{row},{features},{path},{label}"),
        ("Unnamed: 0,0,1,path", "{row},{features},{path}"),
        ("ClassIndex,V1,V2", "{path},{label},{features}"),
        ("path,color_index,y", "{path},{features}"),
        ("path,class,x,y", "{path},cat,{features}"),
    ],
)
def test_metadata_columns_are_not_features(header, row_format, collection):
    assert load_table(collection, header, row_format).tolist() == FEATURES


@pytest.mark.parametrize(
    ("header", "row_format", "message"),
    [
        ("path,species,f0,f1", "{path},{other},{features}", "'species' holds integers and is not numbered"),
        ("path,plant_id,x,y", "{path},{other},{features}", "'plant_id' .* named like a class"),
        ("path,species,x,y", "{path},{label},{features}", "'species' holds one integer per category"),
        ("", "{path},{features},{label}", "column 4 holds one integer per category"),
        (",0,1,2", "{path},{features},{label}", "'2' holds one integer per category"),
        ("", "{row},{features},{path}", "column 1 numbers the rows"),
        ("path,class_0,class_1,x", "{path},{features},1", "could be labels or features"),
    ],
)
def test_an_ambiguous_column_is_rejected(header, row_format, message, collection):
    with pytest.raises(cbir.CbirError, match=message):
        load_table(collection, header, row_format)


@pytest.mark.parametrize(
    ("header", "value"),
    [("path,f0,f1,f2", "{label}"), ("path,corners,x,y", "{other}"), (",0,1,2", "{other}")],
)
def test_integer_features_are_kept(header, value, collection):
    assert load_table(collection, header, f"{{path}},{value},{{features}}").shape == (4, 3)


@pytest.mark.parametrize("copy_vector", [[-0.001], [0.001], [2]])
def test_copies_with_different_vectors_are_comparable_with_other_methods(copy_vector, collection):
    shutil.copy(collection.location / "a/2.png", collection.location / "a/copy.png")
    collection = cbir.open_collection(collection.location)
    name = cbir.register_vectors(collection, [*PATHS, "a/copy.png"], [*SEPARATED, copy_vector])
    runs = cbir.sweep(collection, [cbir.Method(name), cbir.Method()])
    assert runs[0].queries == runs[1].queries == PATHS


def test_relative_paths_into_another_directory_are_rejected(
    collection, other_collection, tmp_path, monkeypatch
):
    paths, file = [f"other/{path}" for path in PATHS], tmp_path / "vectors.csv"
    file.write_text("\n".join(f"{path},0.5" for path in paths))
    assert cbir.load_vectors(other_collection, file)
    with pytest.raises(cbir.CbirError, match="which is not in photos"):
        cbir.load_vectors(collection, file)
    monkeypatch.chdir(tmp_path)
    with pytest.raises(cbir.CbirError, match="which is not in photos"):
        cbir.register_vectors(collection, paths, SEPARATED)
    monkeypatch.chdir(other_collection.location)
    assert compute_precision(collection, cbir.register_vectors(collection, PATHS, SEPARATED)) == 1


def test_every_export_names_the_version_of_the_vectors(collection):
    names = [cbir.register_vectors(collection, PATHS, vectors) for vectors in (MIXED, SEPARATED)]
    runs = cbir.sweep(collection, cbir.method_grid(descriptor=names))
    versions = [run.method.version for run in runs]
    assert runs.table.method_version.tolist() == versions
    for report in sweep_report(runs), evaluation_report(runs[0], cbir.compare(runs[0], runs[1:])):
        for text in report.to_markdown(), report.to_latex(), report.to_csv():
            assert all(version in text for version in versions)
    index = cbir.build_index(collection, runs[0].method)
    assert versions[0] in next(trec.generate_run_lines(index, cbir.Protocol()))


def test_a_built_in_method_does_not_inherit_a_version_in_csv(collection):
    name = cbir.register_vectors(collection, PATHS, MIXED)
    run, other = cbir.sweep(collection, [cbir.Method(name), cbir.Method()])
    rows = csv.DictReader(evaluation_report(run, cbir.compare(run, [other])).to_csv().splitlines())
    assert {(row["method"], row["method_version"]) for row in rows} == {
        ("vectors", run.method.version),
        ("color", ""),
    }


def test_bare_names_match_members_beside_the_unsorted_originals(collection, tmp_path, monkeypatch):
    names = [path.partition("/")[2] for path in PATHS]
    monkeypatch.chdir(write_files(tmp_path / "originals", create_png_files(*names)))
    assert compute_precision(collection, cbir.register_vectors(collection, names, SEPARATED)) == 1
