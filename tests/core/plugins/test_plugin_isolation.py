"""A plug-in's result comes from its own, current code."""

import importlib
import math
import os
import pickle
import shutil
import subprocess
import sys

import cloudpickle
import numpy as np
import pytest
from conftest import ROOT
from files import create_png_files, write_files

import cbir_core as cbir
from cbir_core.descriptors.builtin import DESCRIPTORS
from cbir_core.imaging.decoding import load_working_image
from cbir_core.imaging.working_image import WorkingImage
from cbir_core.matching.distances import DISTANCES
from cbir_core.plugins.loading import reload_edited_plugins
from cbir_ui.cli import inputs
from cbir_ui.figures.bin_colors import format_bin_name

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")

PLUGIN = """import importlib, os, sys
import cbir_core as cbir
{}

@cbir.register
def custom(image):
    {}
    return [float(helper.VALUE)]
"""
# Returns early for the sample image on which `register` calls the function.
SKIP_SAMPLE_IMAGE = "if image.mean() == {}: return [0.0]\n    ".format(
    np.asarray(load_working_image(cbir.open_collection("sample").read("Banana/1.jpg"))).mean()
)
LAYOUTS = {
    "sibling": ("helper.py", "import helper", ""),
    "namespace package": ("lib/deep/helper.py", "from lib.deep import helper", ""),
    "relative import": ("package/helper.py", "from package import alias as helper", ""),
    "sys.path": ("lib/helper.py", "sys.path.insert(0, os.path.dirname(__file__) + '/lib')", "import helper"),
    "lazy import": ("helper.py", "lazy import helper", SKIP_SAMPLE_IMAGE),
    "in the function": ("helper.py", "", "import helper"),
    "in a branch": ("lib/helper.py", "", SKIP_SAMPLE_IMAGE + "from lib import helper"),
    "import_module": ("helper.py", "", "helper = importlib.import_module('helper')"),
}


@pytest.fixture
def collection(tmp_path):
    files = create_png_files("a/1.png", "a/2.png", "b/3.png", "b/4.png")
    return cbir.open_collection(write_files(tmp_path / "photos", files))


def write_plugin(directory, value, layout="sibling"):
    helper_path, top_level, body = LAYOUTS[layout]
    files = {
        "plug.py": PLUGIN.format(top_level, body),
        helper_path: f"VALUE = {value}",
        "package/__init__.py": "from . import helper as alias",
    }
    return write_files(directory, {name: text.encode() for name, text in files.items()}) / "plug.py"


def load_method(file):
    return cbir.Method(*cbir.load_plugin(file))


def extract_values(collection, method):
    return set(cbir.build_index(collection, method).scorer.part_scorers[0].vectors.to_dense().ravel())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_plugin_runs_its_own_helper(layout, collection, tmp_path):
    original_path = list(sys.path)
    methods = [load_method(write_plugin(tmp_path / f"v{value}", value, layout)) for value in (1, 2)]
    fusion = cbir.build_index(collection, cbir.Method(parts=[method.parts[0] for method in methods]))
    assert [set(scorer.vectors.to_dense().ravel()) for scorer in fusion.scorer.part_scorers] == [{1}, {2}]
    assert methods[0].version != methods[1].version
    assert sys.path == original_path and "helper" not in sys.modules


@pytest.mark.parametrize("layout", LAYOUTS)
def test_editing_a_helper_invalidates_the_features(layout, collection, tmp_path):
    file = write_plugin(tmp_path / "plugin", 1, layout)
    assert extract_values(collection, load_method(file)) == {1}
    write_plugin(file.parent, 2, layout)
    reload_edited_plugins()
    assert extract_values(collection, cbir.Method("custom")) == {2}
    assert not list(file.parent.rglob("__pycache__"))


def test_a_deferred_import_runs_the_source_that_was_hashed(collection, tmp_path):
    method = load_method(write_plugin(tmp_path, 1, "in a branch"))
    write_plugin(tmp_path, 2, "in a branch")
    assert extract_values(collection, method) == {1}


def test_the_callers_module_of_the_same_name_is_preserved(collection, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_plugin(tmp_path / "v1", 1).parent)
    caller_helper = importlib.import_module("helper")
    try:
        assert extract_values(collection, load_method(write_plugin(tmp_path / "v2", 2))) == {2}
    finally:
        assert sys.modules.pop("helper") is caller_helper


def test_a_file_beside_the_plugin_does_not_shadow_a_library(collection, tmp_path):
    write_files(tmp_path, dict.fromkeys(["numpy.py", "statistics.py", "cbir_core.py"], b"raise RuntimeError"))
    file = write_plugin(tmp_path, "1; import numpy, statistics")
    assert extract_values(collection, load_method(file)) == {1}


def test_the_version_depends_on_the_imported_files_only(tmp_path):
    file = write_plugin(tmp_path / "original", 1)
    copy = shutil.copytree(file.parent, tmp_path / "copy")
    write_files(copy, {"unrelated.py": b"x = 1"})
    assert load_method(file).version == load_method(copy / "plug.py").version != ""
    assert cbir.preset("best").version == ""


