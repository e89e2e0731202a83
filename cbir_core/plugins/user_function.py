"""What registering a descriptor and a distance share: isolating the function, and describing it."""

import contextlib
import inspect
import uuid
from collections.abc import Callable, Mapping
from typing import Any

from ..errors import SettingError
from .function_snapshot import snapshot_function
from .import_scope import current_scope


class UserFunction:
    """A function as it is at registration, called with its plug-in's modules importable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._scope = current_scope.get()
        # A plug-in file's variables are private to one load, but a notebook's are reassigned.
        self._function = function if self._scope else snapshot_function(function)

    def __call__(self, /, *arguments: Any, **keywords: Any) -> Any:
        with self._scope.activate() if self._scope else contextlib.nullcontext():
            return self._function(*arguments, **keywords)

    def compute_digest(self) -> str:
        """Hash the plug-in's files. Any other function may read unhashable state, so its digest is unique."""
        return self._scope.compute_digest() if self._scope else uuid.uuid4().hex


def apply_registration(
    register_function: Callable[..., None], decorator_name: str, function: Any, options: Mapping[str, Any]
) -> Any:
    """Implement a decorator that is used bare, with a name, or with `register_function`'s options."""
    if not callable(function):
        options = {"name": function, **options} if function else options
        return lambda decorated: apply_registration(register_function, decorator_name, decorated, options)
    valid_options = inspect.getfullargspec(register_function).kwonlyargs
    for option in options:
        if option not in valid_options:
            raise SettingError(
                f"Unknown option of {decorator_name} {option!r}. Choose from: {', '.join(valid_options)}."
            )
    register_function(function, **options)
    return function


def format_label(name: str) -> str:
    return name.replace("-", " ").capitalize()


def get_summary(function: Callable[..., Any], kind: str) -> str:
    return (inspect.getdoc(function) or f"Your own {kind}.").splitlines()[0]
