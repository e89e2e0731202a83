"""Kernels work whatever the state of numba's disk cache."""

import subprocess
import sys

import numba
import pytest
from conftest import ROOT
from llvmlite.binding import ffi

from cbir_core.runtime import Kernel


def increment(value):
    return value + 1


@pytest.fixture(autouse=True)
def private_kernel_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
def test_corrupt_cache_file_is_replaced(pattern, tmp_path):
    Kernel(increment)(1)
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(b"corrupt")
    assert [Kernel(increment)(1), Kernel(increment)(2)] == [2, 3]
    assert path.read_bytes() != b"corrupt"


def test_unwritable_cache_file_is_tolerated(tmp_path):
    Kernel(increment)(1)
    (path,) = tmp_path.rglob("*.nbi")
    path.unlink()
    path.mkdir()
    assert Kernel(increment)(1) == 2


def test_compilation_error_is_raised():
    with pytest.raises(numba.TypingError):
        Kernel(increment)("text")


def test_cached_kernels_run_without_importing_the_compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    script = """
import sys, numpy
from cbir_core.imaging.color_spaces import split_byte_planes
print(split_byte_planes(numpy.uint32([258]), [0, 1]).tolist(), "numba.np.linalg" in sys.modules)
"""
    outputs = [subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True) for _ in range(2)]
    assert outputs == ["[[2], [1]] True\n", "[[2], [1]] False\n"]


def test_compiling_frees_its_pass_managers(monkeypatch):
    calls = []
    for name in "LLVMPY_DisposeNewModulePassManger", "LLVMPY_DisposeNewFunctionPassManger":
        dispose = getattr(ffi.lib, name)
        monkeypatch.setitem(
            ffi.lib._fntab,
            name,
            lambda manager, name=name, dispose=dispose: calls.append(name) or dispose(manager),
        )
    assert Kernel(increment)(1) == 2
    assert len(set(calls)) == 2
