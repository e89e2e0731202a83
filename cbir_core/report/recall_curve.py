"""The report of approximate search's recall against its time."""

from ..experiments import RecallCurve, RecallPoint
from .model import Report, Table


def build_recall_report(curve: RecallCurve) -> Report:
    """Build the report of `measure_recall_curve`, with one row per effort and one for the exact search."""
    exact = RecallPoint(0, 1.0, curve.exact_seconds, curve.image_count)
    records = [{"search": "approximate"} | point._asdict() for point in curve.points]
    records.append({"search": "exact"} | exact._asdict() | {"effort": None})
    rows = [
        (str(point.effort or "Exact"), point.recall, 1000 * point.seconds, f"{point.candidate_count:,.0f}")
        for point in (*curve.points, exact)
    ]
    table = Table("Recall against time", ["Effort", "Recall", "Time (ms)", "Images ranked"], rows)
    note = (
        f"Recall is the share of the exact top {curve.k} that the search returns. The effort is how many of "
        f"the inverted file's {curve.list_count:,} lists it scans. Times are medians of one query on this "
        "machine. In a small collection the exact search is as fast."
    )
    provenance = curve.provenance
    title = f"Approximate search: {provenance['method_label']} on {provenance['collection']}"
    data = provenance | {"images": curve.image_count, "lists": curve.list_count, "points": records}
    return Report(title, provenance, [table], records, data, [note])
