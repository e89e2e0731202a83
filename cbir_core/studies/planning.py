"""Opening everything that an experiment file names, so that errors precede any long computation."""

import re
from dataclasses import dataclass
from pathlib import Path

from .. import limits
from ..datasets import LABELING_HINT, Collection, load_run, open_collection, read_file
from ..descriptors import DESCRIPTORS
from ..errors import CbirError, SettingError, UnlabeledError
from ..evaluation import MEASURES, MeasureInfo, Protocol, build_protocol, parse_measure, read_queries
from ..experiments import System
from ..matching import DISTANCES, MATCHINGS
from ..methods import PRESETS, RERANKERS, Method, check_text_support, list_part_options, parse_method
from ..plugins import load_plugin_files, load_vectors
from ..runtime import Progress, hash_content, ignore_progress
from ..search import find_member
from .experiment_file import CollectionEntry, Experiment, read_experiment
from .validation import locate_errors, suggest_name

_VECTORS_PART = re.compile(r"(^|\+)\s*vectors(?![\w.-])", re.IGNORECASE)


@dataclass(frozen=True)
class Benchmark:
    """One collection of an experiment, with its protocol and the methods to evaluate on it, by name."""

    name: str
    collection: Collection
    protocol: Protocol
    systems: dict[str, System]


@dataclass(frozen=True)
class Plan:
    """A validated experiment. `plan_experiment` creates one.

    Attributes
    ----------
    experiment : Experiment
    measures : list of MeasureInfo
    benchmarks : list of Benchmark
    plugin_fingerprints : dict of Path to str
        The digest of each plug-in file when it was loaded.
    """

    experiment: Experiment
    measures: list[MeasureInfo]
    benchmarks: list[Benchmark]
    plugin_fingerprints: dict[Path, str]

    @property
    def measure_titles(self) -> dict[str, str]:
        return {measure.name: measure.format_title(self.experiment.k) for measure in self.measures}


def plan_experiment(path: str | Path, *, progress: Progress = ignore_progress) -> Plan:
    """Validate an experiment file and open its inputs, without decoding any image. Its plug-ins are run.

    Parameters
    ----------
    path : str or Path
    progress : callable, optional
        Called with (stage, done, total) during a download.

    Returns
    -------
    Plan
    """
    experiment = read_experiment(path)
    with locate_errors(experiment.path.name):
        with locate_errors("plugins"):
            load_plugin_files(experiment.plugins)
            fingerprints = {
                file: hash_content(read_file(file, limits.current.file_bytes)) for file in experiment.plugins
            }
        with locate_errors("measures"):
            measures = {entry.name: entry for entry in map(_parse_measure, experiment.measures)}
        # Before the collections, since opening one may download it.
        for name, method in experiment.methods.items():
            if isinstance(method, str) and not _VECTORS_PART.search(method):
                with locate_errors(f"methods.{name}"):
                    _parse_method(method)
        benchmarks = [_open_benchmark(experiment, name, progress) for name in experiment.collections]
    return Plan(experiment, list(measures.values()), benchmarks, fingerprints)


def _parse_measure(name: str) -> MeasureInfo:
    base_name, separator, cutoff = name.partition("@")
    try:
        return parse_measure(name).info
    except SettingError as error:
        if not str(error).startswith("Unknown"):
            raise
        names = [valid + separator + cutoff for valid in MEASURES if "@" not in valid]
        abbreviated = [valid for valid in names if valid.startswith(base_name.lower())]  # such as P@10
        hint = f" Did you mean {abbreviated[0]!r}?" if abbreviated else suggest_name(name, names)
        raise SettingError(f"{error}{hint}") from None


def _parse_method(text: str) -> Method:
    try:
        return parse_method(text)
    except SettingError as error:
        names_by_kind = {
            "descriptor": [*DESCRIPTORS, *PRESETS],
            "part setting": list_part_options(),
            **{registry.kind: list(registry) for registry in (DISTANCES, MATCHINGS, RERANKERS)},
        }
        match = re.match(r"Unknown ([\w -]+) '(.*?)'", str(error))
        hint = suggest_name(match[2], names_by_kind.get(match[1], ())) if match else ""
        raise SettingError(f"{error}{hint}") from None


def _open_benchmark(experiment: Experiment, name: str, progress: Progress) -> Benchmark:
    entry = experiment.collections[name]
    with locate_errors(f"collections.{name}"):
        collection = open_collection(entry.source, entry.labels, progress=progress)
        queries = _read_queries(entry, collection)
        protocol = build_protocol(
            collection, entry.protocol, queries=queries, ground_truth=entry.ground_truth
        )
        if not (collection.categories or protocol.ground_truth):
            raise UnlabeledError(f"{collection.name} has no labels and no ground_truth. {LABELING_HINT}")
        if entry.vectors:
            load_vectors(collection, entry.vectors)
    systems: dict[str, System] = {}
    for method_name, source in experiment.methods.items():
        with locate_errors(f"methods.{method_name} on {name}"):
            if isinstance(source, str):
                systems[method_name] = method = _bind_method(source, entry, collection)
                if protocol.text_queries:
                    check_text_support(method)
            elif name in source:
                systems[method_name] = load_run(source[name], collection)
    return Benchmark(name, collection, protocol, systems)


def _read_queries(entry: CollectionEntry, collection: Collection) -> list[str] | Collection | None:
    if not isinstance(entry.queries, list):
        return None if entry.queries is None else read_queries(entry.queries, collection)
    members: list[str] = []
    for path in entry.queries:
        if (member := find_member(collection, path)) is None:
            raise CbirError(f"queries: no image is called {path!r}.{suggest_name(path, collection.paths)}")
        members.append(member)
    return members


def _bind_method(text: str, entry: CollectionEntry, collection: Collection) -> Method:
    """Parse `text` for one collection: the descriptor "vectors" binds to the vectors loaded last."""
    if _VECTORS_PART.search(text) and not entry.vectors:
        raise SettingError('The descriptor "vectors" needs the key vectors = "FILE" in every collection.')
    method = _parse_method(text)
    for part in method.parts:
        part.extractor.check_collection(collection)  # `extractor` also checks optional dependencies
    return method
