import os
import random
import tarfile
import unicodedata
import zipfile

import pytest
from files import create_png_files, encode_tar, encode_zip, read_directory, write_files

import cbir_core as cbir
from cbir_core.datasets.paths import argsort_naturally, get_natural_sort_key, parse_user_path

ARCHIVE_ENCODERS = {
    "photos.zip": encode_zip,
    "photos.tar": encode_tar,
    "photos.tgz": lambda files: encode_tar(files, "gz"),
    "photos.tar.bz2": lambda files: encode_tar(files, "bz2"),
    "photos.tar.xz": lambda files: encode_tar(files, "xz"),
}
needs_links = pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")


@pytest.fixture(
    params=["directory", *ARCHIVE_ENCODERS, "uploaded files", "uploaded photos.zip", "uploaded photos.tgz"]
)
def open_source(request, tmp_path):
    """Opens the same files from each kind of source."""
    name = request.param.removeprefix("uploaded ")

    def open_files(files):
        source_files = {name: ARCHIVE_ENCODERS[name](files)} if name in ARCHIVE_ENCODERS else files
        if name != request.param:
            return cbir.open_uploads(source_files.items())
        write_files(tmp_path, source_files)
        return cbir.open_collection(tmp_path / name if name in ARCHIVE_ENCODERS else tmp_path)

    return open_files


def get_labels_by_path(collection):
    return dict(zip(collection.paths, collection.labels, strict=True))


def test_order_is_natural_and_labels_are_directory_names(open_source):
    files = create_png_files("cats/10.png", "cats/2.PNG", "top.png", "Wild/dogs/1.png")
    collection = open_source(files)
    assert collection.paths == ["cats/2.PNG", "cats/10.png", "top.png", "Wild/dogs/1.png"]
    assert collection.labels == ["cats", "cats", None, "dogs"]
    assert {path: collection.read(path) for path in collection.paths} == files


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        (["all/1.png", "all/2.png"], [None, None]),
        (["all/1.png", "all/cats/2.png"], [None, "cats"]),
        (["a/b/cats/1.png", "a/b/cattle/1.png"], ["cats", "cattle"]),
        (["cats/1.png", "cats 2/1.png"], ["cats", "cats 2"]),
        (["only/one.png"], [None]),
    ],
)
def test_the_common_directory_is_not_a_label(paths, expected):
    assert get_labels_by_path(cbir.open_uploads(create_png_files(*paths).items())) == dict(
        zip(paths, expected, strict=True)
    )


def test_hidden_and_metadata_files_are_ignored_silently(open_source):
    ignored_files = create_png_files(
        ".hidden.png", "__MACOSX/p/._1.png", "p/._1.png", "p/@eaDir/1.png/SYNO.jpg"
    )
    ignored_files |= create_png_files("p/Thumbs.db", ".thumbnails/1.png", "p/clip.THM", "__MACOSX/._old.zip")
    ignored_files |= {
        "p/.DS_Store": b"\0",
        "p/notes.txt": b"Notes",
        "p/clip.mov": b"\0\0\0\x14ftypqt  ",
        "p/x": b"",
    }
    index = cbir.build_index(open_source(create_png_files("p/a/1.png", "p/b/1.png") | ignored_files))
    assert (sorted(zip(index.paths, index.labels, strict=True)), index.skipped) == (
        [("p/a/1.png", "a"), ("p/b/1.png", "b")],
        [],
    )


def test_unusable_files_are_skipped_with_reasons(open_source):
    files = create_png_files("1.png", "2.png")
    files |= {"cut.png": files["1.png"][:200], "empty.jpg": b"", "page.jpg": b"<html>", "raw.CR2": b"II*\0"}
    collection = open_source(files)
    for _ in ("decoded", "cached"):
        index = cbir.build_index(collection)
        reasons = dict(index.skipped)
        assert list(index.positions) == ["1.png", "2.png"]
        for path, expected_text in [
            ("cut.png", "truncated"),
            ("empty.jpg", "empty"),
            ("page.jpg", "Not an image"),
        ]:
            assert expected_text in reasons[path]
        assert "export it as JPEG" in reasons["raw.CR2"]


