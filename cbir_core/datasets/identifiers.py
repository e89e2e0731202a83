"""The image identifiers and the lines of TREC files, and of other files that name images."""

from collections.abc import Iterator, Mapping
from urllib.parse import quote, unquote

from ..errors import CbirError
from .collection import Collection
from .csv_parsing import decode_text
from .path_finder import get_leading_directories

WHITESPACE_HINT = " If a path contains spaces, separate the fields with tabs, or write each space as %20."


def encode_id(text: str) -> str:
    """Percent-encode `text`, since whitespace separates the columns."""
    return quote(text, safe="/=,+")


def iterate_fields(name: str, data: bytes, field_count: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the whitespace-separated fields of each line, except blank lines and comments.

    A field may contain spaces if tabs separate exactly `field_count` fields.
    """
    for line, text in enumerate(decode_text(data, name).splitlines(), 1):
        fields = text.split()
        if len(fields) > field_count and text.strip().count("\t") == field_count - 1:
            fields = [field.strip() for field in text.strip().split("\t")]
        if fields and not fields[0].startswith("#"):
            yield line, fields


def find_image(identifier: str, collection: Collection, *, exact: bool = False) -> str | None:
    """Return the path that `identifier` names, or None, without accessing the file system.

    Parameters
    ----------
    identifier : str
        A path, a file name or a stem, which may be percent-encoded. An ambiguous one raises CbirError.
    collection : Collection
    exact : bool
        Accept only a whole path.
    """
    spellings = dict.fromkeys([unquote(identifier), identifier])
    for spelling in spellings:
        if spelling in collection.positions:
            return spelling
    for spelling in () if exact else spellings:
        paths = [collection.paths[index] for index in collection.path_finder.find_matches(spelling)]
        if len(paths) > 1:
            raise CbirError(f"{identifier!r} could be {paths[0]} or {paths[1]}. Give its whole path.")
        if paths:
            return paths[0]
    return None


def find_image_under_root(identifier: str, collection: Collection) -> str | None:
    """As `find_image`, for an identifier that has the name of the collection's directory before the path."""
    spelling, finder = unquote(identifier), collection.path_finder
    paths = (collection.paths[index] for index in finder.find_matches(spelling))
    is_under_root = any(finder.is_root(get_leading_directories(spelling, path)) for path in paths)
    return find_image(identifier, collection) if is_under_root else None


def check_leading_directories(
    name: str, collection: Collection, image_lines: Mapping[str, int], query_lines: Mapping[str, int]
) -> None:
    """Raise CbirError if an identifier matches an image only by its tail, and may name another file.

    `test/1.jpg` matches the image `1.jpg`, but beside `train/2.jpg` it is not that image.

    Parameters
    ----------
    name : str
        The file's name, for error messages.
    collection : Collection
    image_lines, query_lines : mapping of identifier to the number of its first line
        The judged or ranked images, and the queries that match a member.
    """
    prefixes = {
        identifier: get_leading_directories(unquote(identifier), find_image(identifier, collection) or "")
        for identifier in (*image_lines, *query_lines)
    }
    is_root, image_prefixes = collection.path_finder.is_root, {prefixes[key] for key in image_lines}
    root_prefixes = set(filter(is_root, image_prefixes))
    for lines, valid_prefixes, hint in (
        (image_lines, root_prefixes or image_prefixes, "List only the collection's images."),
        (
            query_lines,
            image_prefixes,
            "If it lies outside the collection, give its directory as the queries.",
        ),
    ):
        for identifier, line in lines.items():
            if (prefix := prefixes[identifier]) and prefix not in valid_prefixes and not is_root(prefix):
                raise CbirError(
                    f"{name}, line {line}: {identifier[:200]!r} is in another directory than the images of "
                    f"{collection.name}. {hint} Otherwise write {find_image(identifier, collection)}."
                )


class ImageTable:
    """Numbers the images that a file names, in the order of their first mention.

    Attributes
    ----------
    indices : dict of path to int
    """

    def __init__(self, collection: Collection) -> None:
        self.indices: dict[str, int] = {}
        self._collection, self._index_by_identifier = collection, dict[str, int]()

    def get_index(self, identifier: str) -> int:
        """Return the number of the image that `identifier` names, or raise CbirError."""
        if (index := self._index_by_identifier.get(identifier)) is None:
            if (path := find_image(identifier, self._collection)) is None:
                raise CbirError(f"no image of {self._collection.name} is called {identifier[:200]!r}.")
            index = self._index_by_identifier[identifier] = self.indices.setdefault(path, len(self.indices))
        return index
