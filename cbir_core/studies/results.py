"""One method's result on one collection, and its standing among the other methods."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..evaluation import Difference, Evaluation, MeasureInfo
from .costs import MethodCost

DISPLAYED_DECIMALS = 3


@dataclass(frozen=True)
class StudyRun:
    """One method on one collection.

    Attributes
    ----------
    collection, name : str
        The names of the collection and of the method in the experiment file.
    evaluation : Evaluation
    cost : MethodCost or None
        None for another system's run.
    is_reused : bool
        Whether `evaluation` came from the disk cache.
    differences : dict of measure name to Difference
        This method minus the baseline. Empty for the baseline.
    best_measures : list of str
        The measures in which no method is better on this collection, at DISPLAYED_DECIMALS.
    """

    collection: str
    name: str
    evaluation: Evaluation
    cost: MethodCost | None
    is_reused: bool
    differences: dict[str, Difference]
    best_measures: list[str]

    @property
    def cost_fields(self) -> dict[str, Any]:
        return self.cost._asdict() if self.cost else dict.fromkeys(MethodCost._fields)

    def to_record(self, measures: Sequence[str]) -> dict[str, Any]:
        """Return one flat row, with the same keys for every run."""
        record: dict[str, Any] = {"collection": self.collection, "name": self.name}
        record |= {measure: self.evaluation.overall[measure] for measure in measures} | self.cost_fields
        for measure in measures:
            interval, difference = self.evaluation.intervals[measure], self.differences.get(measure)
            record |= {
                f"{measure}_low": interval.low,
                f"{measure}_high": interval.high,
                f"{measure}_best": measure in self.best_measures,
                f"{measure}_difference": difference and difference.estimate.value,
                f"{measure}_p": difference and difference.p,
                f"{measure}_significant": bool(difference and difference.significant),
            }
        return record | self._get_provenance()

    def to_dict(self, measures: Sequence[str]) -> dict[str, Any]:
        """Return the run for JSON."""
        tests = {
            measure: {
                "difference": value,
                "interval": [low, high],
                "p": entry.p,
                "significant": entry.significant,
            }
            for measure, entry in self.differences.items()
            for value, low, high in [entry.estimate]
        }
        return {
            "collection": self.collection,
            "name": self.name,
            "measures": {measure: self.evaluation.overall[measure] for measure in measures},
            "intervals": {measure: list(self.evaluation.intervals[measure][1:]) for measure in measures},
            "against_baseline": tests,
            "best": self.best_measures,
            **self.cost_fields,
            "reused": self.is_reused,
            **self._get_provenance(),
        }

    def _get_provenance(self) -> dict[str, Any]:
        run = self.evaluation
        return {
            "method": str(run.method),
            "method_version": run.method.version,
            "protocol": run.protocol,
            "images": run.image_count,
            "queries": len(run.queries),
            "fingerprint": run.fingerprint,
            "ground_truth_fingerprint": run.ground_truth_key,
        }


def find_best_names(evaluations: Mapping[str, Evaluation], measure: MeasureInfo) -> list[str]:
    """Return the names with the best score. Scores that print equally are tied."""
    scores = {name: round(run.overall[measure.name], DISPLAYED_DECIMALS) for name, run in evaluations.items()}
    best_score = (min if measure.is_loss else max)(scores.values())
    return [name for name, score in scores.items() if score == best_score]