def test_names_in_any_script_and_unicode_form(open_source):
    decomposed = unicodedata.normalize("NFD", "Café/crème.png")
    index = cbir.build_index(open_source(create_png_files(decomposed, "猫/один.png", "قط/😀.png")))
    assert sorted(index.labels) == ["Café", "قط", "猫"]
    assert index.catalog.find_position(decomposed) == index.positions["Café/crème.png"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"], ids=["macOS", "Windows"])
def test_zip_names_without_the_unicode_flag(encoding):
    name = "Café/1.png".encode(encoding)
    data = encode_zip(create_png_files("x" * len(name), "Tea\\1.png")).replace(b"x" * len(name), name)
    assert get_labels_by_path(cbir.open_uploads([("a.zip", data)])) == {
        "Café/1.png": "Café",
        "Tea/1.png": "Tea",
    }


@pytest.mark.skipif(not hasattr(os, "O_TMPFILE"), reason="only Linux allows such names")
def test_a_name_that_is_not_unicode(tmp_path):
    index = cbir.build_index(
        cbir.open_collection(write_files(tmp_path, create_png_files(os.fsdecode(b"caf\xe9.png"))))
    )
    assert index.paths == ["caf%E9.png"]


def test_uploads_of_one_name_are_all_kept():
    first, second = create_png_files("a", "b").values()
    collection = cbir.open_uploads([("image.png", first), ("image.png", second)])
    assert [collection.read(path) for path in collection.paths] == [first, second]


def test_swapping_the_names_of_uploads_changes_the_version_key():
    images = create_png_files("a", "b").values()
    first, second = (
        cbir.open_uploads(zip(names, images, strict=True))
        for names in (["1.png", "2.png"], ["2.png", "1.png"])
    )
    assert first.version_key != second.version_key


def test_several_uploaded_archives_become_directories():
    uploads = [(f"v1.{n}.tar.gz", encode_tar(create_png_files(f"{n}.png", "x.png"), "gz")) for n in (1, 2)]
    index = cbir.build_index(cbir.open_uploads(uploads))
    assert sorted(index.labels) == ["v1.1", "v1.1", "v1.2", "v1.2"]


@needs_links
def test_link_cycles_terminate(tmp_path):
    root = (
        write_files(tmp_path, create_png_files("photos/cats/1.png", "photos/dogs/1.png", "other/1.png"))
        / "photos"
    )
    for link, target in [("cats/up", ".."), ("above", ".."), ("alias", "dogs"), ("self.png", "self.png")]:
        (root / link).symlink_to(target)
    collection = cbir.open_collection(root)
    assert collection.paths == ["cats/1.png", "dogs/1.png"]
    assert [path for path, _ in collection.listing.skipped] == ["self.png"]


@needs_links
def test_a_confined_directory_follows_only_internal_links(tmp_path):
    root = write_files(tmp_path, create_png_files("photos/1.png", "photos2/secret.png")) / "photos"
    links = {"in.png": "1.png", "out": "../photos2", "out.png": "../photos2/secret.png", "via.png": "out.png"}
    for link, target in links.items():
        (root / link).symlink_to(target)
    os.mkfifo(root / "pipe.png")
    confined = cbir.open_collection(root, confined=True)
    assert confined.paths == ["1.png", "in.png"]
    assert [path for path, _ in confined.listing.skipped] == ["out", "out.png", "via.png"]
    assert "out/secret.png" in cbir.open_collection(root).paths


def test_archive_entries_never_lead_outside(tmp_path):
    files = create_png_files("1.png", "../up.png", "a\\..\\..\\up.png", "/root.png")
    link = zipfile.ZipInfo("link.png")
    link.external_attr = 0o120777 << 16
    links = [("link.png", "../secret.png", tarfile.SYMTYPE), ("hard.png", "../secret.png", tarfile.LNKTYPE)]
    write_files(tmp_path, create_png_files("secret.png"))
    write_files(
        tmp_path,
        {"in/a.zip": encode_zip(files | {link: b"../secret.png"}), "in/a.tar": encode_tar(files, "", links)},
    )
    before = read_directory(tmp_path)
    for name, skipped_count in [("a.zip", 3), ("a.tar", 4)]:
        index = cbir.build_index(cbir.open_collection(tmp_path / "in" / name))
        assert (index.paths, len(index.skipped)) == (["1.png", "root.png"], skipped_count)
    assert read_directory(tmp_path) == before


def test_a_hard_link_in_a_tar_is_a_duplicate():
    data = encode_tar(create_png_files("1.png", "2.png"), links=[("copy.png", "1.png", tarfile.LNKTYPE)])
    assert cbir.build_index(cbir.open_uploads([("a.tar", data)])).catalog.list_duplicates() == [
        ["1.png", "copy.png"]
    ]


@pytest.mark.parametrize("name", ARCHIVE_ENCODERS)
def test_a_truncated_archive_is_rejected(name, tmp_path):
    data = ARCHIVE_ENCODERS[name](create_png_files("1.png", "2.png", "3.png")).rstrip(b"\0")
    for length in (0, 10, 2048, len(data) // 2, len(data) - 30):
        with pytest.raises(cbir.CbirError, match="not a complete zip or tar"):
            cbir.open_collection(write_files(tmp_path, {name: data[: min(length, len(data) - 30)]}) / name)


def test_only_the_damaged_entry_is_skipped():
    files = create_png_files("1.png", "2.png")
    data = encode_zip(files, zipfile.ZIP_STORED).replace(files["2.png"], files["2.png"][::-1])
    index = cbir.build_index(cbir.open_uploads([("a.zip", data)]))
    assert index.paths == ["1.png"]
    assert "damaged" in dict(index.skipped)["2.png"]


@pytest.mark.parametrize("pasted_path", ["~/my photos", ' "{}" ', "'{}'\n", "“{}”", "{}/"])
def test_pasted_paths_are_parsed(pasted_path, tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    root = write_files(tmp_path / "my photos", create_png_files("1.png"))
    assert cbir.open_collection(pasted_path.format(root)).location == root.resolve()


def test_windows_paths_keep_their_drive_and_find_their_member(sample):
    assert str(parse_user_path(' "C:\\My Photos\\2024" ')) == "C:\\My Photos\\2024"
    for pasted_path in ("Banana\\1.jpg", ".\\banana\\1.JPG", "D:\\Photos\\Banana\\1.jpg"):
        assert sample.path_finder.find_matches(pasted_path) == [sample.positions["Banana/1.jpg"]]


def test_bare_names_select_built_in_collections(tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, create_png_files("sample/1.png")))
    assert [len(cbir.open_collection(name)) for name in ("sample", "./sample")] == [360, 1]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("missing", "no directory or archive"),
        ("empty", "holds no images"),
        ("1.png", "zip or tar"),
        (" ", "empty"),
    ],
)
def test_an_invalid_source_is_rejected_with_a_reason(name, message, tmp_path, monkeypatch):
    monkeypatch.chdir(write_files(tmp_path, create_png_files("1.png") | {"empty/notes.txt": b"x"}))
    with pytest.raises(cbir.CbirError, match=message):
        cbir.open_collection(name)


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ("cat/images/1 dog/images/1", "cat dog"),
        ("cat/Images/1 dog/1", "cat dog"),
        ("cat/rgb/1 dog/rgb/1", "cat dog"),
        ("cat/train/1 cat/val/1 dog/train/images/1", "cat cat dog"),
        ("Train/Cat/1 Train/Dog/1 val/cat/1 val/DOG/1", "Cat Dog Cat Dog"),
        ("train/cat/1 val/cat/1", "cat cat"),
        ("air/plane/1 land/train/1", "plane train"),
        ("lower/a/1 lower/A/1", "a A"),
        ("images/1 videos/1", "images videos"),
    ],
)
def test_directory_layouts_give_the_class_names(paths, expected):
    paths = [f"{path}.png" for path in paths.split()]
    assert get_labels_by_path(cbir.open_uploads(create_png_files(*paths).items())) == dict(
        zip(paths, expected.split(), strict=True)
    )


