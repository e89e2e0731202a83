"""Reading and changing the current view, and keeping the browser's history in step with it.

A user's action adds one history entry (`update_view`, `request_navigation`). A correction by the app replaces
the current entry (`normalize_view`). Anyone can type a URL, so each value is validated where it is read.
"""

import re
from collections.abc import Callable, Container
from typing import Any

import streamlit as st

from cbir_core.errors import CbirError
from cbir_core.methods import Method, build_method, get_options

from .parameters import (
    Changes,
    Parameters,
    apply_changes,
    list_method_options,
    list_parameters,
    merge_changes,
)
from .session import get_session
from .streamlit_internals import defer_reruns, is_history_navigation

MAX_VALUES = 500


def start_run(page: str) -> None:
    """Decide whether the URL or the session describes the view.

    After two quick clicks, the second request carries the URL from before the first, so the URL counts
    only when the browser itself navigated.
    """
    session = get_session()
    url = {name: st.query_params.get_all(name) for name in st.query_params}
    if page == session.page and (not is_history_navigation() or url == session.parameters):
        session.is_new = False
        if not url and url not in session.url_aliases:  # the link to the current page empties the URL
            session.url_aliases.append(url)
        return
    destination, session.destination = session.destination, None
    if destination and destination[0] == page:
        parameters = destination[1]
    else:
        # Streamlit empties the URL when the user follows a navigation link.
        parameters = _restore_parameters(page) if session.page and not url else url
    session.is_new = not session.page
    session.page, session.dialog = page, None
    _enter_view(parameters, aliases=[url], is_external=parameters is url)
    known = {parameter.name for parameter in list_parameters(page)}
    for name, values in parameters.items():
        for value in values if name not in known else ():
            ignore_value(name, value, "This page has no such option.")


def _restore_parameters(page: str) -> Parameters:
    """Return the page's last view under the current shared parameters."""
    session = get_session()
    shared = {
        parameter.name: session.parameters.get(parameter.name)
        for parameter in list_parameters(page)
        if parameter.is_shared
    }
    return apply_changes(page, session.parameters_by_page.get(page, {}), shared)


def _enter_view(parameters: Parameters, aliases: list[Parameters], is_external: bool) -> None:
    session = get_session()
    session.parameters = session.parameters_by_page[session.page] = parameters
    session.url_aliases, session.is_external_url, session.ignored_parameters = aliases, is_external, []
    session.error_message = ""


@defer_reruns()
def update_view(changes: Changes) -> None:
    """Apply a user's action. Call it from a callback."""
    session = get_session()
    if (updated := apply_changes(session.page, session.parameters, changes)) != session.parameters:
        _enter_view(updated, aliases=[], is_external=False)
        st.query_params.from_dict(updated)


def normalize_view(changes: Changes, reset_dependents: bool = False) -> None:
    """Correct the view without adding a history entry."""
    session = get_session()
    updated = (
        apply_changes(session.page, session.parameters, changes)
        if reset_dependents
        else merge_changes(session.parameters, changes)
    )
    if updated != session.parameters:
        session.url_aliases.append(session.parameters)
        session.parameters = session.parameters_by_page[session.page] = updated


def request_navigation(page: str, changes: Changes) -> None:
    """Open `page` with the shared parameters and `changes`. Call it from a callback."""
    session = get_session()
    if page == session.page:
        update_view(changes)
    else:
        session.destination = page, apply_changes(page, _restore_parameters(page), changes)


def ignore_value(name: str, value: str, reason: str) -> None:
    session = get_session()
    reported = {parameter.name for parameter in list_parameters(session.page) if parameter.is_reported}
    if session.is_external_url or name in reported:
        session.ignored_parameters.append(f"{name[:40]}={value[:60]}: {reason[:300]}")
    remaining = [other for other in get_all(name) if other != value]
    normalize_view({name: remaining}, reset_dependents=not remaining and name not in list_method_options())


def get_all(name: str) -> list[str]:
    return get_session().parameters.get(name, [])


def get_text(name: str) -> str:
    return next(iter(get_all(name)), "")


def read_all[Value](name: str, parse: Callable[[str], Value], max_count: int = MAX_VALUES) -> list[Value]:
    """Return the values that `parse` accepts. It rejects one by raising CbirError."""
    values: list[Value] = []
    for text in dict.fromkeys(get_all(name)):
        try:
            if len(values) == max_count:
                raise CbirError(f"At most {max_count} of these can be given.")
            values.append(parse(text))
        except CbirError as error:
            ignore_value(name, text, str(error))
    return values


def read_value[Value, Default](name: str, parse: Callable[[str], Value], default: Default) -> Value | Default:
    return next(iter(read_all(name, parse, 1)), default)


def make_choice_parser(
    choices: Container[str], reason: str = "It is not one of the choices."
) -> Callable[[str], str]:
    def parse_choice(text: str) -> str:
        if text not in choices:
            raise CbirError(reason)
        return text

    return parse_choice


def read_choice[Default](name: str, choices: Container[str], default: Default) -> str | Default:
    return read_value(name, make_choice_parser(choices), default)


def read_integer(name: str, minimum: int, maximum: int, default: int) -> int:
    def parse_integer(text: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text) or not minimum <= int(text) <= maximum:
            raise CbirError(f"It must be an integer from {minimum:,} to {maximum:,}.")
        return int(text)

    return read_value(name, parse_integer, default)


def read_flag(name: str) -> bool:
    return read_value(name, make_choice_parser(("yes", "no"), "It must be yes or no."), "no") == "yes"


def read_method() -> Method:
    """Parse the command line's method options, keeping as many as are valid together."""
    accepted: dict[str, Any] = {}
    for name in list_method_options():

        def accept_option(text: str, name: str = name) -> None:
            value = [*accepted.get(name, []), text] if name == "part" else text
            build_method(accepted | {name: value})
            accepted[name] = value

        read_all(name, accept_option, MAX_VALUES if name == "part" else 1)
    return build_method(accepted)


def get_method_changes(method: Method) -> dict[str, Any]:
    return dict.fromkeys(list_method_options()) | get_options(method)


def set_method(method: Method) -> None:
    update_view(get_method_changes(method))
