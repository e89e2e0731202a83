import os

import numpy as np
import pytest
from files import create_png_files, write_files

import cbir_core as cbir
from cbir_core.features import extraction
from cbir_core.imaging.decoding import load_working_image

PLUGIN = """import cbir_core as cbir

@cbir.register
def custom(image):
    return {}
"""


@pytest.fixture
def collection(tmp_path):
    return cbir.open_collection(
        write_files(tmp_path / "photos", create_png_files("a/1.png", "a/2.png", "b/3.png"))
    )


def load_source(tmp_path, text):
    return cbir.load_plugin(write_files(tmp_path, {"plugin.py": text.encode()}) / "plugin.py")


def compute_distances(collection, name):
    return cbir.build_index(collection, cbir.Method(name)).compute_all_distances()


def test_floats_are_not_normalized(collection):
    cbir.register(lambda image: image.mean(axis=(0, 1)) - 128, name="mean_color")
    paths = cbir.build_index(collection, cbir.Method("mean-color")).paths
    means = [np.asarray(load_working_image(collection.read(path))).mean(axis=(0, 1)) for path in paths]
    expected = np.linalg.norm(np.array(means)[:, np.newaxis] - means, axis=2)
    assert compute_distances(collection, "mean-color") == pytest.approx(expected, abs=1e-3)


def test_counts_in_blocks_behave_as_a_built_in_histogram(collection):
    @cbir.register("joint", summary="The joint RGB histogram.")
    def function(image):
        bins = (image // 128) @ [4, 2, 1]
        blocks = [block for half in np.vsplit(bins, 2) for block in np.hsplit(half, 2)]
        return [np.bincount(block.ravel(), minlength=8) for block in blocks]

    built_in = cbir.build_index(collection, cbir.Method(space="rgb", bins=2))
    assert compute_distances(collection, "joint") == pytest.approx(built_in.compute_all_distances(), abs=1e-5)
    assert (
        len(cbir.build_index(collection, cbir.Method("joint")).explain("a/1.png", "b/3.png").parts[0].pairs)
        == 4
    )


def test_features_are_cached_until_the_file_is_edited(collection, tmp_path, monkeypatch):
    assert load_source(tmp_path, PLUGIN.format("[image.mean()]")) == ["custom"]
    first = compute_distances(collection, "custom")
    with monkeypatch.context() as patch:
        patch.setattr(extraction, "load_working_image", None)
        load_source(tmp_path, PLUGIN.format("[image.mean()]"))
        assert np.array_equal(compute_distances(collection, "custom"), first)
    # The edit doesn't change the output for the sample image that `register` uses.
    sample_mean = np.asarray(load_working_image(cbir.open_collection("sample").read("Banana/1.jpg"))).mean()
    load_source(tmp_path, PLUGIN.format(f"[image.mean() * (1 if image.mean() == {sample_mean} else 2)]"))
    assert compute_distances(collection, "custom") == pytest.approx(2 * first, abs=1e-3)


def test_editing_a_sibling_module_changes_the_key(collection, tmp_path):
    keys = set()
    for comment in (b"# one", b"# two"):
        write_files(tmp_path, {"plugin_helper.py": comment})
        load_source(tmp_path, "import plugin_helper\n" + PLUGIN.format("[1.0]"))
        keys.add(cbir.Method("custom").key)
    assert len(keys) == 2
    assert "__pycache__" not in os.listdir(tmp_path)


def test_registering_again_in_a_notebook_changes_the_key(collection):
    keys = {cbir.register(lambda image: [1.0], name="custom") and cbir.Method("custom").key for _ in range(2)}
    assert len(keys) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def broken(:", r"plugin.py.*SyntaxError.*line 1"),
        ("\nimport not_installed", "plugin.py, line 2: ModuleNotFoundError"),
        ("raise SystemExit(3)", "line 1: SystemExit"),
        ("x = 1", "registers no descriptor"),
        (PLUGIN.format("1 / 0"), "line 5: ZeroDivisionError"),
        (PLUGIN.format("None"), "must return numbers"),
        (PLUGIN.format("'text'"), "must return numbers"),
        (PLUGIN.format("[]"), "must return numbers"),
        (PLUGIN.format("image"), r"shape \(256, 256, 3\)"),
        (PLUGIN.format("[1]").replace("custom", "color"), "built-in"),
        (PLUGIN.format("[1]").replace("register", "register('a b')"), "Invalid descriptor name"),
        (PLUGIN.format("[1]").replace("register", "register(lable='a')"), "Choose from: name, label"),
        (PLUGIN.format("[-1.0]").replace("register", "register(distance='intersection')"), "Choose from"),
    ],
)
def test_an_invalid_plugin_raises_a_specific_error(text, message, tmp_path):
    with pytest.raises(cbir.CbirError, match=message):
        load_source(tmp_path, text)


