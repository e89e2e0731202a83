"""TREC run and qrels files, for verifying scores with trec_eval and compatible tools."""

from collections.abc import Iterator

import numpy as np

from ._version import __version__
from .datasets import ExternalRun, encode_id
from .evaluation import Protocol, plan_rankings, select_queries
from .methods import Method
from .search import Index

__all__ = ["encode_id", "generate_qrels_lines", "generate_run_lines"]


def _format_run_tag(method: Method | ExternalRun, index: Index, protocol: Protocol) -> str:
    fields = f"cbir-{__version__}", str(method), method.version, str(protocol), index.fingerprint
    return encode_id("/".join(filter(None, fields)).replace(", ", ",").replace(" ", "_"))


def generate_run_lines(index: Index, protocol: Protocol, run: ExternalRun | None = None) -> Iterator[str]:
    """Yield each query's ranking as one string: that of `index`, or else that of `run`, as it is scored.

    Scores decrease with rank, to preserve the order of ties. Junk is removed, since trec_eval would
    count it as irrelevant.
    """
    selection = select_queries(index, protocol, use_regions=run is None)
    tag = _format_run_tag(run or index.method, index, protocol)
    ids, query_ids = list(map(encode_id, selection.image_paths)), list(map(encode_id, selection.identifiers))
    suffixes = [f" {rank} {len(ids) - rank + 1} {tag}\n" for rank in range(1, len(ids) + 1)]
    for tasks in plan_rankings(index, selection, protocol, run)[0]:
        for rows, rank in tasks:
            for row, order, grades in zip(rows, rank(), selection.grade(rows), strict=True):
                prefix, images = f"{query_ids[row]} Q0 ", order[(order >= 0) & (grades[order] >= 0)].tolist()
                yield "".join([prefix + ids[i] + suffix for i, suffix in zip(images, suffixes, strict=False)])


def generate_qrels_lines(index: Index, protocol: Protocol) -> Iterator[str]:
    """Yield each query's judgments as one string, with -1 for junk. Column 2 holds the provenance."""
    selection = select_queries(index, protocol, use_regions=False)
    tag = _format_run_tag(index.method, index, protocol)
    ids, query_ids = list(map(encode_id, selection.image_paths)), list(map(encode_id, selection.identifiers))
    for rows in selection.split_rows():
        for row, grades in zip(rows, selection.grade(rows), strict=True):
            images = np.flatnonzero(grades)
            if not protocol.count_query:
                images = images[images != selection.queries.member_indices[row]]
            entries = zip(images.tolist(), grades[images].tolist(), strict=True)
            yield "".join([f"{query_ids[row]} {tag} {ids[i]} {grade}\n" for i, grade in entries])
