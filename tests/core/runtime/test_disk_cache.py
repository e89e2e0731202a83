"""The disk cache, through indexing and sweeps."""

import dataclasses
import errno
import os
import random
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import ROOT
from files import (
    create_image,
    create_png_files,
    encode_image,
    encode_tar,
    encode_zip,
    read_directory,
    write_files,
)

import cbir_core as cbir
from cbir_core import limits
from cbir_core.features import extraction
from cbir_core.imaging.decoding import load_working_image
from cbir_core.runtime import disk_cache

pytestmark = pytest.mark.usefixtures("empty_cache")


@pytest.fixture(params=["in memory", "mapped"])
def directory(tmp_path, request):
    if request.param == "mapped":
        request.getfixturevalue("mapped_indexes")
    return write_files(
        tmp_path / "photos", create_png_files(*(f"{'ab'[number % 2]}/{number}.png" for number in range(40)))
    )


@pytest.fixture
def decoded(monkeypatch):
    """The content of each image that indexing decodes."""
    contents_decoded, decode = [], load_working_image
    monkeypatch.setattr(
        extraction,
        "load_working_image",
        lambda data, *args: contents_decoded.append(data) or decode(data, *args),
    )
    monkeypatch.setattr(disk_cache, "_last_write_error", "")
    return contents_decoded


def build_index(directory, **kwargs):
    return cbir.build_index(cbir.open_collection(directory), **kwargs)


def compute_uncached_distances(directory):
    """Return the distances computed without a cache."""
    collection = cbir.open_collection(directory)
    return cbir.build_index(collection.select_subset(range(len(collection)))).compute_all_distances()


def count_decodes(directory, decoded):
    """Build an index, assert its distances, and return the number of images decoded."""
    expected = compute_uncached_distances(directory)
    decoded.clear()
    assert np.array_equal(build_index(directory).compute_all_distances(), expected)
    return len(decoded)


def list_entries():
    return list(disk_cache.get_cache_directory().rglob("*.joblib"))


def test_only_changed_files_are_decoded(directory, decoded):
    assert [count_decodes(directory, decoded), count_decodes(directory, decoded)] == [40, 0]
    write_files(directory, {f"c/{seed}.png": encode_image(create_image(seed)) for seed in range(100, 110)})
    assert count_decodes(directory, decoded) == 10
    (directory / "a/0.png").unlink()
    assert count_decodes(directory, decoded) == 0
    (directory / "a/2.png").rename(directory / "b/moved.png")
    assert count_decodes(directory, decoded) == 1
    assert "b/moved.png" in build_index(directory).paths


@pytest.mark.skipif(os.name == "nt", reason="Windows has no change time")
def test_replacement_with_equal_size_and_mtime_is_detected(directory, decoded):
    file = write_files(directory, {"x.bmp": encode_image(create_image(50), "BMP")}) / "x.bmp"
    original = file.stat()
    build_index(directory)
    while file.stat().st_ctime_ns == original.st_ctime_ns:
        file.write_bytes(encode_image(create_image(51), "BMP"))
        os.utime(file, ns=(original.st_atime_ns, original.st_mtime_ns))
    assert count_decodes(directory, decoded) == 1


def test_rebuilding_decodes_everything(directory, decoded):
    build_index(directory)
    build_index(directory, rebuild=True)
    assert len(decoded) == 80


def test_rebuilding_decodes_separate_queries_too(directory, decoded, tmp_path):
    queries = cbir.open_collection(write_files(tmp_path / "queries", create_png_files("a/1.png", "b/2.png")))
    counts = []
    for rebuild in (False, False, True):
        decoded.clear()
        cbir.evaluate(build_index(directory, rebuild=rebuild), queries=queries)
        counts.append(len(decoded))
    assert counts == [42, 0, 42]


def test_uploaded_queries_are_not_written_to_disk(directory):
    index = build_index(directory)
    expected = list_entries()
    cbir.evaluate(index, queries=cbir.open_uploads(create_png_files("a/1.png", "b/2.png").items()))
    assert list_entries() == expected


