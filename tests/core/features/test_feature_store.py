"""Feature matrices, shards and their cache key."""

import os
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from reference_implementations import build_feature_matrix

import cbir_core as cbir
from cbir_core.features import FeatureMatrix, Layout, store
from cbir_core.features.extraction import FeatureRecord
from cbir_core.features.shards import FileStamps
from cbir_core.matching import Tiles, tiles
from cbir_core.runtime import disk_cache, hashing

pytestmark = pytest.mark.usefixtures("empty_cache")

COUNTS = np.random.default_rng(0).multinomial(8, np.full(30, 1 / 30), (10, 4)).astype(np.int32)


@pytest.mark.parametrize("values", [COUNTS, COUNTS.astype(np.float32)], ids=["sparse", "dense"])
def test_selection_and_concatenation_equal_numpy(values):
    matrix = build_feature_matrix(values)
    expected = values / 8 if matrix.layout.is_histogram else values
    for indices in [], [3], [9, 0, 9], range(9, -1, -1), [1] * 30:
        assert np.array_equal(matrix.take(indices).to_dense(), expected[list(indices)])
    assert np.array_equal(FeatureMatrix.concatenate(matrix.split(3)).to_dense(), expected)


def test_take_shares_values_only_for_large_selections():
    matrix = build_feature_matrix(COUNTS)
    assert np.shares_memory(matrix.take(range(9, -1, -1)).values, matrix.values)
    assert matrix.take([4]).values.nbytes == matrix.rows[4].nbytes


def test_read_only_and_unpickled_arrays_cause_no_recompilation():
    matrix = build_feature_matrix(COUNTS)
    Tiles(matrix)
    dispatcher = tiles._sort_entries._get_dispatcher(cache=True)
    expected = list(dispatcher.signatures)
    Tiles(pickle.loads(pickle.dumps(matrix, protocol=4)))
    Tiles(
        FeatureMatrix(
            matrix.layout, np.frombuffer(bytes(matrix.values), np.uint16), matrix.starts, matrix.ends
        )
    )
    assert dispatcher.signatures == expected


def open_store(stamps):
    return store.FeatureStore(Path("photos"), ("key",), FileStamps(stamps), keep_in_memory=True)


def write_shards(stamps):
    """Write one shard per stamp. A numeric stamp is the row's value, and any other is a failure."""
    shard_store = open_store(stamps)
    for stamp in stamps:
        if stamp.isdigit():
            shard_store.add({stamp: FeatureRecord(stamp, Layout(1, 1, 0), np.float32([stamp]))})
        else:
            shard_store.add({stamp: FeatureRecord(stamp, reason="corrupt")})
        shard_store.flush()


@pytest.mark.parametrize(("shard_count", "current_count"), [(70, 70), (9, 2)], ids=["fragmented", "stale"])
def test_compaction_keeps_current_rows_and_failures(shard_count, current_count):
    stamps = ["broken", *map(str, range(shard_count))]
    write_shards(stamps)
    stamps = stamps[: current_count + 1]
    open_store(stamps).load_matrix()
    assert len(list(disk_cache.get_cache_directory().rglob("*.joblib"))) == 1
    reopened = open_store(stamps)
    assert reopened.table.reasons == {0: "corrupt"}
    assert [row.tolist() for row in reopened.load_matrix().rows] == [[], *([n] for n in range(current_count))]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_loaded_shards_hold_no_descriptor_or_mapping(empty_cache):
    stamps = list(map(str, range(40)))
    write_shards(stamps)
    descriptor_count = len(os.listdir("/proc/self/fd"))
    matrix = open_store(stamps).load_matrix()
    assert len(matrix) == 40
    assert len(os.listdir("/proc/self/fd")) <= descriptor_count
    assert str(empty_cache) not in Path("/proc/self/maps").read_text()


@pytest.fixture
def package_copy(tmp_path, monkeypatch):
    """A copy of `cbir_core`, which `hash_source_files` reads in place of the original."""
    root = tmp_path / "cbir_core"
    shutil.copytree(
        hashing.get_package_directory(), root, ignore=shutil.ignore_patterns("__pycache__", "sample")
    )
    monkeypatch.setattr(hashing, "get_package_directory", lambda: root)
    monkeypatch.setattr(store, "hash_source_files", hashing.hash_source_files.__wrapped__)
    return root


def test_package_without_source_files_raises(package_copy):
    (package_copy / "imaging").rename(package_copy / "moved")
    with pytest.raises(FileNotFoundError, match="'imaging' has no source file"):
        store.hash_source_files(*store.SOURCE_PACKAGES)
    (package_copy / "imaging").mkdir()
    with pytest.raises(FileNotFoundError, match="'imaging' has no source file"):
        store.hash_source_files(*store.SOURCE_PACKAGES)


def test_editing_any_file_that_affects_features_changes_the_key(package_copy, sample):
    # Listing the unrelated packages makes a new package fail here until it is classified.
    unrelated = {
        "matching",
        "methods",
        "notebook",
        "studies",
        "search",
        "evaluation",
        "experiments",
        "report",
        "papers",
    }
    paths = [path for path in package_copy.glob("*/**/*") if path.is_file()]
    extractor = cbir.Method().parts[0].extractor
    key = store.build_cache_key(sample, extractor)
    assert len(paths) > 50
    for path in paths:
        path.write_bytes(path.read_bytes() + b"\n")
        previous_key, key = key, store.build_cache_key(sample, extractor)
        assert (key == previous_key) == (path.relative_to(package_copy).parts[0] in unrelated), path
