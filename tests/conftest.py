import os
import sys
import uuid
from pathlib import Path

import pytest
import streamlit as st
from hypothesis import settings

import cbir_core as cbir
from cbir_core import limits
from cbir_core.datasets import wang
from cbir_core.descriptors.builtin import DESCRIPTORS
from cbir_core.evaluation import MEASURES
from cbir_core.matching.assignment import MATCHINGS
from cbir_core.matching.distances import DISTANCES
from cbir_core.methods import RERANKERS
from cbir_core.plugins.loading import _loaded_files
from cbir_ui.dashboard.state import uploads

pytest.register_assert_rewrite("control_crawler", "course", "random_walk", "study_files", "text_descriptor")
pytest_plugins = ["browser_fixtures", "tiny_models"]

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="Run the slow checks too.")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        for item in items:
            if "slow" in item.keywords:
                item.add_marker(pytest.mark.skip(reason="slow: run with --slow"))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test touches the user's cache or downloads WANG."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CBIR_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("CBIR_LOCAL", raising=False)
        patch.delenv("CBIR_DATA", raising=False)
        patch.setattr(wang, "SOURCES", ())
        yield


@pytest.fixture(autouse=True)
def restore_global_state():
    """Undo what a test did to the limits, the registries and, through AppTest, `__main__`."""
    main = sys.modules["__main__"]
    snapshots = [
        (registry, dict(registry)) for registry in (DESCRIPTORS, DISTANCES, MATCHINGS, MEASURES, RERANKERS)
    ]
    yield
    sys.modules["__main__"] = main
    limits.use(limits.LOCAL)
    _loaded_files.clear()
    for registry, entries in snapshots:
        registry._entries = entries


@pytest.fixture(autouse=True)
def distinct_session_ids(monkeypatch):
    """AppTest gives all its sessions one id."""
    monkeypatch.setattr(
        uploads, "get_session_id", lambda: st.session_state.setdefault("test id", uuid.uuid4().hex)
    )


@pytest.fixture
def empty_cache(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("empty-cache")
    monkeypatch.setenv("CBIR_CACHE", str(directory))
    return directory


@pytest.fixture(scope="session")
def shared():
    """The directory of real images and expected figures, which the repository doesn't hold."""
    directory = Path(os.environ.get("CBIR_SHARED") or ROOT.parent / "shared")
    if not (directory / "data" / "wang").is_dir():
        pytest.skip("needs the real images in ../shared, or in CBIR_SHARED")
    return directory.resolve()


@pytest.fixture(scope="session")
def wang_images(shared):
    return cbir.open_collection(shared / "data" / "wang")


@pytest.fixture(scope="session")
def sample():
    return cbir.open_collection("sample")


@pytest.fixture
def mapped_indexes(monkeypatch):
    """Give collections of any size the stored, memory-mapped index and the pruned search of large ones."""
    for module in ("features.store", "features.loading", "matching.pairwise", "search.building"):
        monkeypatch.setattr(f"cbir_core.{module}.MIN_MAPPED_ROWS", 2)
    monkeypatch.setattr("cbir_core.matching.pruning.MIN_IMAGES", 2)
    monkeypatch.setattr("cbir_core.runtime.disk_cache.MIN_STAMPED_BYTES", 0)
