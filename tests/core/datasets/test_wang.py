"""Fetching and recognising WANG. Most tests use twenty fake images and a server on loopback."""

import csv
import hashlib
import http.server
import socket
import threading

import pytest
from files import create_png_files, encode_tar, encode_zip, read_directory, write_files

import cbir_core as cbir
from cbir_core.datasets import wang

NUMBERS = range(0, 1000, 50)
IMAGES = create_png_files(*(f"image.orig/{number}.jpg" for number in NUMBERS))
RESPONSES = {
    "/test1.tar": encode_tar(IMAGES),
    "/mirror.zip": encode_zip(
        {f"repo/{name}": data for name, data in IMAGES.items()} | {"repo/a.py": b"pass"}
    ),
    "/page.zip": b"<html>Sign in</html>",
    "/altered.zip": encode_zip(IMAGES | {"image.orig/0.jpg": IMAGES["image.orig/0.jpg"][::-1]}),
    "/other.zip": encode_zip(create_png_files("1.png")),
    "/short.tar": encode_tar(IMAGES)[:9000],
}


@pytest.fixture
def fake_wang(monkeypatch, empty_cache):
    digests = [(len(data), hashlib.sha256(data).hexdigest()) for data in IMAGES.values()]
    monkeypatch.setattr(wang, "_load_image_numbers", lambda: dict(zip(digests, NUMBERS, strict=True)))
    monkeypatch.setattr(wang, "IMAGE_COUNT", len(NUMBERS))


@pytest.fixture
def server(fake_wang, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requested_paths.append(self.path)
            body = RESPONSES.get(self.path.removeprefix("/truncated"))
            if body is None:
                return self.send_error(404)
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return self.wfile.write(body[:5000] if self.path.startswith("/truncated") else body)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requested_paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_it_downloads_once_from_the_first_source_that_works(server, monkeypatch, empty_cache):
    paths, progress_reports = ["/missing.tar", "/truncated/test1.tar", "/mirror.zip", "/test1.tar"], []
    monkeypatch.setattr(wang, "SOURCES", [server.url + path for path in paths])
    for _ in range(2):
        collection = cbir.open_collection("wang", progress=lambda *report: progress_reports.append(report))
    assert server.requested_paths == paths[:3]
    assert collection.paths[:3] == ["0.jpg", "50.jpg", "100.jpg"]
    assert collection.labels[:3] == ["African People", "African People", "Beaches"]
    assert progress_reports[-1][1] == progress_reports[-1][2] > 0
    assert list(read_directory(empty_cache)) == ["wang.zip"]


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/missing.tar", "refused .404"),
        ("/truncated/test1.tar", "truncated"),
        ("/short.tar", "not a complete zip or tar"),
        ("/page.zip", "not a complete zip or tar"),
        ("/altered.zip", "not WANG: only 19"),
        ("/other.zip", "not WANG"),
    ],
)
def test_a_bad_download_leaves_nothing(path, message, server, empty_cache):
    with pytest.raises(cbir.CbirError, match=message):
        wang.fetch_archive(server.url + path)
    assert read_directory(empty_cache) == {}


def test_offline(server, monkeypatch, empty_cache):
    with socket.socket() as unlistening_socket:
        unlistening_socket.bind(("127.0.0.1", 0))
        monkeypatch.setattr(
            wang, "SOURCES", [f"http://127.0.0.1:{unlistening_socket.getsockname()[1]}/test1.tar"]
        )
        with pytest.raises(cbir.CbirError, match=r"(?s)offline.*cbir fetch wang --from"):
            cbir.open_collection("wang")
    assert read_directory(empty_cache) == {}


def test_an_interrupted_or_oversized_download_leaves_nothing(server, monkeypatch, empty_cache):
    def raise_interrupt(*report):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        wang.fetch_archive(server.url + "/test1.tar", raise_interrupt)
    monkeypatch.setattr(wang, "_MAX_DOWNLOAD_BYTES", 1000)
    with pytest.raises(cbir.CbirError, match="exceeds 1,000 bytes"):
        wang.fetch_archive(server.url + "/test1.tar")
    assert read_directory(empty_cache) == {}


def test_a_failed_fetch_keeps_a_valid_copy_and_a_damaged_copy_is_replaced(server, monkeypatch, tmp_path):
    wang.fetch_archive(f' "{write_files(tmp_path, IMAGES)}" ')
    with pytest.raises(cbir.CbirError):
        wang.fetch_archive(server.url + "/altered.zip")
    assert cbir.open_collection("wang").is_wang
    wang.get_archive_path().write_bytes(wang.get_archive_path().read_bytes().replace(b"IDAT", b"oops", 1))
    monkeypatch.setattr(wang, "SOURCES", [server.url + "/test1.tar"])
    assert cbir.open_collection("wang").is_wang
    assert server.requested_paths == ["/altered.zip", "/test1.tar"]


def test_a_copy_is_recognized_by_content_under_any_names(fake_wang):
    renamed = [(f"part{index % 3}/{99 - index}.png", data) for index, data in enumerate(IMAGES.values())]
    collection = cbir.open_uploads(renamed)
    labels = [collection.labels[collection.positions[name]] for name, _ in renamed]
    assert collection.is_wang
    assert labels == [category for category in wang.CATEGORIES for _ in range(2)]
    assert cbir.open_uploads(renamed, "folders").categories == ["part0", "part1", "part2"]


def test_the_label_source_of_wang_ignores_letter_case(fake_wang, tmp_path):
    wang.fetch_archive(write_files(tmp_path, IMAGES))
    assert cbir.open_collection("wang", "None").categories == []


def test_names_alone_do_not_identify_wang(fake_wang):
    collection = cbir.open_uploads((name, data[::-1]) for name, data in IMAGES.items())
    assert (collection.is_wang, collection.categories) == (False, [])


def test_the_shipped_digests_are_those_of_the_real_images(wang_images):
    joined = b"".join(wang_images.read(f"{number}.jpg") for number in range(1000))
    assert hashlib.sha256(joined).hexdigest().startswith("2b77e07fdb475a15414e846deaad0272")
    assert wang_images.is_wang
    assert wang_images.labels[399:401] == ["Buses", "Dinosaurs"]


@pytest.mark.parametrize("row_slice", [slice(2), pytest.param(slice(50), marks=pytest.mark.slow)], ids=str)
def test_figures_agree_with_an_independent_implementation(row_slice, shared, wang_images):
    rows = list(csv.DictReader((shared / "expected-wang.csv").read_text().splitlines()))
    assert len(rows) == 50
    rows = rows[row_slice]
    settings = ("reading", "space", "bins", "grid", "distance")
    methods = [cbir.Method(row["method"], **{name: row[name] or None for name in settings}) for row in rows]
    runs = zip(
        cbir.sweep(wang_images, methods), cbir.sweep(wang_images, methods, count_query=True), strict=True
    )
    for row, (query_excluded, query_counted) in zip(rows, runs, strict=True):
        actual = (
            query_excluded.precision,
            query_excluded.map,
            query_counted.precision,
            query_counted.crossover,
        )
        expected = [
            float(row[name]) for name in ("p10", "map", "p10_query_counted", "crossover_query_counted")
        ]
        assert actual == pytest.approx(expected, abs=0.002), row
