import dataclasses

import numpy as np
import pytest
from files import build_1d_index
from scipy.spatial.distance import cdist

import cbir_core as cbir
from cbir_core import limits
from cbir_core.matching import compute_root_distances
from cbir_core.methods.parsing import parse_method
from cbir_core.search.feedback import (
    KERNEL_GAMMA,
    compute_example_distances,
    learn_distances,
)


@pytest.fixture(scope="module")
def index(sample):
    return cbir.build_index(sample)


@pytest.mark.parametrize("method_string", ["color", "color bins=32 grid=1", "lbp grid=4"])
@pytest.mark.parametrize("pooled", [False, True])
def test_root_distances_equal_scipy(sample, method_string, pooled):
    vectors = cbir.build_index(sample, parse_method(method_string)).scorer.part_scorers[0].vectors
    counts = vectors.to_dense() * vectors.layout.total
    roots = (counts.sum(axis=1) if pooled else counts.reshape(len(counts), -1)) ** 0.25
    actual = compute_root_distances(vectors.take([5, 70, 119]), vectors, pooled)
    np.testing.assert_allclose(actual, cdist(roots[[5, 70, 119]], roots, "sqeuclidean"), rtol=0.01)


def test_regression_equals_a_manual_calculation():
    # Two examples whose kernel is 1/2, and a third image that is a copy of the first.
    distance = np.log(2) / KERNEL_GAMMA
    rows = np.array([[0, distance, 0], [distance, 0, distance]])
    weights = np.array([1.05, -0.5]) / (1.05**2 - 0.5**2)
    distances = learn_distances(rows, np.array([0, 1]), np.array([True, False]))
    assert distances == pytest.approx([np.inf, np.inf, (1 - np.tanh(weights @ [1, 0.5])) / 2])


@pytest.mark.parametrize("method_string", ["default", "moments", "lbp whiten=yes + color > diffusion"])
def test_judgments_change_the_ranking_of_any_method(sample, method_string):
    index = cbir.build_index(sample, parse_method(method_string))
    bananas, tomatoes = ["Banana/2.jpg", "Banana/3.jpg"], ["Tomato/2.jpg", "Tomato/3.jpg"]

    def compute_mean_rank(label, **judgments):
        results = index.search(["Banana/1.jpg", "Tomato/1.jpg"], len(sample), **judgments)
        assert len(results) == len(sample) - 6 and not results.path.isin(bananas + tomatoes).any()
        return results.index[results.label == label].to_numpy().mean()

    assert compute_mean_rank("Banana", right=bananas, wrong=tomatoes) < compute_mean_rank(
        "Banana", right=tomatoes, wrong=bananas
    )
    assert compute_mean_rank("Tomato", right=tomatoes, wrong=bananas) < compute_mean_rank(
        "Tomato", right=bananas, wrong=tomatoes
    )


def test_several_external_examples_form_one_query(index, sample):
    results = index.search([sample.read("Orange/1.jpg"), sample.read("Garlic/1.jpg")], 12)
    assert set(results.path[:2]) == {"Orange/1.jpg", "Garlic/1.jpg"}
    assert set(results.label) == {"Orange", "Garlic"}


def test_a_single_judgment_needs_no_list(index):
    assert index.list_results("Banana/1.jpg", wrong="Carrot/1.jpg") == index.list_results(
        "Banana/1.jpg", wrong=["Carrot/1.jpg"]
    )


def test_contradictions_and_copies_give_finite_distances():
    # Images 0 and 1 are copies with opposite judgments; images 2 and 3 are copies too.
    for distance in 0, 1:
        rows = np.array([[0, 0, distance, distance]] * 2, float)
        distances = learn_distances(rows, np.array([0, 1]), np.array([True, False]))
        assert 0 < distances[2] == distances[3] < 1


def test_too_many_examples_are_rejected(index):
    with pytest.raises(cbir.LimitError, match="at most 500"):
        index.compute_feedback_distances([index.encoder.encode_image("Banana/1.jpg")] * 501)
    with pytest.raises(cbir.LimitError, match="maximum is 500"):
        cbir.simulate_feedback(index, rounds=501)
    limits.use(dataclasses.replace(limits.LOCAL, index_bytes=limits.MB))
    with pytest.raises(cbir.LimitError, match="rounds = 3 and k = 200"):
        cbir.simulate_feedback(index, rounds=3, k=200)


