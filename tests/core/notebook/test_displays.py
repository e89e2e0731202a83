"""The HTML of each result type: its content, its size and its escaping."""

import base64
import html
import io
import pickle
import re

import numpy as np
import pytest
from files import create_image, create_png_files, encode_image, write_files
from PIL import Image

import cbir_core as cbir
from cbir_core.imaging import load_preview, paint_blocks
from cbir_core.notebook.diagrams import GAP, IMAGE_SIDE, MAX_INLIER_LINES
from cbir_core.search import context

pytest_plugins = ["text_descriptor"]


@pytest.fixture(scope="module")
def sample_index():
    return cbir.build_index(cbir.open_collection("sample"))


@pytest.fixture
def in_notebook(monkeypatch):
    monkeypatch.setattr(context, "is_notebook", lambda: True)


def decode_images(markup):
    payloads = re.findall(r'"data:image/\w+;base64,([^"]+)"', markup)
    return [Image.open(io.BytesIO(base64.b64decode(payload))) for payload in payloads]


def assert_same_image(actual, source, region=None):
    expected = load_preview(source, 1000, region)
    assert actual.width / actual.height == pytest.approx(expected.width / expected.height, rel=0.05)
    actual, expected = (np.asarray(image.resize((8, 8)), float) for image in (actual, expected))
    assert np.abs(actual - expected).mean() < 4


def test_results_show_the_query_and_then_each_result_in_order(sample_index):
    results = sample_index.search("Banana/1.jpg", k=8)
    markup = results._repr_html_()
    for image, path in zip(decode_images(markup), ["Banana/1.jpg", *results.path], strict=True):
        assert_same_image(image, sample_index.collection.read(path))
    assert set(results.label) > {"Banana"}
    assert re.findall(r"#(\d+) (.) ([\d.]+)", markup) == [
        (str(row.Index + 1), "✓" if row.label == "Banana" else "✗", f"{row.distance:.3f}")
        for row in results.itertuples()
    ]


def test_examples_from_iterators_are_both_searched_and_shown(sample_index):
    results = sample_index.search("Banana/1.jpg", 3, right=iter(["Banana/2.jpg"]), wrong=iter(["Lime/1.jpg"]))
    assert results.equals(
        sample_index.search("Banana/1.jpg", 3, right=["Banana/2.jpg"], wrong=["Lime/1.jpg"])
    )
    roles = re.findall(r"<b>(\w+ example)</b><br>([^<]+)", results._repr_html_())
    assert roles == [("Right example", "Banana/2.jpg"), ("Wrong example", "Lime/1.jpg")]


@pytest.mark.parametrize("convert", [encode_image, np.asarray, Image.Image.copy])
def test_a_region_is_outlined_in_results_and_cropped_in_explanations(sample_index, in_notebook, convert):
    image, region = create_image(size=(1280, 640)), (320, 160, 640, 640)
    markup = sample_index.search(convert(image), 1, region=region)._repr_html_()
    assert_same_image(decode_images(markup)[0], image)
    assert 'd="M32.0,16.0 64.0,16.0 64.0,64.0 32.0,64.0Z"' in markup
    explanation = sample_index.explain(convert(image), "Lime/1.jpg", region=region)
    assert_same_image(decode_images(explanation._repr_html_())[2], image, region)


def test_modifying_the_query_array_does_not_change_the_display(sample_index, in_notebook):
    pixels = np.array(create_image())
    results = sample_index.search(pixels, 1)
    pixels[:] = 0
    assert_same_image(decode_images(results._repr_html_())[0], create_image())


def test_a_deleted_query_file_gets_a_placeholder(sample_index, tmp_path):
    create_image().save(file := tmp_path / "query.png")
    results, explanation = sample_index.search(file, 2), sample_index.explain(file, "Lime/1.jpg")
    assert_same_image(decode_images(results._repr_html_())[0], create_image())
    file.unlink()
    assert results._repr_html_().count("No preview") == explanation._repr_html_().count("No preview") == 1


@pytest.mark.parametrize("is_encoded", [False, True])
def test_an_explanation_shows_both_images_the_pairs_and_the_matrix(sample_index, is_encoded):
    paths = "Banana/1.jpg", "Lime/3.jpg"
    query = sample_index.encoder.encode_image(paths[0]) if is_encoded else paths[0]
    explanation = sample_index.explain(query, paths[1])
    markup = explanation._repr_html_()
    for image, path in zip(decode_images(markup)[:2], paths, strict=True):
        assert_same_image(image, sample_index.collection.read(path))
    assert re.findall(r">(\d\.\d{3})</text>", markup) == [f"{value:.3f}" for value in explanation.matrix.flat]
    badges = np.array(re.findall(r'<circle cx="(\d+)" cy="(\d+)" r="8" fill="#ffb000"', markup), int)
    x, y = badges.reshape(2, 4, 2).T
    blocks = 2 * (y > y.mean(axis=0)) + (x > x.mean(axis=0))
    assert list(map(tuple, blocks)) == explanation.pairs
    restored = pickle.loads(pickle.dumps(explanation))
    assert (restored.total, len(decode_images(restored._repr_html_()))) == (explanation.total, 1)


def test_a_fused_explanation_shows_each_share_and_the_reranking(sample_index):
    index = cbir.build_index(sample_index.collection.select_subset(range(0, 360, 9)), cbir.preset("best"))
    explanation = index.explain(index.paths[0], index.search(index.paths[0]).path[0])
    markup = explanation._repr_html_()
    shares = [f"{part.contribution / explanation.fused:.0%}" for part in explanation.parts]
    assert re.findall(r"<td>(\d+%)</td>", markup) == shares
    assert f"from {explanation.fused:.3f} to {explanation.total:.3f}" in markup
    assert explanation.lifted_by[0][0] in markup


