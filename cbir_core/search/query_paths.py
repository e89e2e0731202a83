"""Resolving a query's path to the member or the local file that it names.

`PathFinder` ignores leading directories, which suits a label table written on another machine. For a
query it would substitute a different image of the same name, so its matches are verified here.
"""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import limits
from ..datasets import Collection, normalize_filename, parse_user_path, read_file, split_path
from ..errors import CbirError
from ..runtime import hash_content

MEMBER_PREFIX = "collection:/"
"""Selects the member where a local file has the same relative path."""


class MemberPath(str):
    """A path inside a collection that is already resolved, and is never looked up in the file system."""


def find_member(collection: Collection, path: str) -> MemberPath | None:
    """Find the member that `path` names or abbreviates, without accessing the file system.

    Parameters
    ----------
    collection : Collection
    path : str
        Any directories before the member's path must be those that contain the collection.

    Returns
    -------
    member : MemberPath or None
    """
    if path in collection.positions:
        return MemberPath(path)
    path = path.removeprefix(MEMBER_PREFIX)
    root = _split_path(str(collection.location or collection.name))
    matches = []
    for member in _find_name_matches(collection, path):
        prefix = _split_path(path)[: -len(_split_path(member))]
        if prefix == (root if os.path.isabs(path) else root[len(root) - len(prefix) :]):
            matches.append(member)
    if len(matches) > 1:
        raise CbirError(f"{path!r} could be {matches[0]} or {matches[1]}. Give its directory too.")
    return matches[0] if matches else None


@dataclass(frozen=True)
class PathResolver:
    """Resolves paths against both a collection and the file system.

    Attributes
    ----------
    collection : Collection
    get_digest : callable
        From a member's path to its content hash.
    base_directories : sequence of Path
        Relative paths are tried in each.
    """

    collection: Collection
    get_digest: Callable[[str], str]
    base_directories: Sequence[Path] = (Path(),)

    def resolve_path(self, path: str | Path, match_copies: bool = False) -> MemberPath | Path | None:
        """Return the member or the external file that `path` names, or None if it names neither.

        With `match_copies`, an external file resolves to a member with its name and bytes.
        """
        if isinstance(path, MemberPath) or str(path).startswith(MEMBER_PREFIX):
            return find_member(self.collection, str(path))
        # A Path object or a leading "./" explicitly selects the local file, if there is one.
        members = [MemberPath(path)] if isinstance(path, str) and path in self.collection.positions else []
        if members and not self._may_be_local_file(members[0]):
            return members[0]
        local_path = parse_user_path(path)
        originals = _find_name_matches(self.collection, str(local_path)) if match_copies else members
        files = [base / local_path for base in self.base_directories if os.path.isfile(base / local_path)]
        targets = list(dict.fromkeys([*members, *(self._identify_file(file, originals) for file in files)]))
        if len(targets) > 1:
            choices = (
                f"{target} for the local file"
                if isinstance(target, Path)
                else f"{MEMBER_PREFIX}{target} for the image of {self.collection.name}"
                for target in targets
            )
            raise CbirError(f"{path} is ambiguous: it names different images. Write {', or '.join(choices)}.")
        return targets[0] if targets else find_member(self.collection, str(local_path))

    def resolve_member(self, path: str | Path) -> MemberPath | None:
        """As `resolve_path`, for a list of queries, which can hold only members."""
        target = self.resolve_path(path, match_copies=True)
        if isinstance(target, Path):
            raise CbirError(
                f"The query {target} is not in the collection {self.collection.name}. A list names members; "
                "to evaluate other images, give their directory as the queries."
            )
        return target

    def _may_be_local_file(self, path: str) -> bool:
        """A check without pathlib, which would take a tenth of a small search's time."""
        if not (path[0] + path[-1]).isalnum():  # parse_user_path may strip or expand these characters
            return True
        return any(os.path.isfile(os.path.join(base, path)) for base in self.base_directories)

    def _identify_file(self, file: Path, originals: Sequence[MemberPath]) -> MemberPath | Path:
        """Return the member that `file` is, the one of `originals` with its bytes, or its absolute path."""
        if root := self.collection.location:
            # A symbolic link to the collection, or one inside it, gives a member several paths.
            parents = (parent for parent in file.absolute().parents if parent.resolve() == root)
            aliases = [root / file.absolute().relative_to(parent) for parent in parents]
            for alias in (*aliases, file.parent.resolve() / file.name, file.resolve()):
                if alias.is_relative_to(root):
                    member = normalize_filename(alias.relative_to(root).as_posix())
                    if member in self.collection.positions:
                        return MemberPath(member)
        for member in originals:
            if self.get_digest(member) == hash_content(read_file(file, limits.current.file_bytes)):
                return member
        return file.resolve()


def _find_name_matches(collection: Collection, path: str) -> list[MemberPath]:
    return [MemberPath(collection.paths[position]) for position in collection.path_finder.find_matches(path)]


def _split_path(path: str) -> list[str]:
    return split_path(normalize_filename(path).casefold())
