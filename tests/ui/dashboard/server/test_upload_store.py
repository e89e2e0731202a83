import gc
import io
import weakref
import zipfile

import numpy as np
import pytest
from PIL import Image

import cbir_core as cbir
from cbir_core import limits
from cbir_core.imaging.decoding import load_working_image
from cbir_ui.dashboard.server import upload_store
from cbir_ui.dashboard.server.resources import ServerResources
from cbir_ui.dashboard.server.upload_store import Upload, UploadStore
from cbir_ui.dashboard.state import uploads


def create_store(connected, released, history_length=1):
    return UploadStore(100, history_length, connected.__contains__, released.append)


def add_upload(store, session_id, size):
    store.add(session_id, "collection", upload := Upload([("a.jpg", bytes(size))]))
    return upload


def test_closed_tabs_make_room_at_once_and_open_ones_are_never_evicted():
    connected, released = {"a", "b", "c"}, []
    store = create_store(connected, released)
    first, second = add_upload(store, "a", 49), add_upload(store, "b", 49)
    with pytest.raises(cbir.LimitError, match="all the uploads that it can"):
        add_upload(store, "c", 10)
    connected.remove("b")
    add_upload(store, "c", 10)
    assert (released, second.files, store.get("a", first.id)) == ([second.id], [], first)


def test_earlier_uploads_are_kept_for_back_until_their_room_is_needed():
    store = create_store({"a"}, released := [], history_length=2)
    first, second = add_upload(store, "a", 40), add_upload(store, "a", 40)
    assert store.get("a", first.id) is first
    assert store.get("b", first.id) is None
    add_upload(store, "a", 40)
    assert released == [second.id]


def test_a_closed_tabs_upload_is_released_after_the_timeout(monkeypatch):
    store = create_store(connected := {"a"}, released := [])
    upload = add_upload(store, "a", 1)
    connected.clear()
    store.release_expired()
    assert released == []
    monkeypatch.setattr(upload_store, "RECONNECT_TIMEOUT_SECONDS", 0)
    store.release_expired()
    assert released == [upload.id]


def test_release_frees_an_archive_that_a_stale_callback_still_references(sample, monkeypatch):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr("1.jpg", sample.read("Lime/1.jpg"))
    upload = Upload([("photos.zip", stream.getvalue())])
    existing = {id(item) for item in gc.get_objects() if type(item) is zipfile.ZipFile}
    collection = upload.open_collection()
    readers = [
        weakref.ref(item)
        for item in gc.get_objects()
        if type(item) is zipfile.ZipFile and id(item) not in existing
    ]
    upload.release()
    gc.collect()
    assert [reader() for reader in readers] == [None]
    assert collection.name == "uploads"


@pytest.mark.slow
def test_thirty_students_upload_phone_photos_repeatedly_beside_two_full_collections(sample, monkeypatch):
    resources = ServerResources(limits.HOSTED)
    monkeypatch.setattr(uploads, "get_resources", lambda: resources)
    for session_id in "ab":
        add_upload(resources.collection_uploads, session_id, 49 * limits.MB)
    photo = sample.read("Lime/1.jpg") + bytes(range(1, 256)) * 40_000  # 10 MB, with a trailer
    for student in [*range(30)] * 6:
        monkeypatch.setattr(uploads, "get_session_id", lambda student=student: str(student))
        upload = uploads.get_upload(uploads.add_query("photo.jpg", photo), "image")
    assert upload.size < 400_000
    assert np.array_equal(Image.open(io.BytesIO(upload.original.working_image)), load_working_image(photo))