def test_example_distances_are_independent_of_the_batch(index):
    batch_distances = compute_example_distances(index.scorer, index.encoder.members.take(range(len(index))))
    np.testing.assert_allclose(
        compute_example_distances(index.scorer, index.encoder.members.take([77]))[0],
        batch_distances[77],
        atol=1e-3,
    )


@pytest.mark.parametrize(
    "queries", [["Mushroom/1.jpg"], [f"Aubergine/{number}.jpg" for number in range(1, 13)]]
)
def test_simulated_feedback_equals_repeated_searches(index, queries):
    rounds, k = 3, 4
    with_feedback, without_feedback = np.zeros((2, rounds + 1))
    for query in queries:
        label, right, wrong = query.partition("/")[0], [], []
        is_relevant = index.search(query, (rounds + 1) * k).label == label
        without_feedback += is_relevant.to_numpy().reshape(-1, k).mean(axis=1) / len(queries)
        for round_index in range(rounds + 1):
            for result in index.list_results(query, k, right=right, wrong=wrong):
                (right if result.label == label else wrong).append(result.path)
                with_feedback[round_index] += (result.label == label) / k / len(queries)
    scores = cbir.simulate_feedback(index, rounds, k, cbir.Protocol(queries=queries))
    assert [estimate.value for estimate in scores.precision.with_feedback] == pytest.approx(with_feedback)
    assert [estimate.value for estimate in scores.precision.without_feedback] == pytest.approx(
        without_feedback
    )
    assert [interval.value for interval in scores.recall.with_feedback] == pytest.approx(
        with_feedback.cumsum() * k / 29
    )
    assert [interval.value for interval in scores.recall.without_feedback] == pytest.approx(
        without_feedback.cumsum() * k / 29
    )


def test_three_rounds_of_200_judgments(index):
    protocol = cbir.Protocol(per_category=1)
    scores, evaluation = cbir.simulate_feedback(index, 3, 200, protocol), cbir.evaluate(index, 200, protocol)
    assert (scores.k, scores.provenance["fingerprint"]) == (200, index.fingerprint)
    assert [interval.value for interval in scores.recall.with_feedback] == pytest.approx(
        [evaluation.recall, 1, 1, 1]
    )
    assert scores.precision.with_feedback[0] == pytest.approx(evaluation.intervals["precision"])
    assert scores.precision.ceiling == pytest.approx([29 / 200, 29 / 200, 0, 0])
    assert scores.recall.chance == pytest.approx([200 / 359, 1, 1, 1])


@pytest.mark.parametrize("k", [1, 2, 200])
@pytest.mark.parametrize(
    "positions",
    [{"a/1.png": 0, "a/2.png": 1, "3.png": 9}, {"a/1.png": 0, "a/2.png": 5, "b/1.png": 1, "b/2.png": 7}],
)
def test_tiny_collections_have_intervals_within_the_possible_range(positions, k):
    scores = cbir.simulate_feedback(build_1d_index(positions), 3, k)
    for series in scores.precision, scores.recall:
        for intervals in series.with_feedback, series.without_feedback:
            for (value, low, high), ceiling in zip(intervals, series.ceiling, strict=True):
                assert 0 <= low <= value <= high <= ceiling
    assert scores.precision.ceiling[0] == 1 / k
    assert scores.precision.with_feedback[3] == (0, 0, 0)
    assert scores.recall.with_feedback[3] == (1, 1, 1)


def test_the_simulation_may_exhaust_the_collection(sample):
    paths = ["Banana/1.jpg", "Banana/2.jpg", "Tomato/1.jpg", "Tomato/2.jpg"]
    index = cbir.build_index(cbir.open_uploads((path, sample.read(path)) for path in paths))
    scores = cbir.simulate_feedback(index, rounds=3, k=2)
    assert [estimate.value for estimate in scores.precision.with_feedback] == [0.5, 0, 0, 0]


@pytest.mark.slow
def test_three_rounds_reach_the_target_on_wang(wang_images):
    scores = cbir.simulate_feedback(cbir.build_index(wang_images))
    assert scores.precision.with_feedback[3].value >= 0.92
    assert scores.precision.without_feedback[3].value == pytest.approx(0.533, abs=0.002)
