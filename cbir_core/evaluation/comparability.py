"""Scores are comparable only on the same images, labels, queries, protocol, k and measures."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from ..datasets import ExternalRun, Skipped
from ..errors import CbirError
from ..methods import Method
from .result import Evaluation


def require_comparable(runs: Sequence[Evaluation]) -> None:
    """Raise a CbirError that names the first difference between `runs[0]` and another run."""
    for other in runs[1:]:
        if mismatch := _find_mismatch(runs[0], other):
            raise CbirError(mismatch)


def describe_skipped(method: Method | ExternalRun, skipped: Sequence[Skipped]) -> str:
    """Return a sentence with the number of images that `method` skipped, and the first one's reason."""
    path, reason = skipped[0]
    count = "1 image:" if len(skipped) == 1 else f"{len(skipped):,} images, first"
    return f'The method "{method}" skipped {count} {path} ({reason.removesuffix(".")}).'


def _find_mismatch(first: Evaluation, other: Evaluation) -> str:
    rule = "Methods can be compared only on the same"
    if (first.protocol, first.k) != (other.protocol, other.k):
        settings = " and ".join(f'"{run.protocol}" with k = {run.k}' for run in (first, other))
        return f"{rule} queries, protocol and k, not {settings}."
    if first.ground_truth_key != other.ground_truth_key:
        return f"{rule} ground truth, but the judgments differ between the runs."
    if list(first.scores) != list(other.scores):
        return f"{rule} measures, not {list(first.scores)} and {list(other.scores)}."
    same_images = first.fingerprint == other.fingerprint
    same_queries = (
        (first.queries, first.categories) == (other.queries, other.categories)
        and first.query_source == other.query_source
        and np.array_equal(first.query_categories, other.query_categories)
    )
    if same_images and same_queries:
        return ""
    if not same_images and first.collection != other.collection:
        return f"{rule} collection, not {first.collection} and {other.collection}."
    for run, reference in (other, first), (first, other):
        # A Counter, because an external query can have the same path as a member.
        extra = Counter(path for path, _ in run.skipped) - Counter(path for path, _ in reference.skipped)
        if skipped := [entry for entry in run.skipped if entry.path in extra]:
            return (
                f'{describe_skipped(run.method, skipped)} The method "{reference.method}" did not. '
                f"{rule} images: fix the cause, or remove the skipped images from the collection."
            )
    if not same_images:
        return (
            f"{rule} images and labels, but those of {first.collection} differ between the runs "
            f"(fingerprints {first.fingerprint} and {other.fingerprint})."
        )
    return f"{rule} queries, but the runs' query images or their labels differ."
