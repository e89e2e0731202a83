"""Evaluation of relevance feedback with a simulated user."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import repeat
from typing import Any

import numpy as np

from .. import limits
from ..errors import LimitError
from ..evaluation import (
    ConfidenceInterval,
    MeasureNames,
    Protocol,
    average_bounds,
    build_protocol,
    compute_query_weights,
    estimate_category_mean,
    get_provenance,
    iterate_distance_batches,
    resolve_measures,
    select_queries,
)
from ..matching import select_top_k
from ..runtime import (
    Displayable,
    Progress,
    check_positive_integer,
    ignore_progress,
    map_in_threads,
    show_notebook_progress,
    split_batches,
)
from ..search import Index, QueryBatch, compute_example_distances, learn_distances

MAX_ROUNDS = 500
MAX_GROUP_QUERIES = 50
MAX_ROW_BYTES = 500 * limits.MB


@dataclass(frozen=True)
class RoundScores:
    """One measure after 0, 1, 2, ... rounds of judgments. Each list has `rounds + 1` entries."""

    title: str
    with_feedback: list[ConfidenceInterval]
    without_feedback: list[ConfidenceInterval]
    chance: list[float]
    ceiling: list[float]


@dataclass(frozen=True)
class FeedbackScores(Displayable):
    """`precision` is that of the next k unjudged images; `recall` counts every image shown so far."""

    protocol: str
    k: int
    provenance: dict[str, Any]
    precision: RoundScores
    recall: RoundScores
    notes: list[str] = field(default_factory=list)


@show_notebook_progress
def simulate_feedback(
    index: Index,
    rounds: int = 3,
    k: int = 10,
    protocol: Protocol | None = None,
    progress: Progress = ignore_progress,
    *,
    measures: MeasureNames = None,
    **options: Any,
) -> FeedbackScores:
    """Simulate a user who judges `k` results by their labels or ground truth, and searches again.

    Only unjudged images are scored, and junk is never shown.
    The baseline without feedback pages through the initial ranking.

    Parameters
    ----------
    index : Index
    rounds, k : int
    protocol : Protocol, optional
        Its `count_query` is ignored.
    progress : callable, optional
    measures : sequence of str or Measure, optional
        Only validated: rounds are scored by precision and recall, since they have no complete ranking.
    **options
        Fields of `protocol` to override, as for `evaluate`.

    Returns
    -------
    FeedbackScores
    """
    check_positive_integer("k", k)
    check_positive_integer("rounds", rounds)
    resolve_measures(measures)
    if rounds > MAX_ROUNDS:
        raise LimitError(f"Invalid rounds {rounds:,}. The maximum is {MAX_ROUNDS}.")
    example_count = min(rounds * k, len(index)) + 1
    # The regression holds a few copies of the examples' rows and of their kernel matrix.
    required_bytes = example_count * (16 * len(index) + 32 * example_count)
    limits.check_size_limit(
        f"Feedback with rounds = {rounds} and k = {k:,} takes", required_bytes, limits.current.index_bytes
    )
    # The query is the user's first example, so it is never among the results.
    protocol = build_protocol(index.collection, protocol, **options | {"count_query": False})
    ground_truth_key = protocol.ground_truth.key if protocol.ground_truth else ""
    if protocol.ground_truth:
        protocol = replace(protocol, ground_truth=replace(protocol.ground_truth, ranks_query=False))
    selection = select_queries(index, protocol, progress)
    query_count = len(selection.topics)
    progress("Simulating feedback", 0, query_count)
    rows = _ExampleRows(index, example_count)
    hits = np.zeros((2, rounds + 1, query_count))
    relevant_counts, ranking_lengths = np.empty((2, query_count), np.int64)
    for query_indices, batch in iterate_distance_batches(index, selection):
        for group in split_batches(query_indices, rows.group_size):
            progress("Simulating feedback", group[0], query_count)
            queries, grades = selection.queries.take(group), selection.grade(group)
            relevant_counts[group], ranking_lengths[group] = (grades > 0).sum(1), (grades >= 0).sum(1)
            distances = batch[group[0] - query_indices[0] :][: len(group)]
            users = [
                _User(*inputs, rounds, k)
                for inputs in zip(queries.member_indices, distances, grades, strict=True)
            ]
            query_rows = rows.start_group(queries, selection.are_members)
            _run_rounds(users, query_rows, rows, rounds)
            hits[:, :, group] = np.stack([user.hits for user in users], axis=2)
    description = f"{selection.description}; {k} judgements a round, only unjudged images scored"
    provenance = get_provenance(
        index.method, description, k, index.collection.name, index.fingerprint, ground_truth_key
    )
    scores = _score_rounds(hits, selection.categories, relevant_counts, ranking_lengths, k)
    return FeedbackScores(description, k, provenance, *scores, selection.notes)


def _score_rounds(
    hits: np.ndarray, categories: np.ndarray, relevant_counts: np.ndarray, ranking_lengths: np.ndarray, k: int
) -> tuple[RoundScores, RoundScores]:
    """Return precision and cumulative recall from `hits` of shape (2, rounds + 1, query_count)."""
    irrelevant_counts = ranking_lengths - relevant_counts
    depths = np.minimum(k * np.arange(1, hits.shape[1] + 1)[:, np.newaxis], ranking_lengths)
    page_sizes = np.diff(depths, axis=0, prepend=0)

    def summarize_hits(
        title: str, counts: np.ndarray, sizes: np.ndarray, max_hits: np.ndarray, divisor: np.ndarray | int
    ) -> RoundScores:
        """`counts` are the hits among `sizes` results, with and without feedback."""
        bounds = (
            np.stack([np.maximum(sizes - irrelevant_counts, 0), np.minimum(sizes, max_hits)], axis=1)
            / divisor
        )
        with_feedback, without_feedback = (
            list(map(estimate_category_mean, scores, repeat(categories), bounds))
            for scores in counts / divisor
        )
        chance = (sizes * relevant_counts / ranking_lengths / divisor) @ compute_query_weights(categories)
        ceiling = [average_bounds(round_bounds, categories)[1] for round_bounds in bounds]
        return RoundScores(title, with_feedback, without_feedback, chance.tolist(), ceiling)

    remaining_counts = relevant_counts - np.maximum(depths - page_sizes - irrelevant_counts, 0)
    return (
        summarize_hits(f"Precision of the next {k}", hits, page_sizes, remaining_counts, k),
        summarize_hits("Cumulative recall", hits.cumsum(axis=1), depths, relevant_counts, relevant_counts),
    )


class _ExampleRows:
    """`compute_example_distances` by position. A row is computed once while there is memory to keep it."""

    def __init__(self, index: Index, example_count: int) -> None:
        self._index, self._example_count = index, example_count
        budget = min(limits.current.index_bytes // 4, MAX_ROW_BYTES)
        capacity = min(max(budget // (4 * len(index)), example_count), len(index))
        self._rows = np.empty((capacity, len(index)), np.float32)
        self._slots, self._row_count = np.full(len(index), -1), 0
        self.group_size = (
            MAX_GROUP_QUERIES if capacity == len(index) else min(capacity // example_count, MAX_GROUP_QUERIES)
        )

    def start_group(self, queries: QueryBatch, are_members: bool) -> np.ndarray:
        """Make room for all the examples of at most `group_size` queries, and return the queries' rows."""
        required_count = self._row_count + len(queries.member_indices) * self._example_count
        if len(self._rows) < min(required_count, len(self._index)):
            self._slots[:], self._row_count = -1, 0
        if not are_members:
            return compute_example_distances(self._index.scorer, queries)
        self.add_rows(queries.member_indices)
        return self.get_rows(queries.member_indices)

    def add_rows(self, positions: np.ndarray) -> None:
        missing = np.unique(positions[self._slots[positions] < 0])
        self._slots[missing] = np.arange(self._row_count, self._row_count + len(missing))
        for batch in split_batches(missing.tolist(), 256):
            examples = self._index.encoder.members.take(batch)
            self._rows[self._slots[batch]] = compute_example_distances(self._index.scorer, examples)
        self._row_count += len(missing)

    def get_rows(self, positions: np.ndarray) -> np.ndarray:
        return self._rows[self._slots[positions]]


