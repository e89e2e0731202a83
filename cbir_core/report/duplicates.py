"""The report of a collection's duplicates."""

from .._version import __version__
from ..limits import format_size
from ..runtime import format_count
from ..search import DuplicateMember, Duplicates
from .model import Report, Table


def describe_duplicates(duplicates: Duplicates) -> str:
    """Return the counts of groups and files, and of the groups that span categories or splits."""
    groups, total = duplicates.groups, format_count(duplicates.file_count, "file")
    if not groups:
        return f"No duplicates among {total}."
    sentences = [
        f"{format_count(len(groups), 'group')} of duplicates, with {len(duplicates.paths):,} of {total}."
    ]
    for subject, count in (
        ("categories", sum(group.spans_categories for group in groups)),
        ("splits", sum(group.spans_splits for group in groups)),
    ):
        if count:
            sentences.append(f"{format_count(count, 'group spans', 'groups span')} {subject}.")
    return " ".join(sentences)


def build_duplicates_report(duplicates: Duplicates) -> Report:
    """Return a report with one table row and one CSV record per member. Groups are numbered from 1."""
    provenance = {"collection": duplicates.collection, "version": __version__}
    groups, records, rows = [], [], []
    for number, group in enumerate(duplicates.groups, 1):
        flags = {"spans_categories": group.spans_categories, "spans_splits": group.spans_splits}
        members = [member._asdict() | {"relation": str(member.relation)} for member in group.members]
        groups.append({"members": members} | flags)
        records += [{"group": number} | member | flags for member in members]
        spans = " and ".join(name.removeprefix("spans_") for name, is_set in flags.items() if is_set)
        rows += [
            (number, path, str(relation), f"{width} × {height}", format_size(file_size), label or "", spans)
            for path, relation, width, height, file_size, label, _ in group.members
        ]
    table = Table("Duplicates", ["Group", "Path", "Relation", "Pixels", "File size", "Label", "Spans"], rows)
    skipped = [entry._asdict() for entry in duplicates.skipped]
    data = provenance | {"files": duplicates.file_count, "skipped": skipped, "groups": groups}
    columns = ["group", *DuplicateMember._fields, "spans_categories", "spans_splits", *provenance]
    title = f"Duplicates in {duplicates.collection}"
    return Report(title, provenance, [table], records, data, [describe_duplicates(duplicates)], columns)
