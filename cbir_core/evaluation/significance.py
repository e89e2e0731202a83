"""Paired significance tests between methods, over the same queries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..runtime import Displayable
from .comparability import require_comparable
from .query_selection import ALL_QUERIES
from .result import Evaluation
from .statistics import (
    SIGNIFICANCE_LEVEL,
    ConfidenceInterval,
    average_bounds,
    correct_holm,
    run_randomization_test,
)

MAX_CATEGORY_TESTS = 400
"""Near this count, only the smallest p-value of 9,999 permutations stays significant after correction."""


@dataclass(frozen=True)
class Difference:
    """The other method minus the first. `p` is corrected for multiple comparisons."""

    estimate: ConfidenceInterval
    p: float

    @property
    def significant(self) -> bool:
        return self.p < SIGNIFICANCE_LEVEL


@dataclass(frozen=True)
class PairedComparison(Displayable):
    """The difference `other` minus `first` in one measure.

    Attributes
    ----------
    per_query : ndarray of shape (query_count,)
    overall : Difference
    per_category : dict of label to Difference
    note : str
        The reason why `per_category` is empty although the queries have categories.
    """

    first: Evaluation
    other: Evaluation
    measure: str
    per_query: np.ndarray
    overall: Difference
    per_category: dict[str, Difference]
    note: str = ""

    def verdict(self, first: str = "A", other: str = "B") -> str:
        """Return the outcome as a sentence that calls the methods `first` and `other`."""
        (value, low, high), title = self.overall.estimate, self.first.measure_titles[self.measure]
        if not self.per_query.any():
            return f"{first} and {other} score the same on every query."
        uncertainty = f"95% interval {low:+.3f} to {high:+.3f}, p = {self.overall.p:.4f}"
        details = f"{title} differs by {value:+.3f} ({uncertainty})"
        if not self.overall.significant:
            qualifier = ", once the other comparisons are allowed for" * (low > 0 or high < 0)
            return f"These queries can't tell {other} from {first}{qualifier}: {details}."
        is_loss = self.first.measures[self.measure].is_loss
        outcome = "better" if (value < 0 if is_loss else value > 0) else "worse"
        return f"{other} is {outcome} than {first}: {details}{'; lower is better' * is_loss}."


class PairedComparisons(list[PairedComparison], Displayable):
    """The list that `compare` returns, which a notebook displays as one report."""


def compare(
    first: Evaluation, others: Sequence[Evaluation], measure: str = "precision", *, per_category: bool = True
) -> PairedComparisons:
    """Test each of `others` against `first` by paired randomization, with Holm's correction.

    Parameters
    ----------
    first : Evaluation
    others : sequence of Evaluation
    measure : str
    per_category : bool
        Whether to test each category too.

    Returns
    -------
    comparisons : list of PairedComparison
        One for each of `others`.
    """
    measure = first.get_measure(measure).name
    require_comparable([first, *others])
    # A run that omits images can score below the minimum of a complete ranking.
    all_bounds = np.array([run.bounds[measure] for run in (first, *others)])
    categories, bounds = first.query_categories, np.stack([all_bounds[:, 0].min(0), all_bounds[:, 1].max(0)])
    differences = [other.scores[measure] - first.scores[measure] for other in others]
    overall_results = _run_test_family([(row, categories, bounds) for row in differences])
    labels, note = first.categories if per_category and first.categories != [ALL_QUERIES] else [], ""
    if (test_count := len(labels) * len(others)) > MAX_CATEGORY_TESTS:
        labels = []
        note = (
            f"Per-category tests are omitted: there would be {test_count:,}, and with more than "
            f"{MAX_CATEGORY_TESTS} Holm's correction leaves them almost no power."
        )
    masks = [categories == category for category in range(len(labels))]
    family = [(row[mask], categories[mask] * 0, bounds[:, mask]) for row in differences for mask in masks]
    category_results = iter(_run_test_family(family))
    return PairedComparisons(
        PairedComparison(
            first, other, measure, row, overall, {label: next(category_results) for label in labels}, note
        )
        for other, row, overall in zip(others, differences, overall_results, strict=True)
    )


def _run_test_family(family: Sequence[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> list[Difference]:
    """Test each (differences, categories, bounds) of `family`, and correct the p-values together."""
    estimates, p_values = [], []
    for differences, categories, bounds in family:
        estimate, p = run_randomization_test(differences, categories)
        minimum, maximum = average_bounds(bounds, categories)
        estimates.append(estimate.clip_interval(minimum - maximum, maximum - minimum))
        p_values.append(p)
    return list(map(Difference, estimates, correct_holm(p_values).tolist(), strict=True))
