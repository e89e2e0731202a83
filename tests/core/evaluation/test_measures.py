import itertools

import numpy as np
import pytest
import pytrec_eval
from files import build_1d_index
from hypothesis import given
from hypothesis import strategies as st

import cbir_core as cbir
from cbir_core import trec
from cbir_core.evaluation import MEASURES, confusion, formulas, judge_rankings, parse_measure, score_ranking
from cbir_core.report import serialize_evaluation

COORDINATES = {
    "a/0.png": 0,
    "a/1.png": 1,
    "b/3.png": 3,
    "a/7.png": 7,
    "b/12.png": 12,
    "c/20.png": 20,
    "30.png": 30,
}


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "precision": 1 / 2,
        "recall": 1 / 3,
        "precision@3": 2 / 3,
        "f1": 2 / 5,
        "success@1": 1,
        "map": 13 / 18,
        "map@2": 1 / 3,
        "map@r": (1 + 2 / 3) / 3,
        "crossover": 2 / 3,
        "mrr": 1,
        "ndcg@3": (1 + 3 / 2) / (3 + 1 / np.log2(3) + 1 / 2),
        "map-trapezoid": ((1 + 1) + (1 / 2 + 2 / 3) + (2 / 5 + 3 / 6)) / 2 / 3,
        "ns-score": 2,
        "anmrr": (10 / 3 - 2) / (1.25 * 6 - 2),  # K = min(4 * 3, 2 * 3)
    }.items(),
)
def test_scores_of_one_ranking_equal_hand_worked_values(name, expected):
    """Without the junk, the relevant images are at ranks 1, 3 and 6."""
    assert score_ranking([-1, 1, 0, -1, 3, 0, 0, 1], name, 2) == pytest.approx(expected)


def test_anmrr_penalizes_ranks_beyond_its_window():
    grades = [0, 1, 0, 0, 0, 0, 1, 0, 0]
    assert score_ranking(grades, "anmrr") == pytest.approx(((2 + 5) / 2 - 1.5) / (5 - 1.5))
    assert score_ranking(grades, "anmrr", max_relevant_count=9) == pytest.approx((4.5 - 1.5) / (10 - 1.5))
    assert (score_ranking([1, 1, 0], "anmrr"), score_ranking([0, 0, 1], "anmrr")) == (0, 1)


def test_the_anmrr_window_depends_on_the_largest_category():
    # The relevant image of b/3.png is at rank 4, and K = min(4 * 1, 2 * 2).
    run = cbir.evaluate(build_1d_index(COORDINATES), measures=["anmrr"])
    assert run.scores["anmrr"][3] == pytest.approx((4 - 1) / (5 - 1))
    assert run.ceiling["anmrr"] == 0


def test_interpolated_precision_equals_known_values():
    ranks = formulas.find_relevant_ranks(np.array([[1, 0, 1, 0, 0, 1]], bool))
    assert formulas.compute_interpolated_precision(ranks)[0, :21] == pytest.approx(
        [1] * 7 + [2 / 3] * 7 + [1 / 2] * 7
    )


@pytest.mark.parametrize(
    "name", ["ndgc", "ndcg@0", "ndcg@", "ndcg@r", "map@-1", "anmrr@5", "map@" + "9" * 5000]
)
def test_an_invalid_measure_name_is_a_setting_error(name):
    with pytest.raises(cbir.SettingError):
        parse_measure(name)


def test_measure_names_have_one_spelling():
    run = cbir.evaluate(build_1d_index(COORDINATES), 2, measures=["nDCG@020", "MAP_trapezoid", "precision@2"])
    assert list(run.overall)[4:] == ["ndcg@20", "map-trapezoid", "precision@2"]
    assert "precision@2" not in run.distinct_titles and run.get_measure("recall@2").name == "recall"
    with pytest.raises(cbir.SettingError, match=r"measures=\['mrr'\]"):
        cbir.compare(run, [run], "mrr")


