"""From the value of `model` to a directory of files and its revision, downloading it if necessary."""

import functools
import hashlib
import importlib.util
import json
import math
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

from ...datasets import format_stat_signature
from ...errors import CbirError
from ...limits import MB
from ...runtime import Progress, hash_strings, ignore_progress
from . import hub

_REQUIRED_MODULES = "torch", "transformers", "sentencepiece"
_PROCESSOR_FILES = "preprocessor_config.json", "processor_config.json"
_WEIGHTS_FILE, _SHARD_INDEX_FILE = "model.safetensors", "model.safetensors.index.json"
_SHARD_PATTERN = re.compile(r"model-\d+-of-(\d+)\.safetensors")
_METADATA_PATTERN = re.compile(r"[^/]+\.(json|model)|(vocab|merges)\.txt")
_PICKLE_SUFFIXES = ".bin", ".pt", ".pth", ".ckpt"


class Checkpoint(NamedTuple):
    """A complete model on disk. `revision` is a commit on Hugging Face, or a digest of the files."""

    name: str
    directory: Path
    revision: str


@functools.cache
def check_dependencies() -> str:
    """Return how to install the `neural` extra, or "" if it is installed."""
    if all(map(importlib.util.find_spec, _REQUIRED_MODULES)):
        return ""
    return (
        "Pretrained models need the neural extra. Whoever runs CBIR Lab can add it with "
        'python3 run.py --neural, or with pip install ".[neural]" in the project\'s directory.'
    )


def build_model_error(name: str, reason: str) -> CbirError:
    """Return the error for a model that exists but is unusable."""
    return CbirError(f"Can't use {name} as an image model: {reason}")


def get_local_revision(model: str) -> str:
    """Return the revision of `model`, or "" if it is not usable without a download. It never raises."""
    try:
        checkpoint = _find_checkpoint(model)
    except CbirError:
        return ""
    return checkpoint.revision if checkpoint else ""


def resolve_revision(model: str) -> str:
    """Return the revision that `ensure_checkpoint` gives. Only a model not yet downloaded needs a request."""
    return (_find_checkpoint(model) or hub.fetch_listing(model)).revision


def get_download_bytes(model: str) -> int:
    """Return the size of the files that `ensure_checkpoint` would download."""
    return 0 if _find_checkpoint(model) else sum(_list_missing_files(model).values())


def ensure_checkpoint(model: str, progress: Progress = ignore_progress) -> Checkpoint:
    """Return the files of `model`, downloading those that are missing.

    Parameters
    ----------
    model : str
        A directory, or else a repository on Hugging Face.
    progress : callable, optional
        Called with (stage, done, total), in megabytes.

    Returns
    -------
    checkpoint : Checkpoint
    """
    if checkpoint := _find_checkpoint(model):
        return checkpoint
    file_sizes, completed_bytes = _list_missing_files(model), 0
    expected_revision, total_megabytes = hub.fetch_listing(model).revision, sum(file_sizes.values()) / MB

    def report_bytes(received_bytes: int) -> None:
        megabytes = min((completed_bytes + received_bytes) / MB, total_megabytes)
        progress(f"Downloading {model} (MB)", math.ceil(megabytes), math.ceil(total_megabytes))

    for file_name, size in file_sizes.items():
        report_bytes(0)
        hub.download_file(model, file_name, report_bytes)
        completed_bytes += size
    report_bytes(0)
    checkpoint = _find_checkpoint(model)
    if not checkpoint or checkpoint.revision != expected_revision:  # cache keys already contain the latter
        hub.fetch_listing.cache_clear()
        raise CbirError(f"The model {model} is incomplete, or changed during its download. Try again.")
    return checkpoint


def read_config(name: str, directory: Path) -> dict[str, Any]:
    """Return the content of the model's config.json."""
    try:
        return dict(json.loads((directory / "config.json").read_bytes()))
    except (OSError, TypeError, ValueError) as error:
        raise build_model_error(name, f"its config.json is unreadable ({error}).") from error


def _find_checkpoint(model: str) -> Checkpoint | None:
    """Return None if a download is needed. It makes no request."""
    if message := check_dependencies():
        raise CbirError(message)
    if os.path.isdir(path := os.path.expanduser(model)):
        directory = Path(path).resolve()
        try:
            file_names = _select_files(model, _list_files(directory))
            signatures = tuple(format_stat_signature(name, (directory / name).stat()) for name in file_names)
            return Checkpoint(model, directory, _hash_files(directory, tuple(file_names), signatures))
        except OSError as error:
            raise build_model_error(model, f"{error}.") from error
    if (snapshot := hub.find_snapshot(model)) and _is_complete(model, snapshot):
        return Checkpoint(model, snapshot, snapshot.name)
    return None


def _list_files(directory: Path) -> list[str]:
    return [file.name for file in directory.iterdir() if file.is_file()]


def _is_complete(name: str, snapshot: Path) -> bool:
    """Another program may have downloaded only some of the files."""
    try:
        file_names = _select_files(name, _list_files(snapshot))
    except CbirError:
        return False
    return "tokenizer_config.json" in file_names or "text_config" not in read_config(name, snapshot)


def _select_files(name: str, file_names: Collection[str]) -> list[str]:
    """Return the files to load, never code or pickles. The weights are last, so they mark completion."""
    if "config.json" not in file_names:
        raise build_model_error(name, "it has no config.json, so it is not in Transformers' format.")
    if not any(file_name in file_names for file_name in _PROCESSOR_FILES):
        raise build_model_error(
            name,
            "it has no image processor (preprocessor_config.json). Either it is not an image model, "
            "or its processor was not saved with it.",
        )
    metadata_files = sorted(filter(_METADATA_PATTERN.fullmatch, file_names))
    if _WEIGHTS_FILE in file_names:
        return [*metadata_files, _WEIGHTS_FILE]
    shards = list(filter(None, map(_SHARD_PATTERN.fullmatch, sorted(file_names))))
    if shards and len(shards) == int(shards[0][1]) and _SHARD_INDEX_FILE in file_names:
        return [*metadata_files, *(shard[0] for shard in shards)]
    if not shards and any(file_name.endswith(_PICKLE_SUFFIXES) for file_name in file_names):
        raise build_model_error(
            name, f"it has only pickled weights, which can run code. Convert them to {_WEIGHTS_FILE}."
        )
    raise build_model_error(name, f"its weights ({_WEIGHTS_FILE}, or all of its shards) are missing.")


def _list_missing_files(name: str) -> dict[str, int]:
    listing, snapshot = hub.fetch_listing(name), hub.find_snapshot(name)
    cached_files = _list_files(snapshot) if snapshot and snapshot.name == listing.revision else []
    file_names = _select_files(name, listing.file_sizes)
    return {name: listing.file_sizes[name] for name in file_names if name not in cached_files}


@functools.lru_cache(64)
def _hash_files(directory: Path, file_names: tuple[str, ...], signatures: tuple[str, ...]) -> str:
    """`signatures` only invalidates the memoised digest."""
    digests = []
    for file_name in file_names:
        with (directory / file_name).open("rb") as file:
            digests += [file_name, hashlib.file_digest(file, "sha256").hexdigest()]
    return hash_strings(*digests)
