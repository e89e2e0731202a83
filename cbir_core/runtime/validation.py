"""Checks of users' arguments."""

from numbers import Integral

from ..errors import SettingError


def check_positive_integer(name: str, value: object) -> None:
    """Raise SettingError unless `value`, of the parameter `name`, is an integer in [1, 10**9]."""
    if not isinstance(value, Integral) or not 1 <= int(value) <= 10**9:
        raise SettingError(f"Invalid {name} {value!r}. Expected a whole number from 1 to 1,000,000,000.")
