"""The URL parameters: which pages take each one, and which others it was chosen for."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cbir_core.methods import METHOD_SETTINGS, list_factors, list_part_options

type Parameters = dict[str, list[str]]
type Changes = Mapping[str, Any]
"""Each change is a value, a list of values, or None, False or "" to remove the parameter."""


@dataclass(frozen=True)
class QueryParameter:
    """A change to any parameter in `depends_on` resets this one.

    A shared parameter keeps its value from page to page. If `is_reported`, the page says so whenever
    the value becomes invalid, and not only when it came in a link.
    """

    name: str
    depends_on: tuple[str, ...] = ()
    is_shared: bool = False
    is_reported: bool = False


def list_method_options() -> tuple[str, ...]:
    return "preset", "part", *list_part_options(), *METHOD_SETTINGS


def list_parameters(page: str) -> list[QueryParameter]:
    """Return the page's parameters, each after those that it depends on."""
    method = list_method_options()
    labels, query = ("collection", "labels"), ("collection", "image")
    search = (*query, "text", "text-only", "color")
    shared = [
        QueryParameter("projector", is_shared=True),
        QueryParameter("collection", is_shared=True, is_reported=True),
        *(
            QueryParameter(name, ("collection",), is_shared=True, is_reported=True)
            for name in ("labels", "ground-truth", "query-set", "image")
        ),
        *(QueryParameter(name, is_shared=True, is_reported=name != "k") for name in ("k", *method)),
    ]

    def declare(names: str, *depends_on: str, is_reported: bool = False) -> list[QueryParameter]:
        return [QueryParameter(name, depends_on, is_reported=is_reported) for name in names.split()]

    protocol = [
        *declare("queries per-category seed count-query"),
        *declare("list runs", "collection", is_reported=True),
    ]
    workload = (*labels, "ground-truth", "query-set", "k", *(parameter.name for parameter in protocol))
    factors = [f"each-{factor}" for factor in (*list_factors(), *METHOD_SETTINGS)]
    page_parameters = {
        "query": [
            *declare("against feedback count-query measure outliers"),
            *declare("region text color", *query, is_reported=True),
            *declare("text-only", *query),
            *declare("right wrong", *search, is_reported=True),
            *declare("rounds", *search),
            *declare("side", "against"),
            *declare("result", *search, "region", "side", "right", "wrong"),
            *declare("explain", "preset", "part", "side"),
            *declare("pair", *search, "region", "result", "explain", "side"),
        ],
        "walkthrough": [
            *declare("lesson short"),
            *declare("step", "lesson"),
            # color
            *declare("spot turn shuffle channel gain haar-reading source matrix change rung"),
            *declare("step-space", *method),
            *declare("step-bins", *method, "step-space"),
            *declare("other", *query),
            *declare("bin", *query, *method, "step-space", "step-bins"),
            *declare("pair", *query, "other"),
            *declare("picks", *query, "other", "source", "matrix"),
            *declare("category", *labels, "image"),
            *declare("run", *labels),
            # texture
            *declare("tile-side gradient-angle lbp-x lbp-y lbp-radius lbp-bin"),
            *declare("glcm-block glcm-direction wavelet-level texture-weight texture-descriptor"),
            # end of texture
            # keypoints
            *declare("scale-level sift-angle sift-scale max-ratio word-count"),
            *declare("sift-keypoint ransac-trial", *query),
            *declare("region", *query, is_reported=True),
            # end of keypoints
            # indexing
            *declare("top-k use-idf beam-width search-effort"),
            *declare("scan-count list-count walk-entry diffusion-rank", *query, *method),
            *declare("walk-hops", *query, *method, "walk-entry"),
            # end of indexing
            # evaluation
            *declare("mark-depth mark-order protocol-variant copy-count second-method split-number"),
            *declare("feedback-round feature-set"),
            *declare("result-grades", *query, *labels, *method),
            *declare("category-count sample-size tuning-size", *labels),
        ],
        "evaluation": [
            *protocol,
            *declare("against measure measures view"),
            *declare("category", *labels, "ground-truth"),
            *declare("copies", "collection"),
            *declare("run", *workload, *method, "against"),
        ],
        "sweep": [
            *protocol,
            *declare(" ".join(["measure measures view paper", *factors])),
            *declare("row", "paper", *factors),
            *declare("run", *workload, "paper", *factors),
        ],
        "papers": [*declare("count-query view table"), *declare("run", *labels, "count-query")],
        "map": [
            *declare("view"),
            *declare("box point", *labels, *method),
            *declare("category", *labels),
            *declare("page", *labels, *method, "view", "box", "point", "category"),
        ],
        "collections": [
            *declare("view"),
            *declare("category", *labels),
            *declare("find copies", "collection"),
            *declare("spans", *labels),
            *declare("page", *labels, "view", "category", "find", "copies", "spans"),
        ],
    }
    return shared + page_parameters[page]


def merge_changes(parameters: Parameters, changes: Changes) -> Parameters:
    merged = dict(parameters)
    for name, change in changes.items():
        values = change if isinstance(change, list) else [change]
        merged[name] = [
            "yes" if value is True else str(value)
            for value in values
            if value is not None and value is not False and value != ""
        ]
    return {name: values for name, values in merged.items() if values}


def apply_changes(page: str, parameters: Parameters, changes: Changes) -> Parameters:
    """Merge `changes`, and reset the other parameters that depend on a changed one."""
    updated = merge_changes(parameters, changes)
    for parameter in list_parameters(page):
        is_outdated = any(updated.get(name) != parameters.get(name) for name in parameter.depends_on)
        if is_outdated and parameter.name not in changes:
            updated.pop(parameter.name, None)
    return updated
