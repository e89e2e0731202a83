"""Groups of copies: the Collections page's tab, and their count on the Evaluation page."""

import functools

import streamlit as st

import cbir_core as cbir
from cbir_core.limits import format_size
from cbir_core.report import build_duplicates_report, describe_duplicates
from cbir_core.runtime import format_count
from cbir_core.search import DuplicateGroup, Duplicates, Relation

from ...exports import FORMATS, render
from ..services import computations
from ..services.context import PageContext, build_command
from ..state import query_params
from ..widgets import controls, display, downloads
from ..widgets.gallery import Card, render_gallery
from ..widgets.query_selector import ENLARGE, SEARCH_ON_QUERY_PAGE

MAX_UNCONFIRMED_IMAGES = 60
GROUPS_PER_PAGE = 10
CARDS_PER_PAGE = 24
MEMBERS_PER_ROW = 12


def _read_duplicates(context: PageContext) -> Duplicates | None:
    """Return None until the user starts the search, since it extracts every image's keypoints."""
    if query_params.read_flag("copies"):
        return computations.get_duplicates(context)
    return computations.get_cached_duplicates(context)


def render_duplicates(context: PageContext, index: cbir.Index) -> None:
    is_small = len(context.collection) <= MAX_UNCONFIRMED_IMAGES
    duplicates = computations.get_duplicates(context) if is_small else _read_duplicates(context)
    if duplicates is None:
        with st.container(horizontal=True, vertical_alignment="center"):
            controls.render_button(
                "Find copies", {"copies": True}, type="primary", icon=":material/play_arrow:"
            )
            st.caption(
                "Resized, cropped, rotated and edited ones too. It reads every image, and can be stopped."
            )
        _render_identical_files(context, index)
        return
    display.render_caption(
        describe_duplicates(duplicates)
        + " Look before you delete one: a retake from the same spot can pass for a crop."
        * bool(duplicates.groups)
    )
    _render_groups(context, duplicates)
    files = {
        FORMATS[suffix]: (f"duplicates{suffix}", functools.partial(_build_export, duplicates, suffix))
        for suffix in (".csv", ".json")
    }
    downloads.render_download_buttons(files)
    display.render_command(build_command(context, "duplicates"))


def _build_export(duplicates: Duplicates, suffix: str) -> bytes:
    return render(build_duplicates_report(duplicates), suffix)


def _render_identical_files(context: PageContext, index: cbir.Index) -> None:
    if not (groups := index.catalog.list_duplicates()):
        st.caption("No two files have the same bytes.")
        return
    st.caption("These files have the same bytes. Copies with the same label count as one image.")
    cards = [Card(path, f"Set {number}", path) for number, group in enumerate(groups, 1) for path in group]
    render_gallery(
        context, "duplicates", controls.paginate_items(cards, CARDS_PER_PAGE), ENLARGE, max_columns=8
    )


def _list_spans(group: DuplicateGroup) -> list[str]:
    return ["categories"] * group.spans_categories + ["splits"] * group.spans_splits


def _render_groups(context: PageContext, duplicates: Duplicates) -> None:
    groups = list(enumerate(duplicates.groups, 1))
    spans = sorted({span for group in duplicates.groups for span in _list_spans(group)})
    options = {"all": "All groups"} | {span: f"Across {span}" for span in spans}
    if spans and (span := controls.render_choice("Show", "spans", options, as_buttons=True)) != "all":
        groups = [(number, group) for number, group in groups if span in _list_spans(group)]
    # A large group continues in further rows, so that a page's size is bounded.
    rows = [
        (number, group, start)
        for number, group in groups
        for start in range(0, len(group.members), MEMBERS_PER_ROW)
    ]
    gallery_slot = st.container()
    for slot, (number, group, start) in enumerate(controls.paginate_items(rows, GROUPS_PER_PAGE)):
        cards = [
            Card(
                member.path,
                "Likely original" if member.relation == Relation.ORIGINAL else member.relation.capitalize(),
                format_size(member.file_size),
                notes=[
                    member.path,
                    *[f"Label: {member.label or 'none'}"] * group.spans_categories,
                    f"{member.width:,} × {member.height:,} pixels",
                ],
            )
            for member in group.members[start : start + MEMBERS_PER_ROW]
        ]
        badges = "".join(f" :orange-badge[Across {span}]" for span in _list_spans(group))
        with gallery_slot, st.container(gap="xxsmall"):
            st.markdown(
                f"**Group {number}**{', continued' * bool(start)} · {len(group.members):,} files{badges}"
            )
            render_gallery(context, f"group-{slot}", cards, ENLARGE, {"search": SEARCH_ON_QUERY_PAGE}, 5)


def render_near_copy_count(context: PageContext, run: cbir.Evaluation) -> None:
    paths = [topic.path for topic in run.topics if not topic.is_external]
    if not paths:
        return
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        if (duplicates := _read_duplicates(context)) is None:
            st.caption("Near-copies of the queries inflate scores.", width="content")
            controls.render_button("Count them", {"copies": True}, size="small")
            return
        positions = computations.get_index(context).positions
        # Files that the index counts as one image are no copies of each other.
        copied = {
            member.path
            for group in duplicates.groups
            if len({positions.get(member.path) for member in group.members} - {None}) > 1
            for member in group.members
        }
        count = sum(path in copied for path in paths)
        total = format_count(len(paths), "query", "queries") + " from the collection" * (
            len(paths) < len(run.topics)
        )
        st.caption(
            f"{count:,} of the {total} {'has' if count == 1 else 'have'} a near-copy.", width="content"
        )
        if count:
            changes = {"view": "duplicates", "copies": True}
            st.button(
                "See them",
                size="small",
                on_click=query_params.request_navigation,
                args=("collections", changes),
            )
