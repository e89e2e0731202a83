"""Tuning of glibc's allocator, so that a hosted process stays within its memory limit."""

import ctypes
import platform

_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def limit_arenas() -> None:
    """Use one arena, and mmap for large arrays: each thread's arena would keep its peak size."""
    if _GLIBC:
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 2**21)
        _GLIBC.mallopt(_M_TRIM_THRESHOLD, 2**22)


def trim_heap() -> None:
    """Return free pages to the operating system."""
    if _GLIBC:
        _GLIBC.malloc_trim(0)
