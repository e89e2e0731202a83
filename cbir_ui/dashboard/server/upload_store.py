"""Visitors' uploads. They stay in memory, each readable by one session, until they are released."""

import gc
import secrets
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cbir_core as cbir
from cbir_core.datasets import Skipped

from .allocator import trim_heap

type Files = list[tuple[str, bytes]]

ID_PREFIX = "/uploaded/"
"""No path inside a collection starts with a slash."""
RECONNECT_TIMEOUT_SECONDS = 120
POLL_SECONDS = 5
MIN_COLLECTED_BYTES = 1_000_000


class OriginalImage(NamedTuple):
    """An uploaded query's file. `working_image` is its own, as a PNG, if only a smaller copy is stored."""

    digest: str
    byte_count: int
    size: tuple[int, int]
    working_image: bytes = b""


@dataclass(eq=False)
class Upload:
    """`rejected` lists the selected files that the browser did not send."""

    files: Files
    labels: tuple[str, ...] = ()
    rejected: Sequence[Skipped] = ()
    original: OriginalImage | None = None
    id: str = field(default_factory=lambda: ID_PREFIX + secrets.token_hex(6))

    def __post_init__(self) -> None:
        self.size = sum(len(data) for _, data in self.files)
        self.size += len(self.original.working_image) if self.original else 0
        self._collections: dict[str, cbir.Collection] = {}
        self._parsed: tuple[Hashable, Any] | None = None

    def get_parsed[Value](self, key: Hashable, parse: Callable[[Files], Value]) -> Value:
        """Return `parse(files)`, which is kept until `key` changes."""
        if (parsed := self._parsed) is None or parsed[0] != key:
            parsed = self._parsed = key, parse(self.files)
        return parsed[1]

    def open_collection(self, labels: str = "auto") -> cbir.Collection:
        if labels not in self._collections:
            collection = cbir.open_uploads(self.files, labels)
            collection.listing.skipped.extend(self.rejected)
            self.size = max(self.size, sum(file.size for file in collection.files))
            self._collections[labels] = collection
        return self._collections[labels]

    def release(self) -> None:
        """Drop the content. Callbacks of a closed session may reference the collection for much longer."""
        self.files.clear()
        self.original = self._parsed = None
        for collection in self._collections.values():
            collection.files.clear()
            collection.listing.files.clear()
        self._collections.clear()


@dataclass
class _Entry:
    upload: Upload
    session_id: str
    slot: str
    connected_time: float


class UploadStore:
    """Uploads within `max_bytes` in total.

    The most recently used upload of each slot of a connected session is never evicted. Up to
    `history_length` older ones are kept for the Back button while there is room.
    """

    def __init__(
        self,
        max_bytes: int,
        history_length: int,
        is_connected: Callable[[str], bool],
        on_release: Callable[[str], None],
    ) -> None:
        self._max_bytes, self._history_length = max_bytes, history_length
        self._is_connected, self._on_release = is_connected, on_release
        self._entries: dict[str, _Entry] = {}  # least recently used first
        self._lock = threading.RLock()
        self._is_polling = False

    def get(self, session_id: str, upload_id: str) -> Upload | None:
        with self._lock:
            entry = self._entries.get(upload_id)
            if entry is None or entry.session_id != session_id:
                return None
            self._entries[upload_id] = self._entries.pop(upload_id)
            return entry.upload

    def list_uploads(self, session_id: str, slot: str) -> list[Upload]:
        """Unlike `get`, this doesn't count as a use."""
        with self._lock:
            entries = self._entries.values()
            return [entry.upload for entry in entries if (entry.session_id, entry.slot) == (session_id, slot)]

    def list_ids(self, session_id: str, slot: str) -> list[str]:
        return [upload.id for upload in self.list_uploads(session_id, slot)]

    def add(self, session_id: str, slot: str, upload: Upload) -> None:
        new_entry = _Entry(upload, session_id, slot, time.monotonic())
        with self._lock:
            entries = [*self._entries.values(), new_entry]
            in_use = {
                (entry.session_id, entry.slot): entry.upload
                for entry in entries
                if entry is new_entry or self._is_connected(entry.session_id)
            }.values()
            if sum(other.size for other in in_use) > self._max_bytes:
                raise cbir.LimitError(
                    "The server holds all the uploads that it can. Try fewer images, or again later."
                )
            self._release(self.list_ids(session_id, slot)[: -self._history_length])
            self._entries[upload.id] = new_entry
            while sum(entry.upload.size for entry in self._entries.values()) > self._max_bytes:
                self._release([next(key for key, e in self._entries.items() if e.upload not in in_use)])
            if not self._is_polling:
                self._is_polling = True
                threading.Thread(target=self._poll, name="cbir-uploads", daemon=True).start()

    def remove(self, upload_id: str) -> None:
        with self._lock:
            self._release([upload_id])

    def release_expired(self) -> None:
        """Release the uploads of sessions that did not reconnect in time."""
        with self._lock:
            now = time.monotonic()
            for entry in self._entries.values():
                if self._is_connected(entry.session_id):
                    entry.connected_time = now
            deadline = now - RECONNECT_TIMEOUT_SECONDS
            self._release([key for key, entry in self._entries.items() if entry.connected_time < deadline])

    def _poll(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                self.release_expired()
                if not self._entries:
                    self._is_polling = False
                    return

    def _release(self, upload_ids: list[str]) -> None:
        uploads = [self._entries.pop(upload_id).upload for upload_id in upload_ids]
        for upload in uploads:
            upload.release()
            self._on_release(upload.id)
        if any(upload.size > MIN_COLLECTED_BYTES for upload in uploads):
            gc.collect()  # archive readers form reference cycles
            trim_heap()