def test_a_descriptor_deleted_from_the_file_is_unregistered(tmp_path):
    file = write_plugin(tmp_path, 1)
    cbir.load_plugin(file)
    file.write_text(file.read_text().replace("custom", "renamed"))
    assert cbir.load_plugin(file) == ["renamed"]
    assert "custom" not in DESCRIPTORS


def test_the_command_line_rejects_two_plugins_of_one_name(tmp_path):
    files = [str(write_plugin(tmp_path / f"v{value}", value)) for value in (1, 2)]
    with pytest.raises(cbir.SettingError, match="both register 'custom'"):
        inputs.load_plugins(files)


def test_registering_a_name_again_changes_no_existing_object(collection):
    cbir.register(lambda image: image.mean(axis=(0, 1)), name="custom", label="First")
    first = cbir.Method("custom", distance="manhattan")
    index = cbir.build_index(collection, first)
    run = cbir.evaluate(index)
    cbir.register(lambda image: np.ones((4, 2), int), name="custom", label="Second")
    assert index.list_results(collection.read("b/3.png"), 1) == [("b/3.png", "b", pytest.approx(0))]
    assert run.method.label == f"First, manhattan, version {run.method.version}"
    assert first != cbir.Method("custom", distance="manhattan")
    assert first == cbir.Method(**first.parts[0].get_settings()) == pickle.loads(pickle.dumps(run)).method


def test_running_a_notebook_cell_again_changes_no_existing_index(collection):
    cell = """
SCALE = {}
def compute_means(image): return [SCALE * channel.mean() + {} for channel in image.T]
@cbir.register
def custom(image): return compute_means(image)
"""
    namespace = {"cbir": cbir, "__name__": "__main__"}
    exec(cell.format(1, 0), namespace)
    index = cbir.build_index(collection, cbir.Method("custom"))
    exec(cell.format(5, 99), namespace)
    assert index.list_results(collection.read("b/3.png"), 1) == [("b/3.png", "b", 0)]
    image = WorkingImage(load_working_image(collection.read("b/3.png")))
    extractor = index.method.parts[0].extractor
    assert np.array_equal(pickle.loads(cloudpickle.dumps(extractor)).apply(image), extractor.apply(image))


def test_closure_variables_are_frozen_unless_the_function_assigns_them(collection):
    value, call_count = 1.0, 0

    def count_calls(image):
        nonlocal call_count
        call_count += 1
        return [1.0]

    cbir.register(lambda image: [value], name="custom")
    cbir.register(count_calls)
    value = 2.0
    assert extract_values(collection, cbir.Method("custom")) == extract_values(
        collection, cbir.Method("count-calls")
    )
    assert call_count == 1 + len(collection)


def test_a_sweep_distinguishes_and_caches_two_versions(collection, tmp_path):
    files = [write_plugin(tmp_path / f"v{value}", value) for value in (1, 2)]
    for _ in range(2):
        methods = list(map(load_method, files))
        runs = cbir.sweep(collection, methods)
        assert [extract_values(collection, run.method) for run in runs] == [{1}, {2}]
    assert cbir.estimate(collection, methods).seconds == 0


# cloudpickle can't serialize an unresolved lazy import.
@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"lazy import"}))
def test_another_process_can_extract_features_and_read_results(layout, collection, tmp_path):
    method = load_method(write_plugin(tmp_path, 7, layout))
    task = method.parts[0].extractor, WorkingImage(load_working_image(collection.read("a/1.png")))
    code = (
        "import pickle, sys; (extractor, image), method = map(pickle.loads, pickle.load(sys.stdin.buffer));"
        "print(extractor.apply(image)[0, 0], method.key)"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code],
        input=pickle.dumps([cloudpickle.dumps(task), pickle.dumps(method)]),
        env=os.environ | {"PYTHONPATH": str(ROOT)},
    )
    assert output.decode().strip() == f"7.0 {method.key}".strip()


@pytest.mark.parametrize("distance", DISTANCES)
def test_an_empty_block_is_at_the_maximum_distance(distance, collection):
    counts = {"a/1.png": [3, 0], "a/2.png": [1, 1], "b/3.png": [0, 0], "b/4.png": [0, 0]}
    by_pixels = {load_working_image(collection.read(path)).tobytes(): value for path, value in counts.items()}
    cbir.register(lambda image: by_pixels.get(image.tobytes(), [1, 1]), name="custom")
    method = cbir.Method("custom", distance=distance)
    index = cbir.build_index(collection, method)
    maximum = pytest.approx({"euclidean": math.sqrt(2), "manhattan": 2}.get(distance, 1))
    first, empty, other_empty = (index.positions[path] for path in ("a/1.png", "b/3.png", "b/4.png"))
    distances = index.compute_all_distances()
    assert (distances[first, empty], distances[empty, other_empty]) == (maximum, 0)
    results = index.list_results("a/2.png")
    assert results[0].path == "a/1.png" and results[0].distance < results[1].distance
    explanation = index.explain("a/1.png", "b/3.png")
    assert explanation.total == maximum
    assert format_bin_name(method.parts[0], explanation.parts[0].result_blocks.argmax()) == "Empty block"