def test_unequal_categories_with_a_singleton_and_an_unlabeled_image():
    run = cbir.evaluate(build_1d_index(COORDINATES), k=2)
    assert (run.image_count, run.singleton_count, run.unlabeled_count, run.categories) == (
        7,
        1,
        1,
        ["a", "b"],
    )
    # Their relevant images are at ranks (1, 3), (1, 3), (3, 4), (4) and (3).
    assert run.queries == ["a/0.png", "a/1.png", "a/7.png", "b/3.png", "b/12.png"]
    assert run.scores["map"] == pytest.approx([5 / 6, 5 / 6, 5 / 12, 1 / 4, 1 / 3])
    assert run.per_category.precision.to_dict() == pytest.approx({"a": 1 / 3, "b": 0})
    assert run.precision == pytest.approx(1 / 6)
    assert serialize_evaluation(run)["mean_of_queries"]["precision"] == pytest.approx(1 / 5)
    assert (run.curves["precision"][1], run.curves["recall"][1]) == pytest.approx((run.precision, run.recall))
    assert run.get_confusion_matrix([0, 1]) == pytest.approx(np.array([[1 / 3, 2 / 3, 0], [3 / 4, 0, 1 / 4]]))


def test_a_counted_query_ranks_before_its_duplicate():
    run = cbir.evaluate(
        build_1d_index({"a/1.png": 0, "a/2.png": 5, "b/1.png": 0, "b/2.png": 5}), 1, count_query=True
    )
    assert (run.precision, run.recall) == (1, 1 / 2)


def test_k_above_the_size_still_divides_by_k():
    run = cbir.evaluate(build_1d_index(COORDINATES), k=100)
    assert (run.precision, run.recall) == pytest.approx(((2 + 1) / 2 / 100, 1))


@pytest.mark.parametrize("coordinates", [{"1.png": 1, "2.png": 2}, {"a/1.png": 1, "b/1.png": 2}])
def test_without_categories_the_error_explains_labeling(coordinates):
    with pytest.raises(cbir.CbirError, match=r"labels\.csv"):
        cbir.evaluate(build_1d_index(coordinates))


@pytest.mark.parametrize("fixed_hits", [0, 1])
@pytest.mark.parametrize(
    ("grades", "k"), [([3, 1, 2, 0, 0, 0], 2), ([1, 1], 1), ([1, 1, 0, 0, 0, 0, -1], 9), ([1, 0, 0, 0], 3)]
)
def test_chance_and_bounds_hold_over_every_possible_ranking(grades, k, fixed_hits):
    orders = np.array(
        [[0] * fixed_hits + list(order) for order in itertools.permutations(range(fixed_hits, len(grades)))]
    )
    ranking = judge_rankings(orders, np.tile(grades, (len(orders), 1)), fixed_hits)
    worst, best, _ = ranking.build_extremes(is_complete=True)
    for measure in map(parse_measure, [*MEASURES, "map@3", "map@r", "ndcg@2", "mrr@2"]):
        scores = measure.compute_scores(ranking, k)
        assert measure.compute_chance(best, k)[0] == pytest.approx(scores.mean()), measure.name
        low, high = sorted(measure.compute_scores(extreme, k)[0] for extreme in (worst, best))
        assert high == pytest.approx(scores.max()), measure.name
        if fixed_hits and measure.name.startswith("ndcg"):  # the bound ignores which grade the query has
            assert low <= scores.min()
        else:
            assert low == pytest.approx(scores.min()), measure.name


def test_a_perfect_method_is_at_its_ceiling_and_its_interval_ends_there():
    run = cbir.evaluate(build_1d_index({"a/1.png": 0, "a/2.png": 1, "b/1.png": 8, "b/2.png": 9}))
    assert run.ceiling == run.overall == {"precision": 0.1, "recall": 1, "map": 1, "crossover": 1}
    assert {name: interval.high for name, interval in run.intervals.items()} == run.ceiling
    assert run.intervals["precision"].low == 0.1  # the first 10 hold all three other images


