"""Zip and tar files as sources. Entries are read into memory and never unpacked under their names."""

import contextlib
import functools
import hashlib
import io
import os
import re
import tarfile
import tempfile
import threading
import weakref
import zipfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, NamedTuple, cast

from .. import limits
from ..errors import CbirError
from .directories import (
    ARCHIVE_SUFFIXES,
    File,
    Listing,
    Skipped,
    build_listing,
    check_file_count,
    is_labels_file,
)
from .paths import format_stat_signature, is_ignored_name, normalize_filename, split_path
from .tar_internals import BoundedTarInfo, has_end_marker

_ZIP_UTF8_FLAG = 0x800


class _Member(NamedTuple):
    name: str
    size: int
    is_link: bool
    read: Callable[[int], bytes]
    skip_reason: str = ""


class _Spool(NamedTuple):
    """A compressed tar can only be read from its start, so it is expanded once, to an anonymous buffer."""

    open_buffer: Callable[[], IO[bytes]]
    max_bytes: int

    def expand(self, compressed: IO[bytes]) -> IO[bytes]:
        buffer = self.open_buffer()
        start = buffer.seek(0, io.SEEK_END)
        while chunk := compressed.read(limits.MB):
            limits.check_size_limit(
                "The archive expands to at least", buffer.tell() + len(chunk), self.max_bytes
            )
            buffer.write(chunk)
        buffer.seek(start)
        return buffer


def list_archive(path: Path, confined: bool = False) -> Listing:
    """List the entries of a zip or tar file. If `confined`, errors omit its directory."""
    with contextlib.ExitStack() as stack:
        try:
            stream = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise CbirError(f"Can't read {path.name if confined else path}: {error.strerror}.") from error
        spool = _Spool(lambda: stack.enter_context(tempfile.TemporaryFile()), limits.current.expanded_bytes)
        listing = _build_archive_listing(
            _list_members(stream, path.name, spool), format_stat_signature("", os.fstat(stream.fileno()))
        )
        weakref.finalize(listing.read, stack.pop_all().close)
        return listing


def list_uploads(uploads: Iterable[tuple[str, bytes]]) -> Listing:
    """List in-memory (name, content) pairs, including the entries of any archives among them."""
    uploads = list(uploads)
    limits.check_size_limit("The upload takes", count_upload_bytes(uploads), limits.current.upload_bytes)
    members: list[_Member] = []
    digest = hashlib.sha256()
    spool = _Spool(functools.cache(io.BytesIO), 2 * limits.current.upload_bytes)
    for name, data in uploads:
        digest.update(ascii(name).encode() + hashlib.sha256(data).digest())
        if _is_oversized(name, data):
            reason = limits.describe_excess("The file takes", len(data), limits.current.file_bytes)
            members.append(_Member(name, 0, False, functools.partial(_read_prefix, b""), reason))
        elif name.lower().endswith(ARCHIVE_SUFFIXES) and not any(map(is_ignored_name, split_path(name))):
            # zipfile holds the whole table of contents before it can be counted.
            check_file_count(len(members) + data.count(b"PK\x01\x02"))
            prefix = strip_archive_suffix(name) + "/" if len(uploads) > 1 else ""
            archive_members = _list_members(io.BytesIO(data), name, spool)
            members += [member._replace(name=prefix + member.name) for member in archive_members]
        else:
            members.append(_Member(name, len(data), False, functools.partial(_read_prefix, data)))
    return _build_archive_listing(members, digest.hexdigest())


def read_archive_files(name: str, data: bytes, max_bytes: int) -> list[tuple[str, bytes]]:
    """Return the path and content of each regular file in an archive that expands to at most `max_bytes`."""
    members = [
        member
        for member in _list_members(io.BytesIO(data), name, _Spool(io.BytesIO, max_bytes))
        if not (member.is_link or member.skip_reason or any(map(is_ignored_name, split_path(member.name))))
    ]
    check_file_count(len(members))
    limits.check_size_limit(f"{name} expands to", sum(member.size for member in members), max_bytes)
    with _translate_archive_errors(f"An entry of {name} is damaged or encrypted"):
        return [
            ("/".join(split_path(normalize_filename(member.name))), member.read(member.size))
            for member in members
        ]


def strip_archive_suffix(name: str) -> str:
    return next((name[: -len(suffix)] for suffix in ARCHIVE_SUFFIXES if name.lower().endswith(suffix)), name)


def count_upload_bytes(uploads: Iterable[tuple[str, bytes]]) -> int:
    """The bytes that count against `upload_bytes`. A file over `file_bytes` is skipped and not retained."""
    return sum(len(data) for name, data in uploads if not _is_oversized(name, data))


def _is_oversized(name: str, data: bytes) -> bool:
    has_separate_limit = name.lower().endswith(ARCHIVE_SUFFIXES) or is_labels_file(name)
    return len(data) > limits.current.file_bytes and not has_separate_limit


