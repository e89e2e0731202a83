"""Damaged input is loaded or rejected with a CbirError. Any other exception fails the test."""

import contextlib
import io

import numpy as np
import pytest
from files import (
    create_image,
    create_png_files,
    encode_image,
    encode_tar,
    encode_tiff,
    encode_zip,
    write_files,
)
from hypothesis import given, settings
from hypothesis import strategies as st

import cbir_core as cbir
from cbir_core import limits
from cbir_core.evaluation.protocol import read_queries
from cbir_core.imaging.decoding import FORMATS, load_working_image

IMAGES = create_png_files("a/1.png", "a/2.png", "b/é.png")
TABLE = 'Title\npath,label\na/1.png,1\n"a/2.png",1\nb/é.png,2\n'.encode()
SPECIAL_IMAGES = {
    "float TIFF": encode_tiff(np.asarray(create_image(), np.float32)),
    "12-bit TIFF": encode_tiff(np.asarray(create_image(), np.uint16) * 16),
    "animation": encode_image(
        create_image(), "GIF", save_all=True, append_images=[create_image(1), create_image(2)]
    ),
    "JPEG without end marker": encode_image(create_image(), "JPEG", progressive=True)[:-2],
}
FRAGMENTS = [
    b"",
    b"\0",
    b"\xff" * 4,
    b"\x7f\xff",
    b'"',
    b",",
    b";",
    b"\n",
    b"\r",
    b"/",
    b"\\",
    b"..",
    b"9" * 9,
]

edits = st.lists(
    st.tuples(
        st.integers(0, 200) | st.integers(-200, -1) | st.integers(0, 10_000),
        st.sampled_from(["overwrite", "overwrite", "insert", "delete", "truncate"]),
        st.sampled_from(FRAGMENTS) | st.binary(max_size=4),
    ),
    min_size=1,
    max_size=4,
)


def apply_edits(data, edits):
    for offset, kind, fragment in edits:
        offset %= len(data) + 1
        removed_count = {"overwrite": len(fragment), "insert": 0, "delete": 8, "truncate": len(data)}[kind]
        data = data[:offset] + fragment + data[offset + removed_count :]
    return data


@contextlib.contextmanager
def allow_cbir_error():
    limits.use(limits.HOSTED)
    try:
        yield
    except cbir.CbirError as error:
        assert len(str(error).split()) >= 3


@pytest.mark.filterwarnings("ignore:::PIL")
@pytest.mark.parametrize("format", [*FORMATS, *SPECIAL_IMAGES])
def test_images(format):
    data = SPECIAL_IMAGES.get(format) or encode_image(create_image(), format)

    @given(edits)
    def check_edits(edits):
        with allow_cbir_error():
            image = load_working_image(apply_edits(data, edits))
            assert (image.mode, image.size) == ("RGB", (256, 256))

    check_edits()


@pytest.mark.parametrize("suffix", ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"])
def test_archives(suffix):
    files = IMAGES | {"labels.csv": TABLE}
    data = encode_zip(files) if suffix == "zip" else encode_tar(files, suffix[4:])

    @given(edits)
    def check_edits(edits):
        with allow_cbir_error():
            index = cbir.build_index(cbir.open_uploads([(f"a.{suffix}", apply_edits(data, edits))]))
            assert len(index.list_results(index.paths[0])) == len(index) - 1

    check_edits()


@settings(max_examples=200)
@given(edits)
def test_label_files(edits):
    with allow_cbir_error():
        collection = cbir.open_uploads([*IMAGES.items(), ("labels.csv", apply_edits(TABLE, edits))])
        assert len(collection.labels) == 3
        assert all(label is None or label.strip() for label in collection.labels)


@pytest.mark.parametrize("name", ["list.txt", "vectors.csv", "vectors.npy"])
def test_query_lists_and_vectors(name, tmp_path):
    collection, stream = cbir.open_uploads(IMAGES.items()), io.BytesIO()
    np.save(stream, np.eye(3))
    write_files(tmp_path, {"vectors.txt": "\n".join(IMAGES).encode()})

    @given(edits)
    def check_edits(edits):
        file = (
            write_files(tmp_path, {name: apply_edits(stream.getvalue() if "npy" in name else TABLE, edits)})
            / name
        )
        with allow_cbir_error():
            if name == "list.txt":
                assert set(read_queries(file, collection)) <= set(IMAGES)
            else:
                assert cbir.load_vectors(collection, file) == "vectors"

    check_edits()
