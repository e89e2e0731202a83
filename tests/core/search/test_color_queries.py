"""Colour queries: near shades, painted layouts, unpainted blocks, feedback and the choice of method."""

import numpy as np
import pytest
from files import encode_image
from hypothesis import given
from hypothesis import strategies as st
from reference_implementations import BLOCK_DISTANCES, compute_mshp_pairs
from scipy.optimize import linear_sum_assignment

import cbir_core as cbir
from cbir_core.imaging import SPACES, paint_blocks
from cbir_core.methods import select_query_method

PARTIAL_PAINTING = ["#4080ff", None, None, "orange"]


def index_paintings(paintings, method="color"):
    uploads = [(f"{name}.png", encode_image(paint_blocks(colors))) for name, colors in paintings.items()]
    return cbir.build_index(cbir.open_uploads(uploads), cbir.parse_method(method))


def list_names(index, **query):
    return [result.path.removesuffix(".png") for result in index.list_results(**query)]


@pytest.fixture(scope="module")
def index(sample):
    return cbir.build_index(sample, select_query_method(cbir.Method(), color=True))


@pytest.mark.parametrize("color", ["#e8781e", "orange"])
def test_orange_finds_oranges_and_carrots(sample, index, color):
    for candidate in index, cbir.build_index(sample):
        assert candidate.search(color=color).label.isin(["Orange", "Carrot"]).sum() >= 8


def test_red_finds_no_oranges(index):
    assert index.search(color="red").label.isin(["Tomato", "Apple", "Pepper"]).all()


@pytest.mark.parametrize("space", [name for name in SPACES if name != "gray"])
@pytest.mark.parametrize("bins", [6, 8, 32])
def test_each_flat_color_finds_itself_first(space, bins):
    names = "red", "yellow", "green", "blue", "black", "white", "gray"
    index = index_paintings({name: name for name in names}, f"color space={space} bins={bins}")
    assert tuple(list_names(index, color=name)[0] for name in names) == names


@pytest.mark.parametrize(
    ("method", "color", "neighbor"),
    [
        ("color", (200, 0, 2), (200, 2, 0)),
        ("color", (200, 2, 0), (200, 0, 2)),
        ("color space=rgb bins=2", (127, 20, 20), (129, 20, 20)),
        ("color space=gray bins=4", (127, 127, 127), (129, 129, 129)),
    ],
)
def test_a_shade_across_a_bin_boundary_counts(method, color, neighbor):
    index = index_paintings({"neighbor": neighbor, "other": "#e0ffff"}, method)
    near, far = index.list_results(color=color)
    assert near.path == "neighbor.png" and near.distance < far.distance - 0.3


@given(st.tuples(*[st.integers(0, 254)] * 3), st.integers(0, 2))
def test_distances_change_smoothly_with_the_color(index, color, channel):
    changed = tuple(level + (position == channel) for position, level in enumerate(color))
    first, second = (index.compute_distances(index.encoder.encode_query(color=c)) for c in (color, changed))
    assert np.abs(first - second).max() < 0.4  # of a range of 4, which a flat painting would cross


def test_only_the_aligned_matching_tells_layouts_apart():
    paintings = {"inverted": ["green"] * 2 + ["blue"] * 2, "upright": ["blue"] * 2 + ["green"] * 2}
    aligned = index_paintings(paintings, str(select_query_method(cbir.Method(), color=True)))
    assert list_names(aligned, color=paintings["upright"]) == ["upright", "inverted"]
    first, second = index_paintings(paintings).list_results(color=paintings["upright"])
    assert first.distance == second.distance


@pytest.mark.parametrize("distance", ["intersection", "euclidean", "cosine", "hellinger"])
@pytest.mark.parametrize("matching", ["aligned", "mshp", "optimal"])
def test_unpainted_blocks_equal_a_rectangular_matching(sample, distance, matching):
    index = cbir.build_index(sample, cbir.Method(bins=4, distance=distance, matching=matching))
    for path, _, actual in index.list_results(color=PARTIAL_PAINTING, k=360)[::60]:
        explanation = index.explain(result=path, color=PARTIAL_PAINTING)
        (part,) = explanation.parts
        matrix = np.array(
            [[BLOCK_DISTANCES[distance](h, g) for g in part.result_blocks] for h in part.query_blocks[::3]]
        )
        expected = {
            "aligned": matrix[0, 0] + matrix[1, 3],
            "mshp": sum(matrix[pair] for pair in compute_mshp_pairs(matrix)),
            "optimal": matrix[linear_sum_assignment(matrix)].sum(),
        }[matching]
        assert actual == pytest.approx(expected, abs=1e-5) and explanation.total == pytest.approx(actual)
        assert sorted(row for row, _ in part.pairs) == [0, 3] and np.isnan(part.matrix[1:3]).all()