def test_worst_and_best_queries_follow_the_measure(sample):
    run = cbir.evaluate(cbir.build_index(sample), measures=["anmrr"])
    for measure in run.measures:
        worst, best = run.find_extreme_queries(0, 30, measure)
        assert run.scores[measure][worst].tolist() == sorted(
            run.scores[measure][run.query_categories == 0], reverse=measure == "anmrr"
        )
        assert best == worst[::-1]


@pytest.mark.parametrize("k", [150, 10**9])
def test_the_confusion_matrix_follows_k(sample, k):
    run = cbir.evaluate(cbir.build_index(sample), k)
    fractions = run.get_confusion_matrix(range(12))
    assert run.confusion_depth == min(k, 359)
    assert fractions.diagonal() * run.confusion_depth == pytest.approx(
        run.compute_category_scores("precision") * k
    )
    assert fractions[:, :12].sum(axis=1) == pytest.approx(np.ones(12))


def test_the_confusion_matrix_is_limited_to_the_largest_categories(monkeypatch):
    monkeypatch.setattr(confusion, "MAX_CONFUSION_CATEGORIES", 1)
    run = cbir.evaluate(build_1d_index(COORDINATES), k=2)
    assert run.get_confusion_matrix([0]) == pytest.approx(np.array([[1 / 3, 2 / 3]]))
    with pytest.raises(cbir.LimitError, match="largest categories"):
        run.get_confusion_matrix([0, 1])


def assert_trec_eval_agrees(index, protocol, k):
    run = cbir.evaluate(index, k, protocol)
    qrels, run_lines = (
        "".join(generate(index, protocol)).splitlines()
        for generate in (trec.generate_qrels_lines, trec.generate_run_lines)
    )
    names = {"precision": f"P_{k}", "recall": f"recall_{k}", "map": "map", "crossover": "Rprec"}
    evaluator = pytrec_eval.RelevanceEvaluator(pytrec_eval.parse_qrel(qrels), set(names.values()))
    expected = evaluator.evaluate(pytrec_eval.parse_run(run_lines))
    assert len(expected) == len(run.queries)
    for measure, name in names.items():
        assert run.scores[measure] == pytest.approx(
            [expected[trec.encode_id(path)][name] for path in run.queries]
        )


@given(
    st.lists(st.tuples(st.sampled_from(["a b/", "é/", "%20/", ""]), st.integers(0, 3)), max_size=10),
    st.booleans(),
    st.integers(1, 15),
)
def test_trec_eval_agrees_under_many_ties(members, count_query, k):
    members = [("a b/", 0), ("a b/", 1), ("é/", 0), *members]
    index = build_1d_index(
        {f"{directory}{number}.png": coordinate for number, (directory, coordinate) in enumerate(members)}
    )
    assert_trec_eval_agrees(index, cbir.Protocol(count_query), k)


@pytest.mark.parametrize("method", [cbir.Method(), cbir.Method(bins=1, grid=1)], ids=["default", "all tied"])
@pytest.mark.parametrize("protocol", [cbir.Protocol(), cbir.Protocol(True, 3)], ids=str)
def test_trec_eval_agrees_on_the_sample(sample, method, protocol):
    assert_trec_eval_agrees(cbir.build_index(sample, method), protocol, 10)


def test_trec_eval_agrees_on_wang(wang_images):
    assert_trec_eval_agrees(cbir.build_index(wang_images), cbir.Protocol(per_category=10), 10)


def test_trec_eval_agrees_on_external_queries(sample):
    index = cbir.build_index(sample.select_subset(range(0, 120, 2)))
    assert_trec_eval_agrees(index, cbir.Protocol(queries=sample.select_subset(range(0, 120, 3))), 5)