def test_raw_files_and_nested_archives_are_reported(open_source):
    thumbnail = create_png_files("1.png")["1.png"]
    files = {
        "a/1.png": thumbnail,
        "a/b.crw": b"II\x1a",
        "a/c.3FR": thumbnail,
        "a/d.7z": b"7z",
        "a/e.exr": b"v/1",
    }
    collection = open_source(files)
    reasons = dict(collection.listing.skipped)
    assert collection.paths == ["a/1.png"]
    assert [reasons[path].split()[1] for path in list(files)[1:]] == ["raw", "raw", "archive", "is"]


@pytest.mark.parametrize("source", ["photos", "photos.zip"])
def test_a_zip_inside_a_collection_is_reported(source, tmp_path):
    files = create_png_files("1.png") | {"more.zip": encode_zip(create_png_files("2.png"))}
    write_files(tmp_path / "photos", files)
    write_files(tmp_path, {"photos.zip": encode_zip(files)})
    assert "extract it" in dict(cbir.open_collection(tmp_path / source).listing.skipped)["more.zip"]


@pytest.mark.parametrize(
    ("encoding", "directory", "expected"), [("latin-1", "Bär", "B%E4r"), ("shift-jis", "表", "%95%5C")]
)
def test_legacy_tar_names_invent_no_directory(encoding, directory, expected):
    name = f"{directory}/1.png".encode(encoding).decode(errors="surrogateescape")
    collection = cbir.open_uploads([("a.tar", encode_tar(create_png_files(name, "cat/1.png")))])
    assert get_labels_by_path(collection) == {f"{expected}/1.png": expected, "cat/1.png": "cat"}


