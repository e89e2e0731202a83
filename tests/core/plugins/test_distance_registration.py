import pickle
import subprocess
import sys
import threading

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import cbir_core as cbir
from cbir_core.matching import DISTANCES, callable_distance
from cbir_core.plugins import reload_edited_plugins

PLUGIN = """import cbir_core as cbir

@cbir.register_distance
def {}(queries, candidates):
    return {} * abs(queries[:, None] - candidates).sum(axis=2)
"""


def compute_skewed(queries, candidates):
    return np.maximum(queries[:, np.newaxis] - candidates, 0).max(axis=2) - 5


@pytest.mark.parametrize(
    "text", ["color bins=4 {}", "moments {} matching=aligned", "lbp whiten=yes {} + color > diffusion"]
)
def test_a_callable_equals_the_built_in_distance(sample, text):
    cbir.register_distance(lambda queries, candidates: cdist(queries, candidates, "cityblock"), name="l1")
    own, built_in = (
        cbir.build_index(sample, cbir.parse_method(text.format(f"distance={name}")))
        for name in ("l1", "manhattan")
    )
    assert own.compute_all_distances() == pytest.approx(built_in.compute_all_distances(), abs=1e-4)
    explanation = own.explain("Lemon/2.jpg", "Banana/1.jpg")
    assert explanation.total == pytest.approx(built_in.explain("Lemon/2.jpg", "Banana/1.jpg").total, abs=1e-4)
    assert not explanation.parts[0].compute_bin_shares(0, 0).any()


def test_an_asymmetric_negative_distance_is_matched_in_bounded_batches(sample, monkeypatch):
    monkeypatch.setattr(callable_distance, "MAX_BROADCAST_VALUES", 5000)

    @cbir.register_distance
    def skewed(queries, candidates):
        assert queries.size * len(candidates) <= 5000
        return compute_skewed(queries, candidates)

    index = cbir.build_index(sample, cbir.Method(bins=2, distance="skewed", matching="optimal"))
    blocks = index.encoder.members.vectors[0].to_dense()
    cells = [compute_skewed(query, candidate) for query in blocks for candidate in blocks]
    expected = [matrix[linear_sum_assignment(matrix)].sum() for matrix in cells]
    assert index.compute_all_distances().ravel() == pytest.approx(expected)


@pytest.mark.parametrize("text", ["color distance={} > diffusion", "color distance={} + lbp"])
def test_a_negative_offset_changes_no_ranking(sample, text):
    cbir.register_distance(cdist, name="plain")
    cbir.register_distance(lambda queries, candidates: cdist(queries, candidates) - 9, name="shifted")
    plain, shifted = (
        cbir.build_index(sample, cbir.parse_method(text.format(name))) for name in ("plain", "shifted")
    )
    for examples in ({}, {"wrong": "Banana/1.jpg"}):
        expected = plain.search("Lemon/2.jpg", **examples).path.tolist()
        assert shifted.search("Lemon/2.jpg", **examples).path.tolist() == expected


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, b: cdist(a, b) * np.nan, "broken returned NaN"),
        (lambda a, b: cdist(b, a), "broken returned float64 of shape"),
        (lambda a, b: None, "broken returned object"),
        (lambda a, b: 1 / 0, "broken failed: ZeroDivisionError"),
    ],
)
def test_a_bad_result_names_the_distance(sample, function, message):
    cbir.register_distance(function, name="broken")
    with pytest.raises(cbir.CbirError, match=message):
        cbir.build_index(sample, cbir.Method(distance="broken")).search("Lemon/2.jpg")


def test_a_built_in_name_is_refused():
    with pytest.raises(cbir.SettingError, match="built-in"):
        cbir.register_distance(cdist, name="cosine")


def test_a_file_with_only_a_distance_reloads_and_methods_keep_their_code(sample, tmp_path):
    (file := tmp_path / "plugin.py").write_text(PLUGIN.format("scaled", 1))
    assert cbir.load_plugin(file) == []
    before = cbir.Method(distance="scaled")
    file.write_text(PLUGIN.format("scaled", 2))
    reload_edited_plugins()
    after = cbir.Method(distance="scaled")
    assert before != after and before.key != after.key and before.version != after.version
    file.write_text(PLUGIN.format("renamed", 2))
    reload_edited_plugins()
    assert "scaled" not in DISTANCES
    first, second = (cbir.build_index(sample, method).compute_all_distances() for method in (before, after))
    assert second == pytest.approx(2 * first)

    code = "import pickle, sys, numpy; m = pickle.load(sys.stdin.buffer); e = numpy.eye(2); "
    code += "print(m, m.parts[0].distance_entry.compute_matrix(e, e)[0, 1])"
    output = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(after))
    assert output.strip() == b"color distance=scaled 4.0"


def test_a_method_pickles_even_if_its_function_does_not():
    lock = threading.Lock()
    cbir.register_distance(lambda queries, candidates: lock and cdist(queries, candidates), name="locked")
    assert pickle.loads(pickle.dumps(method := cbir.Method(distance="locked"))) == method
