"""Scoring the rankings of every query."""

import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..datasets import Collection, ExternalRun
from ..runtime import (
    Progress,
    check_positive_integer,
    ignore_progress,
    map_in_threads,
    show_notebook_progress,
)
from ..search import Index
from .confusion import ConfusionCounts
from .formulas import compute_interpolated_precision
from .judged_ranking import JudgedRanking, judge_rankings
from .measures import Measure, MeasureNames, resolve_measures
from .protocol import Protocol, build_protocol
from .query_selection import QuerySelection, select_queries
from .rankings import RankingTask, plan_rankings
from .result import Evaluation
from .statistics import compute_query_weights


@show_notebook_progress
def evaluate(
    index: Index,
    k: int = 10,
    protocol: Protocol | None = None,
    *,
    measures: MeasureNames = None,
    run: ExternalRun | None = None,
    progress: Progress = ignore_progress,
    **options: Any,
) -> Evaluation:
    """Rank the collection for each query, and score the rankings against the labels or the ground truth.

    Parameters
    ----------
    index : Index
    k : int
        The cutoff of the measures that name none.
    protocol : Protocol, optional
    measures : sequence of str or Measure, optional
        Such as ["ndcg@20", "anmrr"], in addition to precision, recall, map and crossover.
    run : ExternalRun, optional
        Rankings to score in place of those of `index`, which then supplies only the images.
    progress : callable, optional
    **options
        Fields of `Protocol`, such as `count_query=True`. They override those of `protocol`.
        `ground_truth` may also be a source for `load_ground_truth`.

    Returns
    -------
    Evaluation
    """
    check_positive_integer("k", k)
    entries, protocol = resolve_measures(measures), build_protocol(index.collection, protocol, **options)
    start_time = time.perf_counter()
    selection = select_queries(index, protocol, progress, use_regions=run is None)
    batches, run_notes = plan_rankings(index, selection, protocol, run)
    is_complete = run is None and index.method.search == "exact" and len(selection.image_paths) == len(index)
    scorer = _BatchScorer(selection, entries, k, int(protocol.count_query), is_complete)
    totals: list[Any] = [0, 0, 0, 0]
    progress("Evaluating", 0, len(selection.topics))
    for tasks in batches:
        for terms in map_in_threads(scorer.score_task, tasks):
            totals = [total + term for total, term in zip(totals, terms, strict=True)]
        progress("Evaluating", tasks[-1].rows[-1] + 1, len(selection.topics))

    hits_by_rank, recall_by_rank, interpolated_precision, scorer.confusion.counts = totals
    return Evaluation(
        method=run or index.method,
        protocol=selection.description,
        k=k,
        collection=index.collection.name,
        fingerprint=index.fingerprint,
        ground_truth_key=protocol.ground_truth.key if protocol.ground_truth else "",
        query_source=protocol.queries.version_key if isinstance(protocol.queries, Collection) else "",
        image_count=len(index),
        queries=selection.identifiers,
        topics=selection.topics,
        query_labels=selection.labels,
        categories=selection.category_names,
        query_categories=selection.categories,
        measures={measure.name: measure.info for measure in entries},
        scores=scorer.scores,
        bounds=scorer.bounds,
        chance={name: float(scorer.weights @ values) for name, values in scorer.chance.items()},
        curves={
            "precision": np.cumsum(hits_by_rank[: len(index)]) / np.arange(1, len(index) + 1),
            "recall": np.cumsum(recall_by_rank[: len(index)]),
            "interpolated": interpolated_precision[:-11],
            "eleven_point": interpolated_precision[-11:],
        },
        confusion_counts=scorer.confusion,
        confusion_depth=min(k, int(scorer.ranking_lengths.max())),
        mean_relevant_count=float(scorer.weights @ scorer.relevant_counts),
        unlabeled_count=selection.unlabeled_count,
        singleton_count=selection.singleton_count,
        unmatched_category_count=selection.unmatched_category_count,
        skipped=index.skipped + selection.skipped,
        notes=selection.notes + run_notes,
        seconds=time.perf_counter() - start_time,
        index_bytes=0 if run else index.nbytes,
    )


