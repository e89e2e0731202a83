"""Seeded simulations of how much a score varies: random rankings, query samples and tuning splits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import SettingError
from ..evaluation import (
    ConfidenceInterval,
    Evaluation,
    compute_query_weights,
    estimate_category_mean,
    judge_rankings,
    parse_measure,
    require_comparable,
)
from ..runtime import check_positive_integer


class ChanceScores(NamedTuple):
    """The exact expected score of a random ranking, and the scores of simulated ones."""

    expected: float
    samples: np.ndarray


def simulate_chance(
    relevant_count: int, image_count: int, measure: str = "map", k: int = 10, trial_count: int = 1000
) -> ChanceScores:
    """Score `trial_count` random rankings of `image_count` images, of which `relevant_count` are relevant."""
    if not 0 < relevant_count <= image_count:
        raise SettingError(
            f"relevant_count must be from 1 to image_count={image_count}, got {relevant_count}."
        )
    positions = np.tile(np.arange(image_count), (trial_count, 1))
    ranking = judge_rankings(np.random.default_rng(0).permuted(positions, axis=1), positions < relevant_count)
    entry = parse_measure(measure, k)
    return ChanceScores(float(entry.compute_chance(ranking, k)[0]), entry.compute_scores(ranking, k))


def _group_queries(evaluation: Evaluation) -> list[np.ndarray]:
    categories = evaluation.query_categories
    return [np.flatnonzero(categories == category) for category in range(len(evaluation.categories))]


def sample_intervals(
    evaluation: Evaluation, per_category: int, sample_count: int = 40, measure: str = "precision"
) -> list[ConfidenceInterval]:
    """Return the interval of each of `sample_count` samples of `per_category` queries per category.

    Queries are drawn with replacement, so the overall score of `evaluation` is the population mean.
    """
    check_positive_integer("per_category", per_category)
    name, rng = evaluation.get_measure(measure).name, np.random.default_rng(0)
    samples = np.hstack(
        [rng.choice(rows, (sample_count, per_category)) for rows in _group_queries(evaluation)]
    )
    scores, categories, bounds = evaluation.scores[name], evaluation.query_categories, evaluation.bounds[name]
    return [estimate_category_mean(scores[rows], categories[rows], bounds[:, rows]) for rows in samples]


class HoldoutScores(NamedTuple):
    """Each setting's score on both parts of each split. Higher is better.

    Attributes
    ----------
    tuning, held_out : ndarray of shape (split_count, setting_count)
    """

    tuning: np.ndarray
    held_out: np.ndarray

    @property
    def winners(self) -> np.ndarray:
        """Each split's best setting on the tuning queries. The first wins a tie."""
        return self.tuning.round(12).argmax(axis=1)

    def compute_winner_means(self) -> tuple[float, float]:
        """Return the winners' mean score on the tuning queries, and on the held-out queries."""
        cells = np.arange(len(self.tuning)), self.winners
        return float(self.tuning[cells].mean()), float(self.held_out[cells].mean())

    def compute_selection_curve(self) -> np.ndarray:
        """Return `compute_winner_means` for 1, 2, ... random settings, in shape (setting_count, 2)."""
        order = np.random.default_rng(0).random(self.tuning.shape).argsort(axis=1)
        tuning, held_out = (np.take_along_axis(scores, order, axis=1) for scores in self)
        subsets = (HoldoutScores(tuning[:, :end], held_out[:, :end]) for end in range(1, order.shape[1] + 1))
        return np.array([subset.compute_winner_means() for subset in subsets])


def score_holdout_splits(
    runs: Sequence[Evaluation], per_category: int | None = None, split_count: int = 1000
) -> HoldoutScores:
    """Split the queries at random into tuning and held-out queries, and compute each run's precision on both.

    Parameters
    ----------
    runs : sequence of Evaluation
        Such as a Sweep.
    per_category : int, optional
        The tuning queries per category: at most half of it, which is the default. A category with one
        query is in neither part.
    split_count : int
    """
    if per_category is not None:
        check_positive_integer("per_category", per_category)
    require_comparable(runs)
    if not (groups := [rows for rows in _group_queries(runs[0]) if len(rows) > 1]):
        raise SettingError("A split needs a category with at least 2 queries, but each category has 1.")
    rng, tuning_rows, held_out_rows = np.random.default_rng(0), [], []
    for rows in groups:
        shuffled = rng.permuted(np.tile(rows, (split_count, 1)), axis=1)
        tuning_count = min(per_category or len(rows), len(rows) // 2)
        tuning_rows.append(shuffled[:, :tuning_count])
        held_out_rows.append(shuffled[:, tuning_count:])

    def average_scores(rows: np.ndarray) -> np.ndarray:
        weights = compute_query_weights(runs[0].query_categories[rows[0]])
        return np.column_stack([run.scores["precision"][rows] @ weights for run in runs])

    return HoldoutScores(average_scores(np.hstack(tuning_rows)), average_scores(np.hstack(held_out_rows)))
