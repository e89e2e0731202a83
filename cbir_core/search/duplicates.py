"""Groups of duplicate files in a collection."""

from dataclasses import dataclass, field
from typing import NamedTuple

from ..datasets import Collection, Skipped, find_split
from ..imaging import get_image_size
from ..methods import Method
from ..runtime import Displayable, Progress, ignore_progress, show_notebook_progress
from .building import build_index
from .context import SearchContext
from .duplicate_comparison import Relation
from .duplicate_grouping import PARTS, group_copies


class DuplicateMember(NamedTuple):
    """One file of a group.

    Attributes
    ----------
    path : str
    relation : Relation
        A string: "original" for the group's first member, and otherwise how the file differs from that one.
    width, height : int
        Of the upright image, in pixels.
    file_size : int
        In bytes.
    label : str or None
    split : {"train", "validation", "test"} or None
        From the directories in `path`.
    """

    path: str
    relation: Relation
    width: int
    height: int
    file_size: int
    label: str | None
    split: str | None


@dataclass(frozen=True)
class DuplicateGroup:
    """The likeliest original, followed by its copies."""

    members: list[DuplicateMember]

    @property
    def spans_categories(self) -> bool:
        """Whether the labelled members have different labels."""
        return len({member.label for member in self.members} - {None}) > 1

    @property
    def spans_splits(self) -> bool:
        """Whether the members lie in different splits, such as train and test."""
        return len({member.split for member in self.members} - {None}) > 1


@dataclass(frozen=True)
class Duplicates(Displayable):
    """The result of `find_duplicates`.

    Attributes
    ----------
    collection : str
        The collection's name.
    file_count : int
        The number of files that were compared.
    groups : list of DuplicateGroup
        Disjoint, in the collection's order of their first members.
    skipped : list of Skipped
    """

    collection: str
    file_count: int
    groups: list[DuplicateGroup]
    skipped: list[Skipped] = field(repr=False)
    context: SearchContext | None = field(default=None, repr=False, compare=False, kw_only=True)

    @property
    def paths(self) -> set[str]:
        """The files that have a duplicate."""
        return {member.path for group in self.groups for member in group.members}


@show_notebook_progress
def find_duplicates(collection: Collection, *, progress: Progress = ignore_progress) -> Duplicates:
    """Group the files that are copies of one picture. It only reads the collection.

    Parameters
    ----------
    collection : Collection
    progress : callable, optional
        Called with (stage, done, total).

    Returns
    -------
    duplicates : Duplicates
    """
    index = build_index(collection, Method(parts=PARTS), progress=progress)
    paths_by_digest: dict[str, list[str]] = {}
    for path, position in index.positions.items():
        paths_by_digest.setdefault(index.digests[position], []).append(path)

    def list_members(position: int, relation: Relation) -> list[DuplicateMember]:
        """Return a member for each file with the bytes of the image at `position`."""
        paths, members = paths_by_digest[index.digests[position]], []
        width, height = get_image_size(collection.read(paths[0]))
        for path in paths:
            file_index = collection.positions[path]
            details = collection.files[file_index].size, collection.labels[file_index], find_split(path)
            members.append(DuplicateMember(path, relation, width, height, *details))
        return members

    def get_file_index(member: DuplicateMember) -> int:
        return collection.positions[member.path]

    groups = []
    for original, copies in group_copies(index, progress).items():
        if copies or len(paths_by_digest[index.digests[original]]) > 1:
            first, *others = list_members(original, Relation.IDENTICAL)
            others += [
                member for copy in copies for member in list_members(copy.position, copy.comparison.relation)
            ]
            others.sort(key=lambda member: (list(Relation).index(member.relation), get_file_index(member)))
            groups.append(DuplicateGroup([first._replace(relation=Relation.ORIGINAL), *others]))
    groups.sort(key=lambda group: get_file_index(group.members[0]))
    context = SearchContext(index.catalog, index.method, {}, None, [])
    return Duplicates(collection.name, len(index.positions), groups, index.skipped, context=context)
