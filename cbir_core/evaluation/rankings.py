"""The selected queries' rankings, from an index or from another system's run."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..datasets import Collection, ExternalRun, Topic, find_topic
from ..errors import CbirError
from ..matching import rank_distances
from ..runtime import format_count, split_batches
from ..search import Index
from .candidates import describe_paths
from .protocol import Protocol
from .query_selection import QuerySelection
from .relevance import map_columns

WHOLE_MATRIX_IMAGES = 1500
_MAX_TASK_QUERIES = 250


class RankingTask(NamedTuple):
    """Consecutive `rows` of a selection. `rank()` returns their image indices, best first, padded with -1."""

    rows: Sequence[int]
    rank: Callable[[], np.ndarray]


def iterate_distance_batches(
    index: Index, selection: QuerySelection
) -> Iterator[tuple[Sequence[int], np.ndarray]]:
    """Compute the distances from the selected queries, about BATCH_DISTANCES at a time.

    Yields
    ------
    rows : sequence of int
        Consecutive indices into the selection.
    distances : ndarray of shape (len(rows), image_count)
    """
    member_indices = selection.queries.member_indices
    rows = range(len(member_indices))
    if len(index) <= WHOLE_MATRIX_IMAGES and len(rows) > 0.7 * len(index) and selection.are_members:
        yield rows, index.compute_all_distances()[member_indices]
        return
    for batch in selection.split_rows():
        yield batch, index.compute_distances(selection.queries.take(batch))


def rank_under_protocol(distances: np.ndarray, member_indices: np.ndarray, count_query: bool) -> np.ndarray:
    """Rank the images for each query, with the query itself first or excluded.

    Parameters
    ----------
    distances : ndarray of shape (query_count, image_count)
    member_indices : ndarray of shape (query_count,)
        Each query's image index, or -1 for an external query.
    count_query : bool

    Returns
    -------
    order : ndarray of shape (query_count, image_count)
        Image indices. The row of an excluded query ends with -1, and so does one with infinite distances:
        an approximate search doesn't retrieve those images.
    """
    order = rank_distances(distances, member_indices)
    for row in np.flatnonzero(distances[np.arange(len(order)), order[:, -1]] == np.inf):
        is_missed = (distances[row, order[row]] == np.inf) & (order[row] != member_indices[row])
        order[row, is_missed] = -1
    if not count_query:
        member_rows = member_indices >= 0 if (member_indices < 0).any() else slice(None)
        order[member_rows, :-1] = order[member_rows, 1:]
        order[member_rows, -1] = -1
    return order


def plan_rankings(
    index: Index, selection: QuerySelection, protocol: Protocol, run: ExternalRun | None = None
) -> tuple[Iterator[list[RankingTask]], list[str]]:
    """Return batches of tasks that can run in parallel, and notes on what `run` omits or adds."""
    if run is None:
        return _plan_index_rankings(index, selection, protocol.count_query), []
    lists, notes = _match_run(index, selection, protocol, run)
    batches = (
        [
            RankingTask(rows, functools.partial(_pad_lists, lists[rows[0] : rows[-1] + 1]))
            for rows in _split_tasks(batch)
        ]
        for batch in selection.split_rows()
    )
    return batches, notes


def _split_tasks(rows: Sequence[int]) -> list[Sequence[int]]:
    return split_batches(rows, max(min(_MAX_TASK_QUERIES, len(rows) // 2), 8))


def _plan_index_rankings(
    index: Index, selection: QuerySelection, count_query: bool
) -> Iterator[list[RankingTask]]:
    for batch, distances in iterate_distance_batches(index, selection):
        tasks = []
        for rows in _split_tasks(batch):
            task_distances = distances[rows[0] - batch[0] :][: len(rows)]
            member_indices = selection.queries.member_indices[rows[0] : rows[-1] + 1]
            rank = functools.partial(rank_under_protocol, task_distances, member_indices, count_query)
            tasks.append(RankingTask(rows, rank))
        yield tasks


def _pad_lists(lists: Sequence[np.ndarray]) -> np.ndarray:
    order = np.full((len(lists), max(1, *map(len, lists))), -1)
    for row, images in zip(order, lists, strict=True):
        row[: len(images)] = images
    return order


def _match_run(
    index: Index, selection: QuerySelection, protocol: Protocol, run: ExternalRun
) -> tuple[list[np.ndarray], list[str]]:
    """Return each selected query's results, with the query itself first or removed, and the notes."""
    if unknown := [path for path in run.image_paths if path not in index.collection.positions]:
        raise CbirError(
            f"The run {run.name} names {unknown[0]}, which is not in {index.collection.name}. "
            "Load it for this collection."
        )
    columns_by_path = map_columns(index, selection.image_paths[len(index) :])
    columns = np.array([columns_by_path.get(path, -1) for path in run.image_paths])
    has_copies = len(np.unique(columns)) < len(columns)
    identifiers = _match_queries(index, selection, protocol, run)
    lists, omitted_paths, short_count = [], [], 0
    for identifier, path, own in zip(
        identifiers, selection.paths, selection.queries.member_indices, strict=True
    ):
        if identifier is None:
            lists.append(columns[:0])
            omitted_paths.append(path)
            continue
        images = columns[run.rankings[identifier].images]
        if has_copies:
            images = images[np.sort(np.unique(images, return_index=True)[1])]
        images = images[(images >= 0) & (images != own)]
        is_short = len(images) < len(index) - (own >= 0)
        if is_short and protocol.ground_truth:  # our own exports omit the junk
            is_omitted = selection.grade([len(lists)])[0, : len(index)] >= 0
            is_omitted[images[images < len(index)]] = False
            is_short = is_omitted.sum() > (protocol.count_query and own >= 0)
        short_count += is_short
        lists.append(np.append(own, images) if protocol.count_query and own >= 0 else images)
    if len(omitted_paths) == len(lists):
        raise CbirError(f"The run {run.name} has none of the protocol's queries, such as {omitted_paths[0]}.")

    notes = []
    if omitted_paths:
        notes.append(
            f"omits {len(omitted_paths):,} of the {len(lists):,} queries, first {omitted_paths[0]}. "
            "They score as if nothing was retrieved."
        )
    if short_count:
        notes.append(
            f"ranks only some of the images for {format_count(short_count, 'query', 'queries')}. "
            "Relevant images that it omits count as not retrieved."
        )
    if any(entry.has_rounding_ties for entry in run.rankings.values()):
        notes.append("has scores that differ only beyond float32's precision. As in pytrec_eval, they tie.")
    if unused_count := len(run.rankings.keys() - identifiers):
        notes.append(f"has {format_count(unused_count, 'query', 'queries')} outside the protocol, ignored.")
    if dropped_paths := [path for path in run.image_paths if path not in columns_by_path]:
        notes.append(f"ranks skipped files, which are removed from it: {describe_paths(dropped_paths)}.")
    return lists, [f"The run {run.name} {note}" for note in notes]