def test_lines_join_the_same_points_of_a_region_and_its_image(sample_index):
    index = cbir.build_index(
        sample_index.collection.select_subset(range(0, 360, 30)), cbir.preset("instance")
    )
    path = index.paths[0]
    assert load_preview(index.collection.read(path), 1000).size == (348, 348)
    explanation = index.explain(path, path, region=(0, 0, 174, 174))
    markup = explanation._repr_html_()
    assert f"transformation: {explanation.geometry.inlier_count} of" in markup
    path_data = re.search(r'class="cbir-inliers" d="([^"]+)"', markup)[1]
    lines = np.array(re.findall(r"[\d.]+", path_data), float).reshape(-1, 2, 2)
    assert 10 < len(lines) <= MAX_INLIER_LINES
    assert np.median(np.abs(lines[:, 0] / 2 + (IMAGE_SIDE + GAP, 0) - lines[:, 1])) < 1
    # An unrelated result may have no inliers.
    assert "Inliers" in index.explain(Image.new("RGB", (64, 64)), path)._repr_html_()


def list_displays(collection):
    methods = cbir.method_grid(bins=[2, 3])
    index, runs = cbir.build_index(collection, methods[0]), cbir.sweep(collection, methods)
    comparisons = cbir.compare(runs[0], runs[1:])
    results = [
        collection,
        index.search(collection.paths[0], k=5000),
        index.explain(*collection.paths[:2]),
        runs[0],
        runs,
        comparisons,
        comparisons[0],
        cbir.simulate_feedback(index, rounds=1, k=2, per_category=1),
    ]
    return [result._repr_html_() for result in results]


def test_names_are_escaped(tmp_path):
    name = "<i>salt & 'pepper'\""
    files = create_png_files(*(f"{name}{label}/{name}{number}.png" for label in "ab" for number in range(3)))
    write_files(tmp_path / name, files)
    for markup in list_displays(cbir.open_collection(tmp_path / name)):
        assert html.escape(name) in markup
        assert "<i>" not in markup
        assert not re.search(r"<script|https?:(?!//www.w3.org/2000/svg)", markup)


@pytest.mark.slow
def test_a_thousand_categories_give_small_outputs():
    files = create_png_files(*(f"c{label}/{number}.png" for label in range(1000) for number in range(2)))
    displays = list_displays(cbir.open_uploads(list(files.items())))
    assert max(map(len, displays)) < 150_000
    assert "The first 24 of 1,000 categories" in displays[0]
    assert "The first 50 of 1,999 results" in displays[1]
    assert "… 960 more" in displays[3]
    assert "<td>c999</td>" in displays[3]


def test_a_plugin_with_many_blocks_gives_a_small_explanation():
    @cbir.register
    def pixel_grid(image):
        return np.asarray(image)[::52, ::52].reshape(25, 3) / 255

    collection = cbir.open_uploads(list(create_png_files("1.png", "2.png").items()))
    explanation = cbir.build_index(collection, cbir.Method(descriptor="pixel-grid")).explain("1.png", "2.png")
    assert len(explanation._repr_html_()) < 60_000
    assert "2 images, unlabelled" in collection._repr_html_()


def test_a_study_shows_its_best_score_in_bold(tmp_path):
    file = tmp_path / "study.toml"
    file.write_text(
        'measures = ["map"]\n[collections]\nFruit = "sample"\n[methods]\nA = "color bins=2"\nB = "color"\n'
    )
    study = cbir.run_experiment(file)
    best_score = max(run.evaluation.map for run in study.runs)
    assert f"<strong>{best_score:.3f}" in study._repr_html_()


def test_duplicates_show_the_first_files_of_each_group(sample_index):
    banana, lime = map(sample_index.collection.read, ["Banana/1.jpg", "Lime/1.jpg"])
    files = [("lime.jpg", lime), *((f"{number}.jpg", banana) for number in range(8))]
    markup = cbir.find_duplicates(cbir.open_uploads(files))._repr_html_()
    assert re.findall(r"<b>(\w+)</b>", markup) == ["original", *["identical"] * 5]
    assert "The first 6 of 8 files" in markup
    for image in decode_images(markup):
        assert_same_image(image, banana)


def test_empty_sequences_display_as_text(sample_index):
    assert cbir.compare(cbir.evaluate(sample_index), [])._repr_html_() is None
    assert cbir.sweep(sample_index.collection, [])._repr_html_() is None


def test_a_color_query_displays_its_painting(sample_index):
    colors = ["red", None, "blue", "blue"]
    results = sample_index.search(color=colors, k=2)
    assert_same_image(decode_images(results._repr_html_())[0], paint_blocks(colors))
    markup = sample_index.explain(result=results.path[0], color=colors)._repr_html_()
    assert "Unpainted blocks are ignored" in markup and ">nan<" not in markup


@pytest.mark.parametrize(("image", "heatmap_count"), [(None, 1), ("DeepBlue/pure.png", 2)])
def test_a_text_query_displays_its_escaped_words_and_heatmaps(text_index, image, heatmap_count):
    results = text_index.search(image, text="<b>red")
    explanation = text_index.explain(image, results.path[0], text="<b>red")._repr_html_()
    for markup in results._repr_html_(), explanation:
        assert "&lt;b&gt;red" in markup and "<b>red" not in markup
    assert len(decode_images(explanation.partition("The patches that add most")[2])) == heatmap_count
