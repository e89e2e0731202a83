"""The scores of one method under one protocol."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
lazy import pandas as pd

from .._version import __version__
from ..datasets import ExternalRun, Skipped, Topic
from ..errors import SettingError
from ..methods import Method
from ..runtime import Displayable
from .confusion import ConfusionCounts
from .measures import MeasureInfo, parse_measure
from .statistics import ConfidenceInterval, average_bounds, compute_category_means, estimate_category_mean


def get_provenance(
    method: Method | ExternalRun,
    protocol: str,
    k: int,
    collection: str,
    fingerprint: str,
    ground_truth_key: str = "",
) -> dict[str, Any]:
    """Return the fields that identify a result in every export."""
    return {
        "method": str(method),
        "method_label": method.label,
        **({"method_version": method.version} if method.version else {}),
        "protocol": protocol,
        "k": k,
        "collection": collection,
        "fingerprint": fingerprint,
        **({"ground_truth_fingerprint": ground_truth_key} if ground_truth_key else {}),
        "version": __version__,
    }


@dataclass(frozen=True, repr=False)
class Evaluation(Displayable):
    """Per-query scores and their means. An overall score is the mean of the category means.

    Unless each query has one category, `categories` is ["All queries"], so that is the mean over queries.

    Attributes
    ----------
    ground_truth_key : str
        Empty if labels define relevance.
    query_source : str
        The `version_key` of the collection of external queries; empty if the queries are members.
    queries, topics, query_labels : list of length query_count
        Each query's identifier, its image and region, and its labels.
    query_categories : ndarray of shape (query_count,)
        Indices into `categories`.
    measures : dict of measure name to MeasureInfo
    scores : dict of measure name to ndarray of shape (query_count,)
    bounds : dict of measure name to ndarray of shape (2, query_count)
        Each query's minimum and maximum possible score.
    chance : dict of measure name to float
        The expected score of a random ranking; NaN if the measure defines none.
    curves : dict of str to ndarray
        "precision" and "recall" at each cutoff, of shape (image_count,); "interpolated" at RECALL_LEVELS;
        "eleven_point" at recall 0, 0.1, ..., 1.
    confusion_depth : int
        The number of results per query in the confusion matrix: k, or the ranking's length if smaller.
    notes : list of str
        Sentences on the queries and images that the ground truth or a run lacks, or that were ignored.
    """

    method: Method | ExternalRun
    protocol: str
    k: int
    collection: str
    fingerprint: str
    ground_truth_key: str
    query_source: str
    image_count: int
    queries: list[str]
    topics: list[Topic]
    query_labels: list[tuple[str, ...]]
    categories: list[str]
    query_categories: np.ndarray
    measures: dict[str, MeasureInfo]
    scores: dict[str, np.ndarray]
    bounds: dict[str, np.ndarray]
    chance: dict[str, float]
    curves: dict[str, np.ndarray]
    confusion_counts: ConfusionCounts
    confusion_depth: int
    mean_relevant_count: float
    unlabeled_count: int
    singleton_count: int
    unmatched_category_count: int
    skipped: list[Skipped]
    notes: list[str]
    seconds: float = field(compare=False)
    index_bytes: int

    @property
    def measure_titles(self) -> dict[str, str]:
        return {name: measure.format_title(self.k) for name, measure in self.measures.items()}

    @property
    def distinct_titles(self) -> dict[str, str]:
        """`measure_titles` for tables: without "precision@10" if "precision" is at 10 too."""
        names_by_title: dict[str, str] = {}
        for name, title in self.measure_titles.items():
            names_by_title.setdefault(title, name)
        return {name: title for title, name in names_by_title.items()}

    def get_measure(self, name: str) -> MeasureInfo:
        """Return the measure called `name` in any spelling, or raise SettingError if it was not scored."""
        if name in self.measures:
            return self.measures[name]
        parsed = parse_measure(name)
        title = parsed.format_title(self.k)
        for measure in (self.measures.get(parsed.name), *self.measures.values()):
            if measure and measure.format_title(self.k) == title:
                return measure
        raise SettingError(
            f"The evaluation has only {', '.join(self.measures)}. Evaluate with measures=[{parsed.name!r}]."
        )

    @functools.cached_property
    def overall(self) -> dict[str, float]:
        return {name: float(self.compute_category_scores(name).mean()) for name in self.scores}

    @property
    def precision(self) -> float:
        return self.overall["precision"]

    @property
    def recall(self) -> float:
        return self.overall["recall"]

    @property
    def map(self) -> float:
        return self.overall["map"]

    @property
    def crossover(self) -> float:
        return self.overall["crossover"]

    @functools.cached_property
    def ceiling(self) -> dict[str, float]:
        """Each measure's score for a perfect ranking."""
        return {
            name: average_bounds(bounds, self.query_categories)[not self.measures[name].is_loss]
            for name, bounds in self.bounds.items()
        }

    @functools.cached_property
    def intervals(self) -> dict[str, ConfidenceInterval]:
        return {
            name: estimate_category_mean(scores, self.query_categories, self.bounds[name])
            for name, scores in self.scores.items()
        }

    def compute_category_scores(self, measure: str) -> np.ndarray:
        return compute_category_means(self.scores[self.get_measure(measure).name], self.query_categories)

    @property
    def per_query(self) -> pd.DataFrame:
        labels = [self.categories[index] for index in self.query_categories]
        return pd.DataFrame({"path": self.queries, "label": labels, **self.scores})

    @property
    def per_category(self) -> pd.DataFrame:
        columns = {name: self.compute_category_scores(name) for name in self.scores}
        sizes = np.bincount(self.query_categories)
        return pd.DataFrame({"queries": sizes, **columns}, index=pd.Index(self.categories, name="label"))

    def get_confusion_matrix(self, categories: Sequence[int]) -> np.ndarray:
        """Return the fractions of results by query category (rows) and result category, then any other."""
        return self.confusion_counts.get_fractions(categories)

    def find_extreme_queries(
        self, category: int, count: int, measure: str = "precision"
    ) -> tuple[list[int], list[int]]:
        """Return the indices of the category's worst and best queries, by `measure` and then by AP."""
        entry = self.get_measure(measure)
        scores = self.scores[entry.name] * (-1 if entry.is_loss else 1)
        rows = np.flatnonzero(self.query_categories == category)
        ordered = rows[np.lexsort((self.scores["map"][rows], scores[rows]))].tolist()
        return ordered[:count], ordered[::-1][:count]

    @property
    def provenance(self) -> dict[str, Any]:
        return get_provenance(
            self.method, self.protocol, self.k, self.collection, self.fingerprint, self.ground_truth_key
        )

    def __repr__(self) -> str:
        scores = ", ".join(
            f"{title} {self.overall[name]:.3f}" for name, title in self.distinct_titles.items()
        )
        return f"<{self.method.label} on {self.collection} ({self.protocol}): {scores}>"
