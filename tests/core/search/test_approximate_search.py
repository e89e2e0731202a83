"""Approximate search: the setting, its results, their evaluation and the recall curve."""

import numpy as np
import pytest

import cbir_core as cbir
from cbir_core.experiments import measure_recall_curve
from cbir_core.methods import build_method, get_options
from cbir_core.search import candidate_index


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("default search=approximate", "color search=approximate"),
        ("color Effort = 64 search=approximate grid=1", "color grid=1 search=approximate"),
        (
            "lbp effort=8+color>diffusion search=approximate",
            "lbp + color > diffusion search=approximate effort=8",
        ),
        ("color search=exact", "color"),
    ],
)
def test_method_strings_and_options_round_trip(text, expected):
    method = cbir.parse_method(text)
    assert str(method) == expected
    assert cbir.parse_method(expected) == build_method(get_options(method)) == method


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("color effort=4", "applies only to search=approximate"),
        ("color search=fast", "exact, approximate"),
        ("color search=approximate effort=0", "minimum is 1"),
        ("color search=approximate effort=1 effort=2", "two values"),
        ("instance search=approximate", "does not apply to keypoints"),
    ],
)
def test_invalid_settings_are_rejected(text, message):
    with pytest.raises(cbir.SettingError, match=message):
        cbir.parse_method(text)


def test_a_grid_applies_effort_only_to_approximate_search():
    methods = cbir.method_grid(search=["exact", "approximate"], effort=[1, 2])
    assert [method.effort for method in methods] == [None, 1, 2]


def test_replacing_parts_keeps_the_search_where_it_applies():
    method = cbir.Method(search="approximate", effort=3)
    assert method.replace_parts([cbir.Part("lbp")]).effort == 3
    assert method.replace_parts([cbir.Part("keypoints")]).search == "exact"


@pytest.mark.parametrize(
    "text", ["color", "color grid=4 matching=aligned", "color + lbp whiten=yes > diffusion"]
)
def test_an_effort_that_covers_the_collection_gives_the_exact_distances(sample, text):
    exact, approximate = (
        cbir.build_index(sample, cbir.parse_method(text + suffix)) for suffix in ("", " search=approximate")
    )
    queries = exact.encoder.members.take(range(10))
    np.testing.assert_allclose(
        approximate.compute_distances(queries), exact.compute_distances(queries), atol=1e-9
    )


def test_evaluation_scores_what_a_search_returns(sample):
    index = cbir.build_index(sample, cbir.Method(search="approximate", effort=1))
    run = cbir.evaluate(index)
    for row in range(0, len(index), 7):
        path = run.queries[row]
        label, results = index.labels[index.positions[path]], index.list_results(path, len(index))
        assert len(results) <= 15
        ranks = np.flatnonzero([result.label == label for result in results]) + 1
        expected = (np.arange(1, len(ranks) + 1) / ranks).sum() / (index.labels.count(label) - 1)
        assert run.scores["map"][row] == pytest.approx(expected)


def test_the_curve_agrees_with_the_searches(sample):
    exact = cbir.build_index(sample)
    approximate = cbir.build_index(sample, cbir.Method(search="approximate", effort=1))
    shared_counts = [
        len(set(exact.list_results(path)) & set(approximate.list_results(path))) for path in exact.paths[:30]
    ]
    curve = measure_recall_curve(exact, query_count=30)
    assert curve.points[0].recall == pytest.approx(np.mean(shared_counts) / 10)
    assert 0.5 < curve.points[0].recall < curve.points[-1].recall == 1
    assert curve.points[-1].candidate_count == len(exact)


def test_the_candidate_index_is_cached(sample, monkeypatch):
    method = cbir.Method(search="approximate", effort=2)
    expected = cbir.build_index(sample, method).list_results("Lemon/2.jpg")
    monkeypatch.setattr(candidate_index, "Embedding", None)
    assert cbir.build_index(sample, method).list_results("Lemon/2.jpg") == expected


@pytest.mark.parametrize("image_count", [1, 2, 3])
@pytest.mark.parametrize("text", ["color", "lbp whiten=yes"])
def test_tiny_collections(sample, image_count, text):
    index = cbir.build_index(
        sample.select_subset(range(image_count)), cbir.parse_method(f"{text} search=approximate")
    )
    assert len(index.list_results(sample.read("Lemon/2.jpg"))) == image_count
    if image_count == 1:
        with pytest.raises(cbir.CbirError, match="at least 2 images"):
            measure_recall_curve(index)
    else:
        assert measure_recall_curve(index).points[0].recall == 1
