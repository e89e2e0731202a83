"""The report of a collection's doubtful labels."""

from collections.abc import Sequence

from .._version import __version__
from ..search import DoubtfulLabel, Index
from .model import Report


def build_doubtful_labels_report(index: Index, doubtful_labels: Sequence[DoubtfulLabel]) -> Report:
    """Return a report with one CSV record per image."""
    provenance = {"collection": index.collection.name, "method": str(index.method), "version": __version__}
    records = [
        entry._asdict()
        | {
            "doubt": round(entry.doubt, 4),
            "neighbors": "; ".join(entry.neighbors),
            "voter_count": len(entry.neighbors),
        }
        for entry in doubtful_labels
    ]
    columns = ["path", "label", "suggested_label", "vote_count", "voter_count", "doubt", "neighbors"]
    title, data = f"Doubtful labels in {index.collection.name}", provenance | {"doubtful_labels": records}
    return Report(title, provenance, [], records, data, csv_columns=[*columns, *provenance])
