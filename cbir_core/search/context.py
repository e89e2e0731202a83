"""What a result retains of its search, so that a notebook can display the images later."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ..imaging import Region, get_image_size, load_preview
from ..methods import Method
from ..runtime import is_notebook
from .catalog import Catalog
from .descriptions import Description
from .queries import ImageLike
from .query_paths import MemberPath

SNAPSHOT_SIDE = 480


class ExampleImage(NamedTuple):
    """A query or a feedback example.

    Attributes
    ----------
    role : str
    source : MemberPath, Path, bytes, PIL.Image.Image, Description or None
        None for an image in memory that was not retained.
    full_size : (width, height) or None
        The original's size, if `source` is a reduced copy.
    """

    role: str
    source: MemberPath | Path | bytes | Image.Image | Description | None
    full_size: tuple[int, int] | None = None


class SearchContext:
    """The examples and results of one search. It references the collection, but not the index.

    Parameters
    ----------
    catalog : Catalog
    method : Method
    examples : mapping of role to images
        The first image is the query. None stands for an image that is known only by its vectors.
    region : Region or None
        The part of the query that was searched for.
    result_paths : sequence of str
        In rank order.
    description : Description, optional
        The query's words or colours.
    """

    def __init__(
        self,
        catalog: Catalog,
        method: Method,
        examples: Mapping[str, Iterable[ImageLike | None]],
        region: Region | None,
        result_paths: Sequence[str],
        description: Description | None = None,
    ) -> None:
        self.collection, self.method, self.result_paths = catalog.collection, method, result_paths
        self.region, self.description = region, description
        self.examples = [
            _capture_example(catalog, role, image) for role, images in examples.items() for image in images
        ]
        if description:  # after the query image that it is combined with, if there is one
            index = min(sum(example.role == "Query" for example in self.examples), 1)
            self.examples.insert(index, ExampleImage("Query", description))

    def __deepcopy__(self, memo: dict[int, Any]) -> SearchContext:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickle as None, because a collection holds open archives or the bytes of every upload."""
        return type(None), ()


def _capture_example(catalog: Catalog, role: str, image: ImageLike | None) -> ExampleImage:
    if isinstance(image, str | Path):
        return ExampleImage(role, catalog.path_resolver.resolve_path(image))
    if image is None or not is_notebook():  # a script's results must not retain every query's pixels
        return ExampleImage(role, None)
    if isinstance(image, bytes):
        return ExampleImage(role, image)
    # A copy, because the caller may modify or close the original.
    return ExampleImage(role, load_preview(image, SNAPSHOT_SIDE).copy(), get_image_size(image))