class _User:
    """One query's judgments. `hits` has shape (2, rounds + 1): with feedback, and without."""

    def __init__(self, position: int, distances: np.ndarray, grades: np.ndarray, rounds: int, k: int) -> None:
        self._k, self._examples = k, np.array([position])
        self._is_relevant, self._unjudged = grades > 0, np.flatnonzero(grades[: len(distances)] >= 0)
        baseline = self._unjudged[select_top_k(distances[self._unjudged], (rounds + 1) * k)]
        baseline = baseline[distances[baseline] < np.inf]  # an approximate search retrieves no others
        self.results, self.hits = baseline[:k], np.zeros((2, rounds + 1))
        self.hits[1] = np.bincount(np.flatnonzero(self._is_relevant[baseline]) // k, minlength=rounds + 1)
        self.hits[0, 0] = self.hits[1, 0]

    @property
    def is_learning(self) -> bool:
        """Whether the next results depend on the judgments: the order of the last k is irrelevant."""
        return len(self._unjudged) - len(self.results) > self._k

    def search_again(self, round_index: int, query_row: np.ndarray, rows: _ExampleRows) -> None:
        """Judge `results`, and replace them. If `is_learning`, `rows` must have them."""
        is_learning, examples = self.is_learning, np.concatenate([self._examples, self.results])
        self._examples = examples
        self.results = self._unjudged = np.delete(
            self._unjudged, np.searchsorted(self._unjudged, self.results)
        )
        if is_learning:
            example_distances = np.vstack([query_row, rows.get_rows(examples[1:])])
            learned = learn_distances(
                example_distances, examples, np.r_[True, self._is_relevant[examples[1:]]]
            )
            self.results = self._unjudged[select_top_k(learned[self._unjudged], self._k)]
        self.hits[0, round_index] = self._is_relevant[self.results].sum()


def _run_rounds(users: list[_User], query_rows: np.ndarray, rows: _ExampleRows, rounds: int) -> None:
    """All users take each round together, because rows are several times faster in large batches."""

    def search_again(round_index: int, numbers: Sequence[int]) -> None:
        for number in numbers:
            users[number].search_again(round_index, query_rows[number], rows)

    batches = split_batches(range(len(users)), 16)
    for round_index in range(1, rounds + 1):
        if not any(len(user.results) for user in users):
            break
        rows.add_rows(
            np.concatenate([np.empty(0, np.intp), *(user.results for user in users if user.is_learning)])
        )
        map_in_threads(functools.partial(search_again, round_index), batches)
