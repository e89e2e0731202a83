"""Relevance judgements: applied rounds live in the URL, and pending marks in the session."""

import itertools
import re
from collections.abc import Callable, Mapping

from cbir_core.errors import CbirError

from . import query_params
from .session import get_session

type Verdicts = dict[str, str]
"""From an image's path to "right" or "wrong"."""

VERDICTS = ("right", "wrong")
MAX_EXAMPLES_PER_VERDICT = 200


def read_rounds(
    parse_path: Callable[[str], str], positions: Mapping[str, int], query_path: str | None
) -> list[Verdicts]:
    """`rounds=2-1.0-3` assigns 2 right and 1 wrong example to round 1, and 3 wrong ones to round 2."""
    judged = {positions.get(query_path or "")}

    def parse_example(text: str) -> str:
        if (position := positions[parse_path(text)]) in judged:
            raise CbirError("The image is the query, or is judged already.")
        judged.add(position)
        return text

    def parse_sizes(text: str) -> list[list[int]]:
        if not re.fullmatch(r"([0-9]{1,3}-[0-9]{1,3}\.?)+", text):
            raise CbirError("It must list each round's counts, as in 2-1.0-3.")
        return [[int(right), int(wrong)] for right, wrong in re.findall(r"(\d{1,3})-(\d{1,3})", text)]

    examples = [
        iter(query_params.read_all(name, parse_example, MAX_EXAMPLES_PER_VERDICT)) for name in VERDICTS
    ]
    sizes = [*query_params.read_value("rounds", parse_sizes, []), [MAX_EXAMPLES_PER_VERDICT] * 2]
    rounds = (
        {
            path: verdict
            for verdict, paths, count in zip(VERDICTS, examples, counts, strict=True)
            for path in itertools.islice(paths, count)
        }
        for counts in sizes
    )
    return [verdicts for verdicts in rounds if verdicts]


def merge_rounds(rounds: list[Verdicts]) -> Verdicts:
    return {path: verdict for verdicts in rounds for path, verdict in verdicts.items()}


def group_by_verdict(verdicts: Verdicts) -> dict[str, list[str]]:
    return {name: [path for path, verdict in verdicts.items() if verdict == name] for name in VERDICTS}


def write_rounds(rounds: list[Verdicts]) -> None:
    groups = group_by_verdict(merge_rounds(rounds))
    if any(len(paths) > MAX_EXAMPLES_PER_VERDICT for paths in groups.values()):
        raise CbirError(
            f"A search takes at most {MAX_EXAMPLES_PER_VERDICT} right and as many wrong examples."
        )
    sizes = ["-".join(str(len(paths)) for paths in group_by_verdict(one).values()) for one in rounds if one]
    query_params.update_view(groups | {"rounds": ".".join(sizes[:-1])})


def get_marks() -> Verdicts:
    """Return the pending marks, which are discarded when the collection, query or examples change."""
    session = get_session()
    scope = tuple(
        tuple(query_params.get_all(name))
        for name in ("collection", "image", "region", "text", "text-only", "color", *VERDICTS)
    )
    if scope != session.marks_scope:
        session.marks, session.marks_scope = {}, scope
    return session.marks