def test_a_replaced_archive_is_read_again(tmp_path, decoded):
    for names in (["1.png", "2.png", "3.png"], ["3.png", "1.png", "2.png"]):
        write_files(tmp_path, {"new.zip": encode_zip(create_png_files(*names))})
        assert count_decodes((tmp_path / "new.zip").replace(tmp_path / "a.zip"), decoded) == 3


def test_features_are_cached_per_extractor(directory, decoded):
    build_index(directory, method=cbir.Method(bins=4))
    assert count_decodes(directory, decoded) == 40
    build_index(directory, method=cbir.Method(distance="euclidean", matching="optimal"))
    assert len(decoded) == 40


def test_changed_labels_invalidate_results(directory):
    first = cbir.sweep(cbir.open_collection(directory), [cbir.Method()])[0]
    write_files(directory, {"labels.csv": b"0.png,x\n1.png,x"})
    second = cbir.sweep(cbir.open_collection(directory), [cbir.Method()])[0]
    assert (first.categories, second.categories) == (["a", "b"], ["x"])
    assert first.fingerprint != second.fingerprint


def test_a_cached_result_reports_newly_skipped_files(directory):
    for names in ([], ["new.nef"]):
        write_files(directory, dict.fromkeys(names, b""))
        assert list(dict(cbir.sweep(cbir.open_collection(directory), [cbir.Method()])[0].skipped)) == names


def test_interrupted_indexing_resumes(directory, decoded):
    def interrupt(stage, done, total):
        if done:
            done_counts.append(done)
            raise KeyboardInterrupt

    done_counts = []
    with pytest.raises(KeyboardInterrupt):
        build_index(directory, progress=interrupt)
    assert count_decodes(directory, decoded) == 40 - done_counts[0] > 0


def test_failed_read_is_retried(directory):
    collection = cbir.open_collection(directory)
    (directory / "a").rename(directory / "renamed")
    assert len(cbir.build_index(collection).skipped) == 20
    (directory / "renamed").rename(directory / "a")
    assert len(cbir.build_index(collection)) == 40


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: bytes(4),
        lambda data: bytes(len(data)),
        lambda data: data[: len(data) // 2],
        lambda data: data[:-100] + bytes([data[-100] ^ 1]) + data[-99:],
    ],
)
def test_corrupt_entries_are_recomputed(corrupt, directory, decoded):
    expected = cbir.sweep(cbir.open_collection(directory), [cbir.Method()])[0].overall
    for entry in list_entries():
        entry.write_bytes(corrupt(entry.read_bytes()))
    assert [count_decodes(directory, decoded), count_decodes(directory, decoded)] == [40, 0]
    assert cbir.sweep(cbir.open_collection(directory), [cbir.Method()])[0].overall == expected


def test_threads_share_the_cache_while_it_is_cleared(directory):
    def run_task(task_index):
        if task_index % 3 == 2:
            disk_cache.clear_entries()
        return build_index(directory).compute_all_distances()

    expected = compute_uncached_distances(directory)
    with ThreadPoolExecutor(4) as pool:
        assert all(np.array_equal(distances, expected) for distances in pool.map(run_task, range(9)))


