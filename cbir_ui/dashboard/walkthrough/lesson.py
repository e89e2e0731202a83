"""What every step is given, and what it returns."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import streamlit as st

import cbir_core as cbir
from cbir_core.descriptors import BINS
from cbir_core.imaging import SPACES, WorkingImage, encode_data_url, load_working_image
from cbir_core.methods import format_method
from cbir_core.report import escape_markdown

from ..services import computations
from ..services.context import PageContext
from ..services.queries import Query
from ..state import query_params
from .questions import Question


class StepContent(NamedTuple):
    """`formulas` are LaTeX. `code` continues the preamble, and ends in a value that the step shows.

    `substitute` names what the numbers are of, if that is not the selected method.
    """

    formulas: Sequence[str]
    code: str
    question: Question
    substitute: str = ""


class Step(NamedTuple):
    """`render` draws the picture and its control. The page draws what it returns."""

    title: str
    idea: str
    render: Callable[[StepContext], StepContent]
    is_on_short_path: bool = False


@dataclass
class StepContext:
    page: PageContext
    index: cbir.Index
    query: Query

    @functools.cached_property
    def picture(self) -> WorkingImage:
        return WorkingImage(load_working_image(self.query.read_whole_image()))

    @functools.cached_property
    def image_url(self) -> str:
        return encode_data_url(self.picture.image)

    @property
    def single_part(self) -> cbir.Part | None:
        parts = self.page.method.parts
        return parts[0] if len(parts) == 1 else None

    @property
    def block_part(self) -> cbir.Part:
        """The first part that has blocks of values, as keypoints don't."""
        return next((part for part in self.page.method.parts if not part.entry.is_local), cbir.Part())

    def get_color_part(self) -> cbir.Part:
        """Return the joint histogram of steps 2 to 4: the method's settings, where it has them."""
        source = next((part for part in self.page.method.parts if part.space), cbir.Part())
        part = cbir.Part(space=source.space, bins=source.bins if self._has_joint_bins(source) else None)
        part = part.replace_settings(space=query_params.read_choice("step-space", SPACES, part.space))
        return query_params.read_value("step-bins", lambda bins: part.replace_settings(bins=bins), part)

    def set_color_setting(self, name: str, value: Any) -> None:
        """Change the shared method if it has this setting. Otherwise, change the walkthrough only."""
        part = self.single_part
        if part and (part.space if name == "space" else self._has_joint_bins(part)):
            query_params.set_method(self.page.method.replace_parts([part.replace_settings(**{name: value})]))
        else:
            query_params.update_view(
                {f"step-{name}": self.get_color_part().replace_settings(**{name: value}).get_settings()[name]}
            )

    @staticmethod
    def _has_joint_bins(part: cbir.Part) -> bool:
        return part.entry.parameters.get(BINS.name) == BINS

    def get_index(self, method: cbir.Method) -> cbir.Index:
        return computations.get_index(self.page, method)

    def describe_substitute(self, method: cbir.Method) -> str:
        return "" if method == self.page.method else method.label

    def format_preamble(self) -> str:
        """Return the lines that every step's code starts with."""
        query, labels = self.query, self.page.labels_argument
        arguments = [self.page.source_argument, *[labels] * (labels != "auto")]
        read_call = f"photos.read({query.path!r})" if query.path else f"open({query.name!r}, 'rb').read()"
        return (
            "import cbir_core as cbir\n"
            "from cbir_core.imaging import WorkingImage, load_working_image\n\n"
            f"photos = cbir.open_collection({', '.join(map(repr, arguments))})\n"
            f"picture = WorkingImage(load_working_image({read_call}))"
        )


def render_method_note(substitute: str, method: cbir.Method) -> None:
    if substitute:
        st.info(
            f"**Shown here:** {escape_markdown(substitute)}. It stands in for your method, "
            f"{escape_markdown(method.label)}."
        )


def format_index_code(method: cbir.Method) -> str:
    return f"index = cbir.build_index(photos, cbir.parse_method({format_method(method)!r}))"


def format_latex_integer(number: float) -> str:
    """LaTeX would put a space after a bare comma."""
    return f"{number:,.0f}".replace(",", "{,}")
