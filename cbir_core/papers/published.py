"""The papers' published figures, and the outcome of testing a published claim."""

import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ..evaluation import Evaluation
from ..methods import Method
from ..runtime import get_data_path

type RunsByMethod = Mapping[Method, Evaluation]


@functools.cache
def load_published_figures() -> dict[str, Any]:
    """Return the sources and tables of both papers, under the keys "girgis_reda" and "patil"."""
    return json.loads(get_data_path("published.json").read_text())


class Conclusion(NamedTuple):
    claim: str
    holds: bool
    evidence: str


def build_conclusion(claim: str, outcomes: Iterable[bool], case_description: str) -> Conclusion:
    """Build a conclusion that holds if all of `outcomes` are true."""
    outcomes = list(outcomes)
    return Conclusion(claim, all(outcomes), f"True for {sum(outcomes)} of {len(outcomes)} {case_description}")
