"""The only use of numba's undocumented API. requirements.txt pins its minor version."""

from typing import Any

from llvmlite.binding import newpassmanagers
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

# In llvmlite 0.50, a base class's empty `_dispose` hides this one, so each compiled kernel leaks about 2 MB.
for _manager_type in newpassmanagers.ModulePassManager, newpassmanagers.FunctionPassManager:
    _manager_type._dispose = newpassmanagers.NewPassManager._dispose


class _LoadOnlyCache(FunctionCache):
    """Loads machine code without first importing the compiler and SciPy, which takes a third of a second.

    numba still imports them before it compiles. Only kernels that hash strings would need them to run.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(signature, target_context)


def enable_cache(dispatcher: Any) -> None:
    """Have the effect of `njit(cache=True)`."""
    dispatcher._cache = _LoadOnlyCache(dispatcher.py_func)
