"""Navigation, the shared sidebar, and error handling around every page."""

import dataclasses
import threading
from pathlib import Path
from typing import NamedTuple

import streamlit as st
from streamlit.navigation.page import Page

import cbir_core as cbir
from cbir_core import limits
from cbir_core.errors import UnlabeledError
from cbir_core.plugins import reload_edited_plugins
from cbir_core.report import escape_markdown

from .panels.sidebar import render_sidebar
from .server import access, allocator
from .server.resources import get_resources
from .services.admission import HostedLimitError
from .services.context import PageContext, get_collection_changes, read_context
from .services.job_progress import PageStopped
from .state import query_params
from .state.session import get_session
from .state.streamlit_internals import is_fragment_run, is_session_connected, run_page
from .widgets import browser, controls, display, projector

WATCH_SECONDS = 4


class PageEntry(NamedTuple):
    """A page that sets its own methods has no method controls."""

    icon: str
    has_method_controls: bool = True


PAGES = {
    "query": PageEntry("image_search"),
    "walkthrough": PageEntry("school"),
    "evaluation": PageEntry("monitoring"),
    "sweep": PageEntry("grid_on", has_method_controls=False),
    "papers": PageEntry("article", has_method_controls=False),
    "map": PageEntry("scatter_plot"),
    "collections": PageEntry("folder_open"),
}

_current_run = threading.local()
_plugin_lock = threading.Lock()


def get_page_context(page_file: str) -> PageContext:
    """Call this first in each page. A cold server runs a deep link's page without app.py; this runs it."""
    if (context := getattr(_current_run, "context", None)) is None:
        run_application(Path(page_file).parent.parent)
        st.stop()
    return context


def run_application(app_directory: Path) -> None:
    limits.use(limits.LOCAL if access.is_local() else limits.HOSTED)
    if not access.is_local():
        allocator.limit_arenas()
    get_resources().is_session_connected = is_session_connected
    page = _select_page(app_directory)
    if error := _reload_plugins():
        display.render_error(f"{error}\nFix the plug-in, then reload this page.")
        return
    context = read_context(app_directory)
    with st.sidebar:
        render_sidebar(context, PAGES[get_session().page].has_method_controls)
    _render_main_area(page, context)
    if context.collection_id in access.get_recent_paths():
        _watch_collection(context)


def _reload_plugins() -> cbir.CbirError | None:
    try:
        if access.is_local():
            with _plugin_lock:
                reload_edited_plugins()
    except cbir.CbirError as error:
        return error
    return None


@st.fragment
def _render_main_area(page: Page, sidebar_context: PageContext) -> None:
    """A click on the page reruns only this, unless it changes the page or what the sidebar shows."""
    context, session = sidebar_context, get_session()
    if is_fragment_run():
        session.is_new = False
        if session.destination or _reload_plugins():
            st.rerun()
        if (context := read_context(sidebar_context.app_directory)) != sidebar_context:
            st.rerun()
    if context.collection_id in access.get_recent_paths():
        session.version_key = _get_version_key(context)  # before the page, so that no later change is missed
    with st.container(key=f"{browser.HIDDEN_KEY}-scripts"):
        url_slot, scroll_slot = st.empty(), st.empty()
    notice_slot = st.container()
    _render_callback_error()
    with url_slot:
        browser.replace_url()  # before the page too, which may wait for a long job
    _run_page(page, context)
    with url_slot:
        browser.replace_url()
    with scroll_slot:
        browser.scroll_to_target()
    if ignored := session.ignored_parameters:
        notice_slot.warning(
            "These couldn't be used, so defaults stand in for them.", icon=":material/link_off:"
        )
        notice_slot.text("\n".join(ignored[:10]))


def _select_page(app_directory: Path) -> Page:
    logo = browser.read_asset("logo.svg")
    # A Material icon would be fetched from Google.
    st.set_page_config(page_icon=logo.replace("0 0 122 24", "0 0 24 24"), layout="wide")
    pages = {
        name: st.Page(
            app_directory / "pages" / f"{name}.py",
            title=name.title(),
            icon=f":material/{entry.icon}:",
            default=name == "query",
        )
        for name, entry in PAGES.items()
    }
    page, session = st.navigation(list(pages.values()), position="top"), get_session()
    st.set_page_config(page_title=f"{page.title} · CBIR Lab")
    query_params.start_run(page.title.lower())
    if session.destination:
        # Streamlit would push other parameters as an entry of the old page, so they follow on arrival.
        st.switch_page(pages[session.destination[0]], query_params=session.parameters)
    st.html(f"<style>{browser.read_asset('page.css')}{browser.read_asset('gallery.css')}</style>")
    st.logo(logo, icon_image=logo)
    projector.render_toggle()
    return page


def _render_callback_error() -> None:
    """The message floats above the page, since the control that caused it may be anywhere."""
    session, slot = get_session(), st.empty()
    if session.error_message:
        with slot.container(key="callback-error", horizontal=True, vertical_alignment="center", wrap=False):
            display.render_error(session.error_message)
            st.button("Dismiss", on_click=setattr, args=(session, "error_message", ""))


def _run_page(page: Page, context: PageContext) -> None:
    _current_run.context = context
    try:
        run_page(page)
    except PageStopped:
        pass
    except UnlabeledError as error:
        st.info(escape_markdown(str(error)), icon=":material/label:")
    except HostedLimitError as error:
        display.render_error(f"{error} Choose less, or run it on your own computer:")
        display.render_command(error.command, is_essential=True)
    except cbir.CbirError as error:
        display.render_error(str(error))
        if "collection" not in vars(context) and context.collection_id != "sample":
            controls.render_button("Open the sample instead", get_collection_changes("sample"))
    finally:
        _current_run.context = None


def _get_version_key(context: PageContext) -> str | None:
    try:
        return context.collection.version_key
    except cbir.CbirError:
        return None


@st.fragment(run_every=WATCH_SECONDS)
def _watch_collection(context: PageContext) -> None:
    """Rerun when the owner's directory changes, disappears or reappears."""
    if _get_version_key(dataclasses.replace(context)) != get_session().version_key:
        st.rerun()
