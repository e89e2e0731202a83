import io

import numpy as np
import pytest
from PIL import Image

import cbir_core as cbir
from cbir_core.methods.parsing import parse_method
from cbir_core.search.building import FUSION_SAMPLE_SIZE

METHOD_STRINGS = [
    "default",
    "moments grid=4 matching=optimal",
    "color + lbp grid=1 weight=0.5",
    "gradients whiten=yes",
    "color > diffusion",
    "best",
]


@pytest.fixture(scope="module")
def index(sample):
    return cbir.build_index(sample)


@pytest.fixture(scope="module", params=METHOD_STRINGS)
def any_index(request, sample):
    return cbir.build_index(sample, parse_method(request.param))


def test_a_member_is_excluded_under_any_of_its_paths(index, sample):
    results = index.search("Banana/1.jpg", k=500)
    assert list(results.columns) == ["path", "label", "distance"]
    assert set(results.path) == set(sample.paths) - {"Banana/1.jpg"}
    assert results.distance.is_monotonic_increasing
    file = sample.location / "Banana" / "1.jpg"
    for name in (file, str(file), "./Banana/1.jpg", "Banana\\1.jpg", ["Banana/1.jpg"]):
        assert index.search(name, k=500).equals(results)


@pytest.mark.slow
def test_a_copy_finds_its_original_first_in_any_form(any_index, sample, tmp_path):
    data = sample.read("Carrot/3.jpg")
    (tmp_path / "copy.jpg").write_bytes(data)
    image = Image.open(io.BytesIO(data))
    member_results = any_index.list_results("Carrot/3.jpg", 5)
    for query in (data, tmp_path / "copy.jpg", str(tmp_path / "copy.jpg"), image, np.asarray(image)):
        first, *rest = any_index.list_results(query, 6)
        assert (first.path, first.distance) == ("Carrot/3.jpg", pytest.approx(0, abs=1e-6))
        assert [result.path for result in rest] == [result.path for result in member_results]


def test_an_explanation_sums_to_the_returned_distance(any_index, sample):
    for query in ("Tomato/2.jpg", Image.open(sample.location / "Banana/5.jpg").crop((0, 0, 200, 150))):
        for result in any_index.list_results(query, 359)[::51]:
            explanation = any_index.explain(query, result.path)
            assert explanation.total == pytest.approx(result.distance, rel=1e-6)
            assert sum(part.contribution for part in explanation.parts) == pytest.approx(explanation.fused)
            assert bool(explanation.lifted_by) == (explanation.total < explanation.fused * (1 - 1e-6))
            for part in explanation.parts:
                assert sum(part.matrix[pair] for pair in part.pairs) == pytest.approx(part.total)
                assert len(part.pairs) == part.part.blocks


def test_all_distances_are_those_of_single_searches(any_index):
    all_distances = any_index.compute_all_distances()
    for position in (0, 63, 64, 359):
        single_row = any_index.compute_distances(any_index.encoder.members.take([position]))[0]
        np.testing.assert_allclose(all_distances[position], single_row, rtol=1e-6, atol=1e-9)


def test_fusion_weights_are_in_units_of_the_mean_distance(sample):
    color, lbp = (
        cbir.build_index(sample, cbir.Method(name)).compute_all_distances() for name in ("color", "lbp")
    )
    off_diagonal = np.nonzero(~np.eye(FUSION_SAMPLE_SIZE, dtype=bool))  # the first images by content hash
    expected = 0.25 * color / color[off_diagonal].mean() + 0.75 * lbp / lbp[off_diagonal].mean()
    fused = cbir.build_index(sample, parse_method("color + lbp weight=3"))
    np.testing.assert_allclose(fused.compute_all_distances(), expected)
    assert fused.scorer.compute_pair_distance(
        fused.encoder.members.take([3]), fused.encoder.members.take([50])
    ) == pytest.approx(expected[3, 50])


@pytest.mark.parametrize("method_string", ["color whiten=yes > diffusion", "best"])
@pytest.mark.parametrize(
    "sample_indices", [[0], [0, 30], [0, 30, 60], [0, 0], [0, 0, 0], [0, 30, 0], [0] * 20 + [30]]
)
def test_tiny_collections_and_copies(sample, method_string, sample_indices):
    uploads = [(f"{number}.jpg", sample.read(sample.paths[row])) for number, row in enumerate(sample_indices)]
    index = cbir.build_index(cbir.open_uploads(uploads), parse_method(method_string))
    sample_indices = [sample_indices[int(path.removesuffix(".jpg"))] for path in index.paths]
    is_copy = np.equal.outer(sample_indices, sample_indices)
    distances = index.compute_all_distances()
    assert (distances[is_copy] < 1e-9).all() and (distances[~is_copy] > 1e-3).all()
    assert len(index.list_results("0.jpg", 50)) == len(sample_indices) - 1
    external_results = index.list_results(sample.read("Tomato/1.jpg"), 50)
    assert len(external_results) == len(sample_indices)
    assert index.explain(sample.read("Tomato/1.jpg"), external_results[0].path).total == pytest.approx(
        external_results[0].distance
    )


def test_duplicates_are_grouped(sample):
    banana, tomato = sample.read("Banana/1.jpg"), sample.read("Tomato/1.jpg")
    index = cbir.build_index(cbir.open_uploads([("a.jpg", banana), ("b.jpg", tomato), ("c.jpg", banana)]))
    assert index.catalog.list_duplicates() == [["a.jpg", "c.jpg"]]
    assert index.list_results("a.jpg", 1) == [("c.jpg", None, 0)]


@pytest.mark.parametrize(
    ("query", "k", "message"),
    [
        ("Banana/99.jpg", 10, "neither a file nor an image of sample"),
        (b"not an image", 10, "Not an image"),
        (7, 10, "not int"),
        (None, 10, "at least one example"),
        ([], 10, "at least one example"),
        *(("Banana/1.jpg", k, "whole number") for k in (0, -1, 2.5, "3")),
    ],
)
def test_an_invalid_query_raises_a_specific_error(index, query, k, message):
    with pytest.raises(cbir.CbirError, match=message):
        index.search(query, k)


def test_only_a_member_can_be_explained(index):
    with pytest.raises(cbir.CbirError, match="not in the collection"):
        index.explain("Banana/1.jpg", "Banana/99.jpg")