class _BatchScorer:
    """Fills the per-query arrays of one evaluation. Tasks have disjoint rows, so threads may share it.

    `is_complete` says whether every ranking holds all the relevant images.
    """

    def __init__(
        self,
        selection: QuerySelection,
        measures: Sequence[Measure],
        k: int,
        fixed_hits: int,
        is_complete: bool,
    ) -> None:
        self._selection, self._measures, self._k = selection, measures, int(k)
        self._fixed_hits, self._is_complete = fixed_hits, is_complete
        query_count = len(selection.topics)
        self.weights, self.confusion = (
            compute_query_weights(selection.categories),
            ConfusionCounts(selection.categories),
        )
        self.scores = {measure.name: np.empty(query_count) for measure in measures}
        self.chance = {measure.name: np.empty(query_count) for measure in measures}
        self.bounds = {measure.name: np.empty((2, query_count)) for measure in measures}
        self.relevant_counts, self.ranking_lengths = np.empty((2, query_count), np.int64)
        self._max_relevant_count = 0
        if any(measure.takes_ranking for measure in measures):  # only those can read it
            counts = (
                np.count_nonzero(row > 0) for rows in selection.split_rows() for row in selection.grade(rows)
            )
            self._max_relevant_count = int(max(counts))

    def score_task(self, task: RankingTask) -> tuple[np.ndarray, ...]:
        """Store the per-query values, and return the task's terms of the curves and the confusion counts."""
        rows, order, grades = (
            slice(task.rows[0], task.rows[-1] + 1),
            task.rank(),
            self._selection.grade(task.rows),
        )
        ranking = judge_rankings(order, grades, self._fixed_hits, self._max_relevant_count)
        self.relevant_counts[rows], self.ranking_lengths[rows] = (
            ranking.relevant_counts,
            ranking.ranking_lengths,
        )
        worst, best, inverse = ranking.build_extremes(self._is_complete)
        for measure in self._measures:
            self.scores[measure.name][rows] = measure.compute_scores(ranking, self._k)
            self.chance[measure.name][rows] = measure.compute_chance(best, self._k)[inverse]
            extremes = [measure.compute_scores(extreme, self._k) for extreme in (worst, best)]
            self.bounds[measure.name][:, rows] = np.sort(extremes, axis=0)[:, inverse]
        return *self._sum_curves(ranking, self.weights[rows]), self._count_confusion(rows, order, grades)

    def _sum_curves(self, ranking: JudgedRanking, weights: np.ndarray) -> tuple[np.ndarray, ...]:
        column_count = len(self._selection.image_paths)
        is_retrieved = ranking.ranks <= column_count
        hit_columns, hit_counts = ranking.ranks[is_retrieved].astype(np.int64) - 1, is_retrieved.sum(axis=1)
        return (
            np.bincount(hit_columns, np.repeat(weights, hit_counts), column_count),
            np.bincount(hit_columns, np.repeat(weights / ranking.relevant_counts, hit_counts), column_count),
            weights @ compute_interpolated_precision(ranking.ranks),
        )

    def _count_confusion(self, rows: slice, order: np.ndarray, grades: np.ndarray) -> np.ndarray:
        """Without categories, the one pseudo-category stands for the relevant results."""
        results, image_categories = order[:, : self._k], self._selection.image_categories
        result_grades = np.take_along_axis(grades, results, axis=1)
        if image_categories is None:
            result_categories = np.where(result_grades > 0, 0, -1)
        else:  # the appended -1 is for the skipped files
            result_categories = np.append(image_categories, -1).take(results, mode="clip")
        is_result = (results >= 0) & (result_grades >= 0)
        return self.confusion.count_results(self._selection.categories[rows], result_categories, is_result)
