"""What is needed to repeat a study: versions, seeds and the fingerprints of its inputs."""

import contextlib
import importlib.metadata
import os
import platform
from pathlib import Path
from typing import Any

from .._version import __version__
from ..datasets import Collection
from ..evaluation import PERMUTATION_COUNT, PERMUTATION_SEED, SIGNIFICANCE_LEVEL
from ..runtime import disk_cache, hash_content, hash_source_files, hash_strings
from .planning import Benchmark
from .runner import Study

MANIFEST_FORMAT = "cbir-lab manifest 1"
LIBRARIES = (
    "faiss-cpu",
    "matplotlib",
    "numba",
    "numpy",
    "opencv-python-headless",
    "pillow",
    "pillow-heif",
    "pywavelets",
    "scipy",
    "tifffile",
    "torch",
    "transformers",
)
"""Those that can change a score or a figure. The optional ones are recorded if they are installed."""


def build_manifest(study: Study) -> dict[str, Any]:
    """Return the JSON record of a study. Its paths are relative to the experiment file where possible."""
    experiment = study.plan.experiment
    directory = experiment.path.parent
    versions = {"cbir-lab": __version__, "python": platform.python_version()}
    for name in LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    plugins = study.plan.plugin_fingerprints.items()
    return {
        "format": MANIFEST_FORMAT,
        "versions": versions,
        "source_fingerprint": hash_source_files(),
        "machine": {"platform": platform.platform(), "cpu_count": os.process_cpu_count()},
        "measures": list(study.plan.measure_titles),
        "significance": {
            "test": "two-sided paired randomization",
            "permutations": PERMUTATION_COUNT,
            "seed": PERMUTATION_SEED,
            "level": SIGNIFICANCE_LEVEL,
            "correction": "Holm",
            "family": "the methods against the baseline, on one collection and in one measure",
        },
        "plugins": [{"path": _format_source(path, directory), "fingerprint": key} for path, key in plugins],
        "collections": {entry.name: _describe_benchmark(study, entry) for entry in study.plan.benchmarks},
        **study.report.data,
    }


def _describe_benchmark(study: Study, benchmark: Benchmark) -> dict[str, Any]:
    experiment, protocol = study.plan.experiment, benchmark.protocol
    entry, directory = experiment.collections[benchmark.name], experiment.path.parent
    run = study.get_evaluations(benchmark.name)[experiment.baseline]
    query_keys = list(run.queries)
    if isinstance(protocol.queries, Collection):
        query_keys.append(_hash_images(protocol.queries, {path for path, _ in run.skipped}))
    return {
        "path": _format_source(entry.source, directory),
        "fingerprint": run.fingerprint,
        "images": run.image_count,
        "labels": _format_source(entry.labels, directory),
        "ground_truth": _format_source(entry.ground_truth, directory),
        "ground_truth_fingerprint": run.ground_truth_key or None,
        "vectors": _format_source(entry.vectors, directory),
        "protocol": run.protocol,
        "queries": len(run.queries),
        "query_fingerprint": hash_strings(*query_keys)[:16],
        "count_query": protocol.count_query,
        "text_queries": protocol.text_queries,
        "per_category": protocol.per_category,
        "seed": protocol.seed,
        "skipped": [skipped._asdict() for skipped in run.skipped],
    }


def _hash_images(collection: Collection, skipped_paths: set[str]) -> str:
    """Hash contents and labels. Unlike `version_key`, this is equal on every machine."""

    def compute_digest() -> str:
        paths = (path for path in collection.paths if path not in skipped_paths)
        return hash_strings(*(hash_content(collection.read(path)) for path in paths), repr(collection.labels))

    key = "contents", collection.version_key, *sorted(skipped_paths)
    return disk_cache.get_or_compute(collection.location, key, compute_digest)


def _format_source(source: str | Path | None, directory: Path) -> str | None:
    if not isinstance(source, Path):
        return source
    return (source.relative_to(directory) if source.is_relative_to(directory) else source).as_posix()
