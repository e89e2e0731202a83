"""One registration adds a measure to evaluations, comparisons, sweeps and exports."""

import dataclasses
import json
import math

import numpy as np
import pytest
from files import build_1d_index

import cbir_core as cbir
from cbir_core.evaluation import MEASURES, Measure, get_measures_key
from cbir_core.report import build_ladder_report, evaluation_report, sweep_report

# The first relevant images are at ranks 1, 1, 3 (category a) and 4, 3 (category b).
COORDINATES = {"a/0.png": 0, "a/1.png": 1, "b/3.png": 3, "a/7.png": 7, "b/12.png": 12, "c/20.png": 20}
RECIPROCAL_RANK = Measure("mrr", "MRR", "", lambda ranks, k: 1 / ranks[:, 0])


@pytest.fixture(autouse=True)
def unregister_measure():
    yield
    MEASURES.unregister("mrr")


@pytest.fixture
def index():
    return build_1d_index(COORDINATES)


def test_a_registered_measure_is_evaluated_and_compared(index):
    MEASURES.register(RECIPROCAL_RANK)
    run = cbir.evaluate(index)
    assert run.per_query.mrr.tolist() == pytest.approx([1, 1, 1 / 3, 1 / 4, 1 / 3])
    assert run.ceiling["mrr"] == 1 and math.isnan(run.chance["mrr"])
    assert cbir.compare(run, [run], "MRR")[0].measure == "mrr"


def test_a_missing_chance_level_is_a_dash_or_null(index):
    run = cbir.evaluate(index, measures=[RECIPROCAL_RANK])
    for report in evaluation_report(run), sweep_report([run], "mrr"), build_ladder_report({"Step": run}):
        for text in report.to_markdown(), report.to_latex(), report.to_csv():
            assert "–" in text and "nan" not in text
        assert '"mrr": null}' in json.dumps(report.data, allow_nan=False)


def test_the_key_changes_with_the_registered_measures():
    keys = [get_measures_key()]
    for measure in RECIPROCAL_RANK, dataclasses.replace(RECIPROCAL_RANK, score=lambda ranks, k: -ranks[:, 0]):
        MEASURES.register(measure, replace=True)
        keys.append(get_measures_key())
    assert len(set(keys)) == 3 and get_measures_key() == keys[-1]
    MEASURES.unregister("mrr")
    assert get_measures_key() == keys[0]


def test_runs_with_different_measures_are_rejected(index):
    with pytest.raises(cbir.CbirError, match="same measures"):
        cbir.compare(cbir.evaluate(index), [cbir.evaluate(index, measures=[RECIPROCAL_RANK])])


def test_a_difference_interval_can_exceed_one(index):
    run = cbir.evaluate(index, measures=[Measure("scaled", "Scaled", "", lambda ranks, k: 10 / ranks[:, 0])])
    assert cbir.compare(run, [run], "scaled")[0].overall.estimate.high > 1


@pytest.mark.parametrize("score", [lambda ranks, k: 0.5, lambda ranks, k: np.full(len(ranks), np.nan)])
def test_invalid_scores_name_the_measure(score, index):
    with pytest.raises(cbir.CbirError, match="'mrr' must return finite scores"):
        cbir.evaluate(index, measures=[dataclasses.replace(RECIPROCAL_RANK, score=score)])


def test_a_registered_measure_shadows_an_optional_built_in_one_until_it_is_removed(index):
    built_in = MEASURES["mrr"]
    MEASURES.register(RECIPROCAL_RANK)
    for measure in RECIPROCAL_RANK, dataclasses.replace(RECIPROCAL_RANK, name="map"):
        with pytest.raises(cbir.SettingError, match="already registered"):
            MEASURES.register(measure)
    MEASURES.unregister("mrr")
    assert MEASURES["mrr"] is built_in and "mrr" not in cbir.evaluate(index).overall
