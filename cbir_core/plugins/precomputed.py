"""Vectors computed elsewhere, as a descriptor of one collection."""

import hashlib
import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from .. import limits
from ..datasets import Collection, decode_text, parse_user_path, read_file
from ..descriptors import Descriptor
from ..errors import CbirError, ImageError
from ..imaging import WorkingImage
from ..runtime import hash_strings
from .registration import add_descriptor, normalize_name
from .vector_table import parse_vector_table


def register_vectors(
    collection: Collection, paths: Iterable[Any], vectors: Any, name: str = "vectors"
) -> str:
    """Add precomputed vectors as a descriptor of one collection.

    Parameters
    ----------
    collection : Collection
        The only collection on which the descriptor can be used.
    paths : iterable of str or Path
    vectors : array-like of shape (path_count, dimension)
    name : str

    Returns
    -------
    name : str
        For `Method`. It refers to these vectors even after `name` is registered again.
    """
    name, paths = normalize_name(name), [str(path) for path in paths]
    error_prefix = f"There are {len(paths):,} paths, so the vectors must be numbers in as many rows"
    try:
        values = np.asarray(vectors)
    except ValueError as error:
        raise CbirError(f"{error_prefix}, all of one length.") from error
    if values.dtype.kind not in "biuf" or values.ndim != 2 or not values.size or len(values) != len(paths):
        raise CbirError(f"{error_prefix}, not {values.dtype} of shape {values.shape}.")
    if not (is_finite := (np.abs(values) < np.float64(1e30)).all(axis=1)).all():
        path = paths[int(np.argmin(is_finite))]
        raise CbirError(f"The vector of {path} contains NaN or infinity, or exceeds 1e30.")
    values = values.astype("<f4", order="C")
    rows: dict[str, int] = {}
    positions = collection.path_finder.match_rows(
        _resolve_local_paths(collection, paths, Path()), [f"Vector {row + 1}" for row in range(len(paths))]
    )
    for row, (path, position) in enumerate(zip(paths, positions, strict=True)):
        if position is None:
            raise CbirError(
                f"Vector {row + 1} is for {path!r}, which is not in {collection.name}. "
                "Keep only the rows for the collection's images."
            )
        if not np.array_equal(values[rows.setdefault(collection.paths[position], row)], values[row]):
            raise CbirError(f"{path} has two different vectors.")

    # Not the collection itself: these functions are sent to Dask workers, and it may hold open files.
    collection_name, location = collection.name, collection.location
    stamps = {file.signature for file in collection.files}

    def get_vector(image: WorkingImage) -> np.ndarray:
        if image.path not in rows:
            raise ImageError("There is no precomputed vector for this image.")
        return values[np.newaxis, rows[image.path]]

    def check_collection(other: Collection) -> None:
        is_reopened = location is not None and other.location == location
        if not is_reopened and not stamps.issuperset(file.signature for file in other.files):
            raise CbirError(
                f"The descriptor {name!r} was registered for {location or collection_name}, not for "
                f"{other.location or other.name}. Precomputed vectors exist only for the collection's own "
                "images; give Method the name that register_vectors or load_vectors returned for it."
            )

    hasher = hashlib.sha256()
    for path in sorted(rows):
        hasher.update(values[rows[path]])
    return add_descriptor(
        Descriptor(
            name,
            "Precomputed vectors" if name == "vectors" else f"Precomputed vectors ({name})",
            "Vectors computed elsewhere.",
            get_vector,
            reads_pixels=False,
            digest=hash_strings(hasher.hexdigest(), *sorted(rows)),
            local_key=str(location or hash_strings(*sorted(stamps))),
            check_collection=check_collection,
        )
    )


def _resolve_local_paths(collection: Collection, paths: Iterable[str], directory: Path) -> list[str]:
    """Make absolute each path that is a file in `directory` and ends in, but is not, a member's path.

    `PathFinder` compares the file of an absolute path with the member, but matches a relative one by name.
    """

    def resolve_path(path: str) -> str:
        absolute_path = os.path.abspath(directory / path)
        is_local = path not in collection.positions and os.path.isfile(absolute_path)
        return absolute_path if is_local and collection.path_finder.find_matches(absolute_path) else path

    return list(map(resolve_path, paths))


def load_vectors(collection: Collection, file: str | Path) -> str:
    """Read a file of vectors and pass them to `register_vectors`.

    Parameters
    ----------
    collection : Collection
    file : str or Path
        A CSV with a path and numbers in each row, or a .npy with the paths in a .txt of the same name.

    Returns
    -------
    name : str
    """
    path, limit = parse_user_path(file), limits.current.index_bytes // 3
    data = read_file(path, limit)
    if path.suffix.lower() in (".npy", ".npz"):
        paths, vectors = _parse_npy(data, path, limit)
    else:
        paths, vectors = parse_vector_table(decode_text(data, path.name), path.name, collection)
    return register_vectors(collection, _resolve_local_paths(collection, paths, path.parent), vectors)


def _parse_npy(data: bytes, path: Path, max_bytes: int) -> tuple[list[str], np.ndarray]:
    """Return the paths in the .txt beside `path`, and the array in `data`."""
    try:
        values = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    except Exception as error:  # a damaged header fails in many ways
        raise CbirError(
            f"{path.name} is not a complete numeric .npy file. Write it with numpy.save."
        ) from error
    if not (paths_file := path.with_suffix(".txt")).is_file():
        raise CbirError(
            f"{path.name} needs {paths_file.name} beside it, with each row's image path on a line."
        )
    lines = decode_text(read_file(paths_file, max_bytes), paths_file.name).splitlines()
    return [line.strip() for line in lines if line.strip()], values