def _read_prefix(data: bytes, size: int) -> bytes:
    return data[:size]


def _build_archive_listing(members: list[_Member], signature: str) -> Listing:
    check_file_count(len(members))
    limits.check_size_limit(
        "The archive expands to", sum(member.size for member in members), limits.current.expanded_bytes
    )
    files, skipped = [], []
    for member in members:
        components = split_path(normalize_filename(member.name))
        path = "/".join(components)
        if ".." in components:
            skipped.append(Skipped(path, "The entry's path leads outside the archive."))
        elif not components or any(map(is_ignored_name, components)):
            continue
        elif member.skip_reason:
            skipped.append(Skipped(path, member.skip_reason))
        elif member.is_link:
            skipped.append(Skipped(path, "Links inside an archive are not followed."))
        else:
            files.append(File(path, member.size, f"{path}|{signature}", member.read))
    read_lock = threading.Lock()

    def read(file: File, size: int | None = None) -> bytes:
        with read_lock, _translate_archive_errors("The archive entry is damaged or encrypted"):
            return file.handle(file.size if size is None else size)

    return build_listing(files, skipped, read, lambda file: read(file, 16))


@contextlib.contextmanager
def _translate_archive_errors(message: str) -> Iterator[None]:
    try:
        yield
    except CbirError:
        raise
    except Exception as error:  # each compression library has its own exception types
        detail = getattr(error, "strerror", None) or str(error)  # strerror omits the temporary file's path
        raise CbirError(f"{message} ({detail.partition('\n')[0][-120:]}).") from error


def _list_members(stream: IO[bytes], name: str, spool: _Spool) -> list[_Member]:
    with _translate_archive_errors(f"{name} is not a complete zip or tar archive"):
        try:
            content = cast(IO[bytes], tarfile.open(fileobj=stream, tarinfo=BoundedTarInfo).fileobj)  # noqa: SIM115
        except tarfile.ReadError:
            return _mark_replaced(_list_zip_members(stream))
        content.seek(0)
        return _mark_replaced(_list_tar_members(stream if content is stream else spool.expand(content)))


def _mark_replaced(members: list[_Member]) -> list[_Member]:
    """Updating an archive appends the new version of a file, and extraction keeps only that one."""
    latest = {tuple(split_path(member.name)): member for member in members}
    reason = "This entry was replaced by a later one of the same name."
    return [
        member if latest[tuple(split_path(member.name))] is member else member._replace(skip_reason=reason)
        for member in members
    ]


def _list_zip_members(stream: IO[bytes]) -> list[_Member]:
    try:  # macOS writes UTF-8 names without setting the UTF-8 flag
        archive, is_utf8 = zipfile.ZipFile(stream, metadata_encoding="utf-8"), True
    except UnicodeDecodeError:
        archive, is_utf8 = zipfile.ZipFile(stream), False
    # In Shift-JIS, GBK and Big5, a backslash after a non-ASCII byte is half of a character. It separates
    # directories only in an archive that also has one after an ASCII character.
    has_windows_paths = any(re.search(r"(?<![^ -~])\\", name) for name in archive.namelist())
    escapes_backslashes = not (is_utf8 or has_windows_paths)

    def build_member(info: zipfile.ZipInfo) -> _Member:
        def read(size: int) -> bytes:
            # zipfile bounds its output only for these two; the others could fill memory in one step.
            if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise CbirError("The entry uses an unusual compression; save the zip with Deflate.")
            with archive.open(info) as entry:
                return entry.read(size)

        is_legacy = escapes_backslashes and not info.flag_bits & _ZIP_UTF8_FLAG
        name = info.filename.replace("\\", "%5C") if is_legacy else info.filename
        return _Member(name, info.file_size, info.external_attr >> 28 == 0xA, read)

    return [build_member(info) for info in archive.infolist() if not info.is_dir()]


def _list_tar_members(stream: IO[bytes]) -> list[_Member]:
    archive = tarfile.TarFile(fileobj=stream, tarinfo=BoundedTarInfo)

    def read(info: tarfile.TarInfo, size: int) -> bytes:
        entry = archive.extractfile(info)
        return entry.read(size) if entry else b""

    members, infos_by_name = [], dict[str, tarfile.TarInfo]()
    for member_count, info in enumerate(archive, 1):
        check_file_count(member_count)
        # tar stores a file's second name as a hard link to its first.
        content = infos_by_name[info.name] = infos_by_name.get(info.linkname, info) if info.islnk() else info
        if not info.isdir():
            members.append(
                _Member(info.name, content.size, not content.isfile(), functools.partial(read, content))
            )
    if not has_end_marker(archive):
        raise EOFError("it is truncated")
    return members
