"""The ground truth of Oxford and Paris, INRIA Holidays and UKBench, as their publishers define it."""

import dataclasses
import re
from collections.abc import Mapping
from posixpath import basename

from ..errors import CbirError
from ..imaging import parse_region
from .collection import Collection
from .ground_truth import JUNK, GroundTruth, GroundTruthBuilder, Topic
from .identifiers import encode_id, iterate_fields

OXFORD_FILE = re.compile(r"(.+)_(query|good|ok|junk)\.txt", re.IGNORECASE)
_OXFORD_GRADES = {"good": 2, "ok": 1, "junk": JUNK}


def parse_oxford(
    name: str, files: Mapping[str, bytes], collection: Collection, queries: Collection | None
) -> GroundTruth:
    """Parse `files`, whose base names all match OXFORD_FILE."""
    groups: dict[str, dict[str, str]] = {}
    for path in sorted(files):
        topic_name, _, kind = basename(path)[:-4].rpartition("_")
        if (other := groups.setdefault(topic_name, {}).setdefault(kind.lower(), path)) != path:
            raise CbirError(f"{name} has both {other} and {path}. Keep one.")
    builder, absent_files = GroundTruthBuilder(collection, queries), []
    for topic_name, group in groups.items():
        if "query" not in group or not group.keys() & {"good", "ok"}:
            kind = "good" if "query" in group else "query"
            raise CbirError(f"{name} has {next(iter(group.values()))} but no {topic_name}_{kind}.txt.")
        topic = _parse_query_file(group["query"], files[group["query"]], builder)._replace(name=topic_name)
        builder.add_topic(topic)
        for kind, grade in _OXFORD_GRADES.items():
            if kind not in group:
                absent_files.append(f"{topic_name}_{kind}.txt")
                continue
            for line, fields in iterate_fields(group[kind], files[group[kind]], 1):
                try:
                    builder.add_judgment(topic, " ".join(fields), grade)
                except CbirError as error:
                    raise CbirError(f"{group[kind]}, line {line}: {error}") from None
    notes = [
        f"Lists absent from {name} and read as empty: {len(absent_files):,}, first {path}."
        for path in absent_files[:1]
    ]
    return dataclasses.replace(builder.build(name, is_benchmark=True, ranks_query=True), notes=notes)


def _parse_query_file(path: str, data: bytes, builder: GroundTruthBuilder) -> Topic:
    (line, fields), *others = list(iterate_fields(path, data, 5)) or [(1, [])]
    if others:
        raise CbirError(f"{path}, line {others[0][0]}: a query file has only one line.")
    try:
        if len(fields) < 5:
            raise CbirError(f"expected STEM x1 y1 x2 y2, got {' '.join(fields)[:200]!r}.")
        region = parse_region(",".join(fields[-4:]))
        if region.x1 >= region.x2 or region.y1 >= region.y2:
            raise CbirError(f"the box needs x1 < x2 and y1 < y2, got {region}.")
        return builder.find_topic(" ".join(fields[:-4]).removeprefix("oxc1_"))._replace(region=region)
    except CbirError as error:
        raise CbirError(f"{path}, line {line}: {error}") from None


def build_holidays(collection: Collection) -> GroundTruth:
    """Each image numbered ..00 is a query for the others of its hundred, and is left out of its ranking."""
    builder = GroundTruthBuilder(collection, None)
    for group in _group_by_number(collection, r"(\d{6})", 100, "100000.jpg"):
        for query in (path for path, number in group.items() if number % 100 == 0):
            builder.add_topic(Topic(query))
            for path in group.keys() - {query}:
                builder.add_judgment(Topic(query), encode_id(path), 1)
    return builder.build("holidays", is_benchmark=True)


def build_ukbench(collection: Collection) -> GroundTruth:
    """Each image is a query for its group of four consecutive numbers, which includes itself."""
    builder = GroundTruthBuilder(collection, None)
    for group in _group_by_number(collection, r"ukbench(\d{5})", 4, "ukbench00000.jpg"):
        for query in group:
            for path in group:
                builder.add_judgment(Topic(query), encode_id(path), 1)
    return builder.build("ukbench", is_benchmark=True, ranks_query=True)


def _group_by_number(collection: Collection, pattern: str, size: int, example: str) -> list[dict[str, int]]:
    """Return the paths and numbers of each group. Images with other names are distractors."""
    groups: dict[int, dict[str, int]] = {}
    paths_by_number: dict[int, str] = {}
    for path in collection.paths:
        if match := re.fullmatch(pattern + r"\.\w+", basename(path), re.IGNORECASE):
            number = int(match[1])
            if (other := paths_by_number.setdefault(number, path)) != path:
                raise CbirError(f"{other} and {path} have the same number in the benchmark. Keep one.")
            groups.setdefault(number // size, {})[path] = number
    if not groups:
        raise CbirError(f"This ground truth needs file names such as {example}; {collection.name} has none.")
    return list(groups.values())


NAMED_GROUND_TRUTHS = {"holidays": build_holidays, "ukbench": build_ukbench}
