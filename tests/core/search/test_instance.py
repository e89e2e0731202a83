"""The instance preset, from files to results."""

import numpy as np
import pytest
from files import encode_image, write_files
from PIL import Image, ImageOps

import cbir_core as cbir
from benchmarks import edits
from cbir_core import limits
from cbir_core.imaging import load_preview
from cbir_core.matching import CodeBatch
from cbir_core.methods import list_valid_rerankers
from cbir_core.search import keypoint_indexing

INSTANCE = cbir.preset("instance")
QUICK = cbir.parse_method("color + keypoints points=60 shortlist=4 weight=4 > geometric")


@pytest.fixture(scope="module")
def files(sample):
    return {
        f"{label}/{n}.jpg": sample.read(f"{label}/{n}.jpg") for label in sample.categories[:6] for n in (1, 2)
    }


@pytest.fixture(scope="module")
def index(files):
    plain = {"Plain/1.png": encode_image(Image.new("RGB", (40, 30), "navy"))}
    return cbir.build_index(cbir.open_uploads((files | plain).items()), INSTANCE)


def test_the_original_of_every_edit_comes_first(index, files, sample):
    backgrounds = [sample.read(sample.paths[-1])]
    for original, edit, data in edits.generate_copies(
        list(files.values()), backgrounds, list(edits.EDITS), 11, 0
    ):
        assert index.list_results(data, 1)[0].path == list(files)[original], edit


def test_the_explanation_outlines_a_mirrored_crop(index, files):
    path = next(iter(files))
    photo = load_preview(files[path], 512)
    query = ImageOps.mirror(photo.crop((40, 60, 240, 220)))
    results = index.list_results(query, 20)
    for result in results[0], results[-1]:
        assert index.explain(query, result.path).total == result.distance
    explanation = index.explain(query, path)
    geometry = explanation.geometry
    assert geometry.is_mirrored
    assert explanation.total == pytest.approx(explanation.fused / (1 + (geometry.inlier_count - 5) / 20))
    np.testing.assert_allclose(
        geometry.outline * photo.size, [[240, 60], [40, 60], [40, 220], [240, 220]], atol=1
    )
    assert index.explain(path, path, region=(40, 60, 240, 220)).geometry.inlier_count > 50


def test_search_evaluation_and_external_queries_agree(index, files):
    path = list(files)[3]
    row = index.compute_all_distances()[index.positions[path]]
    for query in path, files[path]:
        for result in index.list_results(query, 20):
            assert result.distance == pytest.approx(row[index.positions[result.path]], abs=1e-6)
    assert len(index.search(path, 20, wrong=list(files)[5])) == len(index) - 2


def test_an_image_without_keypoints_is_found_by_its_colour(index):
    query = Image.new("RGB", (9, 9), "navy")
    assert index.list_results(query, 1)[0].path == "Plain/1.png"
    assert index.explain(query, "Plain/1.png").geometry.outline is None


@pytest.mark.parametrize("has_keypoints", [False, True])
def test_a_collection_of_one_image(files, has_keypoints):
    data = next(iter(files.values()))
    content = data if has_keypoints else encode_image(Image.new("RGB", (1, 1)))
    index = cbir.build_index(cbir.open_uploads([("1.png", content)]), INSTANCE)
    assert index.list_results("1.png") == []
    assert (index.list_results(data)[0].distance < 1e-6) == has_keypoints


def test_names_order_and_copies_change_no_distance(files):
    contents, matrices = list(files.values())[:8], []
    for order in range(8), [5, 2, 7, 2, 2, 0, 1, 6, 4, 3, 5]:
        uploads = [(f"{number}.jpg", contents[content]) for number, content in enumerate(order)]
        index = cbir.build_index(cbir.open_uploads(uploads), QUICK)
        positions = [index.positions[f"{order.index(content)}.jpg"] for content in range(8)]
        matrices.append(index.compute_all_distances()[np.ix_(positions, positions)])
    assert np.array_equal(*matrices)


def test_new_images_reuse_the_vocabulary_until_the_collection_has_doubled(files, tmp_path, monkeypatch):
    def build_index(count, **options):
        directory = write_files(tmp_path, dict(list(files.items())[:count]))
        return cbir.build_index(cbir.open_collection(directory), QUICK, **options)

    def get_digest(index):
        return index.scorer.part_scorers[1].vocabulary.digest

    first = build_index(4)
    assert np.array_equal(build_index(4).compute_all_distances(), first.compute_all_distances())
    counts, encode = [], CodeBatch.encode
    monkeypatch.setattr(
        keypoint_indexing.CodeBatch,
        "encode",
        lambda rows, words: counts.append(len(rows)) or encode(rows, words),
    )
    assert get_digest(build_index(7)) == get_digest(first)
    assert counts == [3]
    assert get_digest(first) != get_digest(build_index(9)) == get_digest(build_index(9, rebuild=True))


def test_index_settings_are_swept_on_shared_features(files):
    methods = cbir.method_grid(
        descriptor="keypoints", points=60, words=[4, 16], selectivity=[1, 3], shortlist=3, rerank="geometric"
    )
    assert len({method.parts[0].extractor for method in methods}) == 1
    runs = cbir.sweep(cbir.open_uploads(list(files.items())[:6]), methods, 1)
    assert runs.effects("map").keys() == {"words", "selectivity"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("color > geometric", "requires a keypoints part"),
        ("keypoints whiten=yes", "whiten=yes does not apply to keypoints"),
        ("keypoints distance=euclidean", "distance=euclidean does not apply to keypoints"),
        ("keypoints words=0", "minimum is 1"),
    ],
)
def test_invalid_settings(text, message):
    with pytest.raises(cbir.SettingError, match=message):
        cbir.parse_method(text)
    assert list_valid_rerankers(cbir.Method().parts) == ["none", "diffusion"]


def test_the_estimate_admits_the_sample_under_the_hosted_limits(sample):
    limits.use(limits.HOSTED)
    cost = cbir.estimate(sample, [INSTANCE], k=7)
    assert 360 * 600 * 72 + 60e6 < cost.peak_bytes < limits.HOSTED.index_bytes
    assert cost.evaluation_seconds > 360 * 30 * 1e-4
