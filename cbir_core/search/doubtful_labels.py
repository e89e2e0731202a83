"""Images whose nearest neighbors mostly belong to another category."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..datasets import LABELING_HINT
from ..errors import SettingError, UnlabeledError
from ..runtime import Progress, ignore_progress, show_notebook_progress
from .index import Index
from .neighbors import NEIGHBOR_COUNT

MIN_VOTER_COUNT = 2


class DoubtfulLabel(NamedTuple):
    """One result of `find_doubtful_labels`.

    Attributes
    ----------
    path, label : str
    suggested_label : str
    vote_count : int
        How many of `neighbors` have `suggested_label` and none of the image's labels.
    doubt : float
        Between 0 and 1: the rank-weighted support for `suggested_label`, less that for `label`.
    neighbors : tuple of str
        The paths of the voters, nearest first.
    """

    path: str
    label: str
    suggested_label: str
    vote_count: int
    doubt: float
    neighbors: tuple[str, ...]


class _Suggestion(NamedTuple):
    doubt: float
    label: str
    vote_count: int
    voter_count: int


@show_notebook_progress
def find_doubtful_labels(
    index: Index, *, neighbors: np.ndarray | None = None, progress: Progress = ignore_progress
) -> list[DoubtfulLabel]:
    """Find the images for which another category has a majority among the nearest neighbors.

    A neighbor that shares any label with the image supports it, and an unlabelled one abstains. A vote
    between two categories has no more voters than the smaller one could supply, so that size alone never
    wins. The result doesn't depend on file names or their order.

    Parameters
    ----------
    index : Index
    neighbors : ndarray of shape (image_count, neighbor_count), optional
        The positions from `Index.find_neighbors`, or `Projection.neighbors`. By default, the 12 nearest.
    progress : callable, optional

    Returns
    -------
    doubtful_labels : list of DoubtfulLabel
        The most doubtful first.
    """
    if not isinstance(index, Index):
        raise SettingError(f"index must be the result of build_index, got {type(index).__name__}.")
    label_sets = [index.collection.get_labels(path) for path in index.paths]
    category_sizes = Counter(label for labels in label_sets for label in labels)
    if not category_sizes:
        raise UnlabeledError(f"The collection has no labels to check. {LABELING_HINT}")
    if neighbors is None:
        neighbors = index.find_neighbors(NEIGHBOR_COUNT, progress)[0]
    _check_neighbors(neighbors, len(index))
    results = []
    for position, row in enumerate(neighbors):
        if (label := index.labels[position]) is None:
            continue
        voters = [neighbor for neighbor in row.tolist() if label_sets[neighbor]]
        if best := _suggest_label(label_sets[position], [label_sets[one] for one in voters], category_sizes):
            paths = tuple(index.paths[voter] for voter in voters[: best.voter_count])
            results.append(
                DoubtfulLabel(index.paths[position], label, best.label, best.vote_count, best.doubt, paths)
            )
    return sorted(results, key=lambda result: -result.doubt)  # ties stay in content-hash order


def _check_neighbors(neighbors: object, image_count: int) -> None:
    if not (
        isinstance(neighbors, np.ndarray)
        and neighbors.dtype.kind in "iu"
        and neighbors.shape[:-1] == (image_count,)
        and ((neighbors >= 0) & (neighbors < image_count)).all()
    ):
        raise SettingError(
            f"neighbors must be an integer array of positions with {image_count:,} rows, "
            "such as index.find_neighbors(12)[0]."
        )


def _suggest_label(
    labels: Sequence[str], voter_labels: Sequence[Sequence[str]], category_sizes: Mapping[str, int]
) -> _Suggestion | None:
    own_labels = set(labels)
    voter_labels = voter_labels[: max(category_sizes[label] for label in labels) - 1]
    is_supporter = [not own_labels.isdisjoint(other) for other in voter_labels]
    own_support = _compute_support(is_supporter)
    ballots = [() if supports else other for other, supports in zip(voter_labels, is_supporter, strict=True)]
    suggestions = []
    for candidate in {label for ballot in ballots for label in ballot}:
        votes = [candidate in ballot for ballot in ballots[: category_sizes[candidate]]]
        has_majority = len(votes) >= MIN_VOTER_COUNT and 2 * sum(votes) > len(votes)
        if has_majority and (doubt := _compute_support(votes) - own_support) > 0:
            suggestions.append(_Suggestion(doubt, candidate, sum(votes), len(votes)))
    return max(suggestions, default=None)


def _compute_support(votes: Sequence[bool]) -> float:
    """Return the rank-weighted share of `votes`. The prior ranks 12 of 12 above 2 of 2."""
    weights = [1 / (1 + rank / 3) for rank in range(len(votes))]
    return sum(weight for weight, vote in zip(weights, votes, strict=True) if vote) / (sum(weights) + 0.25)
