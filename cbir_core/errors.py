"""Failures that a user can act on. Front ends show their message and never a traceback."""

__all__ = ["CbirError", "ImageError", "LimitError", "SettingError", "UnlabeledError"]


class CbirError(Exception):
    """Base class of the library's errors."""


class SettingError(CbirError, ValueError):
    """A parameter has an invalid value."""


class LimitError(CbirError):
    """The input exceeds a field of `limits.current`."""


class ImageError(CbirError):
    """An image can't be decoded or described."""


class UnlabeledError(CbirError):
    """Evaluation is impossible, because no query has a relevant image."""