def test_unpainted_blocks_are_ignored_by_a_plugin_distance_and_a_fusion():
    @cbir.register_distance
    def cubic(queries, candidates):
        return (np.abs(queries[:, np.newaxis] - candidates) ** 3).sum(axis=2)

    paintings = {"a": ["blue", "black", "black", "orange"], "b": ["blue", "red", "white", "orange"]}
    index = index_paintings(
        paintings, "color distance=cubic matching=aligned + bin-sums grid=2 matching=aligned"
    )
    first, second = index.list_results(color=PARTIAL_PAINTING)
    assert first.distance == second.distance


def test_a_partial_painting_leaves_the_index_unchanged(index):
    expected = index.list_results("Lemon/2.jpg")
    index.list_results(color=PARTIAL_PAINTING)
    assert index.list_results("Lemon/2.jpg") == expected


@pytest.mark.parametrize("color", ["yellow", ["yellow", None, None, None]])
def test_feedback_finds_more_of_the_judged_category(index, color):
    initial = index.search(color=color, k=20)
    judged, is_right = initial.path[:10], initial.label[:10] == "Lemon"
    refined = index.search(color=color, right=judged[is_right], wrong=judged[~is_right])
    assert not set(refined.path) & set(judged)
    assert (refined.label == "Lemon").sum() > (initial.label[10:] == "Lemon").sum()


def test_the_color_still_counts_beside_a_wrong_example(index):
    assert index.search(color="red", wrong="Lemon/2.jpg").label.isin(["Tomato", "Apple", "Pepper"]).all()


def test_diffusion_is_explained(sample):
    index = cbir.build_index(sample, cbir.Method(rerank="diffusion"))
    path, label, distance = index.list_results(color="#e8781e")[0]
    explanation = index.explain(None, path, color="#e8781e")
    assert label in ("Orange", "Carrot") and explanation.fused > explanation.total == pytest.approx(distance)


@pytest.mark.parametrize(
    ("method", "query", "message"),
    [
        ("lbp", {"color": "red"}, "lbp is not a plain colour histogram. Use the descriptor color"),
        ("color + lbp", {"color": "red"}, "lbp is not"),
        ("color whiten=yes", {"color": "red"}, "whiten=no"),
        ("color", {"color": ["red"] * 16}, "takes 1 or 4. Change the count, or use grid=4"),
        ("color", {"color": "red", "image": "a.png"}, "can't be combined"),
        ("color", {"color": "red", "text": "a bus"}, "can't be combined"),
        ("color", {"color": "red", "region": (0, 0, 5, 5)}, "one query image, got 0"),
        ("color", {"text": "a bus"}, "no text encoder. Use the descriptor siglip"),
        ("color", {}, "at least one example"),
    ],
)
def test_unanswerable_queries_are_rejected(method, query, message):
    with pytest.raises(cbir.CbirError, match=message):
        index_paintings({"a": "red", "b": "blue"}, method).search(**query)


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("lbp", {}, "lbp"),
        ("lbp", {"text": True}, "siglip"),
        ("siglip > diffusion", {"text": True}, "siglip > diffusion"),
        ("best", {"color": True}, "color bins=18x6x4 matching=aligned"),
        ("color", {"color": "red"}, "color bins=18x6x4"),
        ("color space=rgb", {"color": ["red"] * 16}, "color space=rgb grid=4 matching=aligned"),
        ("color bins=4 matching=optimal", {"color": True}, "color bins=4x4x4 matching=optimal"),
        ("color", {"color": ["red"] * 16, "keep": ["bins", "grid", "matching"]}, "color"),
        ("bin-sums", {"color": True}, "bin-sums"),
    ],
)
def test_select_query_method(method, options, expected):
    assert str(select_query_method(cbir.parse_method(method), **options)) == expected
