"""Search results behave as a plain DataFrame, apart from their display."""

import copy
import gc
import pickle
import re
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT
from files import create_image

import cbir_core as cbir


@pytest.fixture(scope="module")
def sample_index():
    return cbir.build_index(cbir.open_collection("sample"))


@pytest.fixture
def results(sample_index):
    return sample_index.search("Banana/1.jpg", k=4)


def test_results_equal_a_plain_frame_on_either_side(sample_index, results):
    expected = pd.DataFrame(sample_index.list_results("Banana/1.jpg", k=4))
    pd.testing.assert_frame_equal(results, expected)
    pd.testing.assert_frame_equal(expected, results)
    assert (repr(results), results.attrs) == (repr(expected), {})


def test_results_pickle_as_a_plain_frame(results):
    data = pickle.dumps(results)
    assert b"cbir" not in data
    pd.testing.assert_frame_equal(pickle.loads(data), results)


@pytest.mark.parametrize(
    ("derive", "expected_ranks"),
    [
        (lambda frame: frame.head(2), "12"),
        (lambda frame: frame[2:].reset_index(drop=True), "34"),
        (lambda frame: frame[frame.distance > frame.distance[0]], "234"),
        (lambda frame: frame.sort_values("distance", ascending=False), "4321"),
        (lambda frame: frame[["path"]], "1234"),
        (lambda frame: frame.assign(score=[1, None, 2, 3]), "1234"),
        (copy.deepcopy, "1234"),
    ],
)
def test_derived_frames_keep_thumbnails_and_ranks(results, derive, expected_ranks):
    derived = derive(results)
    assert derived.search_context is results.search_context
    assert re.findall(r"<b>#(\d)", derived._repr_html_()) == list(expected_ranks)


@pytest.mark.parametrize(
    "derive",
    [
        lambda frame: frame.describe(),
        lambda frame: frame.describe(include="all"),
        lambda frame: frame.T,
        lambda frame: frame[:0],
        lambda frame: frame.isna(),
        lambda frame: frame.assign(path=frame.path.str.upper()),
        lambda frame: frame.groupby("label").agg({"path": ["first", "count"]}),
        lambda frame: pd.concat([frame, frame], axis=1),
        lambda frame: pd.concat([frame, pd.DataFrame(frame)]),
        pd.DataFrame,
    ],
)
def test_other_frames_display_as_tables(results, derive):
    derived = derive(results)
    assert derived._repr_html_() == pd.DataFrame(derived)._repr_html_()


def test_concatenated_searches_display_as_a_table(sample_index, results):
    combined = pd.concat([results, sample_index.search("Banana/1.jpg", k=1, wrong="Lime/1.jpg")])
    assert combined._repr_html_() == pd.DataFrame(combined)._repr_html_()


def test_results_retain_neither_the_index_nor_the_query_pixels(sample_index):
    index, pixels = cbir.build_index(sample_index.collection), np.array(create_image())
    results, explanation = index.search(pixels, k=2), index.explain(pixels, "Lime/1.jpg")
    references = [weakref.ref(value) for value in (index, index.scorer, index.encoder, pixels)]
    del index, pixels
    gc.collect()
    assert [reference() for reference in references] == [None] * 4
    assert (results._repr_html_().count("<img"), explanation._repr_html_().count("<img")) == (2, 1)


def test_a_script_imports_no_display_code_and_prints_nothing():
    script = """
import sys
import cbir_core as cbir
index = cbir.build_index(cbir.open_collection("sample"))
index.explain("Banana/1.jpg", index.list_results("Banana/1.jpg")[0].path)
print(sys.modules.keys() & {"pandas", "IPython", "cbir_core.notebook.renderers"})
"""
    process = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("set()\n", "")