def test_shift_jis_zip_names_invent_no_directory():
    name = "cat/表示.png".encode("shift-jis")
    data = encode_zip(create_png_files("x" * len(name), "dog/1.png")).replace(b"x" * len(name), name)
    assert cbir.open_uploads([("a.zip", data)]).labels == ["cat", "dog"]


def test_a_replaced_tar_entry_is_indexed_once():
    files = create_png_files("1.png", "2.png", "./1.png")
    collection = cbir.open_uploads([("a.tar", encode_tar(files))])
    assert collection.paths == ["1.png", "2.png"]
    assert collection.read("1.png") == files["./1.png"]
    assert "replaced" in dict(collection.listing.skipped)["1.png"]


@needs_links
def test_broken_links_are_reported_without_server_paths(tmp_path):
    root = write_files(tmp_path, create_png_files("photos/1.png") | {"broken.zip": b"PK"}) / "photos"
    for directory in (root, tmp_path):
        (directory / "dangling").symlink_to(directory / "missing")
        (directory / "loop").symlink_to(directory / "loop")
    for confined in (False, True):
        skipped = cbir.open_collection(root, confined=confined).listing.skipped
        assert [path for path, _ in skipped] == ["dangling", "loop"]
        assert tmp_path.name not in str(skipped)
    for name in ("dangling", "loop", "broken.zip"):
        with pytest.raises(cbir.CbirError, match=name) as raised:
            cbir.open_collection(tmp_path / name, confined=True)
        assert tmp_path.name not in str(raised.value)


@pytest.mark.parametrize("name", ["photos", "photos.zip"])
def test_an_unreadable_confined_collection_shows_no_server_path(name, tmp_path, monkeypatch):
    def deny_access(path, *arguments):
        raise PermissionError(13, "Permission denied", str(path))

    write_files(
        tmp_path, create_png_files("photos/1.png") | {"photos.zip": encode_zip(create_png_files("1.png"))}
    )
    with monkeypatch.context() as patch, pytest.raises(cbir.CbirError, match="denied") as raised:
        patch.setattr(os, "scandir", deny_access)
        patch.setattr(type(tmp_path), "open", deny_access)
        cbir.open_collection(tmp_path / name, confined=True)
    assert tmp_path.name not in str(raised.value)


def test_bulk_sorting_equals_sorting_by_the_natural_key():
    rng = random.Random(0)
    paths = ["".join(rng.choices("aAbİß0019/._ ", k=rng.randint(1, 8))) for _ in range(2500)]
    assert [paths[index] for index in argsort_naturally(paths)] == sorted(paths, key=get_natural_sort_key)


def test_a_nul_in_a_name_is_escaped():
    index = cbir.build_index(cbir.open_uploads(create_png_files("a\0b.png", "c.png").items()))
    assert sorted(index.paths) == ["a%00b.png", "c.png"]