def _match_queries(
    index: Index, selection: QuerySelection, protocol: Protocol, run: ExternalRun
) -> list[str | None]:
    """Return the run's identifier of each selected query: its name, its path, or the path of a copy."""
    if protocol.text_queries:
        return [topic.name if topic.name in run.rankings else None for topic in selection.topics]
    names = {topic.name for topic in protocol.ground_truth.topics} if protocol.ground_truth else set()
    sources = index.collection, protocol.queries if isinstance(protocol.queries, Collection) else None
    by_topic: dict[Topic, str] = {}
    by_position: dict[int, str] = {}
    for identifier, (_, line, _) in run.rankings.items():
        if identifier in names:
            continue
        try:
            topic = find_topic(identifier, *sources)
            if (other := by_topic.setdefault(topic, identifier)) != identifier:
                raise CbirError(f"the queries {other!r} and {identifier!r} are both {topic.path}.")
        except CbirError as error:
            raise CbirError(f"{run.name}, line {line}: {error}") from None
        if not topic.is_external and topic.path in index.positions:
            by_position.setdefault(index.positions[topic.path], identifier)
    return [
        topic.name
        if topic.name in run.rankings
        else by_topic.get(Topic(topic.path, topic.is_external))
        or (None if topic.is_external else by_position.get(index.positions[topic.path]))
        for topic in selection.topics
    ]
