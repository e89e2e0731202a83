"""Functions compiled by numba on their first call, so that importing the library stays fast.

Kernels are serial and release the GIL. Threads supply the parallelism, because numba's
`parallel=True` aborts the process on concurrent calls.
"""

import contextlib
import functools
import inspect
import threading
import zlib
from collections.abc import Callable
from typing import Any

lazy import numba
lazy from numba.extending import register_jitable

lazy from .numba_internals import enable_cache

_lock = threading.Lock()


class Kernel:
    """A function that numba compiles on its first call, and caches on disk if it can.

    Parameters
    ----------
    function : callable
    *callees : callable
        The plain Python functions that `function` calls.
    fast : bool
        Let the compiler reorder floating-point operations.
    """

    def __init__(
        self, function: Callable[..., Any], *callees: Callable[..., Any], fast: bool = False
    ) -> None:
        self.function, self._callees, self._fast = function, callees, fast
        self._dispatchers: dict[bool, Any] = {}
        self._use_cache = True

    def __call__(self, *arguments: Any) -> Any:
        if self._use_cache:
            try:
                return self._get_dispatcher(cache=True)(*arguments)
            except MemoryError:
                raise
            except Exception:
                # An unwritable or corrupt cache raises arbitrary types. Any other error recurs below.
                self._use_cache = False
                with contextlib.suppress(Exception):
                    self._create_dispatcher(cache=True).recompile()  # resets the cache for later processes
        return self._get_dispatcher(cache=False)(*arguments)

    def _get_dispatcher(self, cache: bool) -> Any:
        if cache not in self._dispatchers:
            self._dispatchers.setdefault(cache, self._create_dispatcher(cache))
        return self._dispatchers[cache]

    def _create_dispatcher(self, cache: bool) -> Any:
        with _lock:
            for callee in self._callees:
                _register_callee(callee)
            # numba names cached code after the function and checks only its file. A hash of the callees in
            # the name separates the kernels of one factory, and invalidates them when a callee is edited.
            sources = "".join(inspect.getsource(callee) for callee in self._callees)
            self.function.__qualname__ = f"{self.function.__name__}_{zlib.crc32(sources.encode()):08x}"
            dispatcher = numba.njit(self.function, nogil=True, error_model="numpy", fastmath=self._fast)
            if cache:
                enable_cache(dispatcher)
            return dispatcher


def kernel(*callees: Callable[..., Any], fast: bool = False) -> Callable[[Callable[..., Any]], Kernel]:
    """Return a decorator that makes a function a `Kernel` with these arguments."""
    return lambda function: Kernel(function, *callees, fast=fast)


@functools.cache
def _register_callee(function: Callable[..., Any]) -> None:
    register_jitable(error_model="numpy", forceinline=True)(function)
