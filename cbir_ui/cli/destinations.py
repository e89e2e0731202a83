"""Output files: validated before the work starts, never an input, and written atomically."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from cbir_core.datasets import (
    IMAGE_SUFFIXES,
    LABELS_FILE,
    Collection,
    find_label_file,
    get_suffix,
    is_labels_file,
    parse_user_path,
)
from cbir_core.errors import CbirError, SettingError
from cbir_core.evaluation import Protocol

from ..exports import FIGURE_FORMATS, FORMATS, TREC_FORMATS

FIGURE_PLACEHOLDER = "{figure}"
"""In the name of an export, it asks for one file per figure and stands for the figure's stem."""


def check_exports(files: Sequence[Path], extra_suffixes: Sequence[str] = ()) -> None:
    """Reject destinations with an unknown suffix or that can't be written."""
    for file in files:
        if file.suffix.lower() not in (suffixes := [*FORMATS, *extra_suffixes]):
            raise SettingError(f"Can't export to {file}. Its suffix must be one of: {', '.join(suffixes)}.")
        if FIGURE_PLACEHOLDER in file.name and file.suffix.lower() not in FIGURE_FORMATS:
            raise SettingError(
                f"Can't export to {file}. {FIGURE_PLACEHOLDER} needs one of: {', '.join(FIGURE_FORMATS)}."
            )
        if problem := _find_write_problem(file):
            raise CbirError(f"Can't export to {file}: {problem}.")


def _find_write_problem(file: Path) -> str:
    target = _resolve_links(file)
    for directory in file.parent, target.parent:
        if not os.path.isdir(directory):
            return f"there is no directory {directory}"
    # Archives and a plug-in's modules have other suffixes, but a PNG may be a photo.
    suffix = target.suffix.lower()
    if suffix not in (*FORMATS, *TREC_FORMATS) or (
        get_suffix(target.name) in IMAGE_SUFFIXES and file.is_symlink()
    ):
        return f"it is a link to {target}, which is not an export"
    exists = os.path.lexists(target)
    if exists and not os.path.isfile(target):
        return "it is not a regular file"
    if not os.access(target.parent, os.W_OK) or (exists and not os.access(target, os.W_OK)):
        return "permission denied"
    return ""


def protect_inputs(options: Mapping[str, Any], collection: Collection, protocol: Protocol) -> None:
    """Reject an export that would replace an input or become one. `options` are the command's parameters."""
    if not options["export"]:
        return
    collections = [entry for entry in (collection, protocol.queries) if isinstance(entry, Collection)]
    inputs = {identify_file(path): role for path, role in _list_inputs(options, collections)}
    for file in map(Path, options["export"]):
        role = inputs.get(identify_file(file))
        if not role and any(map(_is_labels_path, (file, _resolve_links(file)))):
            role = "read as the labels of the images in that directory"
        if not role and get_suffix(file.name) in IMAGE_SUFFIXES:
            parents = _resolve_links(file).parents
            if name := next((entry.name for entry in collections if entry.location in parents), None):
                role = f"in the directory of {name}, and would be read as one of its images"
        if role:
            raise CbirError(f"Can't export to {file}: that file is {role}. Choose another name.")


def _list_inputs(options: Mapping[str, Any], collections: Iterable[Collection]) -> Iterator[tuple[Path, str]]:
    """Yield the paths that the command reads, or would read if they existed, each with its role."""
    for collection in collections:
        if (root := collection.location) is None:
            continue
        role = f"an input of the collection {collection.name}"
        yield root, role
        if root.is_dir():
            listing = collection.listing
            paths = {file.handle for file in listing.files if isinstance(file.handle, str)}
            directories = {root, *map(Path, set(map(os.path.dirname, paths)))}
            yield from ((Path(path), role) for path in paths)
            yield from ((root / path, role) for path, _ in listing.skipped)
            yield from (
                (path / LABELS_FILE, f"read as the labels of {collection.name}") for path in directories
            )
    for name in options.get("plugin", ()):
        yield parse_user_path(name), "the input of --plugin"
    if name := options.get("queries"):
        yield parse_user_path(name), "the input of --queries"
    if table := find_label_file(options["labels"]):
        yield table, "the input of --labels"
    if name := options.get("ground_truth"):  # an Oxford directory holds only .txt files, which are no export
        yield parse_user_path(name), "the input of --ground-truth"
    for name in options.get("run_files", ()):
        yield parse_user_path(name), "the input of --run"
    if name := options.get("vectors"):
        yield parse_user_path(name), "the input of --vectors"
        yield parse_user_path(name).with_suffix(".txt"), "the list of paths for --vectors"


def _is_labels_path(path: Path) -> bool:
    """Whether `path` is a labels.csv with images below it, in this command's collection or in another."""
    return is_labels_file(path.name) and any(
        get_suffix(name) in IMAGE_SUFFIXES for _, _, names in os.walk(path.parent) for name in names
    )


def _resolve_links(path: Path) -> Path:
    return Path(os.path.realpath(path))


def identify_file(path: Path) -> tuple[int, int] | Path:
    """Return a key that is equal for all links and paths to one file."""
    try:
        status = path.stat()
    except OSError:
        return _resolve_links(path)
    return status.st_dev, status.st_ino


def write_atomically(file: Path, chunks: Iterable[bytes]) -> None:
    """After any failure, `file` has its previous content. A symbolic link keeps pointing to its target."""
    target = _resolve_links(file)
    temporary = target.with_name(f".cbir-{uuid.uuid4().hex}.tmp")
    try:
        with temporary.open("xb") as stream:
            stream.writelines(chunks)
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise CbirError(f"Can't write {file}: {error.strerror}.") from error
    finally:
        temporary.unlink(missing_ok=True)
