"""File listings, and listing a directory. A collection's source is never written to."""

import os
import stat
import sys
from collections import deque
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from .. import limits
from ..errors import CbirError, LimitError
from ..imaging import CAMERA_RAW_REASON, has_image_signature
from .paths import format_stat_signature, get_suffix, is_ignored_name, normalize_filename

IMAGE_SUFFIXES = frozenset(
    {"jpg", "jpeg", "jpe", "jfif", "mpo", "png", "apng", "webp", "tif", "tiff", "bmp", "dib", "gif"}
    | {"heic", "heif", "hif", "avif", "pbm", "pgm", "ppm", "pnm", "pfm"}
)
CAMERA_RAW_SUFFIXES = frozenset(
    {"3fr", "ari", "arq", "arw", "bay", "cr2", "cr3", "crw", "cs1", "dcr", "dcs", "dng", "drf", "eip", "erf"}
    | {"fff", "gpr", "iiq", "k25", "kdc", "mdc", "mef", "mos", "mrw", "nef", "nrw", "orf", "ori", "pef"}
    | {"ptx", "pxn", "raf", "raw", "rw2", "rwl", "rwz", "sr2", "srf", "srw", "x3f"}
)
UNSUPPORTED_SUFFIXES = frozenset(
    {"psd", "psb", "xcf", "jxl", "jxr", "jp2", "j2k", "jpf", "jpx", "svg", "svgz", "eps"}
    | {"exr", "hdr", "tga", "pcx", "dds", "qoi", "pam", "ico", "dcm", "fits"}
)
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tgz", ".tar.gz", ".tar.bz2", ".tar.xz")
_NESTED_ARCHIVE_SUFFIXES = (*ARCHIVE_SUFFIXES, ".tar.zst", ".tbz2", ".txz", ".7z", ".rar", ".cbz", ".cbr")
LABELS_FILE = "labels.csv"
# Videos and photo managers' sidecar files are numerous, so their signatures are not checked.
_NON_IMAGE_SUFFIXES = frozenset(["aae", "xmp", "json", "xml", "thm", "mov", "mp4"])


class File(NamedTuple):
    """One file of a listing.

    Attributes
    ----------
    path : str
        Relative to the collection, with forward slashes.
    size : int
        In bytes.
    stamp : str
        Changes whenever the content may have.
    handle : object
        What `Listing.read` needs: an absolute path, or an archive entry's read function.
    """

    path: str
    size: int
    signature: str
    handle: Any


class Skipped(NamedTuple):
    """A file or table row that was excluded, and the reason to show the user."""

    path: str
    reason: str


class Listing(NamedTuple):
    """A source's image and label `files`, its `skipped` files, and the function to `read` a file."""

    files: list[File]
    skipped: list[Skipped]
    read: Callable[[File], bytes]


def check_file_count(file_count: int) -> None:
    if file_count > limits.current.files:
        raise LimitError(f"There are more than {limits.current.files:,} files, which is the limit.")


def build_listing(
    files: Iterable[File],
    skipped: list[Skipped],
    read: Callable[[File], bytes],
    read_prefix: Callable[[File], bytes],
) -> Listing:
    """Keep image and label files. A file with an unknown suffix is identified by its signature."""
    files_by_path: dict[str, File] = {}
    for file in files:
        path = file.path
        try:
            is_included = get_suffix(path) in IMAGE_SUFFIXES or _is_other_input(file, read_prefix)
        except (OSError, CbirError) as error:
            skipped.append(Skipped(file.path, describe_read_error(error)))
            continue
        if is_included:
            copy_number = 1
            while path in files_by_path:  # two uploads of one name, or one name in two Unicode forms
                copy_number += 1
                path = f"{file.path} ({copy_number})"
            files_by_path[path] = (
                file
                if copy_number == 1
                else file._replace(path=path, signature=f"{file.signature}|{copy_number}")
            )
    return Listing(list(files_by_path.values()), skipped, read)


def _is_other_input(file: File, read_prefix: Callable[[File], bytes]) -> bool:
    """For a file without an image suffix. Raises CbirError if it holds images but can't be indexed."""
    suffix = get_suffix(file.path)
    if suffix in CAMERA_RAW_SUFFIXES:
        raise CbirError(CAMERA_RAW_REASON)
    if is_labels_file(file.path):
        return True
    if suffix not in _NON_IMAGE_SUFFIXES and has_image_signature(read_prefix(file)):
        return True
    if suffix in UNSUPPORTED_SUFFIXES:
        raise CbirError(f"{suffix.upper()} is not supported; export it as JPEG or PNG.")
    if file.path.lower().endswith(_NESTED_ARCHIVE_SUFFIXES):
        raise CbirError("An archive inside a collection is not opened; extract it to index its images.")
    return False


def describe_read_error(error: OSError | CbirError) -> str:
    """`str` of an OSError would include the absolute path, which a hosted app must not show."""
    return f"Can't read the file: {error.strerror}." if isinstance(error, OSError) else str(error)


def is_labels_file(path: str) -> bool:
    """Return whether the last component of `path` is LABELS_FILE, in any letter case."""
    return path[-1:] in "vV" and path.rpartition("/")[2].lower() == LABELS_FILE


def list_directory(root: Path, confined: bool = False) -> Listing:
    """List the files below `root`. If `confined`, links that lead outside it are not followed."""
    files: list[File] = []
    skipped: list[Skipped] = []
    visited = set(map(str, root.resolve().parents))  # a link up the tree is a loop too
    queue = deque([(str(root), "")])
    while queue:
        directory, prefix = queue.popleft()
        if (real_path := os.path.realpath(directory)) in visited:
            continue
        visited.add(real_path)
        try:
            entries = deque(sorted(os.scandir(directory), key=attrgetter("name")))
        except OSError as error:
            if not prefix:
                raise CbirError(
                    f"Can't read the directory {root.name if confined else root}: {error.strerror}."
                ) from error
            skipped.append(Skipped(prefix, f"Can't read the directory: {error.strerror}."))
            continue
        while entries:
            entry = entries.popleft()  # frees each entry's metadata, ten times the size of its name
            if is_ignored_name(name := entry.name):
                continue
            path = prefix + (name if name.isascii() else normalize_filename(name))
            if confined and entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(root):
                skipped.append(Skipped(path, "The link leads outside the collection."))
                continue
            try:
                metadata = entry.stat()
            except OSError as error:
                if entry.is_symlink():
                    skipped.append(Skipped(path, f"Can't follow the link: {error.strerror}."))
                else:
                    skipped.append(Skipped(path, describe_read_error(error)))
                continue
            if sys.platform == "win32" and metadata.st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN:
                continue
            if stat.S_ISREG(metadata.st_mode):
                files.append(File(path, metadata.st_size, format_stat_signature(path, metadata), entry.path))
            elif stat.S_ISDIR(metadata.st_mode):
                # Links go last, so that a directory reachable both ways keeps its real name.
                (queue.append if entry.is_symlink() else queue.appendleft)((entry.path, path + "/"))
        check_file_count(len(files))
    return build_listing(files, skipped, _read_file, lambda file: _read_file(file, 16))


def _read_file(file: File, size: int = -1) -> bytes:
    with open(file.handle, "rb", buffering=0) as stream:
        return stream.read(size)
