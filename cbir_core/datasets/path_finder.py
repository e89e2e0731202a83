"""Matching the paths in a user's table to a collection's images."""

from collections.abc import Callable, Sequence

from ..errors import CbirError
from .paths import normalize_filename, split_path


class PathFinder:
    """Matches a user's path to images, with either slash, any letter case and any leading directories.

    `root_name` is the name of the directory that `paths` are relative to. `is_other_file(table_path, index)`
    returns whether `table_path` exists on this machine and differs from that image.
    """

    def __init__(
        self,
        paths: Sequence[str],
        root_name: str = "",
        is_other_file: Callable[[str, int], bool] | None = None,
    ) -> None:
        self._paths, self._root_name, self._is_other_file = paths, root_name.casefold(), is_other_file
        self._by_path: dict[str, list[int]] = {}
        self._by_tail: dict[str, list[int]] = {}
        self._by_stem: dict[str, list[int]] = {}
        for index, path in enumerate(paths):
            components = split_path(path.casefold()) or [""]
            self._by_path.setdefault("/".join(components), []).append(index)
            for start in range(len(components)):
                tail = "/".join(components[start:])
                if start:
                    self._by_tail.setdefault(tail, []).append(index)
                if "." in components[-1]:
                    self._by_stem.setdefault(tail.rpartition(".")[0], []).append(index)

    def __len__(self) -> int:
        return len(self._paths)

    def find_matches(self, table_path: str) -> list[int]:
        """Return the indices of the best matches: none, one, or several if the path is ambiguous."""
        components = split_path(normalize_filename(table_path))
        folded = [step.casefold() for step in components]
        tail = "/".join(folded)
        if tail in self._by_tail and tail not in self._by_path:
            return self._by_tail[tail]
        for start in range(len(components)):
            if matches := self._by_path.get("/".join(folded[start:])):
                return [
                    index for index in matches if self._paths[index] == "/".join(components[start:])
                ] or matches
        return self._by_stem.get(tail, []) if tail else []

    def is_root(self, directories: tuple[str, ...]) -> bool:
        """Whether a result of `get_leading_directories` ends with `root_name`."""
        return directories[-1:] == (self._root_name,)

    def find_unique(self, table_path: str, row_name: str) -> int | None:
        """Return the matching image's index, or None. `row_name` starts the error for an ambiguous path."""
        matches = self.find_matches(table_path)
        if self._is_other_file:
            matches = [index for index in matches if not self._is_other_file(table_path, index)]
        if len(matches) > 1:
            examples = " and ".join(self._paths[index] for index in matches[:2])
            raise CbirError(f"{row_name}: {table_path!r} could be {examples}. Include its directory.")
        return matches[0] if matches else None

    def match_rows(self, table_paths: Sequence[str], row_names: Sequence[str]) -> list[int | None]:
        """Apply `find_unique` to each row of a table, with None for rows about another directory's files.

        Alone, `test/x.jpg` matches `x.jpg`. Beside rows under `photos/`, it may be a different image.
        """
        indices = [
            self.find_unique(table_path, row_name)
            for table_path, row_name in zip(table_paths, row_names, strict=True)
        ]
        prefixes = {
            row: get_leading_directories(table_paths[row], self._paths[index])
            for row, index in enumerate(indices)
            if index is not None
        }
        if any(map(self.is_root, prefixes.values())):
            excluded = {prefix for prefix in prefixes.values() if prefix and not self.is_root(prefix)}
        else:
            # A row without leading directories names its image exactly, so a prefixed row is another file.
            exact_indices = {indices[row] for row, prefix in prefixes.items() if not prefix}
            excluded = {
                prefix for row, prefix in prefixes.items() if prefix and indices[row] in exact_indices
            }
        first_rows: dict[int | None, int] = {}
        for row, prefix in prefixes.items():
            if prefix in excluded:
                indices[row] = None
            elif prefix and prefixes[first_row := first_rows.setdefault(indices[row], row)] != prefix:
                raise CbirError(
                    f"{row_names[row]}: {table_paths[row]!r} and {table_paths[first_row]!r} match one image. "
                    "Keep only the rows for this collection's directory."
                )
        return indices


def get_leading_directories(table_path: str, image_path: str) -> tuple[str, ...]:
    """Return the case-folded components of `table_path` that precede its match, `image_path`."""
    return tuple(split_path(normalize_filename(table_path).casefold()))[: -len(split_path(image_path))]