@pytest.mark.parametrize(
    ("failure", "reason"),
    [(lambda: [np.nan], "NaN"), (lambda: [1.0, 2.0], "shape"), (lambda: {}["x"], "KeyError")],
)
def test_failing_on_one_image_skips_that_image(failure, reason, collection):
    failing_image = np.asarray(load_working_image(collection.read("b/3.png")))
    cbir.register(lambda image: failure() if np.array_equal(image, failing_image) else [1.0], name="custom")
    index = cbir.build_index(collection, cbir.Method("custom"))
    assert sorted(index.paths) == ["a/1.png", "a/2.png"]
    assert reason in dict(index.skipped)["b/3.png"]


def build_index_from_csv(collection, tmp_path, text):
    file = write_files(tmp_path, {"vectors.csv": text.encode()}) / "vectors.csv"
    return cbir.build_index(collection, cbir.Method(cbir.load_vectors(collection, file)))


@pytest.mark.parametrize(
    "text",
    [
        "b/3.png,6,8\na/1.png,0,0\na/2.png,3,4",
        "\ufeffMy vectors\r\n\r\npath;x;y;\r\nA\\1.PNG;0;0;\r\n2.png;3.0;4e0;\r\nb/3.png;6;8;\r\n",
        ",x,y,path,label\n0,0,0,a/1.png,1\n1,3,4,a/2.png,1\n2,6,8,b/3.png,2\n",
        ",path,label,0,1\n0,a/1.png,1,0,0\n1,a/2.png,1,3,4\n2,b/3.png,2,6,8\n",
    ],
)
def test_vectors_in_a_table(text, collection, tmp_path):
    index = build_index_from_csv(collection, tmp_path, text)
    assert index.list_results("a/1.png") == [("a/2.png", "a", 5), ("b/3.png", "b", 10)]
    with pytest.raises(cbir.CbirError, match="only for the collection's own images"):
        index.list_results(collection.read("a/1.png"))


def test_edited_vectors_give_new_results_and_missing_ones_are_skipped(collection, tmp_path):
    for distance in (2, 7):
        index = build_index_from_csv(collection, tmp_path, f"a/1.png,0\na/2.png,{distance}")
        assert index.list_results("a/1.png") == [("a/2.png", "a", distance)]
        assert "no precomputed vector" in dict(index.skipped)["b/3.png"]


def test_vectors_in_a_numpy_file(collection, tmp_path):
    file = tmp_path / "vectors.npy"
    np.save(file, [[9], [0], [1]])
    with pytest.raises(cbir.CbirError, match=r"needs vectors\.txt"):
        cbir.load_vectors(collection, file)
    write_files(tmp_path, {"vectors.txt": b"b/3.png\r\na/1.png\r\na/2.png\r\n"})
    assert cbir.sweep(collection, [cbir.Method(cbir.load_vectors(collection, file))], k=1)[0].precision == 1
    for values, message in [
        ([[1], [2]], "3 paths"),
        (np.array([{}] * 3), "not a complete numeric .npy file"),
    ]:
        np.save(file, values)
        with pytest.raises(cbir.CbirError, match=message):
            cbir.load_vectors(collection, file)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a/1.png,1\na/2.png,1,2", "line 2: every row needs"),
        ("a/1.png;0,5\na/2.png;1,5", "line 1.*plain numbers"),
        ("a/1.png,1\na/2.png,nan", "a/2.png contains NaN"),
        ("gone.png,1\na/2.png,1", "'gone.png', which is not in photos"),
        ("a/1.png,1\n1.png,2", "two different vectors"),
    ],
)
def test_invalid_vectors_raise_a_specific_error(text, message, collection, tmp_path):
    with pytest.raises(cbir.CbirError, match=message):
        build_index_from_csv(collection, tmp_path, text)
