"""The DataFrame that `Index.search` returns. Importing this module imports pandas."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar

import pandas as pd

from ..runtime import Displayable
from .context import SearchContext


class _DataFrameEquivalent(type):
    def __instancecheck__(cls, instance: object) -> bool:
        """`assert_frame_equal(plain, results)` requires `isinstance(plain, type(results))`."""
        return isinstance(instance, pd.DataFrame)


class ResultFrame(Displayable, pd.DataFrame, metaclass=_DataFrameEquivalent):
    """A DataFrame that displays as thumbnails while its rows are results of one search."""

    # Unlike `attrs`, pandas passes these to derived frames by reference, and writes them to no file.
    _metadata: ClassVar[list[str]] = ["search_context"]
    search_context: SearchContext | None = None

    @property
    def _constructor(self) -> type[ResultFrame]:
        return ResultFrame

    def _repr_html_(self) -> str | None:
        if not pd.get_option("display.notebook_repr_html"):
            return None
        return super()._repr_html_() or pd.DataFrame._repr_html_(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle as a plain DataFrame, which loads without this package."""
        return pd.DataFrame, (pd.DataFrame(self),)


@functools.cache
def _get_column_index(names: tuple[str, ...]) -> pd.Index:
    """Building it takes a quarter of the time of a small frame."""
    return pd.Index(names)


def build_result_frame(
    rows: Sequence[tuple[Any, ...]], names: tuple[str, ...], context: SearchContext
) -> ResultFrame:
    frame = ResultFrame(rows, columns=_get_column_index(names).view())  # a view has its own mutable name
    frame.search_context = context
    return frame
