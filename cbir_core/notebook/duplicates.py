"""Groups of duplicates, as one row of thumbnails each."""

from ..report import describe_duplicates
from ..search import DuplicateMember, Duplicates, ExampleImage, MemberPath
from .images import Tile, render_tiles
from .markup import render_omission, render_paragraph, render_title

MAX_GROUPS = 10
MAX_MEMBERS = 6


def render_duplicates(duplicates: Duplicates) -> str:
    sections = [
        render_title(f"Duplicates in {duplicates.collection}"),
        render_paragraph(describe_duplicates(duplicates)),
    ]
    if context := duplicates.context:
        for group in duplicates.groups[:MAX_GROUPS]:
            tiles = list(map(_build_tile, group.members[:MAX_MEMBERS]))
            sections.append(render_tiles(context.collection, tiles))
            sections.append(render_omission(MAX_MEMBERS, len(group.members), "files of this group"))
        sections.append(render_omission(MAX_GROUPS, len(duplicates.groups), "groups"))
    return "".join(sections)


def _build_tile(member: DuplicateMember) -> Tile:
    captions = [member.label or "", member.path, f"{member.width} × {member.height}"]
    return Tile(ExampleImage(str(member.relation), MemberPath(member.path)), captions)
