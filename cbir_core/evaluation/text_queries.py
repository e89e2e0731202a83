"""Category names as text queries."""

import re

import numpy as np

from ..datasets import LABELING_HINT, Topic
from ..errors import UnlabeledError
from ..search import Index
from .candidates import Candidates
from .relevance import LabelSets, build_label_grader

PROMPT = "a photo of {}."
_NUMBER_PREFIX = re.compile(r"^(?:\d+\.|(?:0\d+|\d{3,}|n\d{8})[_\- ]|\d+_)[\s_-]*(?=[^\W\d_])")
"""A class number or a WordNet id, as in 001.Albatross and n02099601-golden_retriever, but not 3-wheeler."""


def format_prompt(category: str) -> str:
    """Return the text query for a category's name.

    Examples
    --------
    >>> format_prompt("001.Black_footed_Albatross")
    'a photo of black footed albatross.'
    """
    words = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])|[_/\\]", " ", _NUMBER_PREFIX.sub("", category))
    return PROMPT.format(" ".join(words.lower().split()) or category)


def list_text_candidates(index: Index, image_labels: LabelSets, *, encode: bool) -> Candidates:
    """List one candidate per category with an indexed image. Without `encode`, its vectors are arbitrary."""
    indexed = {label for labels in image_labels for label in labels}
    names = [name for name in index.collection.categories if name in indexed]
    if not names:
        raise UnlabeledError(f"{index.collection.name} has no category names to query. {LABELING_HINT}")
    if encode:
        queries = index.encoder.encode_texts(list(map(format_prompt, names)))
    else:
        queries = index.encoder.members.take([0] * len(names))
    notes = []
    if numeric_names := [name for name in names if not any(map(str.isalpha, name))]:
        notes.append(f"Category names without letters, such as {numeric_names[0]!r}, describe no content.")
    label_sets = [(name,) for name in names]
    return Candidates(
        [Topic(name, is_external=True, name=name) for name in names],
        label_sets,
        names,
        queries._replace(member_indices=np.full(len(names), -1)),
        list(range(len(names))),
        build_label_grader(image_labels, label_sets),
        [],
        notes=notes,
    )
