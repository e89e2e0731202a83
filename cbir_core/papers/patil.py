"""Patil, Khatavkar and Pathan: Table 1.3 and the conclusions, published and measured."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ..imaging import SPACES
from ..matching import DISTANCES
from ..methods import Method
from ..report import Table
from .published import Conclusion, RunsByMethod, build_conclusion, load_published_figures

PAPER_SPACES = ("gray", "rgb", "ycbcr")
PAPER_DISTANCES = ("euclidean", "bray-curtis")
CASES = list(product(PAPER_SPACES, PAPER_DISTANCES))


def list_settings() -> list[Method]:
    return [Method("bin-sums", space=space, distance=distance) for space, distance in CASES]


def build_tables(runs: RunsByMethod) -> list[Table]:
    paper_runs = [runs[method] for method in list_settings()]
    names = [f"{SPACES[space].label}, {DISTANCES[distance].label}" for space, distance in CASES]
    published = [load_published_figures()["patil"]["crossover"][space][distance] for space, distance in CASES]
    measured = [run.crossover for run in paper_runs]
    # str keeps every published digit.
    rows = zip(
        names, map(str, published), _rank_scores(published), measured, _rank_scores(measured), strict=True
    )
    title = "Table 1.3. Crossover of bin sums: the collections differ, so compare the order only"
    columns = ["Setting", "Published, their images", "Their order", "Measured, our images", "Our order"]
    scores = np.array([run.compute_category_scores("crossover") for run in paper_runs]).T.tolist()
    category_rows = [(label, *row) for label, row in zip(paper_runs[0].categories, scores, strict=True)]
    return [
        Table(title, columns, list(rows)),
        Table("Crossover of bin sums per category, measured only", ["Category", *names], category_rows),
    ]


def _rank_scores(scores: Sequence[float]) -> list[int]:
    return [1 + sum(other > score for other in scores) for score in scores]


def check_conclusions(runs: RunsByMethod) -> list[Conclusion]:
    crossover = {case: runs[method].crossover for case, method in zip(CASES, list_settings(), strict=True)}
    return [
        build_conclusion(
            "YCbCr beats RGB, which beats grey",
            (
                crossover["ycbcr", name] > crossover["rgb", name] > crossover["gray", name]
                for name in PAPER_DISTANCES
            ),
            "distances",
        ),
        build_conclusion(
            "Bray-Curtis beats Euclidean",
            (crossover[space, "bray-curtis"] > crossover[space, "euclidean"] for space in PAPER_SPACES),
            "spaces",
        ),
    ]
