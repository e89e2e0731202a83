"""The output directory of `cbir run`: its validation, its files, and the removal of stale ones."""

import json
import os
from pathlib import Path
from typing import Any

from cbir_core.datasets import Collection
from cbir_core.errors import CbirError
from cbir_core.runtime import hash_content
from cbir_core.studies import MANIFEST_FORMAT, Plan, Study, build_manifest

from ..exports import render
from ..figures import printing
from ..figures.study import list_figure_stems, plot_study
from .destinations import check_exports, identify_file, write_atomically
from .output import print_warning

MANIFEST_NAME = "manifest.json"
TABLE_NAMES = ("results.tex", "results.csv", "results.md", "results.html")


def prepare_directory(directory: Path, plan: Plan) -> None:
    """Create `directory`, or raise CbirError if the study's files can't be written there safely."""
    target = Path(os.path.realpath(directory))
    ancestors = set(map(identify_file, [target, *target.parents]))
    for benchmark in plan.benchmarks:
        for collection in benchmark.collection, benchmark.protocol.queries:
            if isinstance(collection, Collection) and ancestors & _identify_directories(collection):
                raise CbirError(
                    f"Can't write to {directory}: it is inside the images of {benchmark.name} "
                    f"({collection.location}). Choose another --output."
                )
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CbirError(f"Can't create the directory {directory}: {error.strerror}.") from error
    names = [MANIFEST_NAME, *TABLE_NAMES, *(f"{stem}.pdf" for stem in list_figure_stems(plan))]
    files = [directory / name for name in names]
    inputs = set(map(identify_file, plan.experiment.list_input_paths()))
    for file in files:
        if identify_file(file) in inputs:
            raise CbirError(f"Can't write {file}: it is an input of the experiment. Choose another --output.")
        if file.is_symlink():  # its target could be any collection's labels
            raise CbirError(
                f"Can't write {file}: it is a symbolic link. Remove it, or choose another --output."
            )
    check_exports(files)
    # A thesis is likely to have its own results.tex.
    previous_files = _read_previous_files(directory)
    for file in files:
        if file.exists() and not (previous_files and file.name in (MANIFEST_NAME, *previous_files)):
            raise CbirError(
                f"Can't write {file}: cbir run did not create it. Move it, or choose another --output."
            )


def _identify_directories(collection: Collection) -> set[object]:
    """Include each image's directory, which a symbolic link can put outside the collection's root."""
    if collection.location is None or not collection.location.is_dir():
        return set()
    paths = {os.path.dirname(file.handle) for file in collection.files if isinstance(file.handle, str)}
    return set(map(identify_file, [collection.location, *map(Path, paths)]))


def _read_previous_files(directory: Path) -> dict[str, Any]:
    """Return the fingerprint of each file that the previous run wrote, by name."""
    try:
        manifest = json.loads((directory / MANIFEST_NAME).read_bytes())
    except OSError, ValueError:
        return {}
    if not isinstance(manifest, dict) or manifest.get("format") != MANIFEST_FORMAT:
        return {}
    return files if isinstance(files := manifest.get("files"), dict) else {}


def write_study(study: Study, directory: Path) -> list[str]:
    """Write the tables, the figures and the manifest, and return the file names."""
    figures = plot_study(study)
    contents = {f"{stem}.pdf": printing.render_figure(figure, ".pdf") for stem, figure in figures.items()}
    for name in TABLE_NAMES:
        contents[name] = render(study.report, Path(name).suffix, lambda: list(figures.values()))
    manifest = build_manifest(study) | {
        "files": {name: hash_content(data) for name, data in contents.items()}
    }
    _remove_stale_figures(directory, set(contents))
    # The manifest goes first, so that the next run knows every figure even if this one is killed.
    contents = {MANIFEST_NAME: json.dumps(manifest, indent=1).encode(), **contents}
    for name, data in contents.items():
        write_atomically(directory / name, [data])
    return list(contents)


def _remove_stale_figures(directory: Path, current_names: set[str]) -> None:
    """Remove the previous run's figures that this run lacks, unless the user has changed them."""
    fingerprints = _read_previous_files(directory)
    for file in sorted(directory.glob("*.pdf")):
        if file.name in current_names or file.name not in fingerprints:
            continue
        try:
            if hash_content(file.read_bytes()) == fingerprints[file.name]:
                file.unlink()
                print_warning(f"Removed {file}, which is no longer part of the experiment.")
            else:
                print_warning(f"Kept {file}, which was edited. It is no longer part of the experiment.")
        except OSError as error:
            print_warning(f"Can't remove the stale figure {file}: {error.strerror}.")