@pytest.mark.slow
def test_processes_share_the_cache(directory, decoded):
    command = [sys.executable, "-m", "cbir_ui", "query", str(directory), "a/0.png", "--json"]
    runs = [subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) for _ in range(2)]
    first, second = (run.communicate(timeout=300)[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert first == second
    assert count_decodes(directory, decoded) == 0


def test_size_limit_evicts_least_recently_used_namespaces(directory):
    def get_namespace(name):
        return disk_cache.CacheNamespace(directory, name)

    for age, name in enumerate(["new", "huge", "old", "oldest"]):
        get_namespace(name).add(bytes(50_000 if name == "huge" else 10_000))
        os.utime(get_namespace(name).path, (0, 1000 - age))
    list(get_namespace("oldest").read_entries())
    limits.use(dataclasses.replace(limits.LOCAL, cache_bytes=25_000))
    disk_cache.evict_entries()
    assert [name for name in ["new", "huge", "old", "oldest"] if get_namespace(name).path.exists()] == [
        "new",
        "oldest",
    ]


def test_indexing_works_when_every_entry_exceeds_the_limit(directory, decoded):
    limits.use(dataclasses.replace(limits.LOCAL, cache_bytes=100))
    assert count_decodes(directory, decoded) == 40
    assert len(cbir.sweep(cbir.open_collection(directory), cbir.method_grid(bins=[2, 4]))) == 2
    assert disk_cache.get_size() <= 100


def test_a_warm_start_maps_the_stored_index_and_computes_nothing(directory, mapped_indexes, monkeypatch):
    expected = build_index(directory).list_results("a/0.png")
    whitened = build_index(directory, method=cbir.Method(whiten=True)).list_results("a/0.png")
    entries = list_entries()
    for name in ("pruning.Pruning._compute_histograms", "pairwise.TiledScorer._build_tiles"):
        monkeypatch.setattr(f"cbir_core.matching.{name}", None)
    monkeypatch.setattr("cbir_core.features.whitening.Whitening.apply", lambda *args: pytest.fail("whitened"))
    monkeypatch.setattr(disk_cache, "_compute_checksum", None)
    index = build_index(directory)
    assert index.list_results("a/0.png") == expected
    assert build_index(directory, method=cbir.Method(whiten=True)).list_results("a/0.png") == whitened
    assert isinstance(index.backend.pruning.histograms.counts, np.memmap)
    assert list_entries() == entries


def test_random_edits_give_the_results_of_a_new_index(directory):
    rng = random.Random(0)
    for seed in range(100, 125):
        files = sorted(directory.glob("*/*.png"))
        file, name = rng.choice(files), f"{rng.choice('abc')}/{seed}.png"
        match rng.randrange(5):
            case 0:
                for file in rng.sample(files, len(files) // 4):
                    file.unlink()
            case 1:
                file.write_bytes(encode_image(create_image(seed)))
            case 2:
                write_files(directory, {name: file.read_bytes()})
            case 3:
                write_files(directory, {name: b"corrupt"})
            case 4:
                write_files(directory, {name: encode_image(create_image(seed))})
        collection = cbir.open_collection(directory)
        index, expected = map(
            cbir.build_index, [collection, collection.select_subset(range(len(collection)))]
        )
        assert (index.paths, index.digests, index.skipped) == (
            expected.paths,
            expected.digests,
            expected.skipped,
        )
        query = create_image(seed)
        assert index.list_results(query, 5) == expected.select_results(
            expected.scorer.part_scorers[0].compute_distances(
                expected.encoder.encode_image(query).vectors[0]
            )[0],
            5,
        )
    assert len(list_entries()) < 25


def test_clearing_keeps_unrelated_files(directory, empty_cache):
    write_files(empty_cache, {"thesis.txt": b"mine"})
    build_index(directory)
    assert disk_cache.get_size() == sum(entry.stat().st_size for entry in list_entries()) > 0
    disk_cache.clear_entries()
    assert read_directory(empty_cache) == {"thesis.txt": b"mine"}


@pytest.mark.parametrize("error_code", [errno.ENOSPC, errno.EROFS, errno.EACCES])
def test_a_full_or_read_only_disk_warns_once(error_code, directory, decoded, monkeypatch, caplog):
    def raise_write_error(path, value, fill):
        path.touch()
        raise OSError(error_code, os.strerror(error_code))

    monkeypatch.setattr(disk_cache, "_write_entry", raise_write_error)
    assert count_decodes(directory, decoded) == 40
    assert len(cbir.sweep(cbir.open_collection(directory), cbir.method_grid(bins=[2, 4]))) == 2
    assert [os.strerror(error_code) in message for message in caplog.messages] == [True]
    assert not any(file.is_file() for file in disk_cache.get_cache_directory().rglob("*"))


def test_indexing_works_when_the_cache_directory_cannot_be_created(directory, decoded, monkeypatch):
    monkeypatch.setenv("CBIR_CACHE", str(directory / "a" / "0.png" / "cache"))
    assert count_decodes(directory, decoded) == 40
    assert "Can't write to the cache directory" in disk_cache._last_write_error


def test_windows_permission_errors_on_open_files_are_tolerated(directory, decoded, monkeypatch, tmp_path):
    def raise_permission_error(*paths, **kwargs):
        raise PermissionError(errno.EACCES, "The process cannot access the file")

    build_index(directory)
    write_files(tmp_path, {"source": b"new", "target": b"old"})
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", raise_permission_error)
        disk_cache.replace_file(tmp_path / "source", tmp_path / "target")
    assert (tmp_path / "target").read_bytes() == b"old"

    monkeypatch.setattr(os, "unlink", raise_permission_error)
    for entry in list_entries():
        entry.write_bytes(b"corrupt and open")
    disk_cache.clear_entries()
    assert [count_decodes(directory, decoded), count_decodes(directory, decoded)] == [40, 0]


def test_uploads_are_not_written_to_disk(empty_cache, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(empty_cache / "missing"))  # so any temporary file fails
    files = create_png_files(*(f"{'ab'[number % 2]}/{number}.png" for number in range(8)))
    uploads = cbir.open_uploads([("a.tar.gz", encode_tar(files, "gz")), ("b.zip", encode_zip(files))])
    runs = cbir.sweep(uploads, [cbir.Method(), cbir.Method(bins=2, whiten=True, rerank="diffusion")])
    assert [run.image_count for run in runs] == [8, 8]
    assert read_directory(empty_cache) == {}


# For each delay that it reads, it forks an indexer and kills it. The indexer flushes after every
# image, slowly, so that some kills interrupt a write.
KILL_SCRIPT = """
import os, signal, sys, time
import cbir_core as cbir
from cbir_core import limits
from cbir_core.features import loading, store
from cbir_core.runtime import disk_cache

def checksum_slowly(stream, size, compute=disk_cache._compute_checksum):
    time.sleep(0.003)
    return compute(stream, size)

limits.use(limits.HOSTED)  # loads the kernels without starting threads, which a fork would lose
cbir.build_index(cbir.open_collection("sample").select_subset([0, 1]))
limits.use(limits.LOCAL)
loading.FLUSH_INTERVAL_SECONDS, loading.MAX_TASK_IMAGES, disk_cache._compute_checksum = 0, 1, checksum_slowly
loading.MIN_MAPPED_ROWS = store.MIN_MAPPED_ROWS = 1
for delay in sys.stdin:
    if not (indexer := os.fork()):
        while True:
            for rebuild in (False, False, True):
                cbir.build_index(cbir.open_collection(sys.argv[1]), rebuild=rebuild)
    time.sleep(float(delay))
    os.kill(indexer, signal.SIGKILL)
    print(os.waitstatus_to_exitcode(os.waitpid(indexer, 0)[1]), flush=True)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_fifty_kills_corrupt_neither_index_nor_images(tmp_path, decoded):
    directory = write_files(tmp_path, create_png_files(*(f"{number}.png" for number in range(80))))
    original, rng, missing_counts = read_directory(directory), random.Random(0), []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KILL_SCRIPT, directory], cwd=ROOT, **pipes) as supervisor:
        for _ in range(50):
            disk_cache.clear_entries()
            print(rng.uniform(0, 0.8), file=supervisor.stdin, flush=True)
            assert supervisor.stdout.readline() == "-9\n"
            missing_counts.append(count_decodes(directory, decoded))
    assert any(0 < count < 80 for count in missing_counts), "some kills should leave work to resume"
    assert read_directory(directory) == original
