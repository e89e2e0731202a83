"""This session's uploads. Each has its own id, so a URL never comes to mean another one."""

from collections.abc import Callable, Container, Sequence

import cbir_core as cbir
from cbir_core.datasets import Skipped, normalize_filename
from cbir_core.imaging import encode_image, get_image_size, load_preview, load_working_image
from cbir_core.runtime import hash_content

from ..server import access
from ..server.resources import get_resources
from ..server.thumbnails import THUMBNAIL_SIDE
from ..server.upload_store import ID_PREFIX, Files, OriginalImage, Upload
from .streamlit_internals import get_session_id

MAX_HOSTED_QUERY_BYTES = 400_000
REDUCED_SIDE = 1024


def is_upload_id(text: str) -> bool:
    return f"{text}/".startswith(ID_PREFIX)


def get_upload(upload_id: str, slot: str) -> Upload:
    resources = get_resources()
    for store in (resources.query_uploads, resources.collection_uploads):
        if upload_id in store.list_ids(get_session_id(), slot) and (
            upload := store.get(get_session_id(), upload_id)
        ):
            return upload
    raise cbir.CbirError(
        "The upload is gone: it belongs to one tab, and lasts until that is reloaded. Upload it again."
    )


def list_collection_ids() -> list[str]:
    return get_resources().collection_uploads.list_ids(get_session_id(), "collection")


def list_names(slot: str) -> dict[str, str]:
    """Return a display name for each upload of `add_files`, by id."""
    uploads = get_resources().collection_uploads.list_uploads(get_session_id(), slot)
    names = {
        upload.id: upload.files[0][0] + f" and {len(upload.files) - 1} more" * (len(upload.files) > 1)
        for upload in sorted(uploads, key=lambda upload: upload.id)
    }
    is_ambiguous = len(set(names.values())) < len(names)
    return {upload_id: name + f" ({upload_id[-4:]})" * is_ambiguous for upload_id, name in names.items()}


def make_id_parser(slot: str, other_choices: Container[str] = ()) -> Callable[[str], str]:
    def parse_id(text: str) -> str:
        if text not in other_choices and not is_upload_id(text):
            raise cbir.CbirError("It is not one of the choices.")
        return text if text in other_choices else get_upload(text, slot).id

    return parse_id


def add_query(name: str, data: bytes, labels: tuple[str, ...] = ()) -> str:
    """A shared server reduces a large photo, so that a whole class can upload at once."""
    working_image = load_working_image(data)
    original = OriginalImage(hash_content(data), len(data), get_image_size(data))
    if not access.is_local() and len(data) > MAX_HOSTED_QUERY_BYTES:
        original = original._replace(working_image=encode_image(working_image, lossless=True))
        data = encode_image(load_preview(data, REDUCED_SIDE), quality=90)
    upload = Upload([(name, data)], labels, original=original)
    get_resources().query_uploads.add(get_session_id(), "image", upload)
    return upload.id


def add_files(slot: str, files: Files) -> str:
    upload = Upload([(normalize_filename(name), data) for name, data in files])
    get_resources().collection_uploads.add(get_session_id(), slot, upload)
    return upload.id


def remove_files(upload_id: str) -> None:
    get_resources().collection_uploads.remove(upload_id)


def add_text(slot: str, text: str) -> str:
    get_resources().query_uploads.add(get_session_id(), slot, upload := Upload([(slot, text.encode())]))
    return upload.id


def add_collection(slot: str, files: Files, rejected: Sequence[Skipped]) -> str:
    upload = Upload(files, rejected=rejected)
    _require_decodable_image(upload.open_collection("none"))
    get_resources().collection_uploads.add(get_session_id(), slot, upload)
    return upload.id


def _require_decodable_image(collection: cbir.Collection) -> None:
    for path in collection.paths:
        try:
            load_preview(collection.read(path), THUMBNAIL_SIDE)
            return
        except cbir.CbirError as error:
            reason = f"{path}: {error}"
    raise cbir.CbirError(f"No image of this upload could be used. {reason}")
