"""Freezing the variables that a function reads, so that running a notebook cell again can't change it."""

import contextlib
import dis
from collections.abc import Callable, Iterator
from types import CellType, CodeType, FunctionType
from typing import Any


class _FrozenGlobals(dict[str, Any]):
    """Copied global variables. A name that is not among them is read from the live module."""

    def __init__(self, module_globals: dict[str, Any]) -> None:
        super().__init__({name: value for name, value in module_globals.items() if name.startswith("__")})
        self.module_globals = module_globals

    def __missing__(self, name: str) -> Any:
        return self.module_globals[name]


def snapshot_function(function: Callable[..., Any]) -> Callable[..., Any]:
    """Copy `function` with the current bindings of its global and closure variables.

    The functions of the same module that it refers to are copied too. The objects themselves are shared.

    Parameters
    ----------
    function : callable

    Returns
    -------
    snapshot : callable
        `function` itself if it is not a Python function, or if it keeps state with `global` or `nonlocal`.
    """
    if not isinstance(function, FunctionType):
        return function
    module_globals, frozen = function.__globals__, _FrozenGlobals(function.__globals__)
    copies: dict[FunctionType, FunctionType] = {}

    def copy_value(value: Any) -> Any:
        if not isinstance(value, FunctionType) or value.__globals__ is not module_globals:
            return value
        if value not in copies:
            cells = tuple(CellType() for _ in value.__closure__ or ())
            copies[value] = FunctionType(
                value.__code__, frozen, value.__name__, value.__defaults__, cells, value.__kwdefaults__
            )
            copies[value].__dict__, copies[value].__doc__ = value.__dict__, value.__doc__
            for cell, original in zip(cells, value.__closure__ or (), strict=True):
                with contextlib.suppress(ValueError):  # not assigned yet
                    cell.cell_contents = copy_value(original.cell_contents)
            for instruction in _iterate_instructions(value.__code__):
                if instruction.opname == "LOAD_GLOBAL" and instruction.argval in module_globals:
                    frozen[instruction.argval] = copy_value(module_globals[instruction.argval])
        return copies[value]

    snapshot = copy_value(function)
    return function if any(_assigns_outer_variable(original.__code__) for original in copies) else snapshot


def _assigns_outer_variable(code: CodeType) -> bool:
    return any(
        instruction.opname == "STORE_GLOBAL"
        or (instruction.opname == "STORE_DEREF" and instruction.argval in code.co_freevars)
        for instruction in _iterate_instructions(code)
    )


def _iterate_instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_instructions(constant)
