import dataclasses
import itertools

import numpy as np
import pytest

import cbir_core as cbir
from cbir_core.errors import SettingError
from cbir_core.experiments import (
    HoldoutScores,
    sample_intervals,
    sample_positions,
    score_holdout_splits,
    score_with_copies,
    simulate_chance,
)

POSITIONS = [*range(4), *range(150, 156), *range(180, 183)]


@pytest.fixture(scope="module")
def run(sample):
    return cbir.evaluate(cbir.build_index(sample))


def test_chance_equals_the_mean_over_all_rankings():
    scores = [(1 / first + 2 / second) / 2 for first, second in itertools.combinations(range(1, 6), 2)]
    expected, samples = simulate_chance(2, 5)
    assert expected == pytest.approx(np.mean(scores))
    assert set(samples.round(9)) == set(np.round(scores, 9))
    assert samples.mean() == pytest.approx(expected, abs=0.02)


def test_chance_needs_a_relevant_image():
    with pytest.raises(SettingError, match="relevant_count"):
        simulate_chance(0, 5)


def test_sampled_intervals_cover_the_overall_score_at_their_level(run):
    values, lows, highs = np.transpose(sample_intervals(run, 8, 500))
    assert np.mean((lows <= run.precision) & (run.precision <= highs)) == pytest.approx(0.95, abs=0.03)
    variances = run.per_query.groupby("label").precision.var(ddof=0)
    assert values.std() == pytest.approx(np.sqrt(variances.sum() / 8) / 12, rel=0.1)


def test_the_winner_is_chosen_on_the_tuning_scores():
    scores = HoldoutScores(np.array([[0.9, 0.5], [0.6, 0.7]]), np.array([[0.4, 0.8], [0.3, 0.2]]))
    assert scores.winners.tolist() == [0, 1]
    assert scores.compute_winner_means() == pytest.approx((0.8, 0.3))
    assert scores.compute_selection_curve()[-1] == pytest.approx((0.8, 0.3))


@pytest.mark.parametrize(("per_category", "tuning_share"), [(None, 1 / 2), (3, 1 / 10), (99, 1 / 2)])
def test_a_split_partitions_each_category(run, per_category, tuning_share):
    tuning, held_out = score_holdout_splits([run], per_category, 20)
    assert tuning_share * tuning + (1 - tuning_share) * held_out == pytest.approx(run.precision)
    assert tuning.std() > 0


def test_selection_among_noise_gains_nothing_on_held_out_queries(run):
    noise = np.random.default_rng(0).random((20, 360))
    runs = [dataclasses.replace(run, scores={"precision": scores}) for scores in noise]
    tuning, held_out = score_holdout_splits(runs, 1).compute_winner_means()
    # The expected maximum of 20 normal values is 1.87 deviations. A mean of 12 uniform ones deviates by 1/12.
    assert (tuning, held_out) == pytest.approx((0.5 + 1.87 / 12, 0.5), abs=0.015)


def test_a_split_needs_two_queries_in_a_category(sample):
    with pytest.raises(SettingError, match="at least 2 queries"):
        score_holdout_splits([cbir.evaluate(cbir.build_index(sample), per_category=1)])


@pytest.mark.parametrize("copy_count", [0, 1, 3])
def test_simulated_copies_score_as_real_ones(sample, tmp_path, copy_count):
    subset = sample.select_subset(POSITIONS)
    for path, number in itertools.product(subset.paths, range(copy_count + 1)):
        target = tmp_path / path.replace(".jpg", f"-{number}.jpg")
        target.parent.mkdir(exist_ok=True)
        target.write_bytes(subset.read(path) + b"\0" * number)  # other bytes, with the same pixels
    expected = cbir.evaluate(cbir.build_index(cbir.open_collection(tmp_path))).precision
    assert score_with_copies(cbir.build_index(subset), copy_count)[-1] == pytest.approx(expected)


def test_a_subset_keeps_whole_categories(sample):
    positions = sample_positions(sample, 90)
    assert np.unique(sample.select_subset(positions).labels, return_counts=True)[1].tolist() == [30] * 3
    assert positions == sample_positions(sample, 90) != sample_positions(sample, 90, seed=1)


def test_a_subset_needs_no_labels():
    unlabeled = cbir.open_collection("sample", "none")
    assert len(set(sample_positions(unlabeled, 50))) == 50
    assert sample_positions(unlabeled, 1000) == list(range(360))
